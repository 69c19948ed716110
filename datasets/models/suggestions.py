"""Suggestions, neighbours and vectors. This app stores them, and never runs a model."""

from django.db import models

from datasets.models.images import Image


def source_name(model: str) -> str:
    """Return a captioner's name as pages show it. A trained model is named by its number."""
    return f"model {model}" if model.isdecimal() else model


class Suggestion(models.Model):
    image = models.ForeignKey(Image, models.CASCADE, related_name="suggestions")
    rank = models.PositiveSmallIntegerField()
    text = models.TextField()
    model = models.TextField()  # as `--model` names it
    confidence = models.FloatField(null=True)  # 0 to 1
    automatic = models.BooleanField(default=False)  # made by `auto`, and so replaced when it learns more
    prefill = models.BooleanField(default=True, db_default=True)  # good enough to stand in the editor's box
    borrowed_from = models.BigIntegerField(null=True)  # the id of the image whose caption it is
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["rank", "id"]

    @property
    def source(self) -> str:
        return source_name(self.model)


class Neighbourhood(models.Model):
    """The captioned images most like one image. Completion draws on their captions as they are now."""

    image = models.OneToOneField(Image, models.CASCADE, related_name="neighbourhood")
    weights = models.JSONField()  # [image id, weight] pairs
    samples = models.JSONField(default=list)  # [text, weight] pairs from a model; all weights add up to 1
    knowledge = models.CharField(max_length=64)  # a digest of what was known when it was made
    refreshed_at = models.DateTimeField(auto_now_add=True)


class Vector(models.Model):
    """An encoder's output for some image bytes or a sentence, as float16."""

    encoder = models.TextField()
    sha256 = models.CharField(max_length=64)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["encoder", "sha256"], name="one_vector_an_encoder")]

"""Suggestions, neighbours and vectors. This app stores them, and never runs a model."""

from django.db import models

from datasets.models.images import Image

# The confidence of `auto` is the chance that a sentence is true.
PASSING_CONFIDENCE = 0.7  # from here on it may start in the editor's box
HIGH_CONFIDENCE = 0.9
BORROWED = "retrieval"  # the `model` of a suggestion that is another image's caption

_SOURCES = {
    "vlm": "written by the vision model",
    BORROWED: "from a similar image",
    "labels": "from the labels",
    "endpoint": "written by the model server",
    "detector": "from the object detector",
    "blip": "written by the captioning model",
}


def source_name(model: str) -> str:
    """Say in plain words where a suggestion comes from. A team's own model keeps its own name."""
    return f"written by trained model {model}" if model.isdecimal() else _SOURCES.get(model, model)


def verdict(confidence: float | None, log_odds: float | None) -> str:
    """Put the confidence of `auto` into words. Other captioners' says nothing about truth."""
    if confidence is None or log_odds is None:
        return "not checked"
    if confidence >= HIGH_CONFIDENCE:
        return "usually true"
    return "often true" if confidence >= PASSING_CONFIDENCE else "may be wrong"


class Suggestion(models.Model):
    image = models.ForeignKey(Image, models.CASCADE, related_name="suggestions")
    rank = models.PositiveSmallIntegerField()
    text = models.TextField()
    model = models.TextField()  # as `--model` names it
    confidence = models.FloatField(null=True)  # 0 to 1
    automatic = models.BooleanField(default=False)  # made by `auto`, and so replaced when it learns more
    prefill = models.BooleanField(default=True, db_default=True)  # good enough to stand in the editor's box
    # The id of the caption that it copies, in any dataset. Show it only through datasets.core.borrowing.
    source_caption = models.BigIntegerField(null=True)
    # Only `auto` fills in these three.
    log_odds = models.FloatField(null=True)  # of being true, before the team's record adjusts them
    doubts = models.JSONField(default=list, db_default=[])  # the least sure phrases, as the API gives them
    ending = models.TextField(blank=True, default="", db_default="")  # less sure words that could follow
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["rank", "id"]
        indexes = [
            models.Index(
                fields=["source_caption"],
                condition=models.Q(source_caption__isnull=False),
                name="suggestion_by_source",
            )
        ]

    @property
    def source(self) -> str:
        return source_name(self.model)

    @property
    def verdict(self) -> str:
        return verdict(self.confidence, self.log_odds)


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

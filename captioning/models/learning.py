from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models

from captioning.ml.methods.vlm.config import PARAGRAPH_PROMPT, PROMPT
from captioning.models.trained import TrainedModel
from datasets.core.languages import language_name
from datasets.models import Dataset, Image, User


class Learning(models.Model):
    """How a dataset's suggestions are made, and how far they have kept up with its captions."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="+")
    refresh = models.BooleanField(default=True)
    retrain = models.BooleanField(default=True)
    retrain_method = models.CharField(max_length=30, blank=True, default="vlm")  # blank: the current model's
    start_from = models.ForeignKey(Dataset, models.SET_NULL, null=True, blank=True, related_name="+")
    vlm_model = models.CharField(max_length=500, blank=True)  # blank: MOCO_VLM
    vlm_prompt = models.CharField(max_length=1000, default=PROMPT)
    blip_model = models.CharField(max_length=500, default="Salesforce/blip-image-captioning-base")
    detector_model = models.CharField(max_length=500, default="facebook/detr-resnet-50")
    endpoint_url = models.CharField(max_length=500, blank=True)
    endpoint_model = models.CharField(max_length=200, blank=True)
    endpoint_key = models.CharField(max_length=500, blank=True)
    endpoint_options = models.JSONField(default=dict, blank=True)  # request fields; null leaves one out
    endpoint_per_minute = models.PositiveSmallIntegerField(default=60, validators=[MinValueValidator(1)])
    endpoint_checks = models.BooleanField(default=False)

    caught_up_with = models.CharField(max_length=64, blank=True)  # a digest of the dataset's state
    sorted_as = models.CharField(max_length=20, default="imported")
    retrained_at_captions = models.PositiveIntegerField(default=0)
    missing_weights = models.JSONField(default=list)  # why each model that `auto` wanted could not be loaded

    @property
    def vlm_name(self) -> str:
        """The dataset's vision-language model, or nothing if it has none."""
        return self.vlm_model or settings.MOCO_VLM

    def prompt_for(self, dataset: Dataset) -> str:
        """Return the admin's prompt or the one for the dataset's style, asking for the dataset's language."""
        prompt = PARAGRAPH_PROMPT if dataset.has_paragraphs and self.vlm_prompt == PROMPT else self.vlm_prompt
        return prompt if dataset.is_english else f"{prompt} Answer in {language_name(dataset.language)}."

    @classmethod
    def of(cls, dataset: Dataset) -> "Learning":
        """Unsaved, with the defaults, until something is set."""
        return cls.objects.filter(dataset=dataset).first() or cls(dataset=dataset)

    @classmethod
    def change(cls, dataset: Dataset, **values: object) -> None:
        cls.objects.update_or_create(dataset=dataset, defaults=values)


class Verdict(models.Model):
    """Whether a model became the dataset's current one. The newest that says so names the current model."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="verdicts")
    # None stands for no model.
    model = models.ForeignKey(TrainedModel, models.CASCADE, null=True, related_name="verdicts")
    promoted = models.BooleanField()
    reason = models.TextField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]


class Generation(models.Model):
    """What a slow captioner wrote for an image. It is kept, so that new captions only need a new ranking."""

    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    captioner = models.CharField(max_length=30)  # as `--model` names it
    version = models.CharField(max_length=64)  # a digest of its model, prompt and other settings
    captions = models.JSONField()  # [text, confidence] pairs, with repeats

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["image", "captioner"], name="one_generation_a_captioner")
        ]


class CachedCheck(models.Model):
    """What the checker made of one sentence about an image. The sentence itself is not kept."""

    image = models.ForeignKey(Image, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=64)  # a digest of the checker, the image's file and the sentence
    result = models.JSONField()  # the fields of a Check

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image", "key"], name="one_check_a_sentence")]


class WeightsRevision(models.Model):
    """The commit of a model on the hub that every worker loads."""

    name = models.CharField(max_length=500, unique=True)
    revision = models.CharField(max_length=64)

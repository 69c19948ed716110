from collections.abc import Collection
from typing import Any

from django.core.files.storage import default_storage
from django.dispatch import receiver

from captioning.evaluation.services import results_name
from captioning.models import Generation, Learning
from datasets.core.signals import dataset_deleting, texts_about_images
from datasets.core.suggestions import forget_deleted_sources
from datasets.models import Claim, Dataset


@receiver(dataset_deleting)
def delete_files(sender: Any, dataset: Dataset, **_: Any) -> None:
    for model in dataset.trained_models.all():
        default_storage.delete(model.file_name)
        model.remove_checkpoint()
        model.delete()  # the last of several equal runs then removes their checkpoint
    for evaluation in dataset.evaluations.filter(references_hash=""):
        default_storage.delete(results_name(evaluation))


@receiver(texts_about_images)
def generated_texts(sender: Any, image_ids: Collection[int], **_: Any) -> list[str]:
    generations = Generation.objects.filter(image__in=image_ids).values_list("captions", flat=True)
    return [text for captions in generations for text, _ in captions]


@receiver(dataset_deleting)
def forget_lent_captions(sender: Any, dataset: Dataset, **_: Any) -> None:
    borrowers = Learning.objects.filter(start_from=dataset).values("dataset")
    forget_deleted_sources(Claim.objects.filter(dataset__in=borrowers))

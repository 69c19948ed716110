from typing import Any

from django.core.files.storage import default_storage
from django.dispatch import receiver

from captioning.evaluation.services import results_name
from datasets.core.signals import dataset_deleting
from datasets.models import Dataset


@receiver(dataset_deleting)
def delete_files(sender: Any, dataset: Dataset, **_: Any) -> None:
    for model in dataset.trained_models.all():
        default_storage.delete(model.file_name)
        model.remove_checkpoint()
        model.delete()  # the last of several equal runs then removes their checkpoint
    for evaluation in dataset.evaluations.filter(references_hash=""):
        default_storage.delete(results_name(evaluation))

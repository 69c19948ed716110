from collections.abc import Collection
from typing import Any

from django.core.files.storage import default_storage
from django.dispatch import receiver

from captioning.captioners.rules import TeamRules
from captioning.evaluation.services import results_name
from captioning.models import Generation, Learning
from datasets.core.signals import dataset_deleting, labels_changed, texts_about_images
from datasets.core.suggestions import forget_deleted_sources
from datasets.labels.selectors import class_names_by_image
from datasets.labels.services import SUGGESTION_MODEL
from datasets.models import Claim, Dataset, Image, Neighbourhood, Suggestion
from worker.db.id_lists import id_list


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


@receiver(labels_changed)
def withdraw_contradicted(sender: Any, image_ids: list[int], **_: Any) -> None:
    """Delete the suggestions of `auto` that name a class which their image no longer has."""
    automatic = Suggestion.objects.filter(image__in=id_list(image_ids), automatic=True)
    rows = list(automatic.exclude(model=SUGGESTION_MODEL).values_list("id", "image", "text", "ending"))
    if not rows:
        return
    classes = TeamRules(Image.objects.get(pk=image_ids[0]).dataset).classes
    labels = class_names_by_image(image_ids)
    contradicted = {
        pk: image_id
        for pk, image_id, text, ending in rows
        if image_id in labels and classes.names_another(text + ending, labels[image_id])
    }
    Suggestion.objects.filter(id__in=id_list(contradicted)).delete()
    # The background job suggests anew for an image that has no neighbourhood.
    Neighbourhood.objects.filter(image__in=id_list(contradicted.values())).delete()

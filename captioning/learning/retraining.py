"""Training a new model, unasked, as a dataset's captions grow."""

from captioning.captioners.languages import knows_language
from captioning.embeddings.weights import has_local_weights
from captioning.learning.ordering import open_images
from captioning.ml.encoders.families import FAMILIES
from captioning.ml.registry import RECOMMENDED_METHOD
from captioning.models import Learning
from captioning.training.selectors import training_captions
from captioning.training.services.current_model import current_model
from captioning.training.services.models import dataset_defaults, start_training
from datasets.models import Dataset
from datasets.models.dataset import LEARNING_SPLITS
from worker.models import Job

TUNE_FROM_IMAGES = 30
TUNE_GROWTH = 2.0  # Tuning takes a CPU minutes for each hundred images.
RETRAIN_FROM_CAPTIONS = 200
RETRAIN_GROWTH = 1.25


def retrain_if_grown(dataset: Dataset) -> None:
    """Start a background run if the dataset allows it and has grown enough since the last one."""
    learning = Learning.of(dataset)
    model = current_model(dataset)
    if not learning.retrain or dataset.trained_models.filter(job__status__in=Job.ACTIVE).exists():
        return
    method = learning.retrain_method or (model.method if model and model.preset else "mae-gso")
    like = model if model and model.preset and model.method == method else None
    rows = training_captions(dataset)
    changes = dict(like.values) if like else {}
    captions = rows.count()
    last = learning.retrained_at_captions
    if method == RECOMMENDED_METHOD:
        changes |= dataset_defaults(dataset, method)
        own = dataset.trained_models.filter(method=method, ready=True).only("snapshot").first()
        if own and own.snapshot:
            last = max(
                last, sum(own.snapshot.counts.get(split, {}).get("captions", 0) for split in LEARNING_SPLITS)
            )
        is_due = (
            captions >= TUNE_GROWTH * last
            and rows.values("image__sha256").distinct().count() >= TUNE_FROM_IMAGES
            and open_images(dataset).exists()
            and _is_tunable(learning.vlm_name)
            and knows_language(learning.vlm_name, dataset)
        )
    else:
        is_due = captions >= max(RETRAIN_FROM_CAPTIONS, RETRAIN_GROWTH * last)
    if is_due:
        Learning.change(dataset, retrained_at_captions=captions)
        start_training(
            dataset=dataset,
            method=method,
            preset=like.preset if like else "quick",
            changes=changes,
            prompts=like.prompts if like else None,  # its prompt set may have been deleted since
            background=True,
        )


def _is_tunable(name: str) -> bool:
    from captioning.ml.encoders.pretrained import model_type

    return bool(name) and has_local_weights(name) and model_type(name) in FAMILIES

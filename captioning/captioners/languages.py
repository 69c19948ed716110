"""Which pretrained models can write and check in a dataset's language."""

from captioning.ml.encoders.families import SMOLVLM_TYPES
from datasets.core.languages import language_name
from datasets.models import Dataset


def knows_language(model_name: str, dataset: Dataset) -> bool:
    """SmolVLM knows only English. Any English that another model writes instead is struck out later."""
    from captioning.ml.encoders.pretrained import model_type

    return dataset.is_english or model_type(model_name) not in SMOLVLM_TYPES


def english_only(model_name: str, dataset: Dataset) -> str:
    """Say that a model which knows only English is of no use to the dataset, or nothing if it is of use."""
    if dataset.is_english:
        return ""
    return (
        f"{model_name} cannot write {language_name(dataset.language)}. "
        "The settings of suggestions can name an endpoint, or a model that can."
    )

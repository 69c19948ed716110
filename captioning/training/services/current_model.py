"""Which trained model `auto` uses."""

from captioning.models import Learning, TrainedModel, Verdict
from captioning.models.trained import finished_models
from datasets.models import Dataset, User
from moco_common.errors import MocoError


def current_model(dataset: Dataset) -> TrainedModel | None:
    """Return the model that `auto` uses: the dataset's own, or else that of the dataset it starts from."""
    for owner in filter(None, (dataset.pk, Learning.of(dataset).start_from_id)):
        if verdict := Verdict.objects.filter(dataset=owner, promoted=True).select_related("model").first():
            return verdict.model
    return None


def usable_models(dataset: Dataset) -> list[TrainedModel]:
    return [model for model in finished_models(dataset) if not model.config.is_oracle]


def choose_model(*, dataset: Dataset, model: TrainedModel | None, user: User) -> None:
    """An admin's choice, which is also how to roll back. Models that exist by now do not overturn it."""
    if model and model not in usable_models(dataset):
        raise MocoError(f"{model} cannot write suggestions for this dataset.")
    for passed_over in unevaluated_models(dataset):
        if passed_over != model:
            dataset.verdicts.create(model=passed_over, promoted=False, reason="An admin chose otherwise.")
    dataset.verdicts.create(model=model, promoted=True, reason="An admin chose it.", user=user)


def unevaluated_models(dataset: Dataset) -> list[TrainedModel]:
    judged = set(dataset.verdicts.values_list("model", flat=True))
    return [
        model for model in reversed(usable_models(dataset)) if model.snapshot_id and model.pk not in judged
    ]

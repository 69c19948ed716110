"""Takes suggestions that a team's own model wrote elsewhere."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Q

from captioning.captioners.registry import list_captioners
from datasets.core.captions import clean_text, one_line
from datasets.core.suggestions import SuggestionDraft, merge_suggestions
from datasets.models import Dataset, Suggestion
from moco_common.errors import MocoError
from moco_common.text import storable
from worker.db.id_lists import id_list


def push_suggestions(
    *, dataset: Dataset, model: str, suggestions: Sequence[Mapping[str, Any]]
) -> dict[str, int]:
    """Put suggestions in front of their images' others, in place of this model's earlier ones.

    Each has a `text`, its image's id in `image` or file name in `name`, and perhaps a `confidence`. If one
    cannot be used, none is stored. Return how many images got some, and how many were stored.
    """
    model = one_line(model)
    if not model or model.isdecimal() or model in {spec.name for spec in list_captioners(dataset)}:
        raise MocoError(f"{model!r} could be taken for one of this server's own models. Choose another name.")
    names = [storable(pushed["name"]) for pushed in suggestions if "name" in pushed]
    ids = [pushed["image"] for pushed in suggestions if "image" in pushed]
    named = Q(id__in=id_list(ids)) | Q(name__in=names)
    rows = dataset.images.filter(named).values_list("id", "name")
    known = {key: pk for pk, name in rows for key in (pk, name)}
    by_image: dict[int, list[SuggestionDraft]] = defaultdict(list)
    for pushed in suggestions:
        if ("image" in pushed) == ("name" in pushed):
            raise MocoError(
                "Give each suggestion either its image's id in `image`, or its file name in `name`."
            )
        if (image := pushed.get("image") or storable(pushed["name"])) not in known:
            raise MocoError(f"{dataset.name} has no image {image}.")
        try:
            text = clean_text(pushed["text"], dataset)
        except MocoError as error:
            raise MocoError(f"A suggestion for the image {image} cannot be used. {error}") from error
        by_image[known[image]].append(SuggestionDraft(text, model, pushed.get("confidence")))
    merge_suggestions(by_image=by_image)
    stored = Suggestion.objects.filter(image__in=id_list(by_image), model=model)
    return {"images": len(by_image), "suggestions_added": stored.count()}

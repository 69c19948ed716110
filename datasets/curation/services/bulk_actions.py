"""What bulk work can do. Each action plans its edits first, so a refusal changes nothing."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import QuerySet

from datasets.core.captions import clean_text
from datasets.curation.rewriting import Rewrite, replacer, tidy
from datasets.curation.services.changes import Edit
from datasets.models import Caption, Image
from moco_common.errors import MocoError
from worker.db.id_lists import id_list

Options = dict[str, Any]


def action_title(action: str, options: Options) -> str:
    return {
        "replace": "Replace “{find}” with “{replacement}”",
        "tidy": "Tidy case and punctuation",
        "move": "Move to {split}",
        "exclude": "Exclude",
        "include": "Include again",
        "send_back": "Send back for captioning",
    }[action].format_map(options)


def plan(action: str, options: Options, image_ids: Sequence[int]) -> Iterator[Edit]:
    images = Image.objects.filter(id__in=id_list(image_ids))
    captions = Caption.objects.filter(image__in=id_list(image_ids), status__in=Caption.LIVE)
    match action:
        case "replace":
            return rewrite_captions(captions, replacer(**options))
        case "tidy":
            return rewrite_captions(captions, tidy)
        case "move":
            return set_on_images(images, "split", options["split"])
        case "exclude" | "include":
            return set_on_images(images, "excluded", action == "exclude")
        case _:
            return send_back(captions, options["note"])


def set_on_images(images: QuerySet[Image], field: str, value: object) -> Iterator[Edit]:
    for pk, old in images.exclude(**{field: value}).order_by("id").values_list("id", field):
        yield Edit(pk, None, {field: old}, {field: value})


def rewrite_captions(captions: QuerySet[Caption], rewrite: Rewrite) -> Iterator[Edit]:
    rows = captions.order_by("image_id", "id").values_list("image_id", "id", "text")
    for image_id, pk, text in rows.iterator():
        if (rewritten := rewrite(text)) == text:
            continue
        try:
            rewritten = clean_text(rewritten)
        except MocoError as error:
            name = Image.objects.get(pk=image_id).name
            raise MocoError(f"Nothing was changed, because of a caption of {name}. {error}") from error
        if rewritten != text:
            yield Edit(image_id, pk, {"text": text}, {"text": rewritten})


def send_back(captions: QuerySet[Caption], note: str) -> Iterator[Edit]:
    """Yield edits that return captions to their authors, and delete those that have no author."""
    for caption in captions.order_by("image_id", "id").iterator():
        if caption.author_id:
            yield change_status(caption, Caption.Status.RETURNED, note)
        else:
            yield change_status(caption, Caption.Status.DELETED, note)


def change_status(caption: Caption, status: str, note: str = "") -> Edit:
    before = {"text": caption.text, "status": caption.status, "note": caption.note}
    return Edit(caption.image_id, caption.pk, before, {"status": str(status), "note": note})

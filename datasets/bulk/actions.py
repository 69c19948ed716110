"""What bulk work can do. Each action plans its edits first, so a refusal changes nothing."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import regex
from django.db.models import QuerySet

from datasets.core.captions import clean_text
from datasets.edits.changes import Edit
from datasets.edits.image_lists import IMAGE_LISTS
from datasets.models import Caption, Dataset, Image
from moco_common.errors import MocoError
from worker.db.id_lists import id_list

Options = dict[str, Any]
Rewrite = Callable[[str], str]

PREVIEW_IMAGES = 10_000
PATTERN_SECONDS = 1.0  # what a pattern may take for one caption, and for all beyond their allowance
ALLOWANCE_SECONDS = 0.0005  # for each caption
_INVALID = (regex.error, LookupError, ValueError, OverflowError)  # `regex` has no one error for bad input


def action_title(action: str, options: Options) -> str:
    return {
        "replace": "Replace “{find}” with “{replacement}”",
        "tidy": "Tidy case and punctuation",
        "move": "Move to {split}",
        "exclude": "Exclude",
        "include": "Include again",
        "mark_checked": "Mark as checked for privacy",
        "mark_unchecked": "Mark as not checked for privacy",
        "send_back": "Send back for captioning",
        "send_back_work": "Send back the unreviewed captions of {name}",
        "tag": "Add the tag “{tag}”",
        "untag": "Remove the tag “{tag}”",
        "set_class": "Set the class to “{class_name}”",
        "merge_class": "Change the class “{old_class}” to “{class_name}”",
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
        case "mark_checked" | "mark_unchecked":
            return set_on_images(images, "privacy_checked", action == "mark_checked")
        case "tag":
            return _rewrite_lists("tags", image_ids, lambda tags: sorted({*tags, options["tag"]}))
        case "untag":
            return _rewrite_lists("tags", image_ids, lambda tags: sorted({*tags} - {options["tag"]}))
        case "set_class" | "merge_class":
            return set_class(image_ids, options["class_name"], options.get("old_class"))
        case "send_back_work":
            own = captions.filter(author=options["author"], status=Caption.Status.SUBMITTED)
            return send_back(own, options["note"])
        case _:
            return send_back(captions, options["note"])


def set_on_images(images: QuerySet[Image], field: str, value: object) -> Iterator[Edit]:
    for pk, old in images.exclude(**{field: value}).order_by("id").values_list("id", field):
        yield Edit(pk, None, {field: old}, {field: value})


def set_class(image_ids: Sequence[int], name: str, old_name: str | None = None) -> Iterator[Edit]:
    """Yield edits that rename the class `old_name`, or else all of an image's classes. Boxes stay."""

    def rename(labels: list[Any]) -> list[Any]:
        renamed: list[Any] = []
        for own_name, *corners in labels:
            label = [name if old_name in (None, own_name) else own_name, *corners]
            if label[1] is not None or label not in renamed:
                renamed.append(label)
        return renamed if renamed or old_name else [[name, None, None, None, None]]

    return _rewrite_lists("labels", image_ids, rename)


def _rewrite_lists(key: str, image_ids: Sequence[int], rewrite: Callable[[list], list]) -> Iterator[Edit]:
    read, _ = IMAGE_LISTS[key]
    for pk, before in read(image_ids).items():
        if (after := rewrite(before)) != before:
            yield Edit(pk, None, {key: before}, {key: after})


def rewrite_captions(captions: QuerySet[Caption], rewrite: Rewrite) -> Iterator[Edit]:
    rows = captions.order_by("image_id", "id").values_list("image_id", "id", "text", "image__dataset")
    dataset_with = cache(lambda dataset_id: Dataset.objects.get(pk=dataset_id))
    for image_id, pk, text, dataset_id in rows.iterator():
        if (rewritten := rewrite(text)) == text:
            continue
        try:
            rewritten = clean_text(rewritten, dataset_with(dataset_id))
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


def replacer(*, find: str, replacement: str, mode: str, match_case: bool) -> Rewrite:
    """Return a find-and-replace function. `mode` is "plain", "word" or "regex", which allows escapes."""
    source = find if mode == "regex" else regex.escape(find)
    if mode == "word":
        source = rf"(?<!\w){source}(?!\w)"
    try:
        # `regex` unrolls counted repeats as it compiles, which no time limit covers.
        if mode == "regex" and _unrolled_size(find) > 100_000:
            raise MocoError("The regular expression repeats more often than a caption is long.")
        pattern = regex.compile(source, 0 if match_case else regex.IGNORECASE)
    except (*_INVALID, RecursionError) as error:
        raise MocoError(f"The regular expression is not valid: {error}.") from error

    def literally(match: regex.Match[str]) -> str:
        keeps_capital = not match_case and match[0][:1].isupper() and not find[:1].isupper()
        return replacement[:1].upper() + replacement[1:] if keeps_capital else replacement

    seconds_left = PATTERN_SECONDS

    def replace(text: str) -> str:
        nonlocal seconds_left
        began = time.thread_time()
        try:
            if seconds_left <= 0:
                raise TimeoutError
            text = pattern.sub(replacement if mode == "regex" else literally, text, timeout=PATTERN_SECONDS)
        except TimeoutError:
            raise MocoError(
                "The regular expression ran past its time limit, so nothing was changed. "
                "Nested repeats such as (a+)+ are the usual cause."
            ) from None
        except _INVALID as error:
            raise MocoError(f"The replacement is not valid: {error}.") from error
        seconds_left += ALLOWANCE_SECONDS - (time.thread_time() - began)
        return text

    return replace


def _unrolled_size(pattern: str) -> int:
    """An upper bound: as if every counted repeat were inside the one before."""
    size = 1
    for count in re.findall(r"\{\s*(\d+)", pattern):
        size *= max(1, int(count))
    return size


def tidy(text: str) -> str:
    """Return the text with a capital first letter, normal spacing at punctuation, and a full stop."""
    text = re.sub(r" +([,.;:!?])(?!\d)", r"\1", " ".join(text.split()))
    text = re.sub(r"([,;])\1*(?=[^\W\d])", r"\1 ", text)
    text = re.sub(r"(?<!\.)\.\.$", ".", text).rstrip(",;: ") or text
    first_word = text.split(" ", 1)[0]
    if first_word.islower():  # which spares names such as "eVTOL"
        text = text[:1].title() + text[1:]
    if regex.search(r"[\p{Han}\p{Hiragana}\p{Katakana}]$", text):
        return text + "。"
    return text + "." if regex.search(r"[\p{L}\p{M}\p{N}%)]$", text) else text

"""The integer ids in exports: the imported one where it is a whole number, else one made from the row's key.

Import stores an outside id only if no other row of the dataset exports it, so no id moves to another row.
"""

from collections.abc import Collection, Iterable

from django.db.models import QuerySet

from datasets.formats.coco import results_file
from datasets.models import Dataset

OWN_IDS_FROM = 1_000_000_000  # above the ids of public datasets, and within 32 bits


def kept_id(external_id: str) -> int | None:
    # Longer numbers lose digits in JavaScript and spreadsheets.
    is_whole = external_id.isascii() and external_id.isdigit() and len(external_id) <= 15
    return int(external_id) if is_whole else None


def id_key(external_id: str) -> int | str:
    """Return a key that is equal for two spellings of one id, such as 7 and 007."""
    kept = kept_id(external_id)
    return external_id if kept is None else kept


def high_ids(external_ids: Iterable[str]) -> set[int]:
    """Return the imported ids that lie in the range of generated ones, which must avoid them."""
    return {
        kept for text in external_ids if len(text) > 9 and (kept := kept_id(text)) and kept > OWN_IDS_FROM
    }


def exported_id(pk: int, external_id: str, reserved: Collection[int | str]) -> int:
    if (kept := kept_id(external_id)) is not None:
        return kept
    own = OWN_IDS_FROM + pk
    while own in reserved:
        own += OWN_IDS_FROM
    return own


def exported_ids(rows: Iterable[tuple[int, str]]) -> dict[int, int]:
    """Map primary keys to exported ids, given all of a dataset's (primary key, external id) pairs."""
    rows = list(rows)
    reserved = high_ids(external_id for _, external_id in rows)
    return {pk: exported_id(pk, external_id, reserved) for pk, external_id in rows}


def ids_in_use(rows: QuerySet) -> set[int | str]:
    """Return the imported and the exported ids of a dataset's images or captions."""
    used: set[int | str] = set()
    without_own = []
    for pk, external_id in rows.values_list("id", "external_id").iterator(10_000):
        used.add(key := id_key(external_id))
        if isinstance(key, str):
            without_own.append(pk)
    used.update([exported_id(pk, "", used) for pk in without_own])
    return used


def images_by_exported_id(dataset: Dataset) -> dict[int | str, int]:
    """Map each imported and exported image id, in the form of `id_key`, to the image's primary key."""
    rows = list(dataset.images.order_by("id").values_list("id", "external_id"))
    found: dict[int | str, int] = {id_key(external_id): pk for pk, external_id in rows if external_id}
    found.update((exported, pk) for pk, exported in exported_ids(rows).items())
    return found


def coco_results(dataset: Dataset, captions: Iterable[tuple[int, str]]) -> bytes:
    """Return a COCO results file for (image primary key, caption) pairs, leaving out purged images."""
    ids = exported_ids(dataset.images.values_list("id", "external_id"))
    return results_file((ids[pk], text) for pk, text in captions if pk in ids)

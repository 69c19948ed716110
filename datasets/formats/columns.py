"""Decides the role of each column of a table, or key of a record."""

import re
from collections.abc import Mapping, Sequence

from datasets.formats.box_columns import box_roles
from datasets.formats.caption_kinds import Destination, Kind, columns_by_kind, own_kind
from datasets.formats.cells import MISSING
from datasets.formats.language import are_requests, is_data, reads_as_sentences, texts_in
from datasets.formats.masks import MASK
from datasets.formats.records import ReadError, parse_number
from datasets.formats.values import as_text, excerpt, fields_in, has_image_suffix, has_video_suffix

Roles = dict[str, list[int]]

CHOICES = ("image", "caption", "label", "split")  # the roles that a person can give a column

# Earlier patterns win over later ones. They match a header in lower case, without spaces or punctuation.
_HEADERS = {
    "image": [
        r"(image|img|photo|picture|pic)?(file|filename|filepath|path)s?|(image|img|photo|picture|pic)(name)?s?",
        r"relativepath|(image|img|photo)?url|name",
        r"(video|clip)(file|filename|name|path)|video(id)?",
    ],
    "caption": [
        r"(image|img|photo)?captions?(text)?\d*",
        r"(image|img|photo)?(text|sentence|description|desc|descr|raw|alt|alttext|cap)s?\d*"
        r"|(model)?(response|answer|output|completion)s?\d*",
        r"(image|img|photo)?(comment|prompt)s?\d*",
    ],
    "label": [r"(class|label|category)(name)?\d*|classes|labels|categories"],
    "split": [r"(data)?split(name)?|subset|partition|set"],
    "id": [r"(image|img|photo|coco)id"],
    "caption_id": [r"(caption|sent|annotation)id"],
    "suggestion": [r"(suggestion|prediction)s?\d*"],
    "folder": [r"folder|directory|dir"],
    "fields": [r"metadata"],
}
# A column of files that were made from the image.
_DERIVED = re.compile(rf"{MASK.pattern}|depth|thumb|overlay|conditioning")
_REQUEST = re.compile(r"(instruction|question|query|prefix|input|human|user)s?(text)?\d*")
_ANSWER = re.compile(r"(model)?(response|answer|output|completion)s?\d*")
_CONTENT = ("caption", "label", "one_hot", "split", "suggestion")
_REMARK = re.compile(r"(instruction|question|query|prompt|note|remark|comment|feedback)s?\d*$")
# What an image's file says itself, and what only numbers the rows.
_REDUNDANT = re.compile(
    r"(image|img)?(width|height)|id|index|unnamed\d*|commentnumber|(column)?\d*|origins?|annotator(id)?s?"
)


class AmbiguousColumnsError(ReadError):
    def __init__(self, reason: str, headers: Sequence[str], line: int | None = None) -> None:
        listed = ", ".join(excerpt(header) for header in headers[:20] if header)
        super().__init__(
            f"{reason} The columns are {listed}. Choose among them in the preview, "
            "or with --column image=NAME --column caption=NAME.",
            line,
        )


def header_key(header: object) -> str:
    return re.sub(r"[\W_]+", "", as_text(header).casefold())


def is_remark(header: object) -> bool:
    """Say whether a header names something said about the work or asked of a model, such as "notes"."""
    return bool(_REMARK.search(header_key(header))) and "caption" not in header_key(header)


def is_request(header: object, cells: Sequence[object]) -> bool:
    """Say whether a column holds what a model was asked, by its header or by its text."""
    key = header_key(header)
    return "caption" not in key and (bool(_REQUEST.fullmatch(key)) or are_requests(cells))


def known_roles(headers: Sequence[object]) -> Roles:
    keys = [header_key(header) for header in headers]
    roles = {}
    for role, patterns in _HEADERS.items():
        for pattern in patterns:
            if found := [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]:
                roles[role] = found
                break
    return roles


def assign_roles(
    headers: Sequence[str],
    sample: Sequence[Sequence[object]],
    chosen: Mapping[str, Sequence[str]],
    destination: Destination | None = None,
) -> Roles:
    """Map roles to column indexes: by the user's choice, else by the headers, else by the sample's cells."""
    cells = [[row[index] for row in sample if index < len(row)] for index in range(len(headers))]
    roles = known_roles(headers)
    picked = {role: [_position(name, headers) for name in names] for role, names in chosen.items()}
    if not picked.get("image"):  # Choosing only the caption leaves the image to be found.
        picked.pop("image", None)
    taken = {index for indexes in picked.values() for index in indexes}
    roles = {role: free for role, found in roles.items() if (free := [i for i in found if i not in taken])}
    roles |= picked
    if "image" not in picked:
        _choose_image_column(roles, headers, cells)
    if "caption" not in picked:
        _choose_own_kind(roles, headers, cells, destination)
    if "caption" not in picked and "other_kinds" not in roles:
        _choose_caption_column(roles, headers, cells, label_chosen="label" in picked)
    if picked.get("caption"):
        _note_other_kinds(roles, headers, cells)
    if not (picked.get("label") or roles.get("caption")):
        _choose_one_hot_columns(roles, cells)
    if "label" not in picked and "label" in roles:
        # Beside a column of class names, one of numbers only codes them.
        worded = [i for i in roles["label"] if not all(as_text(cell).isdigit() for cell in cells[i])]
        roles["label"] = worded or roles["label"]
    roles["fields"] = [
        index
        for index in roles.get("fields", [])
        if any(fields_in(cell) or cell == "{}" for cell in cells[index])
    ]
    if roles.get("label"):
        roles |= box_roles([header_key(header) for header in headers], cells)
    refused = roles.pop("refused", [])
    unused = [
        index for index in _unused(roles, cells) if not _REDUNDANT.fullmatch(header_key(headers[index]))
    ]
    roles["metadata"] = [
        index
        for index in unused
        if _holds_metadata(cells[index]) and (index not in refused or roles.get("label"))
    ]
    roles["left_out"] = [
        index for index in _unused(roles, cells) if index in unused or reads_as_sentences(cells[index])
    ]
    roles["left_out"] += roles.get("request", [])
    is_only_metadata = not any(roles.get(role) for role in (*_CONTENT, "other_kinds"))
    if is_only_metadata and (roles["left_out"] or not roles["metadata"] or not _names_files(roles, cells)):
        raise AmbiguousColumnsError("No column is clearly the caption, the class or the split.", headers)
    return {role: found for role, found in roles.items() if found}


def _position(name: str, headers: Sequence[str]) -> int:
    if name in headers:
        return headers.index(name)
    keys = [header_key(header) for header in headers]
    if header_key(name) not in keys:
        raise AmbiguousColumnsError(f"There is no column {excerpt(name)}.", headers)
    return keys.index(header_key(name))


def _choose_image_column(roles: Roles, headers: Sequence[str], cells: list[list[object]]) -> None:
    with_files = [index for index, column in enumerate(cells) if _holds_file_names(column)]
    derived = [index for index in with_files if _DERIVED.search(header_key(headers[index]))]
    if derived and (len(with_files) > len(derived) or roles.get("image") or roles.get("id")):
        with_files = [index for index in with_files if index not in derived]
        for role in list(roles):
            roles[role] = [index for index in roles[role] if index not in derived]
        roles["mask"] = [index for index in derived if MASK.search(header_key(headers[index]))]
    named = roles.get("image", [])
    if named_ids := [index for index in roles.get("id", []) if index in with_files]:
        # An id that is a file name beats the address that the image was once fetched from.
        named = [index for index in named if "://" not in "".join(texts_in(cells[index]))] or named_ids
    found = [index for index in named if index in with_files] or with_files or named
    if len(found) > 1:  # A table of frames may also name their clips.
        found = [index for index in found if not any(map(has_video_suffix, texts_in(cells[index])))] or found
    if len(found) > 1 and _name_the_same_files([cells[index] for index in found]):
        found = [max(found, key=lambda index: sum(len(as_text(cell)) for cell in cells[index]))]
    if len(found) > 1:
        raise AmbiguousColumnsError("More than one column could be the image's file name.", headers)
    if not found and "id" not in roles:
        plain_ids = [index for index, header in enumerate(headers) if header_key(header) == "id"]
        if not plain_ids:
            raise AmbiguousColumnsError(
                "There is no file name column, so no row can be tied to an image.", headers
            )
        raise AmbiguousColumnsError(
            "There is no file name column, and “id” may only number the rows.", headers
        )
    for role in list(roles):
        roles[role] = [index for index in roles[role] if index not in found]
    roles["image"] = found


def _columns_by_kind(
    roles: Roles, headers: Sequence[str], cells: list[list[object]]
) -> dict[Kind, list[int]]:
    """Group the captions, and the unused columns that hold language, by the kinds that their headers name."""
    columns = sorted({*roles.get("caption", []), *_unused(roles, cells)})
    texts = [index for index in columns if not (_holds_data(cells[index]) or _holds_file_names(cells[index]))]
    return columns_by_kind(headers, texts)


def _choose_own_kind(
    roles: Roles, headers: Sequence[str], cells: list[list[object]], destination: Destination | None
) -> None:
    """Where a table has several kinds of caption, one is the dataset's, and the others are set aside."""
    by_kind = _columns_by_kind(roles, headers, cells)
    if not by_kind:
        return
    kind = own_kind(list(by_kind), destination)
    if kind is None:
        roles.pop("caption", None)
        roles["other_kinds"] = [index for group in by_kind.values() for index in group]
    elif len(by_kind) > 1:
        own = by_kind[kind]
        roles["caption"] = [index for index in roles.get("caption", []) if index in own] or own
        _note_other_kinds(roles, headers, cells)


def _note_other_kinds(roles: Roles, headers: Sequence[str], cells: list[list[object]]) -> None:
    groups = _columns_by_kind(roles, headers, cells).values()
    others = [group for group in groups if set(group).isdisjoint(roles["caption"])]
    if len(others) < len(groups):
        roles["other_kinds"] = [index for group in others for index in group]


def _choose_caption_column(
    roles: Roles, headers: Sequence[str], cells: list[list[object]], *, label_chosen: bool
) -> None:
    """A header that says "caption" is enough. Other text must be language, with no rival as likely."""
    keys = [header_key(header) for header in headers]
    named = roles.pop("caption", [])
    doubtful = []
    requests = [index for index in [*named, *_unused(roles, cells)] if is_request(keys[index], cells[index])]
    has_answers = any(
        _ANSWER.fullmatch(key) and not _holds_file_names(cells[at]) for at, key in enumerate(keys)
    )
    if has_answers:  # What stands beside an answer as its prompt is no description.
        requests += [
            index for index, key in enumerate(keys) if key.endswith("prompt") and index not in requests
        ]
    is_certain = bool(named and re.fullmatch(_HEADERS["caption"][0], keys[named[0]]))
    if not is_certain:
        named = [index for index in named if not (_holds_data(cells[index]) or index in requests)]
        if not requests:  # One-word answers are no captions, even if their questions are elsewhere.
            named = [i for i in named if not _ANSWER.fullmatch(keys[i]) or reads_as_sentences(cells[i])]
        if named and is_remark(keys[named[0]]):
            doubtful = named
            named = []
    prose = [index for index, column in enumerate(cells) if reads_as_sentences(column)]
    if not (named or label_chosen) and any(index in prose for index in roles.get("label", [])):
        raise AmbiguousColumnsError("The class column holds sentences, which may be captions.", headers)
    if not (named or roles.get("label") or roles.get("suggestion") or has_answers):
        free = [
            index for index in _unused(roles, cells) if index in prose and index not in doubtful + requests
        ]
        named = [index for index in free if not is_remark(keys[index])]
        # A prompt that every row shares is an instruction.
        if not named and doubtful and (len(texts := texts_in(cells[doubtful[0]])) < 2 or len(set(texts)) > 1):
            named = roles["guessed"] = doubtful
    if len({keys[index].rstrip("0123456789") for index in named}) > 1:
        raise AmbiguousColumnsError("More than one column could be the caption.", headers)
    roles["caption"] = named
    if named and not is_certain:
        roles["request"] = requests[:1]
        roles["judged"] = named  # row by row
    if not named:
        roles["refused"] = known_roles(headers).get("caption", [])


def _choose_one_hot_columns(roles: Roles, cells: list[list[object]]) -> None:
    """Find a table with a column for each class, which holds 1 for the images that have it."""
    labels = roles.get("label", [])
    columns = sorted([*labels, *_unused(roles, cells)])
    marked = [index for index in columns if _holds_marks(cells[index])]
    if not set(labels) <= set(marked):
        return
    # A flag or two among other metadata are no classes, unless their headers say so.
    if len(marked) > max(1, 2 / 3 * len(columns)):
        roles["one_hot"] = marked
        roles["label"] = []
    elif len(labels) > 1:
        roles["one_hot"] = labels
        roles["label"] = []


def read_mark(text: str) -> bool | None:
    """Read a cell of a class's column. Anything but one, zero, true or false gives None."""
    number = {"true": 1, "false": 0}.get(text.lower(), parse_number(text))
    return bool(number) if number in (0, 1) else None


def _holds_marks(column: list[object]) -> bool:
    """One odd cell, such as a total, is allowed for. Its row is reported when it is read."""
    marks = [read_mark(text) for text in texts_in(column) if text not in MISSING]
    return marks.count(None) <= (len(marks) > 2)


def _unused(roles: Roles, cells: list[list[object]]) -> list[int]:
    """Return the columns that hold something and have no role."""
    used = {index for found in roles.values() for index in found}
    return [
        index
        for index, column in enumerate(cells)
        if index not in used and any(cell not in (None, "", [], {}) for cell in column)
    ]


def _holds_data(column: list[object]) -> bool:
    texts = texts_in(column)
    return sum(map(is_data, texts)) > len(texts) / 2


def _holds_metadata(column: list[object]) -> bool:
    return not (reads_as_sentences(column) or any(isinstance(cell, list | dict | bytes) for cell in column))


def _names_files(roles: Roles, cells: list[list[object]]) -> bool:
    return any(_holds_file_names(cells[index]) for index in roles.get("image", []))


def _holds_file_names(column: list[object]) -> bool:
    filled = [text for cell in column if (text := as_text(cell))]
    names = [text.split("?")[0] for text in filled]
    return sum(has_image_suffix(name) or has_video_suffix(name) for name in names) > len(filled) / 2


def _name_the_same_files(columns: list[list[object]]) -> bool:
    return all(
        len({re.split(r"[/\\]", as_text(cell))[-1] for cell in row} - {""}) <= 1
        for row in zip(*columns, strict=False)
    )


def as_list(cell: object) -> list[object]:
    return cell if isinstance(cell, list) else [cell]

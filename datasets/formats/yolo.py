"""YOLO: a text file of numbered classes and boxes for each image, and a list that names the classes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

import yaml

from datasets.formats import values
from datasets.formats.records import Box, Entry, ExportedImage, Head, ReadContext, ReadError, parse_number
from datasets.formats.text import numbered_lines, open_text
from datasets.formats.values import as_text, excerpt

BOX_LINE = re.compile(r"\d+(?:\.0+)?(?:[ \t]+[-+]?[\d.,]+(?:[eE][-+]?\d+)?){4,}\s*$")
_NAMED_BOX = re.compile(r"([^\W\d].*?)((?:[ \t]+(?:[01]|[01]?[.,]\d+(?:[eE]-\d+)?)){4,5})")
_MAX_LIST_BYTES = 1_000_000


def matches_named(head: Head) -> bool:
    """Say whether the lines have a class's name where YOLO has its number."""
    return head.path.endswith(".txt") and bool(head.lines) and all(map(_NAMED_BOX.fullmatch, head.lines[:5]))


def read_yolo(context: ReadContext) -> Iterator[Entry]:
    labels = []
    for number, line in numbered_lines(context):
        named = _NAMED_BOX.fullmatch(line)
        if not (named or context.class_names):
            raise ReadError(
                "YOLO labels need their data.yaml or classes.txt. Import the folder that holds both."
            )
        if context.has_keypoints and len(cells := line.split()) > 5:
            line = " ".join(cells[:5])
            context.note("The boxes were read without their keypoints.")
        try:
            labels.append(
                _box(f"0{named[2]}", [as_text(named[1])]) if named else _box(line, context.class_names)
            )
        except ReadError as error:
            context.report(number, str(error))
    path = PurePosixPath(context.file.path)
    folder = "/".join("images" if part.lower() == "labels" else part for part in path.parent.parts)
    yield Entry(
        path.stem, folder=folder, labels=tuple(labels), is_background=not (labels or context.problems)
    )


def _box(line: str, class_names: list[str]) -> Box:
    cells = line.split()
    numbers = [number for cell in cells if (number := parse_number(cell)) is not None]
    if len(numbers) != len(cells) or len(numbers) < 5 or not numbers[0].is_integer():
        raise ReadError(f"The line should be a class number and four numbers, not {excerpt(line)}.")
    index = int(numbers[0])
    shape = numbers[1:]
    if not 0 <= index < len(class_names) or not class_names[index]:
        raise ReadError(f"There is no class {index}: the class list has {len(class_names)} names.")
    if len(shape) <= 5:  # a fifth number is a detector's confidence
        x, y, width, height = shape[:4]
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif len(shape) % 2 == 0:  # an outline
        corners = [min(shape[::2]), min(shape[1::2]), max(shape[::2]), max(shape[1::2])]
    else:
        raise ReadError(f"The line is neither a box nor an outline: {excerpt(line)}.")
    if not all(-0.5 <= corner <= 1.5 for corner in corners):
        raise ReadError(f"YOLO boxes are fractions of the image, from 0 to 1, unlike {excerpt(line)}.")
    return values.box(class_names[index], corners, relative=True)


def read_class_names(context: ReadContext) -> list[str]:
    """Return the class names in a data.yaml, or in a text file with a name on each line."""
    if context.file.size > _MAX_LIST_BYTES:
        raise ReadError("The file is too large to be a list of classes.")
    if not context.file.path.lower().endswith((".yaml", ".yml")):
        return [as_text(line) for _, line in numbered_lines(context)]
    with open_text(context) as text:
        try:
            # The base loader keeps every value as text, so a class called `no` or `007` stays as it is.
            document = yaml.load(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise ReadError(f"The file is not valid YAML: {' '.join(str(error).split())}") from error
    context.has_keypoints = isinstance(document, dict) and "kpt_shape" in document
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, dict) and all(re.fullmatch("[0-9]{1,5}", key) for key in names):
        numbered = {int(key): name for key, name in names.items()}
        names = [numbered.get(index) for index in range(max(numbered, default=-1) + 1)]
    if not isinstance(names, list):
        raise ReadError("The file has no list of class “names”.")
    return [as_text(name) for name in names]


def label_path(image_path: str) -> str:
    """Return where YOLO looks for an image's labels: in `labels` instead of the last `images` folder."""
    before, _, after = f"/{image_path}".rpartition("/images/")
    return f"{before}/labels/{values.without_suffix(after)}.txt"[1:]


def label_lines(image: ExportedImage, class_numbers: Mapping[str, int]) -> Iterator[str]:
    """Yield a line for each box. YOLO refuses a box that leaves the image, so such a box is cut."""
    for name, corners, *_ in image.labels:
        sides = zip(corners or (), [image.width, image.height] * 2, strict=True)
        left, top, right, bottom = (min(max(corner / side, 0), 1) for corner, side in sides)
        shape = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        yield f"{class_numbers[name]} {' '.join(f'{number:.7f}' for number in shape)}\n"


def data_yaml(splits: Iterable[str], class_names: Iterable[str]) -> str:
    """Return the dataset's description. Ultralytics refuses one that lacks `train` or `val`."""
    folders = {split: f"images/{split}" for split in splits}
    stand_in = folders.get("train") or folders.get("unassigned") or folders.get("val") or folders["test"]
    missing = [split for split in ("train", "val") if split not in folders]
    warnings = [f"# There is no {split} split, so {stand_in} stands in for it.\n" for split in missing]
    if missing:
        warnings.append("# Scores on the images that a model was trained on measure nothing.\n")
    document = {**folders, **dict.fromkeys(missing, stand_in), "names": dict(enumerate(class_names))}
    return "".join(warnings) + yaml.safe_dump(document, sort_keys=False)

"""What a person can choose about an import, on the page, through the API and in `moco import`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from datasets.core.options import option
from datasets.formats.columns import CHOICES
from datasets.formats.detection import FORMATS
from datasets.formats.values import MAX_FIELD_LENGTH
from datasets.formats.video import DEFAULT_INTERVAL
from datasets.models import Split
from moco_common.errors import MocoError

ENCODINGS = {
    "": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1252": "Western European, for zip names too",
    "cp850": "Western European (DOS)",
    "cp866": "Cyrillic (DOS)",
    "mac_roman": "Western European (Mac)",
    "gb18030": "Simplified Chinese (GB18030, GBK)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (EUC-KR)",
}


@dataclass(frozen=True)
class Options:
    """How the files are read and written."""

    replace_labels: bool = option(
        False, "Replace labels", "The files' labels take the place of an image's own."
    )
    embedded_captions: bool = option(
        False,
        "Take descriptions inside images",
        "What an image holds in XMP, IPTC or EXIF becomes a caption.",
    )
    derive: bool = option(
        False,
        "Make a dataset for each other kind of caption",
        "For columns such as caption_de and long_description. It shares these images.",
    )
    every: float = option(
        DEFAULT_INTERVAL,
        "Seconds between frames",
        "How often a frame is taken from a clip.",
        metavar="SECONDS",
    )
    batch_name: str = option(
        "", "Name of this batch", name="batch", max_length=MAX_FIELD_LENGTH, metavar="NAME"
    )
    tags: tuple[str, ...] = option(
        (), "Tags", "Tags for the images.", name="tag", max_length=MAX_FIELD_LENGTH, metavar="NAME"
    )
    split: str = option(
        "",
        "Split",
        "Puts all that is imported in one split.",
        choices={name: f"All in {name}" for name in Split.values},
    )
    format_name: str = option(
        "",
        "Format",
        "By default, it is recognised from the content.",
        name="format",
        choices={name: name for name in FORMATS},
    )
    encoding: str = option(
        "",
        "Encoding",
        "Used only for text and zip names that are not Unicode.",
        page_choices=ENCODINGS,
        metavar="windows-1250",
    )
    column: tuple[str, ...] = option(
        (),
        "Columns",
        f"Names a table's column as ROLE=NAME, where ROLE is one of {', '.join(CHOICES)}.",
        metavar="ROLE=NAME",
        in_form=False,
    )
    strict: bool = option(False, "Add nothing if there is any problem")
    dry_run: bool = option(False, "Report what would happen, and change nothing", in_form=False)
    # The page's form of `column`: for a file, or "" for every file, the columns of each role.
    columns: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)

    def column_roles(self) -> Mapping[str, Mapping[str, list[str]]]:
        """Return `columns` together with what `column` says."""
        named = defaultdict(list)
        for choice in self.column:
            role, _, name = choice.partition("=")
            if role not in CHOICES or not name:
                raise MocoError(f"A column is given as ROLE=NAME, where ROLE is one of {', '.join(CHOICES)}.")
            named[role].append(name)
        return {"": dict(named), **self.columns} if named else self.columns


@dataclass(frozen=True)
class ImportParams:
    options: Options
    test_percent: int = option(
        0,
        "Blind test split, %",
        "Sets this share of new images with no split aside, to be captioned without suggestions.",
        minimum=0,
        maximum=100,
        metavar="PERCENT",
    )
    path: str = ""  # on the worker's disk
    images: str = ""  # where the images are, if not in `path`
    upload: str = ""  # in place of `path`
    within_roots: bool = False  # whether `path` must lie in MOCO_IMPORT_ROOTS
    preview: int | None = None  # the job of the dry run that this import follows

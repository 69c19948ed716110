"""What a person can choose about a split, on the page, through the API and in `moco split`."""

from dataclasses import dataclass

from datasets.core.options import option


@dataclass(frozen=True)
class SplitOptions:
    ratios: tuple[float, ...] = option(
        (),
        "Ratios",
        "The shares of train, val and test.",
        length=3,
        minimum=0,
        commas=True,
        metavar="80,10,10",
        in_form=False,
    )
    counts: tuple[int, ...] = option(
        (),
        "Numbers of images",
        "In place of ratios: the sizes of train, val and test. The other images become unassigned.",
        length=3,
        minimum=0,
        commas=True,
        metavar="13088,0,1000",
        in_form=False,
    )
    seed: int = option(0, "Seed")
    group_by: str = option(
        "", "Keep together by", "Images that share this metadata go to one split.", metavar="NAME"
    )
    only_unassigned: bool = option(False, "Deal out only the unassigned images")
    keep_folders: bool = option(False, "Keep each folder in one split, as for one flight")
    mix_clips: bool = option(False, "Let the frames of one clip go to different splits")
    move_test: bool = option(
        False, "Also deal out the test images that an import listed, that were captioned blind or scored on"
    )

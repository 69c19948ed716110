"""Whole folders in other tools' shapes, each with the result that it should give."""

import json

import numpy as np
import pytest

from datasets.core.storage import read_rendition
from datasets.models import Image
from moco_common.images import load_image
from tests.datasets.files import captions_in, messages

FLAGS = {"enc-cp1250": ["--encoding=windows-1250"], "embedded-caption": ["--embedded-captions"]}
SKY, BLOCK, DISC = (80, 10), (40, 75), (118, 72)


def is_in_colour(picture):
    red, green, _ = picture.getpixel(BLOCK)
    sky = picture.getpixel(SKY)
    return red >= 150 and red > 3 * green and sky == pytest.approx((110, 170, 235), abs=20)


def is_in_greys(picture):
    darkest, brightest = picture.convert("L").getextrema()
    return brightest - darkest >= 128 and picture.getpixel(DISC) > picture.getpixel(BLOCK)


def has_no_comb(picture):
    rows = np.asarray(picture.convert("L"), int)[45:75]
    return np.abs(np.diff(rows, axis=0)).max() < 30


PIXEL_CHECKS = {
    **dict.fromkeys(
        ["deep-colour", "fourth-band", "multiband", "hdr-clip", "transport-stream"], is_in_colour
    ),
    **dict.fromkeys(["thermal-flat", "nodata"], is_in_greys),
    "interlaced": has_no_comb,
}


def contents(image, case):
    labels = image.labels.order_by("id")
    captions = captions_in(case)[image.name]
    if case == "clip-captions":
        captions = [suggestion.text for suggestion in image.suggestions.all()]
    return {
        "captions": captions,
        "labels": [label.name for label in labels],
        "boxes": [pytest.approx(label.box) for label in labels if label.box],
        "split": image.split,
    }


@pytest.mark.parametrize("folder", ["cases", "cases/more"])
def test_every_case_gives_its_expected_result(real_data, moco, folder):
    wrong = {}
    files = sorted((real_data / folder).glob("*.expected.json"))
    for file in files:
        case = file.name.removesuffix(".expected.json")
        result = moco("import", case, file.with_name(case), *FLAGS.get(case, []))
        expected = {
            name: own if isinstance(own, dict) else {"captions": own}
            for name, own in json.loads(file.read_text()).items()
        }
        for own in expected.values():
            own.pop("note", None)
        found = {}
        for image in Image.objects.filter(dataset__slug=case):
            name = next((path for path in expected if f"/{path}".endswith(f"/{image.name}")), image.name)
            everything = contents(image, case)
            found[name] = {key: everything[key] for key in expected.get(name, everything)}
            if case in PIXEL_CHECKS:
                assert PIXEL_CHECKS[case](load_image(read_rendition(image.sha256, "thumb"))), case
        if found != expected:
            wrong[case] = found, messages(result)
    assert files and wrong == {}

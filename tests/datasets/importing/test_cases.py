"""Whole folders in other tools' shapes, each with the result that it should give."""

import json

import pytest

from datasets.models import Image
from tests.datasets.files import captions_in, messages


def test_every_case_gives_its_expected_result(real_data, moco):
    wrong = {}
    for file in sorted((real_data / "cases").glob("*.expected.json")):
        case = file.name.removesuffix(".expected.json")
        encoding = ["--encoding=windows-1250"] * (case == "enc-cp1250")
        result = moco("import", case, file.with_name(case), *encoding)
        expected = {
            name: own if isinstance(own, dict) else {"captions": own}
            for name, own in json.loads(file.read_text()).items()
        }
        found = {}
        for image in Image.objects.filter(dataset__slug=case):
            name = next((each for each in expected if f"/{each}".endswith(f"/{image.name}")), image.name)
            labels = image.labels.order_by("id")
            everything = {
                "captions": captions_in(case)[image.name],
                "labels": [label.name for label in labels],
                "boxes": [pytest.approx(label.box) for label in labels if label.box],
                "split": image.split,
            }
            found[name] = {key: everything[key] for key in expected.get(name, everything)}
        if found != expected:
            wrong[case] = found, messages(result)
    assert wrong == {}

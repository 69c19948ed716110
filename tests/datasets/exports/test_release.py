"""What an export gives to those who load it."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from datasets.core.services import change_settings
from datasets.core.storage import store_image
from datasets.exports.writers import LAYOUTS
from datasets.models import Attribute, Label, Suggestion
from tests.datasets.files import picture, splits_in


@pytest.fixture
def release(dataset, add_image, annotator):
    first = add_image("A truck.", "A van.", split="train", name="test.png")
    first.captions.filter(text="A van.").update(author=annotator, origin="suggestion_accepted")
    first.labels.create(name="no", xmin=10, ymin=20.5, xmax=110, ymax=220)
    first.attributes.bulk_create(
        [Attribute(image=first, name=n, value=v) for n, v in [("tag", "wet"), ("flight", "7")]]
    )
    Suggestion.objects.create(image=first, rank=0, text="A lorry.", model="blip")
    add_image("A pond.", split="unassigned", name="a.HEIC", sha256=store_image(picture(0, "HEIF")))
    add_image(split="val", name="images/b.jpg").labels.create(name="é: x", xmin=0, ymin=0, xmax=640, ymax=9)
    details = {"licence": "CC-BY-4.0", "authors": "Team A\r\nTeam B", "citation": "# <b>Cite</b>"}
    change_settings(dataset=dataset, guidelines="Be brief.", **details)
    return dataset.slug


def rows(model, slug, *fields):
    return sorted(model.objects.filter(image__dataset__slug=slug).values_list("image__name", *fields))


@pytest.mark.parametrize("format_name", ["coco-instances", "yolo"])
def test_boxes_come_back_as_they_left(release, moco, tmp_path, format_name):
    result = moco("export", release, tmp_path / "out", "--format", format_name, "--with-images")
    assert result["splits"] == {
        split: {"images": 1, "captions": 0, "labels": 1} for split in ("train", "val")
    }
    assert moco("import", "back", tmp_path / "out")["problems"] == []
    fields = "name", "xmin", "ymin", "xmax", "ymax"
    assert rows(Label, "back", *fields) == rows(Label, release, *fields)
    assert splits_in("back") == {"test.png": "train", "images/b.jpg": "val"}


@pytest.mark.parametrize("format_name", ["coco", "karpathy", "imagefolder", "parquet", "llava", "csv"])
def test_tags_and_metadata_come_back(release, moco, tmp_path, format_name):
    moco("export", release, tmp_path / "out", "--format", format_name, "--with-images")
    assert moco("import", "back", tmp_path / "out")["problems"] == []
    assert rows(Attribute, "back", "name", "value") == [
        ("test.png", "flight", "7"),
        ("test.png", "tag", "wet"),
    ]


def test_coco_loads_by_the_cards_call_with_credits_and_origins(release, moco, tmp_path):
    loaded = {}
    for name in ("coco", "coco-instances"):
        moco("export", release, tmp_path / name, "--format", name)
        card = (tmp_path / name / "README.md").read_text()
        with contextlib.chdir(tmp_path / name):
            exec(re.search(r"```python\n(.*)```", card, re.DOTALL)[1], names := {})
        loaded[name] = names["data"]["train"]
    assert all(text in card for text in ("license: cc-by-4.0", "\n    # <b>Cite</b>\n", "Be brief."))
    captions, instances = loaded.values()
    assert [(each["origin"], each["annotator"]) for each in captions.anns.values()] == [
        ("imported", 0),
        ("suggestion_accepted", 1),
    ]
    assert captions.dataset["info"]["contributor"] == "Team A, Team B"
    assert captions.dataset["licenses"][0]["name"] == "CC-BY-4.0"
    [box] = instances.anns.values()
    assert (instances.cats[box["category_id"]]["name"], box["bbox"]) == ("no", [10, 20.5, 100, 199.5])


@pytest.mark.slow
def test_hugging_face_and_mlcroissant_load_every_export(release, moco, tmp_path):
    if not (python := os.environ.get("TEST_LOADERS_PYTHON")):
        pytest.skip("TEST_LOADERS_PYTHON does not name an environment with requirements-loaders.txt")
    for name in LAYOUTS:
        moco("export", release, tmp_path / "out" / name, "--format", name)
    command = [python, "-I", Path(__file__).with_name("load_exports.py"), tmp_path / "out"]
    offline = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "HOME": str(tmp_path)}
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    by_image = {"records": 2, "train": [[640, 480, 2]], "unassigned": [[40, 20, 1]]}
    assert json.loads(done.stdout) == {
        **{name: {"records": 3} for name in ("coco", "karpathy", "llava", "csv")},
        **dict.fromkeys(["imagefolder", "parquet"], by_image),
        **{name: {"records": 2} for name in ("sidecars", "coco-instances", "yolo")},
        "coco-results": {"records": 1},
    }


@pytest.mark.parametrize("waiting_tokens", [1, 10_000])
def test_the_card_counts_each_word_once(dataset, add_image, moco, tmp_path, monkeypatch, waiting_tokens):
    monkeypatch.setattr("datasets.exports.contents.MAX_WAITING_TOKENS", waiting_tokens)
    add_image("A Su-25 lands.", "The pilot's jet, a Su-25.")
    add_image("A jet lands", "飞机在飞")
    moco("export", dataset.slug, tmp_path / "out")
    assert "there are 9 different words" in (tmp_path / "out/README.md").read_text()

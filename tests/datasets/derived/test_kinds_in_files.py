"""Several kinds of caption in one table, coming in and going out."""

import json
import os
import subprocess

import pytest

from datasets.formats.caption_kinds import Kind, kind_of
from datasets.imports.jobs import start_batch_undo
from datasets.models import Batch, Caption, Dataset, Image
from moco_common.errors import MocoError

FILES = {
    "captions.csv": "image,caption_de,long_description,caption_en,split\n"
    'a.jpg,Ein grünes Feld.,"A field is green.\nIt is flat.",A green field.,train\n'
    "b.jpg,Ein stiller Teich.,A pond is still. Reeds stand in it.,A still pond.,test\n"
    "c.jpg,,,A red barn.,test\n",
    "c.jpg": 3,
    "a.jpg": 1,
    "b.jpg": 2,
}
STORED = {
    "d": ["A green field.", "A red barn.", "A still pond."],
    "d-de": ["Ein grünes Feld.", "Ein stiller Teich."],
    "d-long": ["A field is green.\nIt is flat.", "A pond is still. Reeds stand in it."],
}
LOAD = """
import datasets, json, sys
splits = datasets.load_dataset(sys.argv[1]).values()
columns = [name for name in next(iter(splits)).column_names if name.startswith("captions")]
texts = {name: sorted(text for rows in splits for own in rows[name] for text in own) for name in columns}
print(json.dumps(texts))
"""


def stored():
    return {
        dataset.slug: sorted(Caption.objects.filter(image__dataset=dataset).values_list("text", flat=True))
        for dataset in Dataset.objects.all()
    }


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("caption_de", Kind("de", False)),
        ("German Caption", Kind("de", False)),
        ("longDescription", Kind("", True)),
        ("caption_ja_2", Kind("ja", False)),
        ("caption_id", None),
        ("caption_author", None),
    ],
)
def test_a_header_names_a_kind(header, kind):
    assert kind_of(header) == kind


def test_each_kind_goes_to_its_own_dataset_once(load):
    load(FILES, "--derive", "--dry-run")
    assert stored() == {}
    for _ in range(2):
        assert load(FILES, "--derive")["problems"] == []
        assert stored() == STORED
    kinds = Dataset.objects.order_by("slug").values_list("language", "style")
    assert list(kinds) == [("en", "sentence"), ("de", "sentence"), ("en", "paragraph")]


@pytest.mark.parametrize("into", ["d", "german"])
@pytest.mark.parametrize("columns", [("caption_en", "caption_de"), ("caption_de", "long_description")])
def test_each_kind_finds_its_dataset_whichever_the_table_is_given_to(load, moco, into, columns):
    load({"a.jpg": 1})
    moco("derive", "d", "german", "--language", "de")
    moco("derive", "german", "more", "--style", "paragraph")
    moco("derive", "d", "long", "--style", "paragraph")
    cells = {"caption_en": "A field.", "caption_de": "Ein Feld.", "long_description": "It is big. It is dry."}
    table = f"image,{','.join(columns)}\na.jpg,{','.join(cells[name] for name in columns)}\n"
    for _ in range(2):
        load({"t.csv": table}, "--derive", into=into)
    long = "long" if into == "d" else "more"
    places = {"caption_en": "d", "caption_de": "german", "long_description": long}
    empty = {slug: [] for slug in ("d", "german", "long", "more")}
    assert stored() == empty | {places[name]: [cells[name]] for name in columns}


def test_a_table_before_its_images_says_that_other_kinds_do_not_wait(load):
    problems = load({"captions.csv": FILES["captions.csv"]}, "--derive")["problems"]
    assert any("Import it again after those" in problem["message"] for problem in problems)


def test_the_import_is_undone_from_the_derived_datasets_up(load, admin):
    load(FILES, "--derive")
    with pytest.raises(MocoError, match="First undo it in these"):
        start_batch_undo(batch=Batch.objects.get(dataset__slug="d"), user=admin)
    for batch in Batch.objects.order_by("-id"):
        start_batch_undo(batch=batch, user=admin)
    assert not Image.objects.exists()


def test_without_the_option_kinds_are_not_mixed_and_the_report_offers_it(load):
    report = load(FILES)
    assert stored() == {"d": STORED["d"]}
    assert "--derive" in json.dumps(report)


@pytest.mark.parametrize("format_name", ["parquet", "imagefolder", "coco", "csv"])
def test_an_export_holds_them_under_their_own_names(load, moco, tmp_path, format_name):
    load(FILES, "--derive")
    out = tmp_path / "out"
    moco("export", "d", out, "--format", format_name, "--with-images", "--with", "d-de", "--with", "d-long")
    card = (out / "README.md").read_text()
    assert "German" in card and "d-long" in card
    assert sorted(json.loads((out / "croissant.json").read_text())["inLanguage"]) == ["de", "en"]
    moco("import", "back", out)
    assert stored()["back"] == STORED["d"]


def test_only_a_dataset_with_the_same_images_and_release_can_come_along(load, moco, tmp_path):
    load(FILES, "--derive")
    load({"e.jpg": 4}, into="other")
    assert "These do: d-" in moco("export", "d", tmp_path / "a", "--with", "other", status=1)["error"]
    moco("release", "d", "1.0")
    refusal = moco("export", "d", tmp_path / "b", "--release", "1.0", "--with", "d-de", status=1)
    assert "needs a release 1.0" in refusal["error"]


def test_an_imagefolder_that_would_not_load_is_refused(load, moco, tmp_path):
    load(FILES | {"captions.csv": FILES["captions.csv"].replace("Ein stiller Teich.", "")}, "--derive")
    arguments = ["export", "d", tmp_path / "out", "--with", "d-de", "--format"]
    assert "d-de has no captions in test" in moco(*arguments, "imagefolder", status=1)["error"]
    assert moco(*arguments, "parquet")["with"] == {"d-de": 1}


@pytest.mark.slow
@pytest.mark.parametrize("format_name", ["parquet", "imagefolder"])
def test_hugging_face_loads_all_three_columns(load, moco, tmp_path, format_name):
    if not (python := os.environ.get("TEST_LOADERS_PYTHON")):
        pytest.skip("TEST_LOADERS_PYTHON does not name an environment with requirements-loaders.txt")
    load(FILES, "--derive")
    moco("export", "d", tmp_path / "out", "--format", format_name, "--with", "d-de", "--with", "d-long")
    offline = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "HOME": str(tmp_path)}
    command = [python, "-I", "-c", LOAD, tmp_path / "out"]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    columns = ["captions", "captions_d-de", "captions_d-long"]
    assert json.loads(done.stdout) == dict(zip(columns, STORED.values(), strict=True))

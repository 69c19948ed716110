import csv
import hashlib
import io
import json
import random

import pytest
from pycocotools.coco import COCO

from datasets.edits.captions import revise_caption
from datasets.exports.ids import coco_results, images_by_exported_id
from datasets.models import Caption, Dataset, Image, Suggestion
from tests.datasets.files import captions_in, coco, picture, splits_in

FORMATS = ["coco", "karpathy", "imagefolder", "csv", "sidecars", "parquet", "llava"]
WORDS = [
    "=1+1",
    "'=x",
    "-",
    "@a",
    "'",
    '"',
    ",",
    ";",
    "|",
    "a\tb",
    "café",
    "公园",
    "🛩",
    "\\n",
    "<b>",
    "0.5",
    "x.jpg",
]
WORDS += ["['a']", "{", "caption", "a\nb", "a  b", "\u2028x", "NaN"]
NAMES = [
    "a.jpg",
    "a.png",
    "x/a.jpg",
    "train/a.jpg",
    "test/b c.JPG",
    "=é,#1.jpg",
    "007.jpg",
    "7.jpg",
    "README.jpg",
]
NAMES += ["classes.jpg", "x/y/a.b.jpg", "crop/F18/a.jpg", "labels/train.jpg"]


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def annotations(folder, split="unassigned"):
    return json.loads((folder / f"annotations/captions_{split}.json").read_bytes())


@pytest.mark.parametrize("seed", range(6))
def test_export_then_import_gives_the_same_captions_and_splits(moco, add_image, dataset, tmp_path, seed):
    chance = random.Random(seed)
    for name in chance.sample(NAMES, chance.randint(1, len(NAMES))):
        texts = [" ".join(chance.choices(WORDS, k=chance.randint(1, 4))).strip() for _ in range(3)]
        split = chance.choice(["train", "val", "test", "unassigned"])
        add_image(*chance.choices(texts, k=chance.randint(1, 4)), name=name, split=split)
    for format_name in FORMATS:
        out = tmp_path / (format_name + ".zip" * (seed % 2))
        moco("export", dataset.slug, out, "--format", format_name, "--with-images")
        assert moco("import", format_name, out)["problems"] == []
        expected = captions_in(dataset.slug)
        if format_name == "sidecars":
            expected = {name: [text.replace("\n", " ") for text in texts] for name, texts in expected.items()}
        if format_name == "coco":  # pycocoevalcap would take it for the start of the next caption
            expected = {
                name: [text.replace("\u2028", " ") for text in texts] for name, texts in expected.items()
            }
        assert captions_in(format_name) == expected, format_name
        assert splits_in(format_name) == splits_in(dataset.slug), format_name
        again = moco("import", dataset.slug, out)
        assert (again["images_added"], again["captions_added"]) == (0, 0), format_name


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.also_on_postgres
def test_a_snapshot_gives_the_same_bytes_and_a_true_manifest(moco, demo, tmp_path, format_name):
    moco("export", "demo", tmp_path / "a", "--format", format_name)
    revise_caption(caption=Caption.objects.first(), user=None, text="Changed since")
    moco("export", "demo", tmp_path / "b", "--format", format_name, "--snapshot", 1)
    files = tree(tmp_path / "a")
    assert files == tree(tmp_path / "b")
    listed = {each["path"]: each["sha256"] for each in json.loads(files.pop("manifest.json"))["files"]}
    assert listed == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert b"| train | 12 | 60 |" in files["README.md"]


@pytest.mark.also_on_postgres
def test_coco_loads_in_pycocotools_with_imported_ids_and_licences(load, moco, tmp_path):
    first = coco({"a.jpg": ["One"]}, first_id=7) | {"licenses": [{"id": 3, "name": "CC BY", "url": "u"}]}
    first["images"][0]["license"] = 3
    load({"a.jpg": 1, "b.jpg": 2, "c.jpg": 3, "first.json": first})
    assert "already in use" in load({"second.json": coco({"b.jpg": ["Two"]}, first_id=7)})["notes"][0]
    moco("export", "d", tmp_path / "out", "--with-images")
    loaded = COCO(tmp_path / "out/annotations/captions_unassigned.json")
    assert (len(loaded.imgs), len(loaded.anns), loaded.anns[7]["caption"]) == (2, 2, "One")
    assert loaded.imgs[7] == {"id": 7, "file_name": "a.jpg", "width": 41, "height": 20, "license": 3}
    assert loaded.dataset["licenses"] == first["licenses"]
    assert (tmp_path / "out/unassigned/a.jpg").read_bytes() == picture(1)

    dataset, image = Dataset.objects.get(), Image.objects.get(name="b.jpg")
    [result] = json.loads(coco_results(dataset, [(image.pk, "Guess")]))
    assert loaded.loadRes([result]).imgs[result["image_id"]]["file_name"] == "b.jpg"
    assert images_by_exported_id(dataset)[result["image_id"]] == image.pk


@pytest.mark.also_on_postgres
def test_an_id_that_was_exported_never_moves_to_another_image(load, moco, tmp_path):
    load({"a.jpg": 1, "a.txt": "One"})
    moco("export", "d", tmp_path / "out")
    [before] = annotations(tmp_path / "out")["images"]
    load({"b.jpg": 2, "c.json": coco({"b.jpg": ["Two"]}, first_id=before["id"])})
    moco("export", "d", tmp_path / "out")
    after, other = annotations(tmp_path / "out")["images"]
    assert after == before and other["id"] != before["id"]


@pytest.mark.also_on_postgres
def test_options_choose_splits_and_approved_captions(moco, add_image, dataset, reviewer, tmp_path):
    add_image("Approved", "Not yet", split="train")
    add_image("Test", split="test")
    assert (
        "no approved captions" in moco("export", dataset.slug, tmp_path, "--approved-only", status=1)["error"]
    )
    revise_caption(caption=Caption.objects.get(text="Approved"), user=reviewer, status="approved")
    moco("export", dataset.slug, tmp_path, "--approved-only")
    assert [each["caption"] for each in annotations(tmp_path, "train")["annotations"]] == ["Approved"]
    moco("export", dataset.slug, tmp_path, "--split", "test")
    assert set(tree(tmp_path)) == {
        "annotations/captions_test.json",
        "README.md",
        "croissant.json",
        "manifest.json",
    }


def test_a_file_that_is_not_ours_is_never_overwritten(moco, add_image, dataset, tmp_path):
    add_image("One")
    (tmp_path / "README.md").write_text("Mine")
    assert "README.md would be overwritten" in moco("export", dataset.slug, tmp_path, status=1)["error"]
    assert tree(tmp_path) == {"README.md": b"Mine"}


def test_a_spreadsheet_finds_no_formula(moco, add_image, dataset, tmp_path):
    add_image("=SUM(A1)", "+1", "-1", "@x", name="=a.jpg")
    moco("export", dataset.slug, tmp_path, "--format", "csv")
    rows = list(csv.reader(io.StringIO((tmp_path / "captions.csv").read_text("utf-8-sig"))))
    assert [row[:2] for row in rows[1:]] == [["'=a.jpg", text] for text in ("'=SUM(A1)", "'+1", "'-1", "'@x")]


def test_suggestions_go_out_as_coco_results(moco, add_image, dataset, tmp_path):
    image = add_image(split="test", external_id="5")
    for rank, model in enumerate(["blip", "retrieval"]):
        Suggestion.objects.create(image=image, rank=rank, text=f"By {model}", model=model)
    moco("export", dataset.slug, tmp_path, "--format", "coco-results", "--model", "retrieval")
    results = json.loads((tmp_path / "results/captions_test_results.json").read_bytes())
    assert results == [{"image_id": 5, "caption": "By retrieval"}]


@pytest.mark.parametrize("format_name", ["coco", "karpathy", "imagefolder", "csv"])
def test_an_export_comes_back_to_its_own_images_beside_a_folder_named_after_a_split(
    format_name, load, moco, tmp_path
):
    expected = {"a.jpg": ["Outside"], "train/a.jpg": ["Inside"]}
    load({"a.jpg": 1, "train/a.jpg": 2, "captions_train.json": coco(expected)})
    moco("export", "d", tmp_path / "out", "--format", format_name)
    assert moco("import", "d", tmp_path / "out")["captions_known"] == 2
    assert captions_in("d") == expected

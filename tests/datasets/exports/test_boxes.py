"""Boxes, crowds, category ids and background images leave as they came."""

import io
import json

import numpy as np
import pytest
import yaml
from PIL import Image as Picture
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from datasets.edits.image_lists import read_labels
from datasets.labels.services import edit_labels
from datasets.models import Image, Label
from tests.datasets.files import picture
from tests.moco_common.test_deep_images import thermal, tiff

INSTANCES = {
    "images": [
        {"id": number, "file_name": name} for number, name in enumerate(["a.jpg", "b.jfif", "c.jpg"], 1)
    ],
    "annotations": [
        {"id": 1, "image_id": 1, "category_id": 90, "bbox": [2, 2, 10, 10], "iscrowd": 0},
        {"id": 2, "image_id": 1, "category_id": 7, "bbox": [20, 2, 10, 10], "iscrowd": 1},
        {"id": 3, "image_id": 2, "category_id": 7, "bbox": [2, 2, 10, 10], "iscrowd": 0},
    ],
    "categories": [{"id": 7, "name": "van"}, {"id": 20, "name": "gate"}, {"id": 90, "name": "heron"}],
}
FILES = {"a.jpg": 0, "b.jfif": 1, "c.jpg": 2, "unlabelled.jpg": 3, "i.json": INSTANCES}


def boxes_of(coco):
    return sorted(
        (box["image_id"], box["category_id"], box["iscrowd"], [round(side, 4) for side in box["bbox"]])
        for box in coco.anns.values()
    )


def average_precision(coco):
    """Return the score of a detector that finds exactly the boxes."""
    found = [box | {"score": 1} for box in coco.anns.values() if not box["iscrowd"]]
    scorer = COCOeval(coco, coco.loadRes(found), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer.stats[0]


def exported(moco, folder, slug="d"):
    moco("export", slug, folder, "--format", "coco-instances")
    [file] = (folder / "annotations").iterdir()
    return COCO(file)


def test_cocos_photos_go_in_and_out_unchanged(real_data, moco, tmp_path):
    moco("import", "coco", real_data / "coco")
    ours = exported(moco, tmp_path / "out", "coco")
    theirs = COCO(next((real_data / "coco").rglob("*instances*.json")))
    assert boxes_of(ours) == boxes_of(theirs) and any(box["iscrowd"] for box in ours.anns.values())
    assert (ours.cats, ours.imgs.keys()) == (theirs.cats, theirs.imgs.keys())
    assert average_precision(ours) == pytest.approx(1)


@pytest.mark.also_on_postgres
def test_edits_keep_crowds_and_ids_and_a_class_with_no_box_does_not_stop_the_scorer(
    load, moco, admin, tmp_path
):
    load(FILES)
    image = Image.objects.get(name="a.jpg")
    shown = read_labels([image.pk])[image.pk]
    wanted = [*shown, ["bale", None, None, None, None]]
    edit_labels(image=image, user=admin, shown=json.dumps(shown), wanted=json.dumps(wanted))
    coco = exported(moco, tmp_path / "out")
    assert {number: category["name"] for number, category in coco.cats.items()} == {
        7: "van",
        20: "gate",
        90: "heron",
        91: "bale",
    }
    assert [row[:3] for row in boxes_of(coco)] == [(1, 7, 1), (1, 90, 0), (2, 7, 0)]
    assert (sorted(coco.imgs), coco.imgs[1]["category_ids"]) == ([1, 2, 3], [91])
    assert average_precision(coco) == pytest.approx(1)
    assert load(FILES)["labels_added"] == 0


def test_yolo_gets_what_ultralytics_needs(load, moco, tmp_path):
    load(FILES | {"t.tif": tiff(thermal()), "t.csv": "file,class,x,y,w,h\nt.tif,van,2,2,9,9"})
    moco("export", "d", out := tmp_path / "out", "--format", "yolo")
    data = yaml.safe_load((out / "data.yaml").read_text())
    assert data == {
        "unassigned": "images/unassigned",
        "train": "images/unassigned",
        "val": "images/unassigned",
        "names": {0: "van", 1: "gate", 2: "heron"},
    }
    labels = {
        file.name: [line[0] for line in file.read_text().splitlines()] for file in out.glob("labels/*/*")
    }
    assert labels == {"a.txt": ["2"], "b.jfif.txt": ["0"], "c.txt": [], "t.txt": ["0"]}
    assert (out / "images/unassigned/b.jfif.jpg").read_bytes() == picture(1)
    shown = np.asarray(Picture.open(io.BytesIO((out / "images/unassigned/t.tif").read_bytes())))
    assert (shown.dtype, shown.min(), shown.max()) == (np.uint8, 0, 255)


def test_yolos_classes_keep_their_numbers(load, moco, tmp_path):
    load({"images/a.jpg": 0, "labels/a.txt": "2 0.5 0.5 0.2 0.2", "classes.txt": "van\ngate\nbale"})
    moco("export", "d", out := tmp_path / "out", "--format", "yolo")
    assert next(out.rglob("a.txt")).read_text().startswith("2 ")
    assert Label.objects.get().name == "bale"


def test_two_spellings_of_a_class_are_one_category(load, moco, tmp_path):
    boxes = "file,class,xmin,ymin,xmax,ymax\na.jpg,tornado,1,1,9,9\nb.jpg,Tornado,2,2,9,9"
    load({"a.jpg": 1, "b.jpg": 2, "a.csv": boxes})
    moco("export", "d", tmp_path / "out", "--format", "coco-instances")
    (path,) = (tmp_path / "out").rglob("instances*.json")
    exported = json.loads(path.read_text())
    assert [(category["id"], category["name"]) for category in exported["categories"]] == [(1, "Tornado")]
    assert [box["category_id"] for box in exported["annotations"]] == [1, 1]

import pytest

from datasets.labels.wording import aircraft_names
from datasets.models import Image
from moco_common.english import class_key
from tests.datasets.files import captions_in, read


def test_madd_labels_parse_in_full_and_every_class_has_a_name(real_data):
    entries, reading = read("labels.csv", (real_data / "madd/labels_with_split.csv").read_bytes())
    assert (sum(len(e.labels) for e in entries), len({e.name for e in entries})) == (37_385, 20_965)
    assert ({entry.split for entry in entries}, reading.problems) == ({"train", "val", "test"}, [])
    classes = (real_data / "madd/classes_101.txt").read_text().split()
    assert {class_key(name) for name in classes} <= aircraft_names().keys()


def test_madd_sample_imports_converts_and_exports(real_data, moco, tmp_path):
    result = moco("import", "madd", real_data / "madd/sample")
    assert (result["images_added"], len(result["problems"])) == (52, 1)
    assert moco("convert-labels", "madd")["captions_added"] == 52
    assert moco("export", "madd", tmp_path)["splits"] == {"unassigned": {"images": 52, "captions": 52}}
    refusal = moco("import", "madd", real_data / "madd/resaved_without_filenames.csv", status=1)
    assert "no file name column" in refusal["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "images", "captions", "problems"),
    [("uavic", 1390, 5569, 4), ("ucm", 2102, 10_500, 0), ("coco", 50, 250, 0)],
)
def test_public_datasets_come_back_as_they_went_in(
    real_data, moco, tmp_path, folder, images, captions, problems
):
    from torchvision.datasets import CocoCaptions

    result = moco("import", "d", real_data / folder)
    assert (result["images_added"], result["captions_added"], len(result["problems"])) == (
        images,
        captions,
        problems,
    )
    assert folder != "uavic" or Image.objects.get(name="04/58.JPG").split == "test"
    exported = {}
    for split in moco("export", "d", tmp_path, "--with-images")["splits"]:
        loaded = CocoCaptions(tmp_path / split, tmp_path / f"annotations/captions_{split}.json")
        exported |= {loaded.coco.imgs[i]["file_name"]: loaded[n][1] for n, i in enumerate(loaded.ids)}
    assert exported == {name: texts for name, texts in captions_in("d").items() if texts}

import numpy as np
import pytest

from captioning.audit.image_checks import AuditedImage, divided_clips
from datasets.core.attributes import images_by_value
from datasets.core.storage import read_image
from datasets.models import Dataset, Image
from moco_common.images import load_image
from tests.datasets.clips import clip, flight, scene
from tests.datasets.files import messages, splits_in, zipped


def times():
    return [float(each.attributes.get(name="clip_seconds").value) for each in Image.objects.order_by("id")]


@pytest.mark.parametrize(
    ("kind", "suffix"), [("mp4", "MP4"), ("mov", "mov"), ("matroska", "mkv"), ("avi", "avi")]
)
def test_a_clip_gives_a_frame_at_each_interval_once(load, kind, suffix):
    files = {f"day/a.{suffix}": flight(0, 4, kind)}
    result = load(files, "--every", 2)
    assert (result["images_added"], result["problems"]) == (2, [])
    assert [int(each) for each in times()] == [0, 2]
    assert Image.objects.latest("id").name.startswith(f"day/a.{suffix}/a_00002.")
    assert load(files, "--every", 2)["images_added"] == 0


def test_the_sharpest_frame_is_taken_and_repeats_are_not(load):
    shaken = [scene(1, blur=0 if place == 3 else 3) for place in range(10)]
    result = load({"a.mp4": clip([*shaken, *[scene(1)] * 10, *[scene(2)] * 10])}, "--every", 1)
    assert (times()[0], len(times())) == (0.3, 2)
    assert "Near repeats left out: 1." in result["recognised"][0]["notes"]


def test_rotation_and_uneven_frame_times_are_honoured(load):
    load(
        {"a.mp4": clip([scene(number) for number in range(4)], tenths=[0, 8, 31, 90], rotation=90)},
        "--every",
        1,
    )
    assert times() == [0, 3.1, 9]
    taken = np.asarray(load_image(read_image(Image.objects.earliest("id").sha256)), float)
    assert np.abs(taken - np.asarray(scene(0).rotate(90, expand=True))).mean() < 12


@pytest.mark.parametrize(("kind", "name"), [("matroska", "a.mkv"), ("avi", "a.avi")])
def test_a_clip_that_is_cut_short_gives_what_it_can(load, kind, name):
    whole = flight(0, 8, kind)
    result = load({name: whole[: len(whole) * 6 // 10]}, "--every", 1)
    assert 2 <= result["images_added"] < 8 and "readable frames were taken" in messages(result)


def test_what_is_no_clip_is_named(load):
    result = load({"a.mp4": flight(0, 2)[:2000], "b.mp4": "ffconcat version 1.0\nfile a.mp4", "c.jpg": 1})
    assert "cut short" in messages(result) and "not an MP4" in messages(result)
    assert "every 0.01" in load({"c.jpg": 1}, "--every", "nan", status=1)["error"]


@pytest.mark.also_on_postgres
def test_a_clips_frames_stay_in_one_split(moco, tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({f"{number}.mp4": flight(10 * number, 3) for number in range(4)}))
    moco("import", "d", tmp_path / "a.zip", "--every", 1)

    def leaks():
        images = [AuditedImage(*row) for row in Image.objects.values_list(*AuditedImage._fields)]
        return list(divided_clips(images, images_by_value(Dataset.objects.get(), "clip")))

    assert moco("split", "d", "--ratios", "50,25,25")["splits"] == {"train": 6, "val": 3, "test": 3}
    assert len({(name[0], split) for name, split in splits_in("d").items()}) == 4 and not leaks()
    moco("split", "d", "--counts", "10,1,1", "--mix-clips")
    assert ".mp4 are spread over" in leaks()[0].message

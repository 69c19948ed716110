"""What a file says reaches the image or the clip that it is about, and no other."""

import pytest

from datasets.models import Attribute, Image, Label, Suggestion
from tests.datasets.clips import flight
from tests.datasets.files import captions_in, messages, picture
from tests.datasets.formats.test_what_is_a_caption import exif

A, B = "A heron stands in a pond.", "Two vans wait at a gate."


def table(name, text=A):
    return {"captions.csv": f"file_name,caption\n{name},{text}"}


@pytest.mark.parametrize("second_folder", ["cardB", "cardA"])
def test_a_name_that_two_imports_gave_stays_ambiguous(load, second_folder):
    load({"IMG_1.jpg": 1}, folder="cardA")
    load({"IMG_1.jpg": 2, "IMG_2.jpg": 3}, folder=second_folder)
    result = load({"c.csv": f"file_name,caption\nIMG_1.jpg,{A}\nIMG_2.jpg,{B}"})
    assert {name: texts for name, texts in captions_in("d").items() if texts} == {"IMG_2.jpg": [B]}
    assert f"could be IMG_1.jpg or {second_folder}/IMG_1.jpg" in messages(result)


def test_a_folder_or_the_image_itself_settles_which_namesake_is_meant(load):
    load({"IMG_1.jpg": 1}, folder="cardA")
    load({"IMG_1.jpg": 2}, folder="cardB")
    load(table("cardA/IMG_1.jpg", A))
    load({"IMG_1.jpg": 2, **table("IMG_1.jpg", B)}, folder="cardB")
    assert captions_in("d") == {"IMG_1.jpg": [A], "cardB/IMG_1.jpg": [B]}


def test_a_namesake_with_a_hash_in_its_name_counts_too(load, moco, tmp_path):
    for number in (1, 2):
        (tmp_path / "IMG_1.jpg").write_bytes(picture(number))
        moco("import", "d", tmp_path / "IMG_1.jpg")
    assert "could be IMG_1.jpg or IMG_1-" in load(table("IMG_1.jpg"), status=1)["error"]


def test_the_names_of_one_import_are_not_ambiguous(load):
    load({"a.jpg": 1, "sub/a.jpg": 2})
    assert load(table("a.jpg"))["problems"] == []
    assert captions_in("d") == {"a.jpg": [A], "sub/a.jpg": []}


def clips():
    found = {}
    for name, clip in Attribute.objects.filter(name="clip").values_list("image__name", "value"):
        assert name.startswith(f"{clip}/")
        found[clip] = found.get(clip, 0) + 1
    return found


@pytest.mark.also_on_postgres
def test_two_clips_of_one_name_stay_two_clips(load):
    first, second = {"DJI_0001.MP4": flight(0, 2)}, {"DJI_0001.MP4": flight(10, 3)}
    load(first, "--every", 1, folder="cardA")
    assert "A different clip is already called" in messages(load(second, "--every", 1, folder="cardB"))
    assert clips() == {"DJI_0001.MP4": 2, "cardB/DJI_0001.MP4": 3}
    assert load(second, "--every", 1, folder="elsewhere")["images_added"] == 0
    assert "could be" in load(table("DJI_0001.MP4"), status=1)["error"]


def test_a_clip_from_before_clips_had_hashes_is_known_by_its_frames(load):
    load({"a.mp4": flight(0, 2)}, "--every", 1)
    Image.objects.update(metadata={})
    load({"a.mp4": flight(10, 1)}, "--every", 1, folder="other")
    assert load({"a.mp4": flight(0, 2)}, "--every", 1)["images_added"] == 0
    assert clips() == {"a.mp4": 2, "other/a.mp4": 1}


@pytest.mark.parametrize(
    "said",
    [
        table("barn.mp4"),
        {"barn.txt": A},
        {"c.json": {"barn.mp4": A}},
        {"c.json": [{"video_id": "barn", "caption": A}]},
    ],
)
@pytest.mark.parametrize("order", ["together", "clip first", "caption first"])
def test_a_clips_caption_is_suggested_for_its_frames(load, said, order):
    clip = {"barn.mp4": flight(0, 2)}
    if order == "caption first" and "barn.txt" in said:
        said = said | {"other.txt": B}  # One text file alone is not taken for captions.
    steps = {"together": [clip | said], "clip first": [clip, said], "caption first": [said, clip]}[order]
    for files in steps:
        result = load(files, "--every", 1)
    assert list(Suggestion.objects.values_list("text", flat=True)) == [A, A]
    assert not any(captions_in("d").values()) and result["problems"] == []
    assert not Image.objects.first().dataset.waiting.filter(entry__contains="barn").exists()


@pytest.mark.parametrize(
    "rows",
    [
        "image_id,mask_path,caption\na,masks/a.png",
        "image,segmentation,caption\na.jpg,a.png",
        "ImageID,MaskPath,caption\na,a.png",
    ],
)
def test_a_row_is_about_its_photo_and_not_its_mask(load, rows):
    load({"photos/a.jpg": 1, "masks/a.png": picture(2, "PNG"), "t.csv": f"{rows},{A}"})
    assert captions_in("d") == {"a.jpg": [A]}


@pytest.mark.parametrize(
    ("image", "text", "is_taken"),
    [
        ("images/a.jpg", "Beschreibungen/a.txt", True),
        ("set/JPEGImages/a.jpg", "set/gpt4/a.txt", True),
        ("flight1/a.jpg", "descriptions/a.txt", True),
        ("flight1/a.jpg", "flight2/a.txt", False),
        ("flight1/images/a.jpg", "flight2/descriptions/a.txt", False),
    ],
)
def test_text_in_a_folder_of_its_own_finds_its_image(load, image, text, is_taken):
    load({image: 1, text: A})
    assert captions_in("d") == {image: [A] if is_taken else []}


def test_descriptions_inside_images_are_offered_and_taken_on_request(load):
    files = {"a.jpg": picture(1, exif=exif(A)), "b.jpg": picture(2, exif=exif(A)), "b.txt": B}
    [problem] = load(files)["problems"]
    assert problem["file"] == "a.jpg" and "--embedded-captions" in problem["message"]
    assert captions_in("d") == {"a.jpg": [], "b.jpg": [B]}
    for _ in range(2):
        assert load(files, "--embedded-captions")["problems"] == []
    assert captions_in("d") == {"a.jpg": [A], "b.jpg": [B, A]}


def test_an_absent_class_gives_no_label_and_codes_get_their_names(load):
    labels = "ImageID,LabelName,Confidence\na,/m/01,1\na,/m/02,0\nb,/m/02,0"
    assert "are codes" in messages(load({"a.jpg": 1, "b.jpg": 2, "l.csv": labels}, into="coded"))
    load({"a.jpg": 1, "b.jpg": 2, "l.csv": labels, "class-descriptions.csv": "/m/01,Heron\n/m/02,Boat"})
    named = Label.objects.filter(image__dataset__slug="d")
    assert list(named.values_list("image__name", "name")) == [("a.jpg", "Heron")]


def test_a_photo_is_never_taken_for_its_missing_mask(load):
    load({"a.png": picture(1, "PNG"), "t.csv": f"image,mask,caption\nimages/a.png,masks/a.png,{A}"})
    assert captions_in("d") == {"a.png": [A]}

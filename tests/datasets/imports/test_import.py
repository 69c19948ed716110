import json
import unicodedata

import pytest
from PIL.Image import Exif

from datasets.edits.captions import revise_caption
from datasets.imports import importer
from datasets.imports.writer import Writer
from datasets.models import Caption, Dataset, Image, Label, Suggestion, WaitingEntry
from tests.datasets.files import captions_in, coco, messages, picture, splits_in, write, zipped


def table(*rows):
    return "\n".join(["image,caption", *rows])


@pytest.mark.also_on_postgres
def test_a_top_folder_is_enough(load):
    result = load(
        {
            "images/01/1.JPG": 1,
            "images/02/1.JPG": 2,
            "images/02/2.JPG": 3,
            "annotations/captions_train.json": coco({"01/1.JPG": ["One", "One"], "02/1.JPG": ["Two"]}),
            "annotations/captions_test.json": coco({"02/1.JPG": ["Two", "Second"]}, first_id=10),
            "README.md": "About",
            "__MACOSX/images/._1.JPG": "junk",
        }
    )
    assert captions_in("d") == {"01/1.JPG": ["One", "One"], "02/1.JPG": ["Two", "Second"], "02/2.JPG": []}
    assert splits_in("d") == {"01/1.JPG": "train", "02/1.JPG": "test", "02/2.JPG": "unassigned"}
    assert messages(result) == "02/1.JPG is listed in train and test, so it is in test."
    assert result["notes"] == ["Captions that two files both give an image are kept once: 1."]
    assert Image.objects.values_list("caption_count", "free_slots").get(name="01/1.JPG") == (2, 3)


@pytest.mark.parametrize(
    "written",
    [
        "f/Zoë.jpg",
        unicodedata.normalize("NFD", "f/Zoë.jpg"),
        "f\\Zoë.JPG",
        "./f/zoë.jpeg",
        "Zoë",
        "photos/f/Zoë.jpg",
        "C:\\Users\\Kim\\Desktop\\Zoë.jpg",
        "https://example.org/x/Zo%C3%AB.jpg?size=2",
    ],
)
def test_a_name_may_be_spelled_in_many_ways(load, written):
    load({unicodedata.normalize("NFD", "f/Zoë.jpg"): 1, "f/other.jpg": 2})
    assert load({"c.csv": table(f"{written},Found")})["problems"] == []
    assert captions_in("d") == {"f/Zoë.jpg": ["Found"], "f/other.jpg": []}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x/a.jpg": 1, "y/a.jpg": 2, "c.csv": table("a.jpg,Whose")}, "could be x/a.jpg or y/a.jpg"),
        ({"a.jpg": 1, "a.png": 2, "a.txt": "Whose"}, "could be a.jpg or a.png"),
        ({"x/a.jpg": 1, "c.csv": table("y/a.jpg,Not its")}, "missing"),
        ({"a.jpg": 1, "c.csv": table("x/a.jpg,Whose", "y/a.jpg,Whose")}, "missing"),
        ({"x/a.jpg": 1, "y/b.jpg": 2, "y/c.csv": table("a.jpg,Not its")}, "missing"),
        ({"x/a.jpg": 1, "y/a.txt": "Not its"}, "missing"),
    ],
)
def test_it_never_guesses_between_images(load, files, words):
    assert words in messages(load(files))
    assert not Caption.objects.exists()


def test_an_image_with_another_extension_is_taken_and_reported(load):
    result = load({"1.jpg": 1, "007.jpg": 2, "c.csv": table("1.tif,One", "7,Seven")})
    assert captions_in("d") == {"1.jpg": ["One"], "007.jpg": ["Seven"]}
    assert "taken to be 1.jpg" in messages(result)


def test_namesakes_in_split_folders_keep_their_own_captions(load):
    files = {"train/a.jpg": 1, "test/a.jpg": 2, "captions_train.json": coco({"a.jpg": ["Train"]})}
    load(files | {"test/metadata.csv": table("a.jpg,Test")})
    assert captions_in("d") == {"train/a.jpg": ["Train"], "test/a.jpg": ["Test"]}
    assert splits_in("d") == {"train/a.jpg": "train", "test/a.jpg": "test"}


@pytest.mark.also_on_postgres
def test_captions_may_come_before_their_images_one_folder_at_a_time(load):
    captions = {"captions_val.json": coco({"04/1.jpg": ["Four"], "05/1.jpg": ["Five"], "05/2.jpg": ["Late"]})}
    assert load(captions)["images_awaited"] == load(captions)["images_awaited"] == 3
    assert load({"1.jpg": 1, "2.jpg": 2}, folder="04")["captions_added"] == 1
    load({"1.jpg": 3, "2.jpg": 4}, folder="05")
    assert captions_in("d") == {"1.jpg": ["Four"], "2.jpg": [], "05/1.jpg": ["Five"], "05/2.jpg": ["Late"]}
    assert splits_in("d")["05/1.jpg"] == "val"
    assert not WaitingEntry.objects.exists()


@pytest.mark.also_on_postgres
def test_importing_again_adds_nothing_and_keeps_what_people_did(load, annotator):
    files = {"images/a.jpg": 1, "train.csv": table("a.jpg,Same", "a.jpg,Same", "a.jpg,Typo", "a.jpg,Wrong")}
    load(files | {"labels.csv": "file,class\na.jpg,car"})
    revise_caption(caption=Caption.objects.get(text="Typo"), user=annotator, text="Fixed")
    revise_caption(caption=Caption.objects.get(text="Wrong"), user=annotator, status="deleted")
    Image.objects.update(split="val")
    for again in (files | {"labels.csv": "file,class\na.jpg,car"}, {"images/a.jpg": 1}, {"a.jpg": 1}):
        result = load(again)
        assert (result["images_added"], result["captions_added"], result["labels_added"]) == (0, 0, 0)
    assert (captions_in("d"), splits_in("d")) == ({"a.jpg": ["Same", "Same", "Fixed"]}, {"a.jpg": "val"})


@pytest.mark.also_on_postgres
def test_another_image_of_the_same_name_is_kept_beside_the_first(load):
    load({"a.jpg": 1, "a.txt": "First"}, folder="monday")
    assert "already called a.jpg" in messages(load({"a.jpg": 2, "a.txt": "Second"}, folder="friday"))
    assert load({"a.jpg": 2, "a.txt": "Second"}, folder="friday")["images_added"] == 0
    assert captions_in("d") == {"a.jpg": ["First"], "friday/a.jpg": ["Second"]}


@pytest.mark.also_on_postgres
def test_an_import_that_died_is_finished_by_running_it_again(load, monkeypatch):
    files = {f"{n}.jpg": n for n in range(5)} | {
        "c.json": coco({f"{n}.jpg": ["Same", "Same"] for n in range(5)})
    }
    write_batch, batches = Writer.write, []

    def die_in_second_batch(self, batch):
        write_batch(self, batch)
        batches.append(batch)
        if len(batches) == 2:
            raise MemoryError

    monkeypatch.setattr(importer, "BATCH_IMAGES", 2)
    monkeypatch.setattr(Writer, "write", die_in_second_batch)
    load(files, status=1)
    assert load(files)["captions_added"] == 6
    assert captions_in("d") == {f"{n}.jpg": ["Same", "Same"] for n in range(5)}


@pytest.mark.also_on_postgres
def test_a_broken_image_is_reported_and_its_captions_wait_for_a_good_one(load):
    result = load({"a.jpg": picture()[:300], "b.jpg": 1, "empty.png": b"", "c.csv": table("a.jpg,Kept")})
    assert {problem["file"] for problem in result["problems"]} == {"a.jpg", "empty.png", "c.csv"}
    load({"a.jpg": 2})
    assert captions_in("d") == {"a.jpg": ["Kept"], "b.jpg": []}


@pytest.mark.also_on_postgres
def test_a_dry_run_and_a_refusal_leave_nothing_behind(load):
    result = load({"a.jpg": 1, "c.csv": table("a.jpg,One", "b.jpg,Two")}, "--dry-run")
    assert (result["images_added"], result["captions_added"], result["images_awaited"]) == (1, 1, 1)
    assert load({"c.csv": "class;xmin\nA10;1"}, status=1)["problems"][0]["line"] == 1
    assert not Dataset.objects.exists()


def test_split_with_a_folder_of_images_is_about_the_images_named(moco, tmp_path):
    write(tmp_path, {"images/a.jpg": 1, "images/b.jpg": 2, "c.csv": table("a.jpg,One")})
    moco("import", "d", tmp_path / "c.csv", "--images", tmp_path / "images", "--split", "test")
    assert splits_in("d") == {"a.jpg": "test", "b.jpg": "unassigned"}


def test_a_text_beside_an_image_is_its_caption_whatever_it_looks_like(load):
    texts = {"license_plate": "A plate", "classes": "Two classes", "tags": "photo, text, sky"}
    load({f"{name}.jpg": n for n, name in enumerate(texts)} | {f"{n}.txt": text for n, text in texts.items()})
    assert captions_in("d") == {f"{name}.jpg": [text] for name, text in texts.items()}


def test_label_studio_names_match_with_or_without_their_prefix(load):
    tasks = [{"image": f"/data/upload/1/0a1b2c3d-{name}.jpg", "caption": name} for name in "ab"]
    load({"a.jpg": 1, "0a1b2c3d-b.jpg": 2, "export.json": tasks})
    assert captions_in("d") == {"a.jpg": ["a"], "0a1b2c3d-b.jpg": ["b"]}


def test_flickr8k_with_its_split_lists(load):
    files = {"Flicker8k_Dataset/a.jpg": 1, "Flicker8k_Dataset/b.jpg": 2}
    texts = {"token": "a.jpg#0\tOne\nb.jpg#0\tTwo\n", "trainImages": "a.jpg\n", "devImages": "b.jpg\n"}
    texts["lemma.token"] = "a.jpg#0\tA lemma\n"
    load(files | {f"Flickr8k_text/Flickr8k.{name}.txt": text for name, text in texts.items()})
    assert captions_in("d") == {"a.jpg": ["One"], "b.jpg": ["Two"]}
    assert splits_in("d") == {"a.jpg": "train", "b.jpg": "val"}


@pytest.mark.also_on_postgres
def test_yolo_voc_and_crop_folders_give_labels_and_a_target_of_one(load):
    result = load(
        {
            "data.yaml": "names:\n  0: car\n  1: no\n",
            "valid/images/a.jpg": 0,
            "valid/labels/a.txt": "1 0.5 0.5 0.5 0.5\n7 0.5 0.5 0.5 0.5\n",
            "train/images/a.jpg": 1,
            "train/labels/a.txt": "",
            "JPEGImages/b.jpg": 2,
            "Annotations/b.xml": "<annotation><object><name>dog</name></object></annotation>",
            "crop/F18/c.jpg": 3,
        }
    )
    assert set(Label.objects.values_list("image__name", "image__split", "name", "xmin", "ymax")) == {
        ("valid/images/a.jpg", "val", "no", 10, 15),
        ("JPEGImages/b.jpg", "unassigned", "dog", None, None),
        ("crop/F18/c.jpg", "unassigned", "F18", None, None),
    }
    assert [(each["file"], each["line"]) for each in result["problems"]] == [("valid/labels/a.txt", 2)]
    assert set(Image.objects.values_list("free_slots", flat=True)) == {1}


@pytest.mark.also_on_postgres
def test_coco_results_become_suggestions(load):
    load({"7.jpg": 1, "c.json": coco({"7.jpg": ["True"]}, first_id=42)})
    results = {"r.json": [{"image_id": 42, "caption": "Guess"}, {"image_id": 7, "caption": "Nobody's"}]}
    assert "has the id 7" in messages(load(results))
    assert load(results)["suggestions_added"] == 0
    assert (captions_in("d"), Suggestion.objects.get().text) == ({"7.jpg": ["True"]}, "Guess")


@pytest.mark.parametrize(("encoding", "named"), [("utf-8", ""), ("cp437", ""), ("cp1252", "Windows-1252")])
def test_a_zip_with_names_in_an_unstated_encoding(moco, tmp_path, encoding, named):
    name = "café.jpg".encode(encoding)
    stand_in = "x" * len(name)
    archive = zipped({f"set/{stand_in}": 1, "set/c.csv": table("café.jpg,Found"), "../out.jpg": 2})
    write(tmp_path, {"set.zip": archive.replace(stand_in.encode(), name)})
    problems = messages(moco("import", "d", tmp_path / "set.zip", "--encoding", named))
    assert "leads outside" in problems and ("which gives “café”" in problems) == (encoding != "utf-8")
    assert captions_in("d") == {"café.jpg": ["Found"]}


def test_the_encoding_option_applies_only_to_text_that_is_not_unicode(load):
    files = {"a.jpg": 1, "a.txt": "Dvě loďky".encode("cp1250"), "b.jpg": 2, "b.txt": "Tři loďky"}
    assert "no encoding 'czech'" in load(files, "--encoding", "czech", status=1)["error"]
    assert [each["file"] for each in load(files, "--encoding", "windows-1250")["problems"]] == ["a.txt"]
    assert captions_in("d") == {"a.jpg": ["Dvě loďky"], "b.jpg": ["Tři loďky"]}


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("MOCO_MAX_ARCHIVE_BYTES", "the limit is 1 byte"),
        ("MOCO_MAX_ARCHIVE_ENTRIES", "2 entries; the limit is 1"),
        ("MOCO_MAX_IMAGE_BYTES", "the limit is 1 byte"),
        ("MOCO_MAX_IMAGE_PIXELS", "megapixels"),
    ],
)
def test_limits_are_named(moco, tmp_path, settings, setting, words):
    setattr(settings, setting, 1)
    write(tmp_path, {"a.zip": zipped({"a.jpg": 1, "b.jpg": 2})})
    assert words in moco("import", "d", tmp_path / "a.zip", status=1)["error"]


def test_every_kind_of_image_comes_in_upright(load):
    (turned := Exif())[0x0112] = 6
    kinds = {
        "a.png": "PNG",
        "a.webp": "WEBP",
        "a.tif": "TIFF",
        "a.bmp": "BMP",
        "a.heic": "HEIF",
        "bare": "JPEG",
    }
    load({name: picture(0, kind) for name, kind in kinds.items()} | {"turned.jpg": picture(exif=turned)})
    sizes = {
        name: (width, height) for name, width, height in Image.objects.values_list("name", "width", "height")
    }
    assert sizes == dict.fromkeys(kinds, (40, 20)) | {"turned.jpg": (20, 40)}


def test_json_beside_each_image_gives_its_captions_once(load):
    record = {"url": "https://example.org/other.jpg", "caption": "A red car", "width": 40}
    result = load(
        {
            **{"a.jpg": 1, "a.json": record, "a.txt": "A red car"},
            **{"b.jpg": 2, "b.json": json.dumps(record | {"caption": "A bus"})},
            **{"c.jpg": 3, "c.json": {"captions": ["One", {"text": "Two"}]}},
            **{"d.jpg": 4, "d.json": {"text": "A tram", "description": "A train"}},
        }
    )
    expected = {"a.jpg": ["A red car"], "b.jpg": ["A bus"], "c.jpg": ["One", "Two"], "d.jpg": []}
    assert captions_in("d") == expected
    assert messages(result) == "More than one key could be the caption: “text”, “description”."


@pytest.mark.parametrize("after", ["3", "10,20,30,40,0 5,5,9,9,1", "tank"])
def test_classes_and_boxes_after_a_name_are_not_taken_for_captions(load, after):
    result = load({"a.jpg": 1, "b.jpg": 2, "list.txt": f"a.jpg {after}\nb.jpg {after}\n"})
    assert captions_in("d") == {"a.jpg": [], "b.jpg": []}
    assert [problem["file"] for problem in result["problems"]] == ["list.txt"]

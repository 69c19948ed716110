"""Files from other tools: what is taken, and what is reported instead."""

import io
import json
import tarfile

import pyarrow
import pyarrow.parquet
import pytest

from datasets.formats.records import Box
from datasets.models import Dataset, Image, Label
from tests.datasets.files import as_bytes, captions_in, messages, picture, read, write

A, B = "A heron stands in a pond.", "Two vans wait at a gate."


def said(name, content, **options):
    """Each image's captions and class names, and the problems as one text."""
    entries, context = read(name, content, image_stems={"a", "b"}, **options)
    found = {
        each.name: [*(own.text for own in each.captions), *(box.name for box in each.labels)]
        for each in entries
    }
    return found, " ".join(problem.message for problem in context.problems)


def lines(*records):
    return "\n".join(map(json.dumps, records))


def turns(*texts, keys=("from", "value"), speakers=("human", "gpt")):
    return [dict(zip(keys, (speakers[n % 2], text), strict=True)) for n, text in enumerate(texts)]


def studio(*results, name="a.jpg"):
    return [
        {"data": {"image": f"/data/upload/1/0a1b2c3d-{name}"}, "annotations": [{"result": list(results)}]}
    ]


def area(name, text):
    return {"from_name": name, "value": {"text": [text]}}


CHAT = {"keys": ("role", "content"), "speakers": ("user", "assistant")}
PARTS = [{"type": "image", "image": "a.jpg"}, {"type": "text", "text": "Describe it."}]


@pytest.mark.parametrize(
    ("name", "content", "expected", "problem"),
    [
        ("c.json", [{"image": "a.jpg", "conversations": turns("<image>\nDescribe it.", A)}], [A], ""),
        ("c.jsonl", lines({"images": ["a.jpg"], "messages": turns("Caption?", A, **CHAT)}), [A], ""),
        ("c.json", [{"messages": turns(PARTS, [{"type": "text", "text": A}], **CHAT)}], [A], ""),
        (
            "c.json",
            [{"image": "a.jpg", "conversations": turns("Describe it.", A, "Why?", B)}],
            [A],
            "later turns",
        ),
        ("c.json", [{"image": "a.jpg", "conversations": turns("<image>How many?", B)}], [], "--format conv"),
        ("d.jsonl", lines({"filename": "a.jpg", "label": [A], "Comments": [B]}), [A], "Comments"),
        ("d.jsonl", lines({"filename": "a.jpg", "label": ["pond"], "Comments": [B]}), ["pond"], "Comments"),
        ("p.jsonl", lines({"image": "a.jpg", "instruction": B, "output": A}), [A], "instruction"),
        ("p.csv", f"image,prompt,generated\na.jpg,{B},{A}", [A], "prompt"),
        ("p.csv", f"image,prompt\na.jpg,{A}", [A], "on a guess"),
        ("p.csv", f"image,text\na.jpg,{A}\nb.jpg,{A}", [A], ""),
        ("p.csv", f"image,caption,reviewer says\na.jpg,{A},{B}", [A], "reviewer says"),
        ("p.csv", "image,caption\na.jpg,12", ["12"], ""),
        ("t.csv", "ไฟล์,คำบรรยาย\na.jpg,นกยืนอยู่ในสระน้ำ", ["นกยืนอยู่ในสระน้ำ"], ""),
        ("h.csv", "file,pond,van,gate\na.jpg,0,1,1", ["van", "gate"], ""),
        ("r.json", [{"image_id": "a.jpg", "caption": A}], [A], "--format coco-results"),
        ("r.json", [{"url": "http://x.test/1.jpg", "image_id": "a.jpg", "caption": [A, B]}], [A, B], ""),
        ("z.txt", f"a.jpg#enc#0 {A}", [A], ""),
        ("s.json", studio(area("notes", B), area("words", A)), [A], "notes"),
        ("s.json", studio(area("first", B), area("second", A)), [], "--column caption"),
        (
            "s.json",
            studio({"value": {"choices": ["pond"]}}, {"value": {"taxonomy": [["bird", "heron"]]}}),
            ["pond", "heron"],
            "",
        ),
        ("s.json", studio({"type": "rating", "value": {"rating": 3}}), [], "rating"),
    ],
)
def test_text_becomes_a_caption_only_on_evidence(name, content, expected, problem):
    found, problems = said(name, content)
    assert found["a.jpg"] == expected
    assert problem in problems and bool(problem) == bool(problems)


@pytest.mark.parametrize(
    "table",
    [
        f"image,prompt\na.jpg,{A}\nb.jpg,{A}",
        f"image,text,answer\na.jpg,{A},{B}",
        f"image,notes\na.jpg,{A}",
        "image,text\na,0.2 0.3 0.1 0.4",
    ],
)
def test_a_table_with_no_clear_caption_asks(table):
    found, problems = said("t.csv", table)
    assert found == {} and "--column" in problems


@pytest.mark.parametrize(
    ("text", "is_caption"),
    [
        ("1girl, solo, 2boys, 1990s", True),
        ("heron", True),
        ("Gate 4: 2 vans and 3 cars at 10.30", True),
        ("Car 0.00 0 -1.58 587.01 173.33 614.12 200.12 1.65", False),
        ("684,8,273,116,0,0,0,0", False),
        ("altitude: 120\nsensor=rgb", False),
        ("https://example.org/a", False),
        ('{"a": 1}', False),
    ],
)
def test_a_file_beside_an_image_must_read_as_language(text, is_caption):
    found, problems = said("a.txt", text)
    assert found == ({"a": [text]} if is_caption else {})
    assert ("--format sidecars" in problems) != is_caption
    assert said("a.txt", text, format_name="sidecars", is_chosen=True) == ({"a": text.split("\n")}, "")


def test_a_text_in_markdown_is_one_caption():
    text = f"{A}\n\n## Details\n- reeds"
    assert said("a.txt", text)[0] == {"a": [text]}


def test_choosing_the_caption_column_keeps_the_file_column():
    table = f"foto,en,fr\na.jpg,{A},{B}"
    assert said("t.csv", table, columns={"image": [], "caption": ["fr"]})[0] == {"a.jpg": [B]}


def cvat(shape):
    return f'<annotations><image name="a.jpg">{shape}</image></annotations>'


def labelme(kind, *points):
    return {"shapes": [{"label": "van", "shape_type": kind, "points": list(points)}], "imagePath": "a.jpg"}


def region(**value):
    return studio({"original_width": 200, "original_height": 100, "value": {"labels": ["van"], **value}})


FIFTYONE = {"_cls": "Detections", "detections": [{"label": "van", "bounding_box": [0.05, 0.2, 0.1, 0.4]}]}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("x.xml", cvat('<box label="van" xtl="10" ytl="20" xbr="30" ybr="60"/>'), {}),
        ("x.xml", cvat('<box label="van" xtl="0" ytl="30" xbr="40" ybr="50" rotation="90"/>'), {}),
        ("x.xml", cvat('<polygon label="van" points="10,30;30,20;20,60"/>'), {}),
        ("x.xml", cvat('<ellipse label="van" cx="20" cy="40" rx="10" ry="20"/>'), {}),
        ("a.json", labelme("rectangle", [30, 60], [10, 20]), {}),
        ("a.json", labelme("polygon", [10, 30], [30, 20], [20, 60]), {}),
        ("a.txt", "gsd:0.5\n10 30 30 20 25 55 15 60 van 0", {}),
        ("a.txt", "van 0.1 0.4 0.1 0.4", {}),
        ("a.txt", "0 0.1 0.4 0.1 0.4 0.9 0.9 2 0.8 0.8 2", {"class_names": ["van"], "has_keypoints": True}),
        ("s.json", region(x=15, y=60, width=-10, height=-40), {}),
        ("s.json", region(x=15, y=20, width=20, height=20, rotation=90), {}),
        ("s.json", region(points=[[5, 30], [15, 20], [10, 60]]), {}),
        ("s.json", region(x=10, y=40, radiusX=5, radiusY=20), {}),
        ("samples.json", {"samples": [{"_id": "1", "filepath": "a.jpg", "truth": FIFTYONE}]}, {}),
    ],
)
def test_every_shape_gives_the_box_around_it(name, content, options):
    [entry], context = read(name, content, image_stems={"a"}, **options)
    [(label, corners, relative, _)] = entry.labels
    pixels = (
        [each * scale for each, scale in zip(corners, [200, 100] * 2, strict=True)] if relative else corners
    )
    assert (label, list(pixels), list(entry.captions), context.problems) == (
        "van",
        pytest.approx([10, 20, 30, 60]),
        [],
        [],
    )


@pytest.mark.parametrize(
    ("question", "answer", "is_caption"),
    [
        ("Count the vans.", "3", False),
        ("Give the box that this describes: a van.", "[0.1, 0.2, 0.5, 0.6]", False),
        ("What is he holding?\nAnswer the question using a single word or phrase.", "Red flag", False),
        ("What is the weather?", "Sunny", False),
        ("Describe it in a word.", "Harbour", True),
        ("这是什么", "路上的一辆货车", True),
    ],
)
def test_a_short_answer_is_no_caption(question, answer, is_caption):
    found, problems = said("c.json", [{"image": "a.jpg", "conversations": turns(question, answer)}])
    assert (found, bool(problems)) == ({"a.jpg": [answer] * is_caption}, not is_caption)


@pytest.mark.parametrize("key", ["label", "bbox"])
def test_doccanos_comments_are_captions_only_by_choice(key):
    content = lines({"filename": "a.jpg", key: [], "Comments": [B]})
    found, problems = said("d.jsonl", content)
    assert not found.get("a.jpg") and "caption=Comments" in problems
    assert said("d.jsonl", content, columns={"caption": ["Comments"]})[0] == {"a.jpg": [B]}


def test_remarks_on_a_caption_in_cvat_are_no_captions():
    found, problems = said(
        "c.xml",
        '<annotations><image name="a.jpg"><tag label="van"><attribute name="has_caption">true</attribute>'
        '</tag><tag label="caption"><attribute name="text">A van</attribute>'
        '<attribute name="quality">good</attribute></tag></image></annotations>',
    )
    assert found == {"a.jpg": ["A van", "van"]} and "quality" in problems


def test_numbers_are_no_part_of_a_class_in_dota():
    assert said("a.txt", "1 1 9 1 9 9 1 9 plane 0") == ({"a": ["plane"]}, "")
    labels, problems = said("a.txt", "1 1 9 1 9 9 1 9 plane 0.98")
    assert labels == {"a": ["plane"]} and "Not taken: the difficulty or confidence" in problems
    assert said("a.txt", "0 0.1 0.1 0.9 0.1 0.9 0.9 0.1 1e-05", class_names=["van"]) == ({"a": ["van"]}, "")


@pytest.mark.parametrize(("file", "image"), [("notes.json", "b.jpg"), ("a.json", "a")])
def test_labelme_follows_its_image_path_unless_an_image_has_its_own_name(file, image):
    content = {"shapes": [{"label": "van", "points": [[1, 1], [9, 9]]}], "imagePath": "..\\img\\b.jpg"}
    assert said(file, content) == ({image: ["van"]}, "")


def test_dota_corners_within_the_first_pixel_are_fractions():
    [entry], _ = read("a.txt", "0.1 0.2 0.5 0.2 0.5 0.6 0.1 0.6 plane 0\n1 1 9 1 9 9 1 9 ship 0")
    assert entry.labels == (Box("plane", (0.1, 0.2, 0.5, 0.6), True), Box("ship", (1, 1, 9, 9)))


@pytest.mark.parametrize("extra", [{"group_id": 0}, {"flags": {"occluded": True}}])
def test_labelme_reports_what_it_leaves_of_a_shape(extra):
    shape = {"label": "van", "points": [[1, 1], [9, 9]], "group_id": None, "flags": {"occluded": False}}
    assert said("a.json", {"shapes": [shape], "imagePath": "a.jpg"})[1] == ""
    assert "flags and groups" in said("a.json", {"shapes": [shape | extra], "imagePath": "a.jpg"})[1]


def test_a_circle_and_a_flag_in_labelme():
    [entry], _ = read(
        "a.json", {"flags": {"wet": True, "dry": False}, **labelme("circle", [10, 10], [13, 14])}
    )
    assert entry.labels == (Box("wet"), Box("van", (5, 5, 15, 15)))


def test_label_studios_upload_names_lead_back_to_the_files():
    [entry], _ = read(
        "s.json", studio(area("caption", A), name="old_gate_2.jpg"), image_stems={"old gate (2)"}
    )
    assert entry.name == "old gate (2).jpg"


def test_coco_variants_keep_their_real_captions():
    notes = [
        {"caption": A, "category_id": 0},
        {"category_id": 1, "bbox": [0, 0, 9, 9], "attributes": {"caption": B}},
        {"caption": "buy now", "is_rejected": True},
    ]
    document = {
        "categories": [{"id": 1, "name": "scene"}],
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [{"image_id": 1, **each} for each in notes],
    }
    found, problems = said("c.json", document)
    assert found == {"a.jpg": [A, B, "scene"]} and "rejected" in problems


def table_of(rows, **metadata):
    table = pyarrow.Table.from_pylist(rows).replace_schema_metadata(metadata)
    pyarrow.parquet.write_table(table, file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


def test_parquet_brings_its_images_and_never_mixes_up_namesakes(moco, tmp_path):
    def row(number, path, text):
        return {"image": {"bytes": picture(number), "path": path}, "text": text, "label": number % 2}

    classes = json.dumps({"info": {"features": {"label": {"names": ["pond", "gate"]}}}})
    files = {
        "data/train-0.parquet": table_of(
            [row(0, "a.jpg", A), row(0, "a.jpg", B), row(1, None, B)], huggingface=classes
        ),
        "data/test-0.parquet": table_of(
            [row(3, "/home/x/b.jpg", B), row(2, "b.jpg", A)], huggingface=classes
        ),
        "data/broken.parquet": b"PAR1 and no more",
    }
    result = moco("import", "p", write(tmp_path, files))
    assert captions_in("p") == {"a.jpg": [A, B], "train-0/2.jpg": [B], "b.jpg": [B], "test-0/1.jpg": [A]}
    found = {(each.image.width - 40, each.image.split, each.name) for each in Label.objects.all()}
    assert found == {(0, "train", "pond"), (1, "train", "gate"), (2, "test", "pond"), (3, "test", "gate")}
    assert [each["file"] for each in result["problems"]] == ["data/broken.parquet"]


def test_parquet_may_name_images_beside_it_and_carry_metadata(moco, tmp_path):
    table = table_of([{"file_name": "a.jpg", "captions": [A, B], "flight": 7, "width": 40}])
    assert moco("import", "p", write(tmp_path, {"a.jpg": 0, "metadata.parquet": table}))["problems"] == []
    assert captions_in("p") == {"a.jpg": [A, B]}
    assert list(Image.objects.get().attributes.values_list("name", "value")) == [("flight", "7")]


def tar_of(files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data := as_bytes(content))
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def test_webdataset_shards_keep_their_pairs_even_when_cut_short(moco, tmp_path):
    first = tar_of({"0.jpg": 0, "0.txt": A, "0.cls": "7", "../up.txt": A})
    second = tar_of({"0.jpg": 1, "0.json": {"caption": B, "url": "x"}, "1.jpg": b"x" * 9000})[:6000]
    result = moco("import", "w", write(tmp_path, {"s0.tar": first, "s1.tar": second}))
    assert captions_in("w") == {"0.jpg": [A], "s1/0.jpg": [B]}
    assert Label.objects.get().name == "7"
    assert "damaged" in messages(result) and "outside" in messages(result)


def test_a_strict_import_adds_nothing_if_there_is_a_problem(moco, tmp_path):
    folder = write(tmp_path, {"a.jpg": 0, "a.txt": A, "b.jpg": b"broken"})
    result = moco("import", "s", folder, "--strict", status=1)
    assert ([each["file"] for each in result["problems"]], result["images_added"]) == (["b.jpg"], 0)
    assert not Dataset.objects.exists()
    (folder / "b.jpg").unlink()
    assert moco("import", "s", folder, "--strict")["captions_added"] == 1


ONE_HOT = "filename,van,heron,boat\na.jpg,1,0,0\nb.jpg,0,1,1\nc.jpg,0,0,1\n"
CLASSES = {"a.jpg": ["van"], "b.jpg": ["heron", "boat"], "c.jpg": ["boat"]}


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (ONE_HOT.replace("a.jpg,1", "a.jpg,1E+00"), ""),
        (ONE_HOT.replace("\n", ",checked\n"), ""),
        (ONE_HOT + "Total,1,1,2", "should hold 1 or 0, not “2”."),
        (ONE_HOT + "d.jpg,#DIV/0!,0,0", "should hold 1 or 0, not “#DIV/0!”."),
    ],
)
def test_an_odd_cell_or_column_does_not_turn_a_table_of_classes_into_metadata(table, problem):
    found, problems = said("a.csv", table)
    assert found == CLASSES and problems.endswith(problem) and bool(problems) == bool(problem)


def test_numbered_class_columns_stay_classes_beside_a_remark():
    table = "filename,label_0,label_1,checked by\na.jpg,1,0,Ana\nb.jpg,0,1,Ana"
    assert said("a.csv", table) == ({"a.jpg": ["label_0"], "b.jpg": ["label_1"]}, "")


@pytest.mark.parametrize(
    ("key", "record"),
    [
        ("samples", {"_id": "1", "filepath": "a.jpg", "caption": A}),
        ("data", {"image": "a.jpg", "conversations": turns("Describe it.", A)}),
        ("data", {"filename": "a.jpg", "label": [A], "Comments": []}),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_of_records_under_a_key_reads_the_same_on_one_line(key, record, indent):
    assert said("a.json", json.dumps({key: [record]}, indent=indent))[0] == {"a.jpg": [A]}


@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_label_studios_table_gives_each_caption_of_a_cell(spell):
    cell = json.dumps({"text": [A, B]}).replace('"', '""')
    table = spell("annotation_id,caption,image,lead_time") + f'\n4,"{cell}",a.jpg,3.2'
    assert said("a.csv", table)[0] == {"a.jpg": [A, B]}


def test_flags_among_other_metadata_are_no_classes():
    assert said("a.csv", "filename,night,rain,flight\na.jpg,1,0,F7\nb.jpg,0,1,F8") == (
        {"a.jpg": [], "b.jpg": []},
        "",
    )


def test_odd_spaces_make_no_second_class(load):
    load({"a.jpg": 1, "b.jpg": 2, "l.csv": "file,class\na.jpg,fire\xa0truck\nb.jpg,fire  truck"})
    assert list(Label.objects.values_list("name", flat=True)) == ["fire truck"] * 2

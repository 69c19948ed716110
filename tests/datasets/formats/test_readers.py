import io
import json
import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datasets.formats import json_items, xlsx
from datasets.formats.detection import FORMATS
from datasets.formats.records import Box, Limits
from datasets.formats.values import validate_caption
from tests.datasets.files import as_bytes, coco, read, workbook

A, B = "A café, seen from above", 'Two "grey" cars on a road'
EXPECTED = {"a.jpg": [A], "b.jpg": [B]}
CSV = 'file_name,caption\na.jpg,"A café, seen from above"\nb.jpg,"Two ""grey"" cars on a road"\n'
TSV = f"image\tcaption\na.jpg\t{A}\nb.jpg\t{B}\n"
RECORDS = [{"file_name": "a.jpg", "text": A}, {"file_name": "b.jpg", "text": B}]
ROWS = [["Image", "Description"], ["a.jpg", A], ["b.jpg", B]]


def task(name, text):
    result = [{"type": "textarea", "value": {"text": [text]}}]
    skipped = {"was_cancelled": True, "result": [{"value": {"text": ["Skipped"]}}]}
    return {
        "data": {"image": f"/data/upload/3/0a1b2c3d-{name}"},
        "annotations": [{"result": result}, skipped],
    }


SAME_CAPTIONS = {
    "plain.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.txt": TSV.encode("utf-16"),
    "utf16-no-mark.tsv": TSV.encode("utf-16-le"),
    "windows.csv": CSV.replace("\n", "\r\n"),
    "old-mac-lines.csv": CSV.replace("\n", "\r"),
    "nfd.csv": unicodedata.normalize("NFD", CSV),
    "semicolons.csv": TSV.replace("\t", ";"),
    "sep-line.csv": "sep=;\n" + TSV.replace("\t", ";"),
    "titled.csv": "Captions, spring flights\nExported by: Kim,\n\n" + CSV.replace("\nb", "\n,\n\nb"),
    "header-case.csv": CSV.replace("file_name,caption", " File Name , CAPTION "),
    "joined.csv": CSV.replace("\nb", "\nfile_name,caption\nb"),
    "other-language.csv": CSV.replace("file_name,caption", "Bild,Beschreibung"),
    "no-header.tsv": TSV.partition("\n")[2],
    "with-index.csv": f";image;caption\n0;a.jpg;{A}\n1;b.jpg;{B}\n",
    "list-cell.tsv": f"filename\traw\na.jpg\t{[A]}\nb.jpg\t{[B]}\n",
    "sheet.xlsx": workbook(Notes=[], Sheet=[["Survey"], [], *([None, *row] for row in ROWS)]),
    "coco.json": coco(EXPECTED),
    "coco-reversed.json": dict(reversed(coco(EXPECTED).items())),
    "coco-utf16.json": json.dumps(coco(EXPECTED), ensure_ascii=False).encode("utf-16"),
    "coco-text-ids.json": json.dumps(coco(EXPECTED)).replace('"image_id": 1', '"image_id": "1"'),
    "coco-nan.json": {"info": {"year": float("nan")}, **coco(EXPECTED)},
    "coco-named-wrongly.txt": coco(EXPECTED),
    "karpathy.json": {"images": [{"filename": n, "sentences": [{"raw": t[0]}]} for n, t in EXPECTED.items()]},
    "metadata.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "records.json": RECORDS,
    "wrapped.json": {"version": 1, "data": RECORDS},
    "by-name.json": EXPECTED,
    "by-split.json": {"train": {"a.jpg": [A]}, "test": {"b.jpg": B}},
    "pandas-columns.json": {"image": {"4": "a.jpg", "7": "b.jpg"}, "caption": {"7": B, "4": A}},
    "pandas-index.json": {"0": RECORDS[0], "1": RECORDS[1]},
    "pandas-split.json": {"columns": ROWS[0], "index": [0, 1], "data": ROWS[1:]},
    "pandas-values.json": ROWS[1:],
    "lists.json": {"image": ["a.jpg", "b.jpg"], "caption": [[A], [B]]},
    "image-objects.json": [{"image": {"bytes": None, "path": n}, "text": t} for n, t in EXPECTED.items()],
    "karpathy-text.json": {
        "images": [{"filename": n, "sentences": [{"text": t[0]}]} for n, t in EXPECTED.items()]
    },
    "Flickr8k.token.txt": f"a.jpg#0\t{A}\nb.jpg#0\t{B}\n",
    "resaved.token.txt": f'a.jpg#0\t{A}\nb.jpg#0\t"Two ""grey"" cars on a road"\n',
    "commas.token.txt": CSV.partition("\n")[2].replace(".jpg", ".jpg#1"),
    "no-break-spaces.csv": CSV.replace(" ", "\xa0"),
    "studio-min.json": [{"image": f"/data/upload/1/0a1b2c3d-{n}", "caption": t} for n, t in EXPECTED.items()],
    "spaces.txt": f"a.jpg {A}\nb.jpg  {B}\n",
    "colons.txt": f"a.jpg: {A}\r\n\r\nb.jpg: {B}",
    "spaced-commas.txt": CSV.partition("\n")[2].replace(".jpg,", ".jpg , "),
    "results.csv": f"image_name| comment_number| comment\na.jpg| 0| {A}\nb.jpg| 4   {B}\n",
    "studio.json": [task("a.jpg", A), task("b.jpg", B)],
}


def captions(entries):
    return {entry.name: [each.text for each in entry.captions] for entry in entries}


@pytest.mark.parametrize("name", SAME_CAPTIONS)
def test_every_way_of_saving_gives_the_same_captions(name):
    entries, reading = read(name, SAME_CAPTIONS[name])
    assert (captions(entries), reading.problems) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("name", "content", "line", "words"),
    [
        ("a.csv", "class;xmin\nA10;3\n", 1, "no file name column"),
        (
            "a.csv",
            "image,caption_old,caption_new\na.jpg,A dog on the grass,Un chien sur la route\n",
            1,
            "caption",
        ),
        ("a.csv", "image,label\na.jpg,A dog runs on the grass\n", 1, "holds sentences"),
        ("a.csv", "image,caption\na.jpg,犬が草の上にいる、\n".encode("shift_jis"), None, "--encoding"),
        ("a.json", '[{"image": "a.jpg", "caption": "A"},\n{"image": "b.jpg" "x"}]', 2, "b.jpg"),
        ("a.json", '{"images": [\n{"id": 1, "file_name": "a.jpg"},\n{"id": 2, "fi', 3, "cut short"),
        ("a.json", '{"images": [{"id": 1, "x": ' + "[" * 70 + "]" * 70 + "}]}", 1, "limit of 64"),
        ("a.json", {"image": ["a.jpg", "b.jpg"], "caption": ["Whose?"]}, None, "same rows"),
        ("a.json", '[{"image": "a.jpg",\n"size": ' + "9" * 5000 + "}]", 2, "too long"),
        ("a.json", "[" * 100_000, 1, "limit of 64"),
        ("a.xlsx", b"PK\x03\x04 broken", None, "not a readable xlsx"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', None, "entities"),
        ("a.txt", "0 0.5 0.5 0.2 0.2", None, "data.yaml"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_says_why(name, content, line, words):
    entries, reading = read(name, content)
    [problem] = reading.problems
    assert (entries, problem.line) == ([], line)
    assert words in problem.message


@pytest.mark.parametrize(
    ("text", "encoding", "as_western"),
    [
        ("A café in Zürich", "cp1252", "“café”, “Zürich”"),
        ("São João ação", "cp1252", "“ação”"),
        ("5€ ½ °C ©", "cp1252", "“5€”"),
        ("Été à Noël", "cp1252", "“Noël”"),
        ("Dvě loďky kotví", "cp1250", "“Dvì”, “loïky”"),
        ("Köpek çimenlerde koşuyor", "cp1254", "“koþuyor”"),
        ("A café", "mac_roman", "“cafŽ”"),
        ("Собака на траве", "cp1251", "encoding is not"),
        ("一只狗在草地上", "gbk", "encoding is not"),
    ],
)
def test_text_that_is_not_unicode_is_a_problem_and_can_be_named(text, encoding, as_western):
    [problem] = read("a.txt", text.encode(encoding), "sidecars")[1].problems
    assert as_western in problem.message and "--encoding" in problem.message
    entries, reading = read("a.txt", text.encode(encoding), "sidecars", encoding=encoding)
    assert captions(entries) == {"a": [text]} and text.split()[-1] in reading.problems[0].message
    for unicode in ("utf-8", "utf-16", "utf-32"):
        for named in ("", encoding):
            entries, reading = read("a.txt", text.encode(unicode), "sidecars", encoding=named)
            assert (captions(entries), reading.problems) == ({"a": [text]}, [])


@pytest.mark.parametrize(("encoding", "problems"), [("utf-8", 0), ("cp1252", 1)])
@pytest.mark.parametrize("blank", [2**20 - 4, 2**20 + 9])
def test_the_first_accent_may_be_far_into_a_file(encoding, problems, blank):
    entries, reading = read("a.txt", (" " * blank + "café noir").encode(encoding), "sidecars")
    assert (captions(entries), len(reading.problems)) == ({"a": ["café noir"]}, problems)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", ["×", "€"])
def test_unicode_wins_however_odd_its_text_looks(text, encoding):
    entries, reading = read("a.txt", text.encode(encoding), "sidecars")
    assert (captions(entries), reading.problems) == ({"a": [text]}, [])


def test_a_file_that_mixes_encodings_shows_the_damage():
    [problem] = read("a.csv", CSV.encode() + "c.jpg,café".encode("cp1252"))[1].problems
    assert "“cafÃ©”" in problem.message


def test_a_bad_row_costs_only_itself():
    rows = ['a.jpg,"Stop" sign', "b.jpg,Fine", "c.jpg,One, two", ",No image", "d.jpg,#NAME?", "e.jpg,"]
    rows += ["f.jpg," + "x" * 2001, 'g.jpg,"Two\nlines"', "h.jpg,"]
    entries, reading = read("a.csv", "image,caption\n" + "\n".join(rows))
    assert {name: texts for name, texts in captions(entries).items() if texts} == {
        "b.jpg": ["Fine"],
        "g.jpg": ["Two\nlines"],
    }
    assert sorted(problem.line for problem in reading.problems) == [2, 4, 5, 6, 7, 8, 11]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("['One.', \"It's two.\"]", ["One.", "It's two."]),
        ("['One.' \"It's two.\"\n 'Three.']", ["One.", "It's two.", "Three."]),
        ('["Caf\\u00e9 \\ud83d\\ude00"]', ["Café 😀"]),
        ('{"text":["One.","Two."]}', ["One.", "Two."]),
        ("['Stop'] is on the sign", ["['Stop'] is on the sign"]),
        ("[photo] A dog", ["[photo] A dog"]),
        *((missing, []) for missing in ("nan", "NULL", "None", "NA", "[]")),
    ],
)
def test_a_cell_holds_what_the_program_that_saved_it_meant(cell, expected):
    quoted = '"' + cell.replace('"', '""') + '"'
    entries, reading = read("a.csv", f"image,caption\na.jpg,{quoted}\n")
    assert captions(entries) == {"a.jpg": expected}
    assert [each.message for each in reading.problems] == (
        [] if expected else ["A caption of a.jpg is empty."]
    )
    assert captions(read("a.csv", f"image,caption,caption_id\na.jpg,{quoted},1\n")[0]) == {"a.jpg": [cell]}


@pytest.mark.parametrize(
    ("table", "expected", "words"),
    [
        ('image,caption\na.jpg,"Open\nb.jpg,Lost\nc.jpg,"A, B"\nd.jpg,Fine', {"d.jpg": ["Fine"]}, "2 to 4"),
        ('image,caption\na.jpg,"Stop\nb.jpg,12"\n', {"a.jpg": ["Stop\nb.jpg,12"]}, "several images"),
        ('caption,image\n"Stop,a.jpg\n12",b.jpg\n', {"b.jpg": ["Stop,a.jpg\n12"]}, "several images"),
        ('caption,image\n"Two\nlines",a.jpg\n', {"a.jpg": ["Two\nlines"]}, ""),
        ('image\tcaption\na.jpg\t"Stop" and "Go"\n', {"a.jpg": ['"Stop" and "Go"']}, ""),
        (
            '" a boat\ta.jpg\nsays " slow " here\tb.jpg',
            {"a.jpg": ['" a boat'], "b.jpg": ['says " slow " here']},
            "",
        ),
    ],
)
def test_a_stray_quote_swallows_no_row_in_silence(table, expected, words):
    entries, reading = read("a.csv", table)
    assert captions(entries) == expected
    assert [(each.line, words in each.message) for each in reading.problems] == [(2, True)] * bool(words)


def test_json_keys_may_be_the_names_of_images_at_hand_without_their_extension():
    document = {"version": 2, "a": {"caption": A}, "b": [B]}
    assert captions(read("a.json", document, image_stems={"a", "b"})[0]) == {"a": [A], "b": [B]}


def test_classes_and_numbers_by_image_name_are_not_taken_for_captions():
    [entry], _ = read("labels.json", {"a.jpg": "cat"})
    assert (entry.labels, list(entry.captions)) == ((Box("cat"),), [])
    assert captions(read("labels.json", {"a.jpg": A})[0]) == {"a.jpg": [A]}
    for document in ({"a.jpg": [40, 20]}, {"1": "cat", "2": "dog"}):
        entries, reading = read("a.json", document, image_stems={"1", "2"})
        assert entries == [] and len(reading.problems) == 1


def test_json_may_list_the_images_of_each_split():
    entries, _ = read("a.json", {"train": ["a.jpg"], "validation": ["b.jpg"]})
    assert [(entry.name, entry.split) for entry in entries] == [("a.jpg", "train"), ("b.jpg", "val")]


def test_a_class_number_beside_its_name_is_no_second_class():
    assert read("a.csv", "file,label,class\na.jpg,0,dog\n")[0][0].labels == (Box("dog"),)
    assert read("a.csv", "file,label\na.jpg,0\n")[0][0].labels == (Box("0"),)


def test_a_name_merged_over_several_rows_names_each_of_them():
    book = openpyxl.Workbook()
    for row in [ROWS[0], ["a.jpg", A], [None, B], [None, "Nobody's"]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(file := io.BytesIO())
    entries, reading = read("a.xlsx", file.getvalue())
    assert (captions(entries), [each.line for each in reading.problems]) == ({"a.jpg": [A, B]}, [4])


def test_chosen_columns_settle_an_unclear_table():
    table = "foto,en,fr\na.jpg,A dog on the grass,Un chien sur la route\n"
    assert captions(read("a.csv", table, columns={"caption": ["FR"]})[0]) == {
        "a.jpg": ["Un chien sur la route"]
    }


def test_numbered_caption_columns_and_sheets_named_after_splits():
    rows = [["file", "caption 1", "caption 2"], [7, "One", "Two"]]
    [first, second], _ = read("a.xlsx", workbook(train=rows, validation=rows))
    assert (captions([first]), first.split, second.split) == ({"7": ["One", "Two"]}, "train", "val")


def test_coco_reports_by_line_and_never_guesses_between_images_with_one_id():
    document = coco({"a.jpg": ["Fine", " "], "b.jpg": ["Whose?"]})
    document["images"].append({"id": 2, "file_name": "c.jpg"})
    document["annotations"].append({"id": 9, "image_id": 99, "caption": "Nobody's"})
    entries, reading = read("a.json", document)
    assert captions(entries) == {"a.jpg": ["Fine"]}
    lines = as_bytes(document).decode().splitlines()
    assert [lines[problem.line].strip() for problem in reading.problems] == [
        '"id": 2,',
        '"id": 2,',
        '"id": 9,',
    ]


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_json_reads_the_same_wherever_its_chunks_end(monkeypatch, chunk):
    document = {"version": 12345678901234567890123456, "gaps": [float("nan")] * 40, **coco(EXPECTED)}
    whole = read("a.json", document)[0]
    monkeypatch.setattr(json_items, "_CHUNK", chunk)
    assert read("a.json", document)[0] == whole
    assert captions(whole) == EXPECTED


def test_the_letters_nan_stay_text_in_a_json_string():
    assert captions(read("a.json", {"NaN.jpg": "It reads: NaN, twice"})[0]) == {
        "NaN.jpg": ["It reads: NaN, twice"]
    }


INSTANCES = {
    "images": [{"id": 1, "file_name": "a.jpg"}],
    "annotations": [{"image_id": 1, "category_id": 4, "bbox": [1, 2, 9, 18.5]}],
    "categories": [{"id": 4, "name": "F18"}],
}
CORNERS = "<xmin>1</xmin><ymin>2</ymin><xmax>10</xmax><ymax>20.5</ymax>"
SAME_BOX = {
    "madd.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\r\na,40,20,F18,1,2,10,20.5\r\n",
    "decimal-comma.csv": "filename;class;xmin;ymin;xmax;ymax\na;F18;1;2;10;20,5\n",
    "instances.json": INSTANCES,
    "a.xml": f"<annotation><object><name>F18</name><bndbox>{CORNERS}</bndbox></object></annotation>",
}


@pytest.mark.parametrize("name", SAME_BOX)
def test_label_formats_give_the_same_box(name):
    [entry], _ = read(name, SAME_BOX[name])
    assert entry.labels == (Box("F18", (1, 2, 10, 20.5)),)


@pytest.mark.parametrize("number", ["1,380", "1.380"])
def test_a_number_that_could_be_read_two_ways_is_refused(number):
    entries, reading = read("a.csv", f"filename;class;xmin;ymin;xmax;ymax\na;F18;1;2;{number};20\n")
    assert not entries and number in reading.problems[0].message


@pytest.mark.parametrize("number", ["1,380.5", "1.380,5", "1\xa0380,5"])
def test_a_number_with_both_separators_is_clear(number):
    [entry], _ = read("a.csv", f"filename;class;xmin;ymin;xmax;ymax\na;F18;1;2;{number};20\n")
    assert entry.labels[0].corners[2] == 1380.5


def test_a_large_annotation_file_is_refused_by_name_of_the_limit():
    entries, reading = read("a.csv", CSV, limits=Limits(annotation_bytes=50))
    assert not entries and "the limit is 50 bytes" in reading.problems[0].message


SAMPLES = {**SAME_CAPTIONS, **SAME_BOX, "yolo.txt": "0 0.5 0.5 0.2 0.2\n", "train.txt": "a.jpg\nb.jpg\n"}
PIECES = st.sampled_from(
    [b"", b'"', b"\0", b"\n", b"[", b"}", b",", b"null", b"\xff", b"\\ud800", b"1e999", b"-"]
)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(list(SAMPLES)),
    st.sampled_from([None, None, *FORMATS]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES | st.binary(max_size=4)), max_size=4),
)
def test_mangled_bytes_give_a_report_and_never_a_traceback(name, format_name, edits):
    data = as_bytes(SAMPLES[name])
    for place, length, piece in edits:
        start = int(place * len(data))
        data = data[:start] + piece + data[start + length :]
    entries, reading = read(name, data, format_name, class_names=["car"])
    assert entries or reading.problems or format_name is None


KEYS = ["images", "id", "image_id", "file_name", "caption", "bbox", "raw", "result", "value", "text", "a.jpg"]
JSON = st.recursive(
    st.sampled_from(
        [None, True, 1, -1.5, 10**400, float("nan"), float("inf"), "", "a.jpg", "train", "\0\ud800"]
    ),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5),
    max_leaves=12,
)
JSON_SAMPLES = [content for content in SAMPLES.values() if isinstance(content, list | dict)]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(JSON_SAMPLES), st.lists(st.integers(0, 5), min_size=1, max_size=7), JSON)
def test_a_value_of_the_wrong_type_gives_a_report_and_never_a_traceback(sample, path, value):
    node = document = json.loads(json.dumps(sample))
    for step in path:
        if isinstance(node, list | dict) and node:
            parent, key = node, list(node if isinstance(node, dict) else range(len(node)))[step % len(node)]
            node = node[key]
    parent[key] = value
    entries, reading = read("a.json", document)
    assert entries or reading.problems
    assert (
        "\0" not in json.dumps([[e.name, *e.captions] for e in entries], ensure_ascii=False).encode().decode()
    )


def test_a_caption_of_invisible_characters_is_empty():
    assert [validate_caption(text, Limits())[1] for text in ("\u200b\u200e", "a\u200bb")] == ["is empty.", ""]


def test_far_cells_do_not_widen_a_workbooks_rows():
    book = openpyxl.Workbook()
    for row in (["image", "caption"], ["a.jpg", "A road."], ["b.jpg", "A river."]):
        book.active.append(row)
    book.active["XFD2"].number_format = "0.0"  # styled, and so stored although it is empty
    book.active["XFC1"], book.active["XFC3"], book.active["A1000000"] = "split", "test", "c.jpg"
    book.save(file := io.BytesIO())
    entries, reading = read("a.xlsx", file.getvalue())
    assert [(each.name, each.split) for each in entries] == [("a.jpg", ""), ("b.jpg", "test"), ("c.jpg", "")]
    widths = [len(cells) for _, rows in xlsx.sheets(reading) for _, cells in rows]
    assert widths == [51, 2, 51, 1]

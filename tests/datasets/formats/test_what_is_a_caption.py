"""A caption is plain language that describes the whole image. Other text is never stored in silence."""

import pytest
from PIL import Image

from datasets.formats.descriptions import embedded_description
from tests.datasets.files import picture, read
from tests.datasets.formats.test_other_tools import A, B, lines, said, turns


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'{{\n "scene": "{A}",\n "style": "photo"\n}}', [A]),
        (f'{{\n "scene": "{A}",\n "mood": "{B}"', []),
        (f'```json\n{{\n"scene": "{A}"\n}}\n```', []),
        (f"{A}\nNegative prompt: vans\nSteps: 20, Sampler: DDIM, Seed: 4", [A]),
        (f"{A}\nNegative prompt: blurry vans at a gate", [A]),
        (f"{A}\nmodel: meadow v2\nseed: 7\nsteps: 30", [A]),
        (f"{A}\nSeed: 1234", [A]),
        (f'{A}\n{{\n"safe": true\n}}', []),
        ("(A heron:1.2) stands in a pond.", [A]),
        ("[A heron](#box1) stands in a pond <bbox>1 2 30 40</bbox>.", [A]),
        (f"{A} --ar 3:2 --v 6", [A]),
        (f"{A} --no vans --ar 16:9 --style raw", [A]),
        ("<|ref|>A heron<|/ref|><|det|>[[1, 2, 30, 40]]<|/det|> stands in a pond.", [A]),
        ("A heron (10, 20, 300, 400) stands in a pond.", [A]),
        (f"{A} <lora:reeds:0.8>", [A]),
        ("[/EN#1/animals A heron] stands in [/EN#2/scene a pond].", [A]),
        ("<p>A heron</p> {<1><2><30><40>} stands in a pond.", [A]),
        ("<ref>A heron</ref><box>(1,2),(30,40)</box> stands in a pond.", [A]),
        ("A heron [[10, 20, 300, 400]] stands in a pond [0.1, 0.2, 0.9, 0.9].", [A]),
        ("<phrase>A heron</phrase><object><patch_index_0044></object> stands in a pond.", [A]),
        (f"<grounding>{A}", [A]),
        (f"<image> {A}", [A]),
        (f"USER: What bird is it? ASSISTANT: {A}", []),
        ("heron<loc_1><loc_2><loc_30><loc_40>", []),
        ("Q: How many vans are there?\nA: two", []),
        ("Where is the heron?\nIt stands in the pond.", []),
    ],
)
def test_text_beside_an_image_gives_only_its_description_and_says_so(text, expected):
    found, problems = said("a.txt", text)
    assert found.get("a", []) == expected and problems


@pytest.mark.parametrize(
    "text",
    [
        "Aerial view: a heron in a pond.",
        "A chart of sales in four years (2019, 2020, 2021, 2022).",
        "Four players (7, 10, 23, 45) stand on a pitch.",
        "Jerseys numbered 7, 10, 23 and 45.",
        "A model (scale 1:2.5) on a desk.",
        "A heron --very still --in a pond",
        "Left: a heron, right: two vans.",
        f"Morning: {A}\nEvening: {B}",
        f"Two birds: herons.\n{B}",
        "A van (2019) with a [blurred] plate, and 3 < 4 on a sign <STOP>.",
    ],
)
def test_prose_with_colons_and_brackets_stays_as_written(text):
    assert said("a.txt", text) == ({"a": text.split("\n")}, "")


@pytest.mark.parametrize(
    ("request_text", "is_caption"),
    [
        ("What is in the photo?", True),
        ("What do you think is going on in this snapshot?", True),
        ("Relay a brief, clear account of the picture shown.", True),
        ("[caption] Could you describe this for me?", True),
        ("What does this satellite image show?", True),
        ("Write a sentence that describes the image.", True),
        ("Tell me what you see in the picture.", True),
        ("Tell me the colour of the bird in the image.", False),
        ("Explain why the bird stands still.", False),
        ("Transcribe the text on the sign.", False),
        ("Give the box of the region that this sentence describes: a bird", False),
        ("How would you describe the weather?", False),
        ("[vqa] What kind of bird is this?", False),
        ("What is the bird doing?", False),
        ("In which corner is the bird?", False),
        ("Identify the species of the bird.", False),
        ("Describe the bird's beak.", False),
        ("Describe the region [0.1, 0.2, 0.5, 0.6] of the image.", False),
        ("Wo steht der Vogel?", False),
    ],
)
def test_an_answer_is_a_caption_if_the_whole_image_was_asked_about(request_text, is_caption):
    files = {
        "c.json": [{"image": "a.jpg", "conversations": turns(request_text, A)}],
        "q.jsonl": lines({"image": "a.jpg", "question": request_text, "answer": A}),
        "a.json": {"question": request_text, "answer": A, "url": "x"},
    }
    for name, content in files.items():
        found, problems = said(name, content)
        assert [text for texts in found.values() for text in texts] == ([A] if is_caption else []), name
        assert is_caption or "was not taken" in problems


@pytest.mark.parametrize(
    "record",
    [
        {"prefix": "name the bird in the pond", "suffix": "heron"},
        {"text": "What bird stands in the pond?", "label": "heron"},
        {"aufgabe": "Nenne den Vogel im Teich", "output": "Reiher"},
        {"task": "Tell me which bird this is", "result": "heron"},
    ],
)
def test_a_prompt_is_no_caption_however_short_its_answer(record):
    entries, context = read("r.jsonl", lines({"image": "a.jpg", **record}, {"image": "b.jpg", **record}))
    assert not any(entry.captions for entry in entries) and context.problems


@pytest.mark.parametrize("others", [0, 3])
def test_settings_in_a_column_of_text_are_reported(others):
    rows = ['a.jpg,"a heron, Steps: 20, Seed: 4"', *[f"b.jpg,{B}"] * others]
    found, problems = said("t.csv", "\n".join(["image,text", *rows]))
    assert not found.get("a.jpg") and "--column" in problems


@pytest.mark.parametrize("others", [0, 3])
@pytest.mark.parametrize(
    "dialogue",
    [
        f"USER: <image>\nWhat bird is it? ASSISTANT: {A}",
        f"### Human: What bird is it?\n### Assistant: {A}",
        f"[INST] What bird is it? [/INST] {A}",
        f"<|im_start|>user\nWhat bird is it?<|im_end|><|im_start|>assistant\n{A}",
    ],
)
def test_a_dialogue_in_a_column_of_text_is_reported(dialogue, others):
    records = [{"image": "a.jpg", "text": dialogue}, *[{"image": "b.jpg", "text": B}] * others]
    found, problems = said("t.jsonl", lines(*records))
    assert not found.get("a.jpg") and "--column" in problems
    assert not others or "is a dialogue" in problems


def xmp(text):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<r:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:description><r:Alt>'
        f'<r:li xml:lang="de">Ein Reiher im Teich.</r:li><r:li xml:lang="x-default">{text}</r:li>'
        "</r:Alt></dc:description></r:Description></r:RDF></x:xmpmeta>"
    )


def exif(text):
    tags = Image.Exif()
    tags[270] = text.encode()
    return tags


def with_iptc(text):
    record = b"\x1c\x02\x78" + len(text.encode()).to_bytes(2) + text.encode()
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(record).to_bytes(4) + record
    return b"\xff\xd8\xff\xed" + (len(block) + 2).to_bytes(2) + block + picture()[2:]


@pytest.mark.parametrize(
    ("text", "is_written"),
    [
        ("A heron by the café.", True),
        ("OLYMPUS DIGITAL CAMERA", False),
        ("DCIM\\100MEDIA\\DJI_1.JPG", False),
        ("Sunset Over Lake Tahoe", True),
        ("Samsung Digital Camera", False),
        ("default", False),
        ("Created with GIMP", False),
    ],
)
def test_a_description_inside_an_image_is_found_unless_a_camera_wrote_it(text, is_written):
    files = [picture(xmp=xmp(text).encode()), picture(exif=exif(text)), with_iptc(text)]
    files.append(picture(kind="WEBP", xmp=xmp(text).encode()))
    assert {embedded_description(data) for data in files} == {text if is_written else ""}


def test_broken_xmp_hides_no_other_description():
    assert embedded_description(picture(xmp=b"<description", exif=exif(A))) == A
    assert embedded_description(b"no image") == ""


TAKEOUT = {"title": "a.jpg", "description": A, "photoTakenTime": {}, "geoData": {"latitude": 52.5}}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.xmp", xmp(A), {"a": [A]}),
        ("a.jpg.xmp", xmp(A), {"a.jpg": [A]}),
        ("a.jpg.json", TAKEOUT, {"a.jpg": [A]}),
        ("a.jpg.supplemental-meta(1).json", TAKEOUT, {"a(1).jpg": [A]}),
        ("a.jpg.json", TAKEOUT | {"description": ""}, {"a.jpg": []}),
    ],
)
def test_a_photo_managers_file_gives_its_description(name, content, expected):
    assert said(name, content) == (expected, "")


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({f"field {number}x": "v" for number in range(101)}, "Not taken: “field 100x”"),
        ({"route": "x" * 301}, "“route” was cut to the limit of 300"),
        ({"metadata": {"camera": {"make": "x"}}}, "“camera”, which is not a single value"),
    ],
)
def test_metadata_that_is_dropped_is_a_problem(fields, problem):
    assert problem in said("r.json", [{"image": "a.jpg", "caption": A, **fields}])[1]

import io
import json
import random

import pytest
from PIL import Image, ImageFilter, ImageOps
from playwright.sync_api import expect

from captioning.audit import views
from captioning.evaluation.options import EvaluationOptions
from captioning.evaluation.services import start_evaluation
from captioning.ml.analysis.duplicates import SAME
from captioning.ml.analysis.pixels import View, pixel_similarity
from datasets.audit.services import FindingDraft, record_findings
from datasets.edits.captions import revise_caption
from datasets.models import Caption
from tests.live import PASSWORD
from tests.pictures import jpeg, landscape

COPIES = {
    "half size": lambda picture: picture.resize((160, 120)),
    "recompressed": lambda picture: Image.open(io.BytesIO(jpeg(picture, quality=40))),
    "cropped": lambda picture: picture.crop((20, 10, 308, 226)),
    "mirrored": ImageOps.mirror,
    "next frame": lambda picture: picture.rotate(3, Image.Resampling.BICUBIC, translate=(15, 6)),
}
THINGS = ["truck", "boat", "tower", "forest", "bridge", "harbour", "runway", "desert"]


@pytest.fixture
def audit(dataset, moco):
    """Runs the audit, and gives each open finding of a kind as its images' names."""
    return lambda kind: [
        each["images"] for each in moco("audit", dataset.slug)["findings"] if each["kind"] == kind
    ]


@pytest.fixture
def decide(dataset, reviewer_client):
    def post(kind, **form):
        return reviewer_client.post(f"/findings/{dataset.findings.get(kind=kind).pk}/", form).context["error"]

    return post


@pytest.fixture
def twins(add_photo):
    """One view in train and in test, and another picture that the encoder takes for the same."""
    train = add_photo("A field in train.", picture=landscape(1), shows="field", split="train", name="train")
    cropped = COPIES["cropped"](landscape(1))
    test = add_photo("A field in test.", picture=cropped, shows="field", split="test", name="test")
    add_photo("Another field in train.", picture=landscape(2), shows="field", split="train", name="other")
    return train, test


@pytest.mark.parametrize("change", COPIES)
def test_pixels_tell_a_copy_from_another_picture(change):
    copy = View.of(COPIES[change](landscape(1)))
    assert pixel_similarity(View.of(landscape(1)), copy) >= SAME
    assert pixel_similarity(View.of(landscape(2)), copy) < 0.3


@pytest.mark.also_on_postgres
def test_copies_and_their_leaks_are_found(twins, add_photo, audit):
    for name, split in (("a", "train"), ("b", "unassigned")):
        add_photo(picture=landscape(3), name=name, split=split)
    add_photo(picture=landscape(3), name="excluded", split="test", excluded=True)
    # Its vector is unlike its source's, so only the pixels can propose it.
    add_photo(picture=ImageOps.mirror(landscape(2)), name="mirrored", split="train")
    assert audit("duplicate") == [["a", "b"]]
    assert sorted(audit("near_duplicate")) == [["other", "mirrored"], ["train", "test"]]
    assert audit("split_leak") == [["train", "test"]]


@pytest.mark.also_on_postgres
def test_a_merge_keeps_all_captions_and_can_be_undone(dataset, twins, audit, decide, grid):
    train, test = twins
    audit("near_duplicate")
    assert decide("near_duplicate", fix=test.pk) == ""
    assert [each.text for each in test.captions.order_by("id")] == ["A field in train.", "A field in test."]
    assert grid(status="excluded") == [train]
    assert grid(q='"a field in train"') == grid(count=2) == [test]
    assert dataset.findings.get(kind="split_leak").state == "fixed"
    assert "already decided" in decide("near_duplicate", fix=train.pk)

    decide("near_duplicate", undo="on")
    assert train.captions.get().text == "A field in train."
    assert grid(status="excluded") == []
    assert dataset.findings.get(kind="split_leak").state == "open"


def test_a_merge_takes_from_a_chain_of_frames_only_those_that_match_the_kept_one(
    dataset, add_photo, audit, decide, grid, reviewer_client
):
    ground = landscape(1).resize((640, 480))
    first, second, third = (
        add_photo(
            f"Frame {at}.", picture=ground.crop((left, 0, left + 360, 480)), shows="field", name=str(at)
        )
        for at, left in enumerate([0, 108, 216])
    )
    assert audit("near_duplicate") == [["0", "1", "2"]]
    page = reviewer_client.get(f"/datasets/{dataset.slug}/audit/", {"kind": "near_duplicate"})
    assert page.context["cards"][0]["merged"] == {second.pk}
    assert "Merge 1 into 0" in page.text
    assert decide("near_duplicate", fix=first.pk) == ""
    assert grid(status="excluded") == [second]
    assert (first.captions.count(), third.captions.get().text) == (2, "Frame 2.")


def test_a_leak_is_fixed_by_moving_the_group_and_returns_if_it_is_split_again(
    twins, audit, decide, grid, bulk
):
    audit("split_leak")
    assert "no longer applies" in decide("split_leak", fix="val")
    decide("split_leak", fix="test")
    assert grid(split="test") == list(twins)
    assert audit("split_leak") == []
    bulk(twins[0], action="move", split="val")
    assert audit("split_leak") == [["train", "test"]]


@pytest.mark.also_on_postgres
def test_a_dismissal_lasts_across_audits_until_it_is_undone(twins, audit, decide):
    audit("near_duplicate")
    decide("near_duplicate", dismiss="on")
    assert audit("near_duplicate") == audit("split_leak") == []
    decide("near_duplicate", undo="on")
    assert audit("split_leak") == [["train", "test"]]


def test_automatic_splits_keep_near_duplicates_together(dataset, twins, add_photo, audit, decide, moco):
    add_photo()

    def parted(seed):
        moco("split", dataset.slug, "--counts=2,0,2", f"--seed={seed}")
        return len({image.split for image in dataset.images.filter(name__in=["train", "test"])}) > 1

    audit("near_duplicate")
    assert not any(map(parted, range(8)))
    decide("near_duplicate", dismiss="on")
    assert any(map(parted, range(8)))


def test_an_evaluation_warns_of_a_copy_in_train_even_if_it_moved_after_the_audit(dataset, twins, audit, bulk):
    bulk(action="move", split="train")
    assert audit("split_leak") == []
    bulk(twins[1], action="move", split="test")
    results = json.dumps([{"image_id": "test", "caption": "A field."}]).encode()
    start_evaluation(
        dataset=dataset, options=EvaluationOptions(metrics=("CIDEr",)), results=("mine", results)
    )
    warnings = dataset.evaluations.get(label="mine").result["warnings"]
    assert "Images with a near-identical copy among the training images: 1 (test)." in warnings


def test_captions_that_describe_another_picture_lead_the_list(dataset, add_photo, audit, decide):
    chance = random.Random(0)

    def about(thing):
        return [f"{thing} {thing} {where}" for where in chance.sample(["here", "there", "below", "ahead"], 3)]

    for thing in THINGS * 6:
        add_photo(*about(thing), shows=thing, split="train")
    add_photo(*about("forest")[:2], "runway runway here", shows="forest", name="one wrong")
    # Nothing else looks like it, so a map fitted on it would repeat its captions and approve of them.
    add_photo(*about("boat"), shows="truck truck glacier", name="all wrong")
    assert audit("caption_mismatch") == [["all wrong"], ["one wrong"]]

    dataset.findings.filter(images__name="all wrong").delete()
    decide("caption_mismatch", fix="send_back")
    assert Caption.objects.get(status="deleted").text == "runway runway here"


def test_a_caption_unlike_the_rest_is_found_though_it_fits_the_picture(add_photo, audit):
    for thing in THINGS * 6:
        add_photo(*(f"{thing} {thing} {where}" for where in ("here", "there", "below")), shows=thing)
    add_photo("boat boat here", "boat boat there", "tower tower", shows="boat tower", name="odd")
    assert audit("caption_outlier") == [["odd"]]


def test_a_small_dataset_is_told_why_its_captions_were_not_compared(dataset, twins, moco):
    (note,) = moco("audit", dataset.slug)["notes"]
    assert "30 different captioned images outside the test split, and there are 2" in note


@pytest.mark.also_on_postgres
def test_typos_are_judged_by_the_dictionary_the_glossary_and_the_datasets_own_words(
    dataset, add_photo, audit, decide
):
    dataset.glossary = "hesco"
    dataset.save()
    add_photo(*(f"A quadcopter over building {number}." for number in range(5)))
    image = add_photo("Buidling by a hesco wall.", "A buidling near Kharkov.", "An armored airplane.")
    assert audit("spelling") == [[image.name]]
    decide("spelling", fix="correct")
    assert [each.text for each in image.captions.order_by("id")] == [
        "Building by a hesco wall.",
        "A building near Kharkov.",
        "An armored airplane.",
    ]
    add_photo("A quadcoptr in flight.")
    audit("spelling")
    assert dataset.findings.get(kind="spelling", state="open").evidence["correction"] == "quadcopter"


def test_the_words_around_a_typo_choose_its_correction(dataset, add_photo, audit):
    add_photo(*(f"The road by the field {number}." for number in range(9)), "Now there is a car.")
    add_photo("Now ther is a bus.", "A roadfield here.")
    audit("spelling")
    found = [each.evidence for each in dataset.findings.filter(kind="spelling")]
    assert {each["word"]: each["correction"] for each in found} == {
        "ther": "there",
        "roadfield": "road field",
    }


@pytest.mark.also_on_postgres
def test_working_through_a_page_makes_the_next_one_skip_nothing(
    dataset, add_image, reviewer_client, monkeypatch
):
    monkeypatch.setattr(views, "PAGE_SIZE", 2)
    found = [
        FindingDraft("dark", [add_image().pk], score, str(at)) for at, score in enumerate([3, 2, 2, 1, 0])
    ]
    record_findings(dataset=dataset, kind="dark", found=found)
    after, seen = "", []
    while after is not None:
        page = reviewer_client.get(f"/datasets/{dataset.slug}/audit/", {"after": after}).context
        seen += [card["finding"].message for card in page["cards"]]
        reviewer_client.post(f"/findings/{page['cards'][-1]['finding'].pk}/", {"dismiss": "on"})
        after = page["next_after"]
    assert seen == ["0", "1", "2", "3", "4"]


@pytest.mark.also_on_postgres
def test_a_dismissed_word_stays_dismissed_in_new_captions(add_photo, audit, decide):
    add_photo("A buidling by the road.")
    assert len(audit("spelling")) == 1
    decide("spelling", dismiss="on")
    add_photo("Another buidling by the road.")
    assert audit("spelling") == []


@pytest.mark.also_on_postgres
def test_repeats_are_deleted_unless_one_was_edited_since(add_photo, audit, decide):
    image = add_photo("A car on a road.", "a car on a road", "A van on a road.")
    add_photo("A car on a road.")
    assert audit("duplicate_caption") == [[image.name]]
    repeat = image.captions.get(text="a car on a road")
    revise_caption(caption=repeat, user=None, text="A bus on a road.")
    assert "have changed since the audit" in decide("duplicate_caption", fix="delete")
    revise_caption(caption=repeat, user=None, text="a car on a road")
    decide("duplicate_caption", fix="delete")
    assert image.captions.get(status="deleted") == repeat


@pytest.mark.also_on_postgres
def test_lengths_and_counts_are_listed_worst_first(add_photo, audit):
    add_photo("A red car.", "一辆坦克停在道路旁边", name="short")
    add_photo("road " * 80, name="long")
    add_photo(name="waiting for its turn")
    add_photo(name="bare", split="test")
    assert audit("caption_length") == [["long"], ["short"]]
    assert audit("few_captions") == [["bare"], ["long"], ["short"]]


def test_each_poor_image_is_listed_under_its_worst_fault(dataset, add_photo, moco, decide, grid):
    sky = Image.linear_gradient("L").resize((320, 240)).convert("RGB")
    sky.paste("black", (150, 200, 170, 220))
    pictures = {
        "good": landscape(1),
        "one sharp thing": sky,
        "blank": Image.new("RGB", (320, 240), "black"),
        "dark": landscape(2).point(lambda level: level // 8),
        "blurred": landscape(3).filter(ImageFilter.GaussianBlur(4)),
        "tiny": landscape(4).resize((40, 30)),
    }
    for name, picture in pictures.items():
        add_photo(picture=picture, name=name)
    found = {each["kind"]: each["images"] for each in moco("audit", dataset.slug)["findings"]}
    assert found == {name: [name] for name in ("blank", "dark", "blurred", "tiny")}
    decide("dark", fix="exclude")
    assert [image.name for image in grid(status="excluded")] == ["dark"]


@pytest.mark.also_on_postgres
def test_undoing_a_dismissal_brings_its_leak_back_at_once(dataset, twins, audit, decide):
    audit("near_duplicate")
    decide("near_duplicate", dismiss="on")
    assert not dataset.findings.filter(kind="split_leak", state="open").exists()
    decide("near_duplicate", undo="on")
    assert dataset.findings.get(kind="split_leak").state == "open"


def test_a_card_whose_fix_was_overtaken_keeps_its_undo(dataset, twins, audit, decide, bulk, grid):
    audit("split_leak")
    decide("split_leak", fix="test")
    bulk(twins[0], action="move", split="val")
    assert "Undo the later action first: Move to val" in decide("split_leak", undo="on")
    assert dataset.findings.get(kind="split_leak").state == "fixed"
    bulk(twins[0], action="move", split="test")
    assert decide("split_leak", undo="on") == ""
    assert twins[0] in grid(split="train")


def test_a_card_says_when_sending_back_would_delete(dataset, add_photo, audit, annotator, reviewer_client):
    image = add_photo("Short.")
    audit("caption_length")

    def page():
        return reviewer_client.get(f"/datasets/{dataset.slug}/audit/", {"kind": "caption_length"}).text

    assert "Delete 1 caption with no author" in page() and "Send back" not in page()
    image.captions.update(author=annotator)
    assert "Send back for captioning" in page()


def test_a_habitual_typo_is_not_offered_as_a_fix(dataset, add_photo, audit):
    add_photo(
        *(f"A mountaneous area {number}." for number in range(6)),
        "A mountanous valley.",
        "A mountaneus hill.",
    )
    audit("spelling")
    fixes = {
        each.evidence["word"]: each.evidence["correction"]
        for each in dataset.findings.filter(kind="spelling")
    }
    assert fixes["mountanous"] == fixes["mountaneus"] == "mountainous" and "mountaneous" not in fixes.values()


@pytest.mark.browser
def test_a_typos_fix_can_be_edited(server, open_page):
    server.moco("user", "add", "ada", "--role=admin", "--password-stdin", stdin=PASSWORD)
    server.python("""
from datasets.core.storage import store_image
from datasets.audit.services import CaptionRow, record_findings
from datasets.audit.text_checks import typos
from datasets.demo.scenes import draw_scene
dataset = Dataset.objects.create(slug="d", name="D")
sha256 = store_image(draw_scene(1).jpeg)
image = dataset.images.create(name="a", sha256=sha256, width=640, height=480, free_slots=0)
caption = image.captions.create(text="A buidling by a road.")
found = typos(dataset, [CaptionRow(caption.pk, image.pk, caption.text)])
record_findings(dataset=dataset, kind="spelling", found=found)
""")
    page = open_page(server.start("--no-workers"), "ada")
    page.goto("/datasets/d/audit/")
    box = page.get_by_label("Change to")
    expect(box).to_have_value("building")
    box.clear()
    box.press_sequentially("dark fuselage")  # its d, k, f and u are also the list's keys
    box.press("Enter")
    expect(page.get_by_text("Change “buidling” to “dark fuselage”")).to_be_visible()
    assert server.python("print(json.dumps(Caption.objects.get().text))") == "A dark fuselage by a road."

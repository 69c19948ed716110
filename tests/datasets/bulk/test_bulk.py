import pytest

from datasets.activity import jobs as activity_jobs
from datasets.bulk import actions as bulk_actions
from datasets.bulk import jobs
from datasets.bulk.actions import replacer, tidy
from datasets.claims.services.claims import claim_next
from datasets.core.services import change_settings
from datasets.edits import changes
from datasets.edits.captions import history, revise_caption
from datasets.models import Caption
from datasets.snapshots.services import read_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.models import Job
from worker.services import retry_job

pytestmark = pytest.mark.also_on_postgres


def texts():
    return list(Caption.objects.filter(status__in=Caption.LIVE).order_by("id").values_list("text", flat=True))


@pytest.fixture
def undo(dataset, reviewer_client):
    return lambda: reviewer_client.post(
        f"/activities/{dataset.activities.latest('id').pk}/undo/", follow=True
    )


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_IMAGES_AT_ONCE", 2)
    monkeypatch.setattr(activity_jobs, "MAX_IMAGES_AT_ONCE", 2)
    monkeypatch.setattr(jobs, "BATCH", 2)
    monkeypatch.setattr(changes, "BATCH", 2)


@pytest.mark.parametrize(
    ("find", "replacement", "mode", "match_case", "expected"),
    [
        ("car", "van", "word", False, "Van, van and cart (1.5)"),
        ("car", "van", "plain", False, "Van, van and vant (1.5)"),
        ("car", "van", "word", True, "Car, van and cart (1.5)"),
        ("(1.5)", r"\1", "plain", False, r"Car, car and cart \1"),
        (r"(\d)\.(\d)", r"\1,\2", "regex", False, "Car, car and cart (1,5)"),
    ],
)
def test_replacing(find, replacement, mode, match_case, expected):
    replace = replacer(find=find, replacement=replacement, mode=mode, match_case=match_case)
    assert replace("Car, car and cart (1.5)") == expected


@pytest.mark.parametrize(
    ("find", "replacement", "refusal"),
    [
        ("(a", "", "not valid"),
        ("a", r"\7", "replacement is not valid"),
        ("(a{1000}){1000}", "", "repeats more often"),
        ("(a|aa)+$", "", "time limit"),
    ],
)
def test_a_bad_regular_expression_is_refused(find, replacement, refusal, monkeypatch):
    monkeypatch.setattr(bulk_actions, "PATTERN_SECONDS", 0.05)
    with pytest.raises(MocoError, match=refusal):
        replacer(find=find, replacement=replacement, mode="regex", match_case=True)("a" * 60 + "!")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("two  cars ,a bus and a van .", "Two cars, a bus and a van."),
        ("eVTOL over 1,200 m of .50 fence,", "eVTOL over 1,200 m of .50 fence."),
        ("is it a tank?", "Is it a tank?"),
        ("a road..", "A road."),
        ("一辆坦克", "一辆坦克。"),
    ],
)
def test_tidying(text, expected):
    assert tidy(text) == tidy(expected) == expected


def test_a_preview_shows_text_as_text_and_changes_nothing(dataset, add_image, bulk):
    add_image("A <b>lorry</b>.", "A road.")
    page = bulk(preview="replace", find="lorry", replacement="<i>truck", mode="word").text
    assert "1 caption</strong> would change" in page
    assert "&lt;i&gt;truck" in page
    assert "<b>" not in page
    assert (texts(), dataset.activities.count()) == (["A <b>lorry</b>.", "A road."], 0)


def test_undoing_spares_a_caption_edited_since(dataset, add_image, annotator, reviewer, bulk, undo):
    image = add_image("A lorry.", "Lorry on a road.", split="train")
    add_image("A lorry again.", split="test")
    bulk(query="split=train", action="replace", find="lorry", replacement="truck", mode="word")
    assert texts() == ["A truck.", "Truck on a road.", "A lorry again."]
    assert dataset.activities.get().caption_count == 2

    revise_caption(caption=image.captions.earliest("id"), user=annotator, text="A green truck.")
    assert "1 change stayed" in undo().text
    assert texts() == ["A green truck.", "Lorry on a road.", "A lorry again."]
    versions = [(each.version, each.text, each.changed_by) for each in history(image.captions.latest("id"))]
    assert versions == [
        (3, "Lorry on a road.", reviewer),
        (2, "Truck on a road.", reviewer),
        (1, "Lorry on a road.", None),
    ]
    assert "Nothing was undone" in undo().text


def test_a_replacement_that_empties_one_caption_changes_none(add_image, bulk):
    add_image("A lorry here.", "lorry", name="short.jpg")
    assert "short.jpg" in bulk(action="replace", find="lorry", mode="word").text
    assert texts() == ["A lorry here.", "lorry"]


def test_a_selection_cannot_reach_another_dataset(dataset, demo, bulk):
    bulk(demo.images.first(), action="exclude")
    assert not demo.images.filter(excluded=True).exists()


def test_an_excluded_image_leaves_the_queue_and_snapshots_until_included(dataset, add_image, annotator, bulk):
    image = add_image("A road.")
    claim = claim_next(dataset=dataset, user=annotator)
    kept = add_image(*"abcde")
    bulk(image, action="exclude")
    claim.refresh_from_db()
    assert claim.state == "ended"
    assert [each.id for each in read_snapshot(take_snapshot(dataset=dataset))] == [kept.pk]

    bulk(query="status=excluded", action="include")
    assert [each.id for each in read_snapshot(take_snapshot(dataset=dataset))] == [image.pk, kept.pk]
    assert claim_next(dataset=dataset, user=annotator).image == image


def test_undoing_a_move_spares_an_image_moved_since(dataset, add_image, bulk, undo):
    add_image(split="train"), add_image(split="val"), add_image(split="train", name="moved")
    bulk(action="move", split="test")
    dataset.images.filter(name="moved").update(split="unassigned")
    undo()
    assert [image.split for image in dataset.images.order_by("id")] == ["train", "val", "unassigned"]


def test_sending_back_returns_a_caption_to_its_author_or_opens_its_slot(add_image, annotator, bulk, undo):
    image = add_image(*"abcde")
    image.captions.filter(text="a").update(author=annotator, status="approved")
    bulk(action="send_back", note="Wrong picture.")
    image.refresh_from_db()
    assert (image.caption_count, image.free_slots) == (0, 4)
    assert image.captions.values_list("status", "note").get(text="a") == ("returned", "Wrong picture.")
    undo()
    image.refresh_from_db()
    assert (image.caption_count, image.free_slots) == (5, 0)
    assert image.captions.values_list("status", "note").get(text="a") == ("approved", "")


def test_undoing_a_send_back_does_not_pass_the_target(dataset, add_image, bulk, undo, write, reviewer):
    change_settings(dataset=dataset, captions_per_image=2)
    add_image("One.", "Two.")
    add_image("Three.", "Four.", "Five.")  # Its import was above the target, and comes back whole.
    bulk(action="send_back", note="Again.")
    newer = write("Written since.")
    assert "Partly undone" in undo().text
    assert texts() == ["One.", "Three.", "Four.", "Five.", "Written since."]
    with pytest.raises(MocoError, match="Newer captions have taken the slots"):
        activity_jobs.undo(activity=dataset.activities.get(), user=reviewer)
    revise_caption(caption=newer, user=reviewer, status=Caption.Status.DELETED)
    undo()
    assert texts() == ["One.", "Two.", "Three.", "Four.", "Five."]


def test_large_work_is_a_job_that_resumes_without_rewriting_twice(
    dataset, add_image, bulk, undo, small_batches, monkeypatch
):
    for _ in range(5):
        add_image("A car.")

    def stop_after_one_batch(*, activity, edits):
        if activity.caption_count:
            raise MocoError("The disk is full.")
        changes.apply_edits(activity=activity, edits=edits)

    with monkeypatch.context() as patch:
        patch.setattr(jobs, "apply_edits", stop_after_one_batch)
        page = bulk(action="replace", find="car", replacement="red car", mode="word").text
    assert "The disk is full." in page
    assert texts() == ["A red car."] * 2 + ["A car."] * 3
    retry_job(job=Job.objects.get(kind="bulk"))
    assert texts() == ["A red car."] * 5
    assert dataset.activities.get().caption_count == 5
    undo()
    assert Job.objects.get(kind="undo").status == "done"
    assert texts() == ["A car."] * 5


@pytest.mark.parametrize(
    ("find", "replacement"),
    [("(?a)(?u)a", ""), ("(?V1)(?V0)a", ""), ("a", r"\U99999999"), ("a", r"\U00110000")],
)
def test_clashing_flags_and_impossible_characters_are_refused(find, replacement):
    with pytest.raises(MocoError, match="is not valid"):
        replacer(find=find, replacement=replacement, mode="regex", match_case=False)("A car on a road.")


def test_an_undo_that_restores_nothing_says_so_and_is_kept(dataset, add_image, bulk, undo, reviewer_client):
    add_image("A lorry.")
    bulk(action="replace", find="lorry", replacement="truck", mode="word")
    bulk(action="replace", find="truck", replacement="van", mode="word")
    older = f"/activities/{dataset.activities.earliest('id').pk}/undo/"
    page = reviewer_client.post(older, follow=True).text
    assert "Undo the later action first: Replace “truck” with “van”" in page and "Undone:" not in page
    undo()
    assert "Undone:" in reviewer_client.post(older, follow=True).text
    assert texts() == ["A lorry."]
    assert "already undone" in reviewer_client.post(older, follow=True).text


@pytest.mark.parametrize("as_job", [False, True])
def test_the_rest_of_a_partial_undo_can_be_undone_later(
    dataset, add_image, bulk, undo, reviewer_client, request, as_job
):
    if as_job:
        request.getfixturevalue("small_batches")
    first, second, *_ = (add_image("A lorry.") for _ in range(5))
    bulk(action="replace", find="lorry", replacement="truck", mode="word")
    bulk(first, second, action="replace", find="truck", replacement="van", mode="word")
    older = f"/activities/{dataset.activities.earliest('id').pk}/undo/"
    assert "Undo the rest" in reviewer_client.post(older, follow=True).text
    assert texts() == ["A van."] * 2 + ["A lorry."] * 3
    undo()
    assert "Undo the rest" not in reviewer_client.post(older, follow=True).text
    assert texts() == ["A lorry."] * 5


def test_a_nul_in_a_form_or_an_address_is_no_server_error(dataset, add_image, admin, annotator, signed_in):
    image, client = add_image(), signed_in(admin)
    form = {"action": "assign", "image": image.pk, "people": ["annotator\0"]}
    assert client.post(f"/datasets/{dataset.slug}/images/bulk/", form).status_code == 302
    assert image.assignments.get().user == annotator
    assert client.get(f"/datasets/{dataset.slug}/images/", {"label": "a\0"}).status_code == 200
    assert client.get("/password/%00/a/").status_code == 404

"""By default, no split spoils the test set."""

import pytest
from django.urls import reverse

from captioning.models import Evaluation, ScoredImage, TrainedModel
from captioning.training.data import training_and_validation
from datasets.claims.selectors.queue import NoWork
from datasets.core.progress import progress_by_split, total_progress
from datasets.core.services import change_settings
from datasets.imports.jobs import start_batch_undo
from datasets.models import Activity, Caption, Dataset, Image
from datasets.snapshots.services import take_snapshot
from datasets.splits import views
from tests.datasets.clips import flight
from tests.datasets.files import coco, splits_in
from tests.datasets.imports.test_pages import confirm, preview
from tests.pictures import jpeg, landscape

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture
def client(signed_in, admin):
    return signed_in(admin)


def in_test(dataset):
    return set(dataset.images.filter(split="test"))


def test_test_is_filled_first_with_images_that_flatter_no_model(dataset, add_image, moco):
    early = [add_image("A road.", sha256=f"{number:064}") for number in range(10)]
    snapshot = take_snapshot(dataset=dataset)
    TrainedModel.objects.create(dataset=dataset, method="clipcap", values={}, snapshot=snapshot, ready=True)
    learned = training_and_validation(snapshot)[0]
    unlearned = {image for image in early if image.sha256 not in learned}
    assisted = {add_image("A lake.", sha256=f"a{number:063}") for number in range(4)}
    Caption.objects.filter(image__in=assisted).update(origin="suggestion_edited")

    for seed in range(3):
        notes = moco("split", dataset.slug, "--counts=12,0,2", f"--seed={seed}")["notes"]
        assert in_test(dataset) == unlearned and "test images" not in " ".join(notes)
    notes = " ".join(moco("split", dataset.slug, "--counts=5,2,7")["notes"])
    assert in_test(dataset) > unlearned | assisted
    assert "learned from 1 of the 7 test images" in notes and "4 of the 7 test images have captions" in notes


def test_listed_blind_and_scored_images_stay_in_test_unless_moved(dataset, add_image, write, moco):
    blind = add_image(split="test")
    write("A caption that was typed blind.")
    listed = add_image("Listed.", split="test", listed_split="test")
    scored = add_image("Scored.", split="test")
    evaluation = Evaluation.objects.create(dataset=dataset, split="test", label="Retrieval")
    ScoredImage.objects.create(evaluation=evaluation, image=scored, references=[], statistics={}, score=0)
    for number in range(7):
        add_image("Dealt there.", split="test", sha256=f"{number:064}")

    result = moco("split", dataset.slug, "--ratios=9,0,1")
    assert in_test(dataset) == {blind, listed, scored} and result["splits"]["train"] == 7
    assert "model was scored on them: 3." in result["notes"][0]
    assert moco("split", dataset.slug, "--counts=4,0,1")["splits"]["train"] == 4
    assert moco("split", dataset.slug, "--ratios=1,0,0", "--move-test")["splits"]["test"] == 0


def test_dealing_out_the_rest_adds_nothing_to_a_test_split_that_is_large_enough(dataset, add_image, moco):
    for number in range(20):
        add_image(sha256=f"{number:064}", split="test" if number < 2 else "unassigned")
    result = moco("split", dataset.slug, "--ratios=80,10,10", "--only-unassigned")
    assert result["splits"] == {"train": 16, "val": 2, "test": 2}


def test_a_split_that_would_leave_nothing_to_learn_from_is_refused(load, moco):
    load({"a.jpg": 1, "b.jpg": 2, "captions_test.json": coco({"a.jpg": ["One"], "b.jpg": ["Two"]})})
    assert "--move-test" in moco("split", "d", "--ratios=1,0,1", status=1)["error"]


@pytest.mark.parametrize("at_once", [100, 0], ids=["at once", "as a job"])
def test_a_split_on_the_page_can_be_undone(client, dataset, add_image, admin, monkeypatch, at_once):
    monkeypatch.setattr(views, "MAX_IMAGES_AT_ONCE", at_once)
    for split in ("val", "val", "train", "unassigned"):
        add_image(split=split)
    before = splits_in(dataset.slug)
    form = {"unit": "ratios", "train": 0, "val": 0, "test": 1, "seed": 0}
    assert "undo it" in client.post(reverse("splits", args=[dataset.slug]), form, follow=True).text
    activity = Activity.objects.get()
    assert (activity.user, activity.image_count, len(in_test(dataset))) == (admin, 4, 4)
    client.post(reverse("activity-undo", args=[activity.pk]))
    assert splits_in(dataset.slug) == before


def test_a_split_does_not_keep_an_import_from_being_undone(load, moco, admin):
    load({"a.jpg": 1, "b.jpg": 2})
    moco("split", "d", "--ratios=1,0,1")
    start_batch_undo(batch=Dataset.objects.get().batches.get(), user=admin)
    assert not Image.objects.exists()


def test_a_split_finds_resaved_copies_without_an_audit(load, moco):
    files = {f"{number}-first.jpg": jpeg(landscape(number)) for number in range(12)}
    files |= {f"{number}-copy.jpg": jpeg(landscape(number).resize((200, 150)), 50) for number in range(12)}
    load(files)
    for seed in range(2):
        result = moco("split", "d", "--ratios=1,1,1", f"--seed={seed}")
        assert len({(name.split("-")[0], split) for name, split in splits_in("d").items()}) == 12
        assert result["notes"] == ["Groups of copies that were found, and dealt out as one: 12."]


def test_identical_files_are_reported_and_captioned_once(dataset, load, claim, write):
    result = load({"a.jpg": 1, "b.jpg": 2, "copy.jpg": 1}, "--strict", into=dataset.slug)
    assert result["images_identical"] == 1 and "copy.jpg = a.jpg" in result["notes"][0]
    change_settings(dataset=dataset, captions_per_image=1)
    assert [write(text).image.name for text in ("One boat.", "Two boats.")] == ["a.jpg", "b.jpg"]
    assert claim() == NoWork.FINISHED and total_progress(progress_by_split(dataset)).left == 0
    dataset.images.filter(name="a.jpg").update(excluded=True)
    assert claim().image.name == "copy.jpg"


def test_a_later_copy_of_a_test_file_is_held_out_too(load):
    load({"a.jpg": 1, "b.jpg": 2})
    load({"elsewhere.jpg": 2}, into="other")
    Image.objects.exclude(name="b.jpg").update(split="test")
    load({"copy-of-a.jpg": 1, "copy-of-b.jpg": 2})
    copies = Image.objects.filter(name__startswith="copy")
    assert dict(copies.values_list("name", "split")) == {
        "copy-of-a.jpg": "test",
        "copy-of-b.jpg": "unassigned",
    }


def as_the_page_sends_it(client, page):
    return confirm(client, page, {"test_percent": page.context["form"]["test_percent"].value()})


def test_the_page_sets_a_share_of_uncaptioned_images_aside(client, dataset):
    page = preview(client, dataset, {f"{number}.jpg": number for number in range(10)})
    assert "20% of the new images will be set aside" in page.text
    declined = confirm(client, page, {"test_percent": 0, "again": ""})
    assert "will be set aside" not in declined.text
    assert "2 of the new images were set aside as a blind" in as_the_page_sends_it(client, page).text


@pytest.mark.parametrize(
    "files",
    [{"a.jpg": 1, "a.txt": "A boat."}, {"train/a.jpg": 1, "test/b.jpg": 2, "c.jpg": 3}],
    ids=["captioned", "split already"],
)
def test_the_page_leaves_a_finished_dataset_as_it_comes(client, dataset, files):
    assert "will be set aside" not in preview(client, dataset, files).text


def test_the_page_says_why_it_sets_nothing_aside(client, dataset):
    few = as_the_page_sends_it(client, preview(client, dataset, {"a.jpg": 1}))
    assert "less than one image" in few.text
    one_clip = as_the_page_sends_it(client, preview(client, dataset, {"a.mp4": flight(0, 10)}))
    assert "frames of a clip must stay together" in one_clip.text and not in_test(dataset)

"""A derived dataset has its source's images, and never disagrees with it about them."""

import pytest

from datasets.activity.jobs import undo
from datasets.audit.fixes import fix_finding
from datasets.audit.services import FindingDraft, record_findings
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import add_caption
from datasets.core.services import change_settings
from datasets.core.storage import read_image
from datasets.deletion.jobs import start_deletion
from datasets.deletion.services import purge_image
from datasets.editor.serializers import claim_payload
from datasets.imports.jobs import start_batch_undo
from datasets.labels.services import edit_labels
from datasets.models import Activity, Caption, Dataset, Image
from datasets.privacy.services import set_redactions
from datasets.review.services import resolve_flags
from datasets.snapshots.services import read_snapshot, take_snapshot
from moco_common.errors import MocoError

pytestmark = pytest.mark.also_on_postgres

TABLE = "image,caption,label,flight\n" + "".join(f"{n}.jpg,Photo number {n}.,car,{n % 2}\n" for n in range(6))


@pytest.fixture
def family(load, moco, annotator, reviewer):
    """A source, its translation, and the long descriptions of that."""
    load({"captions.csv": TABLE, **{f"{n}.jpg": n for n in range(6)}})
    moco("derive", "d", "de", "--language", "DE")
    moco("derive", "de", "long", "--style", "paragraph")
    datasets = [Dataset.objects.get(slug=slug) for slug in ("d", "de", "long")]
    for dataset in datasets:
        dataset.members.set([annotator, reviewer])
    return datasets


def shared(dataset):
    return {
        image.name: (
            *(image.sha256, image.split, image.excluded, image.redactions, image.privacy_checked),
            sorted(image.labels.values_list("name", "xmin", "ymax")),
            sorted(image.attributes.values_list("name", "value")),
        )
        for image in dataset.images.all()
    }


def assert_agree(family):
    source, *derived = map(shared, family)
    assert source and derived == [source, source]


def test_it_starts_with_the_images_and_no_captions(family, moco):
    _, german, long = family
    assert_agree(family)
    assert not Caption.objects.exclude(image__dataset=family[0]).exists()
    assert (german.language, german.style, german.name) == ("de", "sentence", "d (German)")
    assert (long.language, long.style, long.max_words > german.max_words) == ("de", "paragraph", True)
    assert moco("derive", "d", "de")["images_added"] == 0
    assert "another language" in moco("derive", "d", "de", "--language", "fr", status=1)["error"]
    assert "not derived from" in moco("derive", "de", "d", status=1)["error"]


@pytest.mark.parametrize(
    ("action", "options"),
    [
        ("move", {"split": "test"}),
        ("exclude", {}),
        ("mark_checked", {}),
        ("tag", {"tag": "wet"}),
        ("set_class", {"class_name": "van"}),
    ],
)
def test_a_bulk_change_and_its_undo_reach_every_copy(family, reviewer, action, options):
    before = shared(family[0])
    ids = list(family[0].images.values_list("id", flat=True)[:3])
    activity = run_bulk_action(
        dataset=family[0], user=reviewer, action=action, options=options, image_ids=ids
    )
    assert shared(family[0]) != before
    assert_agree(family)
    undo(activity=activity, user=reviewer)
    assert list(map(shared, family)) == [before] * 3


def test_splits_boxes_hidden_regions_and_imports_reach_every_copy(family, moco, load, reviewer, admin):
    image = family[0].images.get(name="0.jpg")
    moco("split", "d", "--ratios", "50,0,50")
    assert_agree(family)
    set_redactions(image=image, user=reviewer, boxes=[[1, 1, 9, 9]])
    edit_labels(
        image=image, user=reviewer, shown='[["car", null, null, null, null]]', wanted='[["van",1,2,8,9]]'
    )
    assert family[2].images.get(name="0.jpg").redactions == [[1, 1, 9, 9]]
    assert_agree(family)

    before = shared(family[0])
    load({"more.csv": "image,label\n1.jpg,boat\nnew.jpg,boat\n", "new.jpg": 9}, "--tag", "second")
    assert "new.jpg" in shared(family[2])
    assert_agree(family)
    start_batch_undo(batch=family[0].batches.latest("id"), user=admin)
    assert list(map(shared, family)) == [before] * 3


def test_undoing_an_import_keeps_an_image_that_someone_translated(family, annotator, admin):
    add_caption(image=family[1].images.get(name="2.jpg"), user=annotator, text="Ein kleines grünes Bild.")
    start_batch_undo(batch=family[0].batches.get(), user=admin)
    assert list(shared(family[0])) == ["2.jpg"]
    assert_agree(family)
    assert Caption.objects.filter(author=annotator).exists()


def test_what_is_shared_cannot_be_changed_in_the_copy(family, moco, load, reviewer):
    german = family[1]
    image = german.images.get(name="0.jpg")
    changes = [
        lambda: set_redactions(image=image, user=reviewer, boxes=[[1, 1, 9, 9]]),
        lambda: edit_labels(
            image=image, user=reviewer, shown='[["car", null, null, null, null]]', wanted="[]"
        ),
        lambda: run_bulk_action(
            dataset=german, user=reviewer, action="move", options={"split": "test"}, image_ids=[image.pk]
        ),
    ]
    for change in changes:
        with pytest.raises(MocoError, match="Change them there"):
            change()
    assert "Change them there" in moco("split", "de", "--ratios", "1,1,98", status=1)["error"]
    load({"de.csv": "image,caption,label,split\n0.jpg,Ein Bild.,boat,test\n", "new.jpg": 9}, into="de")
    assert image.captions.get().text == "Ein Bild."
    assert_agree(family)


@pytest.mark.parametrize("place", range(3))
def test_a_purge_in_any_of_them_reaches_all(family, settings, place):
    take_snapshot(dataset=family[1])
    image = family[place].images.get(name="3.jpg")
    purge_image(image=image)
    assert not Image.objects.filter(sha256=image.sha256).exists()
    assert image.name not in [each.name for each in read_snapshot(family[1].snapshots.get())]
    assert not list(settings.MOCO_DATA_DIR.glob(f"**/{image.sha256}*"))
    assert_agree(family)


def test_deleting_a_copy_keeps_the_files_and_a_source_goes_last(family, admin, signed_in):
    with pytest.raises(MocoError, match="other datasets have its images"):
        start_deletion(dataset=family[0], confirmation="d", user=admin)
    for dataset in family[:0:-1]:
        start_deletion(dataset=dataset, confirmation=dataset.slug, user=admin)
    assert list(Dataset.objects.filter(slug__in=["d", "de", "long"])) == [family[0]]
    assert [len(read_image(image.sha256)) > 0 for image in family[0].images.all()] == [True] * 6


def test_the_sources_captions_show_unless_either_has_the_image_blind(family, annotator, reviewer):
    source, german, _ = family
    claim = claim_next(dataset=german, user=annotator)
    assert claim_payload(claim)["source_captions"] == [f"Photo number {claim.image.name[0]}."]
    ids = [claim.image.source_id]
    run_bulk_action(dataset=source, user=reviewer, action="move", options={"split": "test"}, image_ids=ids)
    for blind, open_ in [(source, german), (german, source)]:
        change_settings(dataset=blind, blind_splits=["test"])
        change_settings(dataset=open_, blind_splits=[])
        assert claim_payload(german.claims.get(pk=claim.pk))["source_captions"] == []


def test_a_merge_moves_the_captions_of_all_and_is_refused_in_a_copy(family, annotator, admin):
    source, german, _ = family
    names = ["0.jpg", "1.jpg"]
    caption = add_caption(image=german.images.get(name="1.jpg"), user=annotator, text="Ein grünes Bild.")

    def merge(dataset):
        ids = list(dataset.images.filter(name__in=names).order_by("name").values_list("id", flat=True))
        dataset.images.filter(id__in=ids).update(sha256="0" * 64)
        record_findings(dataset=dataset, kind="duplicate", found=[FindingDraft("duplicate", ids, 1, "Same.")])
        return fix_finding(finding=dataset.findings.get(), user=admin, choice=str(ids[0]))

    with pytest.raises(MocoError, match="Change them there"):
        merge(german)
    activity = merge(source)
    assert german.images.get(captions=caption).name == "0.jpg"
    undo(activity=activity, user=admin)
    assert german.images.get(captions=caption, excluded=False).name == "1.jpg"


def test_a_copy_that_was_excluded_for_a_flag_stays_out_when_its_source_comes_back(
    family, annotator, reviewer
):
    copy = family[1].images.get(name="0.jpg")
    copy.flags.create(user=annotator, reason="The sign cannot be translated.")
    resolve_flags(image=copy, exclude=True, user=reviewer)

    for action in "exclude", "include":
        run_bulk_action(
            dataset=family[0], user=reviewer, action=action, options={}, image_ids=[copy.source_id]
        )
    copy.refresh_from_db()
    assert copy.excluded

    undo(activity=Activity.objects.get(dataset=family[1]), user=reviewer)
    copy.refresh_from_db()
    assert not copy.excluded


def test_a_copys_own_exclusion_outlasts_the_sources(family, reviewer):
    def exclude(dataset, *names):
        ids = list(dataset.images.filter(name__in=names).values_list("id", flat=True))
        return run_bulk_action(dataset=dataset, user=reviewer, action="exclude", options={}, image_ids=ids)

    def excluded():
        return sorted(family[1].images.filter(excluded=True).values_list("name", flat=True))

    own = exclude(family[1], "0.jpg", "1.jpg")
    undo(activity=exclude(family[0], "1.jpg", "2.jpg"), user=reviewer)
    assert excluded() == ["0.jpg", "1.jpg"]
    exclude(family[0], "1.jpg")
    undo(activity=own, user=reviewer)
    assert excluded() == ["1.jpg"]


def test_a_newly_blind_split_and_blurring_hold_for_all(family):
    change_settings(dataset=family[0], blind_splits=["test", "val"], blur_images=True)
    family[2].refresh_from_db()
    assert (family[2].blind_splits, family[2].blur_images) == (["test", "val"], True)


def test_an_english_template_writes_no_german_captions(family, moco):
    assert "is in English" in moco("convert-labels", "de", status=1)["error"]


def test_a_purge_takes_the_images_name_out_of_every_activity(family, annotator, reviewer):
    copy = family[1].images.get(name="0.jpg")
    copy.flags.create(user=annotator, reason="It shows a face.")
    resolve_flags(image=copy, exclude=True, user=reviewer)
    set_redactions(image=copy.source, boxes=[[0, 0, 5, 5]], user=reviewer)

    purge_image(image=copy.source)
    assert set(Activity.objects.values_list("title", flat=True)) == {
        "Answer a flag by excluding a purged image",
        "Change the hidden regions of a purged image",
    }

import json

import numpy as np
import pytest

from captioning.audit.label_checks import label_findings
from datasets.activity.jobs import undo
from datasets.audit.fixes import fix_finding
from datasets.audit.services import record_findings
from datasets.bulk.jobs import run_bulk_action
from datasets.edits.image_lists import read_labels, read_tags
from datasets.labels.services import edit_labels
from moco_common.errors import MocoError
from tests.datasets.files import captions_in

pytestmark = pytest.mark.also_on_postgres

TRUCK, NO_BOX = ["truck", 1, 2, 30, 40], [None] * 4


@pytest.fixture
def image(add_image, moco, dataset):
    (image := add_image()).labels.create(name="truck", xmin=1, ymin=2, xmax=30, ymax=40)
    moco("convert-labels", dataset.slug)
    return image


def edit(image, user, shown, wanted):
    return edit_labels(image=image, user=user, shown=json.dumps(shown), wanted=json.dumps(wanted))


def test_the_template_caption_follows_edits_and_their_undoing(image, reviewer, dataset):
    changed = edit(image, reviewer, [TRUCK], wanted := [["boat", 5, 5, 9.5, 9], ["car", *NO_BOX]])
    assert captions_in(dataset.slug) == {"1.jpg": ["This image includes a boat and a car."]}
    assert edit(image, reviewer, [TRUCK], wanted) is None  # sent twice
    emptied = edit(image, reviewer, wanted, [])
    assert captions_in(dataset.slug) == {"1.jpg": []}
    for activity in (emptied, changed):
        undo(activity=activity, user=reviewer)
    assert read_labels([image.pk]) == {image.pk: [TRUCK]}
    assert captions_in(dataset.slug) == {"1.jpg": ["This image includes a truck."]}


@pytest.mark.parametrize(
    ("shown", "wanted", "words"),
    [
        ([], [["car", *NO_BOX]], "Someone else"),
        ([TRUCK], [[" ", *NO_BOX]], "needs a class"),
        ([TRUCK], [["a", 1]], "box"),
        ([TRUCK], 7, "cannot be read"),
    ],
)
def test_a_stale_or_bad_edit_changes_nothing(image, reviewer, shown, wanted, words):
    with pytest.raises(MocoError, match=words):
        edit(image, reviewer, shown, wanted)
    assert read_labels([image.pk]) == {image.pk: [TRUCK]}


def test_classes_and_tags_change_in_bulk(image, add_image, reviewer, dataset):
    ids = [image.pk, add_image().pk]

    def bulk(action, **options):
        return run_bulk_action(dataset=dataset, user=reviewer, action=action, options=options, image_ids=ids)

    bulk("merge_class", old_class="truck", class_name="van")
    assert list(read_labels(ids).values()) == [[["van", *TRUCK[1:]]], []]
    bulk("set_class", class_name="bus")
    assert list(read_labels(ids).values()) == [[["bus", *TRUCK[1:]]], [["bus", *NO_BOX]]]
    assert list(captions_in(dataset.slug).values()) == [["This image includes a bus."]] * 2
    bulk("tag", tag="night")
    removal = bulk("untag", tag="night")
    assert list(read_tags(ids).values()) == [[], []]
    undo(activity=removal, user=reviewer)
    assert list(read_tags(ids).values()) == [["night"]] * 2


def test_the_audit_proposes_classes_for_a_person_to_confirm(add_image, dataset, reviewer):
    wrong, bare = add_image(), add_image()
    wrong.labels.create(name="field")
    ids = [wrong.pk, bare.pk, *range(-22, 0)]
    features = np.eye(8)[[0, 1] * 12] + np.random.default_rng(0).normal(0, 0.02, (24, 8))
    names = {pk: [["lake", "field"][place % 2]] for place, pk in enumerate(ids) if pk != bare.pk} | {
        wrong.pk: ["field"]
    }
    found = list(label_findings(ids, features, names, ids))
    assert [(each.kind, each.image_ids) for each in found] == [
        ("wrong_label", [wrong.pk]),
        ("missing_label", [bare.pk]),
    ]
    for each in found:
        record_findings(dataset=dataset, kind=each.kind, found=[each])
        fix_finding(finding=dataset.findings.get(kind=each.kind), user=reviewer, choice="set_class")
    assert (wrong.labels.get().name, bare.labels.get().name) == ("lake", "field")

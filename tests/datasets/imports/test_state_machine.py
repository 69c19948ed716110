"""The team's state machine, with imports, exports, edits of labels and tags, and the undoing of batches."""

import json
from collections import Counter

import pytest
from django.db import transaction
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule, run_state_machine_as_test

from datasets.activity.jobs import undo
from datasets.bulk.jobs import run_bulk_action
from datasets.core.services import change_settings, create_dataset
from datasets.imports.jobs import start_batch_undo
from datasets.models import Change, Claim, Dataset, Image
from datasets.snapshots.services import current_images
from tests.datasets.claims.test_state_machine import ANY, Team, pick
from tests.datasets.files import write

pytestmark = pytest.mark.also_on_postgres
NAMES = ["a.jpg", "b.jpg", "c.jpg"]
ROW = st.tuples(
    st.sampled_from(NAMES),
    st.sampled_from(["A red car", "A blue van", "A wet road"]),
    st.sampled_from(["car", "van", "bus"]),
    st.sampled_from(["", "train", "val"]),
)
# Which tables an import has, whether their images come with them, and whether its labels replace others.
IMPORT = st.tuples(
    st.lists(ROW, min_size=1, max_size=4),
    st.sampled_from([["captions"], ["labels"], ["captions", "labels"]]),
    st.booleans(),
    st.booleans(),
)
EDITS = [("tag", {"tag": "seen"}), ("set_class", {"class_name": "tank"})]


def contents(dataset):
    """Map each imported name to what the dataset holds for it, with what waits under "waiting for NAME"."""
    found = {
        image.name: (
            image.sha256,
            image.split,
            image.metadata,
            sorted(label.name for label in image.labels),
            sorted(caption.text for caption in image.captions),
        )
        for image in current_images(dataset)
        if image.name in NAMES
    }
    for entry in map(json.loads, dataset.waiting.values_list("entry", flat=True)):
        found.setdefault(f"waiting for {entry['name']}", set()).add(json.dumps(entry | {"line": 0}))
    return found


class ImportingTeam(Team):
    def __init__(self, dataset, people, reviewer, done, admin, moco, folders):
        super().__init__(dataset, people, reviewer, done)
        self.admin = admin
        self.moco = moco
        self.folders = folders
        self.imports = {}  # the arguments of each batch that stands, by its name
        self.worked_on = set()  # names
        self.undo_order = 0
        change_settings(dataset=self.dataset, captions_per_image=2)  # An example can end before `begin`.

    def captions(self, *statuses):
        return super().captions(*statuses).exclude(author=None)

    @initialize(target_count=st.integers(1, 2), imports=st.lists(IMPORT, min_size=3, max_size=3), order=ANY)
    def begin(self, target_count, imports, order):
        super().begin(target_count, distinct=True)
        self.undo_order = order
        for content in imports:
            self.import_files(content)

    @rule(content=IMPORT)
    def import_files(self, content):
        rows, tables, has_images, replaces = content
        name = f"batch {next(self.numbers)}"
        files = {}
        if "captions" in tables:
            lines = [f"{image},{text},{split}" for image, text, _, split in rows]
            files["words.csv"] = "\n".join(["image,caption,split", *lines])
        if "labels" in tables:
            lines = [f"{image},{label}" for image, _, label, _ in rows]
            files["things.csv"] = "\n".join(["file,class", *dict.fromkeys(lines)])
        arguments = ["--batch", name]
        if has_images:
            files |= {image: NAMES.index(image) for image, *_ in rows}
            arguments += ["--tag", name, *(["--replace-labels"] if replaces else [])]
        self.imports[name] = [write(self.folders.mktemp("source"), files), *arguments]
        self.moco("import", self.dataset.slug, *self.imports[name])
        self.overruled.update(self.dataset.images.filter(name__in=NAMES).values_list("id", flat=True))
        self.done["import"] += 1

    @rule()
    def export(self):
        if self.dataset.images.filter(excluded=False, caption_count__gt=0).exists():
            self.moco("export", self.dataset.slug, self.folders.mktemp("export") / "out")
            self.done["export"] += 1

    @rule(name=st.sampled_from(NAMES), edit=st.sampled_from(EDITS), is_undone=st.booleans())
    def edit_labels_or_tags(self, name, edit, is_undone):
        action, options = edit
        ids = list(self.dataset.images.filter(name=name).values_list("id", flat=True))
        activity = run_bulk_action(
            dataset=self.dataset, user=self.reviewer, action=action, options=options, image_ids=ids
        )
        if activity.pk and is_undone:
            undo(activity=activity, user=self.reviewer)
            self.done[f"undone {action}"] += 1
        elif activity.pk:
            self.worked_on.add(name)
            self.done[action] += 1

    @rule(number=ANY)
    def undo_a_batch(self, number):
        if not self.imports:
            return
        self.worked_on.update(Claim.objects.values_list("image__name", flat=True))
        overruled = Change.objects.filter(activity__user=None, activity__undone_by=self.reviewer)
        self.worked_on.update(overruled.values_list("image__name", flat=True))
        name = pick(self.imports, number)
        del self.imports[name]
        job = start_batch_undo(batch=self.dataset.batches.get(name=name), user=self.admin)
        job.refresh_from_db()
        assert job.status == "done", job.log
        self.done.update(key for key, count in job.result.items() if count)
        standing = set(Image.objects.filter(claims__in=self.in_hand).values_list("id", flat=True))
        self.in_hand = [claim for claim in self.in_hand if claim.image_id in standing]

        def untouched(found):
            return {key: value for key, value in found.items() if key.split()[-1] not in self.worked_on}

        replayed = untouched(self.replay())
        assert untouched(contents(self.dataset)) == replayed
        self.done["compared"] += len(replayed)

    def replay(self):
        """Return the contents of a dataset that has had only the imports that stand."""
        with transaction.atomic():
            create_dataset(name="replay")
            for arguments in self.imports.values():
                self.moco("import", "replay", *arguments)
            found = contents(Dataset.objects.get(slug="replay"))
            transaction.set_rollback(True)
        return found

    def finish(self):
        while self.imports:
            self.undo_a_batch(self.undo_order)
        super().finish()


def test_after_an_undo_the_dataset_equals_a_replay_without_the_batch(
    dataset, add_image, annotator, colleague, reviewer, admin, moco, tmp_path_factory
):
    for _ in range(3):
        add_image()
    done = Counter()
    options = settings(
        max_examples=16,
        stateful_step_count=20,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )

    @seed(1)
    def team():
        return ImportingTeam(dataset, [annotator, colleague], reviewer, done, admin, moco, tmp_path_factory)

    run_state_machine_as_test(team, settings=options)
    wanted = {
        "export",
        "tag",
        "set_class",
        "images_removed",
        "images_excluded",
        "images_shared",
        "entries_waiting",
    }
    assert wanted <= set(done) and done["compared"] > 30, done

"""Random mixes of everything that a team does to a queue. The seed is fixed, so every run is the same."""

import itertools
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from datasets.activity.jobs import undo
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.selectors.queue import NoWork
from datasets.claims.services.assignments import assign_images
from datasets.claims.services.claims import claim_next, renew_claims, resumed_claims, skip_claim
from datasets.claims.services.editing import edit_caption
from datasets.claims.services.submissions import submit_claim
from datasets.core.services import change_settings
from datasets.models import Activity, Assignment, Caption, Claim, Dataset, Flag, Image, Revision
from datasets.review.services import decide, resolve_flags
from moco_common.errors import MocoError

pytestmark = pytest.mark.also_on_postgres

ANY = st.integers(0, 11)  # picks one of whatever there is
FILLING = (*Caption.LIVE, Caption.Status.RETURNED)
BULK_ACTIONS = [
    ("exclude", {}),
    ("include", {}),
    ("move", {"split": "test"}),
    ("move", {"split": "train"}),
    ("send_back", {"note": "Again."}),
    ("replace", {"find": "truck", "replacement": "heavy truck", "mode": "word", "match_case": False}),
]


def pick(rows, number):
    rows = list(rows)
    return rows[number % len(rows)] if rows else None


class Team(RuleBasedStateMachine):
    """Two annotators and a reviewer on three images. Each example is rolled back when it ends."""

    def __init__(self, dataset, people, reviewer, done):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.dataset = Dataset.objects.get(pk=dataset.pk)
        self.people, self.reviewer, self.done = people, reviewer, done
        self.images = list(dataset.images.order_by("id"))
        self.in_hand, self.accepted, self.numbers = [], set(), itertools.count()
        self.skipped = set()
        self.overruled = set()  # the images that a reviewer may have taken past the target

    def teardown(self):
        try:
            self.finish()
        finally:
            transaction.savepoint_rollback(self.savepoint)

    def captions(self, *statuses):
        return Caption.objects.filter(status__in=statuses).order_by("id")

    def is_allowed(self, claim):
        image = Image.objects.get(pk=claim.image_id)
        assigned = list(image.assignments.values_list("user", flat=True))
        is_theirs = claim.is_rework or not assigned or claim.user_id in assigned
        return is_theirs and not image.excluded and not image.flags.filter(resolved_at=None).exists()

    def write(self, claim):
        text, is_allowed = f"A truck, number {next(self.numbers)}.", self.is_allowed(claim)
        try:
            caption, _ = submit_claim(claim=claim, text=text)
        except MocoError:
            assert claim.is_rework  # A reviewer came first, and the editor keeps the text in its tray.
            return
        self.accepted.add(text)
        self.done["rework" if claim.is_rework else caption.status] += 1
        assert is_allowed or claim.is_rework or caption.status == Caption.Status.LATE

    def take(self, number):
        return self.in_hand.pop(number % len(self.in_hand))

    @initialize(target_count=st.integers(1, 2), distinct=st.booleans())
    def begin(self, target_count, distinct):
        change_settings(dataset=self.dataset, captions_per_image=target_count, distinct_authors=distinct)
        self.claim(0), self.submit(0), self.claim(1), self.claim(0)

    @rule(person=ANY)
    def claim(self, person):
        claim = claim_next(dataset=self.dataset, user=pick(self.people, person))
        if isinstance(claim, Claim):
            assert self.is_allowed(claim)
            self.in_hand.append(claim)
        elif claim is NoWork.CLAIMED:
            assert Claim.objects.filter(state="open").exclude(user=pick(self.people, person)).exists()

    @precondition(lambda self: self.in_hand)
    @rule(number=ANY)
    def submit(self, number):
        self.write(self.take(number))

    @rule(person=ANY)
    def claim_and_submit(self, person):
        self.claim(person)
        if self.in_hand:
            self.submit(-1)

    @precondition(lambda self: self.in_hand)
    @rule(number=ANY, flag=st.booleans())
    def skip_or_flag(self, number, flag):
        claim = self.take(number)
        skip_claim(claim=claim, reason="Too dark.", flag=flag)
        if not flag:
            self.skipped.add(claim.image_id)
        self.done["flag" if flag else "skip"] += 1

    @rule()
    def let_claims_run_out(self):
        Claim.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    @rule(person=ANY)
    def renew_and_resume(self, person):
        who = {"dataset": self.dataset, "user": pick(self.people, person)}
        held = renew_claims(**who, claim_ids=[claim.pk for claim in self.in_hand])
        resumed = resumed_claims(**who)
        assert sorted(held) == [claim.pk for claim in resumed]
        for claim in resumed:
            assert self.is_allowed(claim)
            assert not claim.is_rework or claim.caption.status == Caption.Status.RETURNED

    @rule(image=ANY, exclude=st.booleans())
    def decide_on_flags(self, image, exclude):
        if flag := pick(Flag.objects.filter(resolved_at=None).order_by("id"), image):
            resolve_flags(image=flag.image, exclude=exclude)

    @rule(image=ANY, count=st.integers(0, 2))
    def assign(self, image, count):
        assign_images(images=Image.objects.filter(pk=pick(self.images, image).pk), people=self.people[:count])
        self.done["assign"] += 1

    @rule(number=ANY, action=st.sampled_from(["return", "delete", "approve"]))
    def review(self, number, action):
        if caption := pick(self.captions(*FILLING, Caption.Status.LATE), number):
            if action == "approve" and caption.status not in Caption.LIVE:
                self.overruled.add(caption.image_id)
            decide(caption=caption, user=self.reviewer, version=caption.version, action=action, note="More.")
            self.done[action] += 1

    @rule(number=ANY)
    def restore(self, number):
        if caption := pick(self.captions(Caption.Status.DELETED), number):
            edit_caption(caption=caption, user=self.reviewer, expected_version=caption.version)
            self.done["restore"] += 1

    @rule(image=ANY, change=st.sampled_from(BULK_ACTIONS))
    def bulk_change(self, image, change):
        self.bulk(*change, self.images[image % 3 :])
        self.done[change[0]] += 1

    def bulk(self, action, options, images):
        ids = [image.pk for image in images]
        run_bulk_action(
            dataset=self.dataset, user=self.reviewer, action=action, options=options, image_ids=ids
        )

    @rule(number=ANY)
    def undo_a_change(self, number):
        if activity := pick(Activity.objects.filter(undone_at=None).order_by("id"), number):
            with suppress(MocoError):  # A later change may be in its way.
                undo(activity=activity, user=self.reviewer)
                self.done["undo"] += 1

    @invariant()
    def no_text_is_lost_and_slots_add_up(self):
        captions = list(Caption.objects.values_list("image", "status", "text"))
        stored = {text for *_, text in captions} | set(Revision.objects.values_list("text", flat=True))
        assert self.accepted <= stored
        claimed = Counter(Claim.objects.filter(state="open", is_rework=False).values_list("image", flat=True))
        for pk, count, free in Image.objects.values_list("id", "caption_count", "free_slots"):
            statuses = [status for image, status, _ in captions if image == pk]
            filling, target = sum(status in FILLING for status in statuses), self.dataset.captions_per_image
            assert count == sum(status in Caption.LIVE for status in statuses)
            assert free + filling + claimed[pk] == target
            assert count <= target or pk in self.overruled

    def finish(self):
        """The team finishes with no help but the reviewer's, and an assignment of what was skipped."""
        for image in Image.objects.filter(flags__isnull=False).distinct():
            resolve_flags(image=image, exclude=False)
        self.bulk("include", {}, self.images)
        stuck = self.skipped | set(Assignment.objects.values_list("image", flat=True))
        assign_images(images=Image.objects.filter(pk__in=stuck), people=self.people)
        self.let_claims_run_out()
        for _ in range(20):
            for late in self.captions(Caption.Status.LATE):  # Until then, its author cannot write another.
                decide(caption=late, user=self.reviewer, version=late.version, action="delete")
            claims = [claim_next(dataset=self.dataset, user=person) for person in self.people]
            if claims == [NoWork.FINISHED] * 2:
                return self.no_text_is_lost_and_slots_add_up()
            for claim in claims:
                if isinstance(claim, Claim):
                    self.write(claim)
        pytest.fail(f"The team cannot finish: {claims}")


def test_no_mix_of_actions_loses_text_miscounts_slots_or_leaves_the_team_stuck(
    dataset, add_image, annotator, colleague, reviewer
):
    for _ in range(3):
        add_image()
    done = Counter()
    options = settings(
        max_examples=30,
        stateful_step_count=30,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # Shrinking a failure takes many minutes.
        suppress_health_check=list(HealthCheck),
    )

    @seed(1)
    def team():
        return Team(dataset, [annotator, colleague], reviewer, done)

    run_state_machine_as_test(team, settings=options)
    wanted = (
        "submitted late rework skip flag assign exclude return delete restore replace send_back move undo"
    )
    assert set(wanted.split()) <= set(done)

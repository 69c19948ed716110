"""Whether careless work is caught, with a scripted team on a dataset that has five captions an image.

python -m benchmarks.quality DATASET [--images 200] [--seed 0]

Five members write the real captions, and a sixth accepts every suggestion unread. All six take equally long,
so speed gives nobody away. Then the five work alone, 5% of their captions are swapped for another image's,
and the risk order has to find those. Both run on copies of train images, which are removed afterwards.
"""

import argparse
import os
import random
import sys
import uuid
from contextlib import contextmanager, suppress

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "moco_site.settings")
django.setup()

# ruff: noqa: E402
from django.core.files.storage import default_storage

from benchmarks.running import run_as_job
from captioning.audit.fits import score_new_captions, unscored_captions
from captioning.captioners.registry import find_captioner
from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import submit_claim
from datasets.core import slots
from datasets.core.captions import dedupe_key
from datasets.core.selectors import get_dataset_by_slug
from datasets.core.services import create_dataset
from datasets.core.suggestions import replace_suggestions
from datasets.editor.serializers import claim_payload
from datasets.models import Caption, User
from datasets.review.records import team_stats
from datasets.review.risk import Risk
from datasets.review.selectors import waiting_captions
from datasets.snapshots.services import current_images, take_snapshot
from moco_common.errors import Conflict
from worker.db.connection import migrate_if_needed
from worker.kinds import NoParams

WRITERS, GALLERY, TEAM_IMAGES, CHECK_EVERY, SWAPPED_SHARE = 5, 400, 100, 10, 0.05
FLAGGED_WITHIN, FOUND_SHARE = 40, 0.7


@contextmanager
def scratch(images, people, **settings):
    """A dataset of these images with no captions, and its members."""
    tag = uuid.uuid4().hex[:8]
    dataset = create_dataset(name=f"Benchmark {tag}", captions_per_image=people, **settings)
    team = [User.objects.create(username=f"{tag}-{number}") for number in range(people)]
    try:
        dataset.members.set(team)
        for image in images:
            copy_image(image, dataset)
        yield dataset, team
    finally:
        for snapshot in dataset.snapshots.all():
            default_storage.delete(snapshot.file_name)
        dataset.delete()
        User.objects.filter(pk__in=[person.pk for person in team]).delete()


def copy_image(image, dataset):
    fields = {name: getattr(image, name) for name in ("name", "sha256", "width", "height", "split")}
    return dataset.images.create(free_slots=dataset.captions_per_image, **fields)


def score_fits(dataset):
    while unscored_captions(dataset).exists():
        run_as_job(score_new_captions, NoParams(), dataset=dataset)


def suggest(dataset, gallery):
    """Give the images retrieval's suggestions, from captioned images that come last in the queue."""
    waiting = list(current_images(dataset))
    for image in gallery:
        copy = copy_image(image, dataset)
        Caption.objects.bulk_create(
            Caption(image=copy, text=each.text, origin="imported") for each in image.captions
        )
    slots.recount(dataset.images.all())

    def caption(job):
        captioner = find_captioner(dataset, "retrieval").load(take_snapshot(dataset=dataset), job)
        ranked = captioner.caption(waiting, job)
        replace_suggestions(by_image={image.id: own for image, own in zip(waiting, ranked, strict=True)})

    run_as_job(caption)


def careless_member(images, gallery, chance):
    """Return after how many images the sixth member was flagged, and how many of the others ever were."""
    real = {image.name: [each.text for each in image.captions] for image in images}
    with scratch(images, WRITERS + 1, check_every=CHECK_EVERY) as (dataset, team):
        suggest(dataset, gallery)
        flagged_at, wrongly = None, set()
        for seen in range(1, len(images) + 1):
            for place, person in enumerate(team):
                claim = claim_next(dataset=dataset, user=person)
                text = real[claim.image.name][place] if place < WRITERS else claim_payload(claim)["prefill"]
                with suppress(Conflict):  # a failed check
                    submit_claim(claim=claim, text=text, seconds=chance.uniform(8, 25))
            if seen % 10 == 0:
                score_fits(dataset)
            *writers, careless = (team_stats(dataset)[1][person.username] for person in team)
            wrongly |= {each.user for each in writers if each.concerns}
            if careless.concerns and not flagged_at:
                flagged_at = seen
                print(f"Flagged after {seen} images: {' '.join(careless.concerns)}")
        print(f"After {len(images)} images: {' '.join(careless.concerns)}")
        checks = [sum(each.checks[outcome] for each in writers) for outcome in ("passed", "failed")]
        print(
            "The writers passed {} checks and failed {}.".format(*checks),
            f"Ever flagged: {len(wrongly)} of {WRITERS}.",
        )
    return flagged_at, len(wrongly)


def swapped_captions(images, chance):
    """Return the share of swapped captions that the first tenth of the risk order holds."""
    texts = {(image.name, place): image.captions[place].text for image in images for place in range(WRITERS)}
    swapped = chance.sample(list(texts), round(SWAPPED_SHARE * len(texts)))
    wrong = {key: texts[chance.choice([other for other in texts if other[0] != key[0]])] for key in swapped}
    with scratch(images, WRITERS, review_percent=100) as (dataset, team):
        planted = set()
        for _ in images:
            for place, person in enumerate(team):
                claim = claim_next(dataset=dataset, user=person)
                key = claim.image.name, place
                caption, _ = submit_claim(
                    claim=claim, text=wrong.get(key, texts[key]), seconds=chance.uniform(8, 25)
                )
                planted |= {caption.pk} if key in wrong else set()
        score_fits(dataset)
        ranked = Risk(dataset).riskiest_first(waiting_captions(dataset, User(role="admin"), "sample"))
        found = len(planted.intersection(ranked.values_list("id", flat=True)[: len(texts) // 10]))
    print(f"The first tenth of {len(texts):,} captions holds {found} of the {len(planted)} swapped.")
    return found / len(planted)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--images", type=int, default=200, help="for the risk order")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    migrate_if_needed()
    chance = random.Random(options.seed)
    usable = [
        image
        for image in current_images(get_dataset_by_slug(options.dataset))
        if image.split == "train"
        and len({dedupe_key(each.text) for each in image.captions[:WRITERS]}) == WRITERS
    ]
    if len(usable) < (needed := GALLERY + max(options.images, TEAM_IMAGES)):
        sys.exit(f"This needs {needed} train images with {WRITERS} different captions, not {len(usable)}.")
    gallery, rest = usable[-GALLERY:], usable[:-GALLERY]
    flagged_at, wrongly = careless_member(rest[:TEAM_IMAGES], gallery, chance)
    met = {
        f"flagged within {FLAGGED_WITHIN} images": flagged_at and flagged_at <= FLAGGED_WITHIN,
        "nobody else flagged": not wrongly,
        f"{FOUND_SHARE:.0%} in the first tenth": swapped_captions(rest[: options.images], chance)
        >= FOUND_SHARE,
    }
    if missed := [name for name, is_met in met.items() if not is_met]:
        sys.exit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()

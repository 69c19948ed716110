"""The job that captions a comparison's sample and makes its pairs."""

import random
from itertools import combinations

from captioning.captioners.registry import find_captioner
from captioning.comparisons.selectors import FILE_PREFIX, HUMAN
from captioning.comparisons.services import COMPARISON, ComparisonParams
from captioning.models import Comparison, Pair, ScoredImage
from datasets.core.selectors import existing_image_ids
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Origin, Snapshot
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext

MACHINE_WRITTEN = (Origin.TEMPLATE, Origin.ACCEPTED)


@COMPARISON.handler
def prepare(job: JobContext, params: ComparisonParams) -> dict[str, int]:
    comparison = Comparison.objects.filter(pk=params.comparison).first()
    if comparison is None:
        raise MocoError("This comparison was deleted.")
    if not comparison.is_ready:
        _make_pairs(comparison, job)
    return {"comparison": comparison.pk, "pairs": comparison.pairs.count()}


def _make_pairs(comparison: Comparison, job: JobContext) -> None:
    snapshot = take_snapshot(dataset=comparison.dataset)
    chance = random.Random(comparison.pk)
    names = [captioner["name"] for captioner in comparison.captioners]
    images = list(read_snapshot(snapshot, [comparison.split]))
    written: dict[str, dict[int, str]] = {
        name: _from_file(name) for name in names if name.startswith(FILE_PREFIX)
    }
    authors = {}
    if HUMAN in names:
        human = (
            (image.id, [caption for caption in image.captions if caption.origin not in MACHINE_WRITTEN])
            for image in images
        )
        references = {pk: chance.choice(own) for pk, own in human if own}
        written[HUMAN] = {pk: caption.text for pk, caption in references.items()}
        authors = {pk: caption.author_id for pk, caption in references.items()}
    images = [image for image in images if all(image.id in texts for texts in written.values())]
    sample = chance.sample(images, min(len(images), comparison.sample_size))
    warnings = []
    sources: dict[tuple[str, int], int | None] = {}
    for captioner in comparison.captioners:
        name = captioner["name"]
        if sample and name not in written:
            best, notes = _from_captioner(name, snapshot, sample, job)
            written[name] = {pk: draft.text for pk, draft in best.items()}
            sources |= {(name, pk): draft.source_caption for pk, draft in best.items()}
            warnings += [f"{captioner['label']}: {note}" for note in notes]
    complete = [
        image for image in sample if all(texts.get(image.id, "").strip() for texts in written.values())
    ]
    if not complete:
        raise MocoError(f"No image of the {comparison.split} split got a caption from every captioner.")
    if left_out := len(sample) - len(complete):
        warnings.append(f"Images left out because a captioner gave no caption: {left_out:,}.")
    pairs = [
        Pair(
            comparison=comparison,
            image_id=image.id,
            first=first,
            second=second,
            first_text=written[names[first]][image.id],
            second_text=written[names[second]][image.id],
            first_source=sources.get((names[first], image.id)),
            second_source=sources.get((names[second], image.id)),
            author_id=authors.get(image.id) if HUMAN in (names[first], names[second]) else None,
        )
        for image in complete
        for first, second in combinations(range(len(names)), 2)
    ]
    chance.shuffle(pairs)  # so that an id says nothing of whose captions it holds
    with job.writing():
        still_here = existing_image_ids(image.id for image in complete)
        Pair.objects.bulk_create([pair for pair in pairs if pair.image_id in still_here], batch_size=1000)
        Comparison.objects.filter(pk=comparison.pk).update(
            snapshot=snapshot, warnings=warnings, is_ready=True
        )


def _from_file(name: str) -> dict[int, str]:
    rows = ScoredImage.objects.filter(evaluation=int(name.removeprefix(FILE_PREFIX)))
    return dict(rows.values_list("image", "caption"))


def _from_captioner(
    name: str, snapshot: Snapshot, images: list[FrozenImage], job: JobContext
) -> tuple[dict[int, SuggestionDraft], list[str]]:
    """Return each image's best caption, and what a reader of the result should know."""
    captioner = find_captioner(snapshot.dataset, name).load(snapshot, job)
    ranked = zip(images, captioner.caption(images, job), strict=True)
    best = {image.id: own[0] for image, own in ranked if own}
    learned = sum(image.sha256 in captioner.learned_hashes for image in images)
    notes = [f"it learned from the captions of {learned:,} of these images."] if learned else []
    return best, [*notes, *captioner.warnings]

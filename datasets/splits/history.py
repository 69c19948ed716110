"""What has happened to a dataset's images, as far as it bears on an honest test split."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

from django.db.models import Exists, OuterRef

from datasets.core.copies import sources_of
from datasets.core.signals import images_learned_from, images_scored
from datasets.models import Caption, Claim, Dataset, Origin, Split


@dataclass(frozen=True)
class Taints:
    learned: set[int]  # A model has learned from the image.
    assisted: set[int]  # One of its captions began as a suggestion.

    def level(self, image_id: int) -> int:
        """Return 0 for an image that flatters no model, and more for one that flatters them more."""
        if image_id in self.learned:
            return 3 if image_id in self.assisted else 2
        return 1 if image_id in self.assisted else 0

    def notes(self, in_test: Collection[int]) -> list[str]:
        notes = []
        if count := len(self.learned.intersection(in_test)):
            notes.append(
                f"A model has learned from {count:,} of the {len(in_test):,} test images, and gets no rank "
                "on them. Train a new one on this split."
            )
        if count := len(self.assisted.intersection(in_test)):
            notes.append(
                f"{count:,} of the {len(in_test):,} test images have captions that began as suggestions, "
                "which flatters the model that made those. Send them back to be written blind."
            )
        return notes


def taints_of(dataset: Dataset) -> Taints:
    """Derived datasets share the split, so what has happened in them counts too."""
    taints = _own_taints(dataset)
    for derived in dataset.derived.all():
        theirs = taints_of(derived)
        taints.learned.update(sources_of(theirs.learned))
        taints.assisted.update(sources_of(theirs.assisted))
    return taints


def _own_taints(dataset: Dataset) -> Taints:
    hashes = {sha256 for _, own in images_learned_from.send(Dataset, dataset=dataset) for sha256 in own or ()}
    images = dataset.images.values_list("id", "sha256") if hashes else ()
    assisted = Caption.objects.filter(
        image__dataset=dataset, status__in=Caption.LIVE, origin__in=[Origin.ACCEPTED, Origin.EDITED]
    )
    return Taints(
        learned={pk for pk, sha256 in images if sha256 in hashes},
        assisted=set(assisted.values_list("image_id", flat=True)),
    )


def settled_test_images(dataset: Dataset) -> set[int]:
    """Return the images in `test` that an import listed there, were captioned blind, or were scored on."""
    in_test = dataset.images.filter(split=Split.TEST, excluded=False)
    typed = Caption.objects.filter(image__in=in_test, origin=Origin.TYPED).exclude(
        status=Caption.Status.DELETED
    )
    had_help = Exists(Claim.objects.filter(caption=OuterRef("pk"), had_help=True))
    being_written = dataset.claims.filter(state=Claim.State.OPEN, had_help=False, is_rework=False)
    settled = {
        *in_test.filter(listed_split=Split.TEST).values_list("id", flat=True),
        *typed.filter(~had_help).values_list("image_id", flat=True),
        *being_written.values_list("image_id", flat=True),
    }
    for _, scored in images_scored.send(Dataset, dataset=dataset):
        settled |= cast(set[int], scored)
    for derived in dataset.derived.all():
        settled |= sources_of(settled_test_images(derived))
    return settled.intersection(in_test.values_list("id", flat=True))

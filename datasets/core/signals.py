"""Signals that tell other apps of changes, so that this app need not import them."""

from django.dispatch import Signal

# Sent with `dataset` just before its row goes, so that files kept for it can go too.
dataset_deleting = Signal()

# Sent with `image_ids` in the transaction that edited their labels.
labels_changed = Signal()

# Sent with `images`, a queryset, in the transaction that is about to delete them.
images_deleting = Signal()

# Sent with `image_ids` before those images are deleted. A receiver returns its texts about them.
texts_about_images = Signal()

# The next three are sent with `dataset`, before a split.

# A receiver returns the hashes of the images that its models have learned from.
images_learned_from = Signal()

# A receiver returns the ids of the test images that models were scored on.
images_scored = Signal()

# It also has an image's id for each hash in `ids`, and a `progress` function. A receiver returns the pairs
# of ids that show one view, and the number of files that it could not read.
finding_copies = Signal()

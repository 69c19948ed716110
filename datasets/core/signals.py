"""Signals that tell other apps of changes, so that this app need not import them."""

from django.dispatch import Signal

# Sent with `dataset` just before its row goes, so that files kept for it can go too.
dataset_deleting = Signal()

# Sent with `image_ids` in the transaction that edited their labels.
labels_changed = Signal()

# Sent with `image_ids` before those images are deleted. A receiver returns its texts about them.
texts_about_images = Signal()

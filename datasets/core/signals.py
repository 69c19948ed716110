"""Signals that tell other apps of changes, so that this app need not import them."""

from django.dispatch import Signal

# Sent with `dataset`, after the commit that added images in the browser or on a worker.
images_added = Signal()

# Sent with `dataset` just before its row goes, so that files kept for it can go too.
dataset_deleting = Signal()

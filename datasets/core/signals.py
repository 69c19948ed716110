"""How the apps above hear of changes without this app importing them."""

from django.dispatch import Signal

# Sent with `dataset`, after the commit that added images in the browser or on a worker.
images_added = Signal()

# Sent with `dataset` just before its row goes, so that files kept for it can go too.
dataset_deleting = Signal()

"""What the apps and the Django-free packages share. It imports none of them."""

__version__ = "0.3.0"

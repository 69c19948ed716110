"""What the apps and the Django-free packages share. It imports none of them."""

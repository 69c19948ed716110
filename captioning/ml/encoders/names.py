"""Which pretrained encoder serves each purpose. Imports no torch."""

CLIP_PREFIX = "clip:"
TIMM_PREFIX = "timm:"
DEFAULT_ENCODER = "facebook/dinov2-small"

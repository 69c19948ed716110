"""Which pretrained encoder serves each purpose. An encoder's name is part of every cache key."""

CLIP_PREFIX = "clip:"
TIMM_PREFIX = "timm:"
DINOV2 = "facebook/dinov2-small"

RETRIEVAL_ENCODER = DINOV2  # the `retrieval` baseline, whose scores must stay comparable between releases
SIMILARITY_ENCODER = DINOV2  # duplicates, search, the map and the queue's order
DESCRIPTION_ENCODER = DINOV2  # the check that a caption fits its image
SUGGESTION_ENCODER = DINOV2  # `auto` and steering
TRAINING_ENCODER = DINOV2  # the default of the presets
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

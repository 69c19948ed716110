"""Which pretrained encoder serves each purpose. An encoder's name is part of every cache key."""

CLIP_PREFIX = "clip:"
TIMM_PREFIX = "timm:"
DINOV2 = "facebook/dinov2-small"

RETRIEVAL_ENCODER = DINOV2  # the `retrieval` baseline, whose scores must stay comparable between releases
SIMILARITY_ENCODER = DINOV2  # duplicates, search by image, the map and the queue's order
CONTENT_ENCODER = DINOV2  # joined with the image-text model for suggestions, descriptions and caption checks
TRAINING_ENCODER = DINOV2  # the default of the presets
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SIGLIP2 = "google/siglip2-base-patch16-224"  # the default of MOCO_IMAGE_TEXT_MODEL
SMOLVLM = "HuggingFaceTB/SmolVLM-500M-Instruct"  # the default of MOCO_VLM

"""Scripts that call `load_model` catch its errors under this name, which release 0.1.0 gave them."""

from moco_common.errors import MocoError

__all__ = ["MocoError"]

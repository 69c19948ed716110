"""Typical inputs, from which `int8.quantize` learns how large each layer's inputs are.

They are the same for every dataset, so that an image's vector does not depend on what came before it.
"""

import numpy as np
from PIL import Image

CAPTIONS = [
    "A red temple stands among trees beside a lake.",
    "Two children in blue jackets are running after a dog on the beach",
    "An aerial view of a road with several cars, between green fields and some small houses.",
    "an orange flower",
]


def photo() -> Image.Image:
    """Return scikit-learn's two sample photos, a landscape above a close-up, as one picture."""
    from sklearn.datasets import load_sample_images

    return Image.fromarray(np.vstack(load_sample_images().images))

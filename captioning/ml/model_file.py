"""A trained model as one file, and its use outside the app."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch

from captioning.ml.data import LOAD_SIDE, Candidate, Examples
from captioning.ml.devices import is_out_of_memory, pick_device
from captioning.ml.metadata import ModelMetadata, read_metadata
from captioning.ml.methods.base import CaptionModel
from captioning.ml.registry import METHODS
from captioning.ml.training.checkpoints import read_tensors, write_tensors
from moco_common.errors import MocoError
from moco_common.images import load_image

__all__ = ["MocoError", "Model", "load_model", "save_model"]


@dataclass(frozen=True)
class Model:
    network: CaptionModel
    description: ModelMetadata

    def candidates(self, image: str | Path | bytes, guide: str = "") -> list[Candidate]:
        """Captions for an image file, best first. An MAE model can be steered by a few words of `guide`."""
        data = image if isinstance(image, bytes) else Path(image).read_bytes()
        example = self.network.encode_images(
            [load_image(data, max_side=LOAD_SIDE)], hashlib.sha256(data).hexdigest()
        )
        return self.network.generate(example, [guide] if guide else None)[0]

    def caption(self, image: str | Path | bytes, guide: str = "") -> str:
        return self.candidates(image, guide)[0].text


def save_model(path: Path, network: CaptionModel, learned: Examples) -> None:
    """Write a model to a safetensors file, with the hashes and captions that it learned from."""
    facts, arrays = network.extra_state()
    groups = {
        "weights": network.weights(),
        "fitted": {name: torch.tensor(array) for name, array in arrays.items()},
    }
    write_tensors(path, groups, ModelMetadata(network.config, facts, learned.hashes, learned.texts).as_json())


def load_model(path: str | Path, device: str = "") -> Model:
    """Read a model file onto the named device, or onto the best one available.

    Raise MocoError if the file is missing, damaged or from a newer release, or if the device or the model's
    pretrained weights cannot be used.
    """
    description = read_metadata(Path(path))
    config = description.config
    chosen = pick_device(device)
    groups, _ = read_tensors(Path(path))
    try:
        arrays = {name: tensor.numpy() for name, tensor in groups["fitted"].items()}
        network = METHODS[config.method].model_class.restore(config, description.facts, arrays, chosen)
        network.load_weights(groups["weights"])
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise MocoError(f"The model does not fit in the free memory of {chosen}.") from error
        raise MocoError(f"The model file is damaged: {' '.join(str(error).split())[:300]}") from error
    return Model(network.eval(), description)

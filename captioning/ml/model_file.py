"""A trained model as one file, and its use outside the app."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch

from captioning.ml.checkpoints import read_tensors, write_tensors
from captioning.ml.description import Description, read_description
from captioning.ml.devices import pick_device
from captioning.ml.examples import LOAD_SIDE, Candidate, Examples
from captioning.ml.methods import METHODS
from captioning.ml.network import Network
from datasets.formats.images import load_image
from worker.errors import MocoError


@dataclass(frozen=True)
class Model:
    network: Network
    description: Description

    def candidates(self, image: str | Path | bytes, guide: str = "") -> list[Candidate]:
        """Captions for an image file, best first. An MAE model can be steered by a few words of `guide`."""
        data = image if isinstance(image, bytes) else Path(image).read_bytes()
        example = self.network.looked_at(
            [load_image(data, max_side=LOAD_SIDE)], hashlib.sha256(data).hexdigest()
        )
        return self.network.write(example, [guide] if guide else None)[0]

    def caption(self, image: str | Path | bytes, guide: str = "") -> str:
        return self.candidates(image, guide)[0].text


def save_model(path: Path, network: Network, learned: Examples) -> None:
    facts, arrays = network.fitted()
    groups = {
        "weights": network.weights(),
        "fitted": {name: torch.tensor(array) for name, array in arrays.items()},
    }
    write_tensors(path, groups, Description(network.config, facts, learned.hashes, learned.texts).as_json())


def load_model(path: str | Path, device: str = "") -> Model:
    description = read_description(Path(path))
    config, chosen = description.config, pick_device(device)
    groups, _ = read_tensors(Path(path))
    try:
        arrays = {name: tensor.numpy() for name, tensor in groups["fitted"].items()}
        network = METHODS[config.method].network.restore(config, description.facts, arrays, chosen)
        network.load_weights(groups["weights"])
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise MocoError(f"The model file is damaged: {' '.join(str(error).split())[:300]}") from error
    return Model(network.eval(), description)

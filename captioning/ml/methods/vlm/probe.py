"""A linear probe, which reads from a model's hidden states whether a word is wrong about the image.

A small model knows more than it says when it is asked. The weights suit one model alone, as it reads a
caption that answers PROMPT. `python -m benchmarks.probe` fits them.
"""

from collections.abc import Sequence
from pathlib import Path, PurePath

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import rms_norm

from captioning.ml.encoders.names import SMOLVLM

LAYERS = (17, 21)  # of 32. The first layers know too little, and the last only what comes next.
WEIGHTS_FILE = Path(__file__).with_name("probe.safetensors")


class Probe(nn.Module):
    """It reads the outputs of some layers, each `width` wide."""

    def __init__(self, layers: Sequence[int], width: int) -> None:
        super().__init__()
        self.layers = layers
        self.linear = nn.Linear(len(layers) * width, 1)

    def forward(self, outputs: Sequence[Tensor]) -> Tensor:
        """Return the log-odds (row, column) that a content word which ends at each token is wrong."""
        with torch.autocast(outputs[0].device.type, enabled=False):
            scaled = [rms_norm(states.float(), states.shape[-1:]) for states in outputs]
            return self.linear(torch.cat(scaled, dim=-1))[..., 0]


def probe_for(model_name: str, width: int, device: torch.device) -> Probe | None:
    """Return the probe that was fitted to a model, which is known by its name or its folder's."""
    if PurePath(model_name).name != PurePath(SMOLVLM).name:
        return None
    probe = Probe(LAYERS, width)
    probe.load_state_dict(load_file(WEIGHTS_FILE))
    return probe.to(device)

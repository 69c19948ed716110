"""Runs a frozen network's linear layers in 8-bit integers, on an x86 CPU."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import torch
from torch import Tensor, nn

# A few input channels of a transformer are hundreds of times larger than the rest, and plain rounding would
# erase the others. A share of their size moves into the weights, as in SmoothQuant (Xiao et al. 2023).
ENCODER_SMOOTHING = 0.3
DECODER_SMOOTHING = 0.5
MIN_WIDTH = 128  # A narrower layer would gain nothing.
_ZERO = 128  # the byte that stands for an input of 0

Result = TypeVar("Result")


def uses_int8(device: torch.device) -> bool:
    """Say whether integer products are faster than floats on this device, and MOCO_INT8 allows them."""
    is_able = device.type == "cpu" and torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available()
    return is_able and os.environ.get("MOCO_INT8", "").lower() != "off"


class Int8Linear(nn.Module):
    """A linear layer with a scale for each output's weights, and one for each input token.

    A token's result therefore does not depend on the rest of its batch. Rounding has no gradient, so the
    layer computes in floats while gradients are on, as for a heat map.
    """

    def __init__(self, linear: nn.Linear, sample: Tensor, share: float, keep_floats: bool = True) -> None:
        """`sample` holds typical inputs (token, width), and `share` is how much to smooth them."""
        super().__init__()
        self.linear = linear if keep_floats else None
        weight = linear.weight.float()
        centre = sample.T.contiguous().median(dim=1).values
        spread = (sample - centre).abs().amax(dim=0).clamp(min=1e-4)
        smoothing = spread**share / _largest_size(weight, dim=0).clamp(min=1e-4) ** (1 - share)
        self.gain = 1 / smoothing
        self.offset = -centre / smoothing
        self.bias = weight @ centre + (0 if linear.bias is None else linear.bias)
        weight = weight * smoothing
        # Without VNNI, the CPU adds pairs of products in 16 bits, which 8-bit weights would overflow.
        largest = 127 if torch.cpu._is_vnni_supported() else 63
        self.scales = _largest_size(weight, dim=1).clamp(min=1e-12) / largest
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = weight.div_(self.scales[:, None]).round_().char()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)

    def forward(self, inputs: Tensor) -> Tensor:
        if torch.is_grad_enabled() and self.linear:
            return self.linear(inputs)
        rows = torch.addcmul(self.offset, inputs.reshape(-1, inputs.shape[-1]), self.gain)  # (token, width)
        steps = _largest_size(rows, dim=1)[:, None].clamp_(min=1e-12).div_(127)
        # Going through signed bytes is five times as fast as going straight to unsigned ones.
        rounded = rows.div_(steps).round_().char().view(torch.uint8).bitwise_xor_(_ZERO)
        products = torch.ops.onednn.qlinear_pointwise.default(
            rounded,
            1.0,
            _ZERO,
            self.packed,
            self.scales,
            self.zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        return torch.addcmul(self.bias, products, steps, out=products).view(*inputs.shape[:-1], -1)


def _largest_size(values: Tensor, dim: int) -> Tensor:
    """Return the largest absolute values, without making a copy of them all."""
    return torch.maximum(values.amax(dim), values.amin(dim).neg_())


@torch.no_grad()
def quantize(
    network: nn.Module,
    calibrate: Callable[[], Result],
    smoothing: float = ENCODER_SMOOTHING,
    *,
    keep_floats: bool = True,
) -> Result:
    """Replace each linear layer of `network` that `calibrate` runs, fitting it to the inputs that it gets.

    Return what `calibrate` gave. Without `keep_floats` the network takes a quarter of the memory, and has no
    gradients.
    """
    replacements: dict[nn.Module, Int8Linear] = {}

    def fit(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        sample = inputs[0].reshape(-1, layer.in_features)
        replacements[layer] = Int8Linear(layer, sample, smoothing, keep_floats)

    with ExitStack() as hooks:
        for layer in network.modules():
            if type(layer) is nn.Linear and layer.in_features >= MIN_WIDTH:
                hooks.enter_context(layer.register_forward_pre_hook(fit))
        result = calibrate()
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            if child in replacements:
                setattr(parent, name, replacements[child])
            elif type(child).__name__ == "GELUTanh":
                # The exact function is four times as fast on a CPU, and differs by less than the rounding.
                setattr(parent, name, nn.GELU())
    return result

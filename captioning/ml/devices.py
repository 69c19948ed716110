"""Where models run, and in what precision."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from moco_common.errors import MocoError


def pick_device(name: str = "") -> torch.device:
    """The named device, or CUDA, else MPS, else the CPU."""
    if not name:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise MocoError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from error
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """The 16-bit type that this hardware computes natively, or float32 where it has none."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype)


def training_attention(device: torch.device) -> AbstractContextManager:
    """On a CPU, the fused attention kernel's backward pass is slower than plain products for short rows."""
    return sdpa_kernel(SDPBackend.MATH) if device.type == "cpu" else nullcontext()


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an error type for it; the CPU's and MPS's allocators raise a RuntimeError.
    wording = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(w in str(error) for w in wording)

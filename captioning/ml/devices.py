"""Where models run, and in what precision."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TypeVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from captioning.ml.int8 import uses_int8
from moco_common.caches import machine_memory
from moco_common.errors import MocoError

UNUSABLE = "cannot be used"
FIRST_WITH_BFLOAT16 = 8  # the compute capability of Ampere cards
SMALL_BATCH = 8
LARGEST_BATCH = 256
BYTES_AN_IMAGE = 250_000_000  # with room to spare, since several workers can share a card

Result = TypeVar("Result")


def pick_device(name: str = "") -> torch.device:
    """Return the named device, or else the first of CUDA, MPS and the CPU that can compute."""
    if name and (fault := device_fault(name)):
        raise MocoError(f"The device {name!r} cannot be used: {fault}")
    usable = (accelerator for accelerator in _accelerators() if not device_fault(accelerator))
    device = torch.device(name or next(usable, "cpu"))
    if device.type == "cuda":
        # cuDNN plans its attention anew for each shape, and ours changes with every token.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return device


def _accelerators() -> list[str]:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [name for name, is_present in present.items() if is_present]


@cache
def device_fault(name: str) -> str:
    """Compute on a device, and return why that failed and how to mend it, or nothing if it worked."""
    try:
        ones = torch.ones(2, 2, device=name)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        if "no kernel image" in cause:
            cause += (
                ". This build of torch has no kernels for the card. Install one for an older CUDA version"
            )
        # A card that another process has filled is still the right one.
        return "" if is_out_of_memory(error) else cause
    return ""


def describe_device(name: str = "") -> str:
    """Say what `pick_device` gives and in what precision, and why it passed over any accelerator."""
    device = pick_device(name)
    card = f" ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else ""
    unusable = [
        f". {backend} {UNUSABLE}: {fault}"
        for backend in _accelerators()
        if not name and (fault := device_fault(backend))
    ]
    if not name and shutil.which("nvidia-smi") and not torch.cuda.is_available():
        unusable.append(
            f". cuda {UNUSABLE}: torch finds no card. Check the driver, and that torch is a CUDA build"
        )
    precision = str(fast_dtype(device)).removeprefix("torch.") + " and int8" * uses_int8(device)
    return f"{device}{card}, {precision}{''.join(unusable)}"


def fast_dtype(device: torch.device) -> torch.dtype:
    """The 16-bit type that this hardware computes natively, or float32 where it has none."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= FIRST_WITH_BFLOAT16 else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def weights_dtype(device: torch.device) -> torch.dtype:
    """The type to keep a large frozen model in. A CPU rounds its integers from float32."""
    return torch.float32 if device.type == "cpu" else fast_dtype(device)


def total_memory(device: torch.device) -> int:
    """Return the bytes of a card, or else of the machine, which a CPU and MPS share."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return machine_memory()


def images_at_once(device: torch.device) -> int:
    """How many images a vision-language model should take in one batch."""
    if device.type != "cuda":
        return SMALL_BATCH
    return max(SMALL_BATCH, min(LARGEST_BATCH, total_memory(device) // BYTES_AN_IMAGE))


def within_memory(work: Callable[[slice], list[Result]], count: int, most: int | None = None) -> list[Result]:
    """Call `work` on `count` rows, `most` at a time, or on fewer for as long as it runs out of memory."""
    results: list[Result] = []
    size = most or count
    while len(results) < count:
        try:
            results += work(slice(len(results), len(results) + size))
        except (RuntimeError, MemoryError) as error:
            if size == 1 or not is_out_of_memory(error):
                raise
            size = (size + 1) // 2
    return results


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

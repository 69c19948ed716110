"""What a worker says of its device as it starts, and how it looks after a GPU between jobs."""

import gc
import os
import platform
import shutil
import subprocess
import sys

from django.conf import settings

from moco_common.caches import machine_memory, unload_models
from worker.registry import worker_hook

_DESCRIBE = """
import sys
from captioning.ml.devices import describe_device, pick_device, total_memory
from moco_common.errors import MocoError
try:
    print(total_memory(pick_device(sys.argv[1])), describe_device(sys.argv[1]))
except MocoError as error:
    print(0, error)
"""


@worker_hook("describe")
def tested_device() -> tuple[str, int]:
    """Return the device's description and its bytes of memory.

    An accelerator is tested in a process of its own, so that this one need not load torch or hold the GPU.
    """
    is_apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    if settings.MOCO_DEVICE == "cpu" or not (settings.MOCO_DEVICE or shutil.which("nvidia-smi") or is_apple):
        return f"cpu ({os.cpu_count()} cores)", machine_memory()
    done = subprocess.run(
        [sys.executable, "-c", _DESCRIBE, settings.MOCO_DEVICE], capture_output=True, text=True
    )
    if done.returncode:
        return f"The device's test failed: {done.stderr.strip().rpartition(os.linesep)[2]}", 0
    memory, _, description = done.stdout.strip().rpartition("\n")[2].partition(" ")
    return description, int(memory)


@worker_hook("idle")
def free_gpu_memory() -> None:
    """Unload the models, since several workers share one card. On a CPU they stay, ready for the next job."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    if torch.cuda.is_initialized():
        accelerator = torch.cuda
    elif torch.backends.mps.is_available() and settings.MOCO_DEVICE != "cpu":
        accelerator = torch.mps
    else:
        return
    unload_models()
    gc.collect()
    accelerator.empty_cache()


@worker_hook("fault")
def lasting_fault() -> str:
    """Say why this process can no longer compute, if so. After a failed assertion, every CUDA call fails."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return ""
    try:
        torch.cuda.synchronize(settings.MOCO_DEVICE or None)
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return ""

"""What a worker would run models on, found without importing torch."""

import os
import platform
import subprocess
from contextlib import suppress

from django.conf import settings


def describe_device() -> str:
    if settings.MOCO_DEVICE:
        return settings.MOCO_DEVICE
    if os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        with suppress(OSError, subprocess.SubprocessError):
            query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
            if names := subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout:
                return f"cuda ({', '.join(names.splitlines())})"
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return "mps"
    return f"cpu ({os.cpu_count()} cores)"

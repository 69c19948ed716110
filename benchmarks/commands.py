"""Runs a `moco` command in a data folder of its own, and measures it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def moco(folder: Path, *arguments: object) -> tuple[dict, float, float]:
    """Return the command's result, seconds and peak megabytes."""
    environment = os.environ | {"MOCO_DATA_DIR": str(folder / "data"), "DATABASE_URL": ""}
    command = [sys.executable, "-m", "moco_site", *map(str, arguments), "--json"]
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        result = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed: {result}")
    return (
        result,
        time.perf_counter() - began,
        usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
    )

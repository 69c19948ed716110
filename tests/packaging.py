"""The project's files, and a wheel built from them."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def project_files():
    """The paths, relative to the root, of all files that git tracks or would track."""
    names = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT, text=True)
    return [name for name in names.split("\0") if (ROOT / name).is_file()]


def build_wheel(source, folder):
    """Builds the project in `source` with the installed backend, and returns the wheel's path in `folder`."""
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(command, cwd=source, check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel

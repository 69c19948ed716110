"""Tensors and JSON in one safetensors file, written whole or not at all. Nothing is ever unpickled."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from captioning.ml.config import METADATA_KEY

Groups = Mapping[str, Mapping[str, Tensor]]


def write_tensors(path: Path, groups: Groups, description: Mapping[str, Any]) -> None:
    flat = {
        f"{group}/{name}": tensor.cpu().contiguous()
        for group, tensors in groups.items()
        for name, tensor in tensors.items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        save_file(flat, draft, {METADATA_KEY: json.dumps(description)})
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_tensors(path: Path) -> tuple[dict[str, dict[str, Tensor]], dict[str, Any]]:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    with safe_open(path, "pt") as file:
        for key in file.keys():  # noqa: SIM118 (it is not a dict)
            group, _, name = key.partition("/")
            groups[group][name] = file.get_tensor(key).clone()  # The copy outlives the mapped file.
        return groups, json.loads(file.metadata()[METADATA_KEY])

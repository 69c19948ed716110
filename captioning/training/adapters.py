"""A tuned vision-language model as the files that `peft` loads. A page can make them, with no torch."""

import io
import json
import re
import zipfile
from pathlib import Path

from django.template.loader import render_to_string
from safetensors import safe_open
from safetensors.numpy import save

from captioning.ml.encoders.families import SMOLVLM_TYPES
from captioning.ml.metadata import read_metadata
from captioning.ml.methods.vlm.config import LORA_SCALE, VlmConfig
from captioning.models import TrainedModel
from captioning.training.storage import local_copy, open_stored
from moco_common import __version__
from moco_common.errors import MocoError

_ADAPTER_WEIGHT = re.compile(r"weights/decoder\.body\.(?P<layer>.+)\.(?P<matrix>lora_[AB])\.default\.weight")


def adapter_files(model: TrainedModel) -> dict[str, bytes]:
    """Return the content of each file of the folder, by its name."""
    config = model.config
    if not isinstance(config, VlmConfig):
        raise MocoError(
            f"{model} is not a vision-language model, so it has no adapter. Download its file instead."
        )
    if not model.ready:
        raise MocoError(f"Model {model.pk} has not finished training.")
    with open_stored(model.file_name) as stored, local_copy(stored) as path:
        facts = read_metadata(path).facts
        is_smolvlm = facts.get("model_type", SMOLVLM_TYPES[0]) in SMOLVLM_TYPES  # 0.2.0 tuned no other kind.
        body = "model.text_model" if is_smolvlm else "model.language_model"
        weights, layers = _renamed_weights(path, body)
    settings = {
        "peft_type": "LORA",
        "base_model_name_or_path": config.encoder,
        "revision": facts.get("revision") or None,
        "r": config.rank,
        "lora_alpha": LORA_SCALE * config.rank,
        "target_modules": layers,
        "inference_mode": True,
    }
    context = {
        "base": json.dumps(config.encoder),
        "revision": repr(settings["revision"]),
        "prompt": repr(config.prompt),
        "is_smolvlm": is_smolvlm,
        "side": facts.get("side"),
        "config": config,
        "report": model.report,
        "version": __version__,
    }
    return {
        "README.md": render_to_string("training/adapter_card.md", context).encode(),
        "adapter_config.json": json.dumps(settings, indent=2).encode(),
        "adapter_model.safetensors": weights,
    }


def _renamed_weights(path: Path, body: str) -> tuple[bytes, list[str]]:
    """Return the adapters as a safetensors file under peft's names, and the layers that they belong to."""
    weights = {}
    layers = set()
    with safe_open(path, "numpy") as file:
        for found in filter(None, map(_ADAPTER_WEIGHT.fullmatch, file.keys())):
            layer = f"{body}.{found['layer']}"
            weights[f"base_model.model.{layer}.{found['matrix']}.weight"] = file.get_tensor(found[0])
            layers.add(layer)
    return save(weights, {"format": "pt"}), sorted(layers)


def write_adapter(model: TrainedModel, folder: Path) -> None:
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise MocoError(f"{folder} is in the way. Name a new folder, or an empty one.")
    files = adapter_files(model)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def zipped_adapter(model: TrainedModel, folder_name: str) -> io.BytesIO:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for name, content in adapter_files(model).items():
            files.writestr(f"{folder_name}/{name}", content)
    archive.seek(0)
    return archive

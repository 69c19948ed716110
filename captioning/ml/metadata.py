"""The JSON in a model file's header. Reading it needs no torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from captioning.ml.config import METADATA_KEY, TrainingConfig
from captioning.ml.registry import method_named
from moco_common.errors import MocoError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelMetadata:
    config: TrainingConfig
    facts: dict[str, Any]  # the network's own, such as its vocabulary
    learned_hashes: list[str]
    learned_captions: list[str]

    def as_json(self) -> dict[str, Any]:
        header = {"format": FORMAT_VERSION, "method": self.config.method, "config": self.config.values()}
        return {**vars(self), **header}


def read_metadata(path: Path) -> ModelMetadata:
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[METADATA_KEY])
        if header["format"] != FORMAT_VERSION:
            raise MocoError(
                f"The model has format {header['format']}, and this version reads {FORMAT_VERSION}."
            )
        config = method_named(header["method"]).config.parse(header["method"], header["config"])
        hashes, captions = (
            [str(value) for value in header[key]] for key in ("learned_hashes", "learned_captions")
        )
        return ModelMetadata(config, header["facts"], hashes, captions)
    except FileNotFoundError:
        raise MocoError(f"The model file {path} is missing.") from None
    except SafetensorError as error:
        raise MocoError(f"The file is not a whole safetensors file: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise MocoError("The file holds tensors, but is not a MOCO Studio model.") from error

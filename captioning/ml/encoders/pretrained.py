"""Loading pretrained weights, from the hub or a folder. Nothing falls back to random weights."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError

from captioning.ml.devices import is_out_of_memory
from captioning.ml.encoders.revisions import PINNED
from captioning.ml.errors import ModelUnavailable, cannot_load

Module = TypeVar("Module", bound=torch.nn.Module)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn a library's failure to load `name` into an error that says what to do."""
    try:
        yield
    except (OSError, RuntimeError, ValueError, ImportError, SafetensorError) as error:
        if is_out_of_memory(error):
            raise
        raise cannot_load(name, error) from error


def from_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """A transformers model or tokenizer. A cached copy is taken without asking the network."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()  # Its load reports alarm people; `pretrained_model` checks what matters.
    if name in PINNED:
        options["revision"] = PINNED[name]
    with loading(name):
        with suppress(OSError, ValueError):
            return kind.from_pretrained(name, local_files_only=True, **options)
        return kind.from_pretrained(name, **options)


@cache
def model_type(name: str) -> str:
    """Return the architecture that a transformers model's config names, such as "dinov2"."""
    from transformers import AutoConfig

    return from_pretrained(AutoConfig, name).model_type


def pretrained_model(kind: Any, name: str, **options: Any) -> Any:
    """A frozen transformers model, from safetensors only."""
    options = {"dtype": "float32", **options}  # A CPU cannot compute in the 16 bits that many are saved in.
    model, report = from_pretrained(kind, name, use_safetensors=True, output_loading_info=True, **options)
    # Sentence encoders are often saved without BERT's pooler, which we never use.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ModelUnavailable(f"{name} lacks {len(missing)} of the weights it needs, such as {missing[0]}.")
    return model.eval().requires_grad_(False)


def whole_vlm(name: str) -> Any:
    """A vision-language model in the type that it was saved in, so that only what is used is ever read."""
    from transformers import AutoModelForImageTextToText

    return pretrained_model(AutoModelForImageTextToText, name, dtype="auto")


def move_weights(module: Module, device: torch.device, dtype: torch.dtype) -> Module:
    """Move a module, and convert its weights. Buffers keep their type, since positions need all 32 bits."""
    for weight in module.parameters():
        weight.data = weight.data.to(device, dtype)
    return module.to(device)


def pretrained_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    tokenizer = from_pretrained(AutoTokenizer, name)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        # With the model cached and its vocabulary not, transformers builds an empty tokenizer.
        with loading(name):
            tokenizer = AutoTokenizer.from_pretrained(name, revision=PINNED.get(name))
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ModelUnavailable(f"{name} has no tokenizer files. Save the tokenizer beside the weights.")
    return tokenizer

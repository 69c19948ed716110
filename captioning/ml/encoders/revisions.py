"""Which revision of a model on the hub is loaded. Cached vectors and adapters fit only their own."""

import json
from pathlib import Path

# The app fills this from its database. Any other model is loaded at the revision that was downloaded last.
PINNED: dict[str, str] = {}


def cache_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"))


def revision_in_use(name: str) -> str:
    """Return the commit that loading the model takes, or nothing for a folder or a model that is not here."""
    if name in PINNED:
        return PINNED[name]
    latest = cache_folder(name) / "refs/main"
    return latest.read_text().strip() if not Path(name).is_dir() and latest.is_file() else ""


def has_all_weights(name: str, revision: str) -> bool:
    """Say whether the cache has a revision's one file of weights, or else every shard of them."""
    snapshot = cache_folder(name) / "snapshots" / revision
    index = snapshot / "model.safetensors.index.json"
    files = set(json.loads(index.read_bytes())["weight_map"].values()) if index.is_file() else ()
    return bool(revision) and all((snapshot / file).is_file() for file in files or ["model.safetensors"])

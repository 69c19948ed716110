"""The error that lets a caller go on without one model. Imports no torch."""

from moco_common.errors import MocoError


class ModelUnavailable(MocoError):
    """A model cannot be downloaded, loaded or reached. No image or caption is to blame."""


def cannot_load(name: str, error: BaseException) -> ModelUnavailable:
    cause = str(error).strip().partition("\n")[0]
    return ModelUnavailable(
        f"Cannot load the weights of {name}. Check the name and that this machine reaches "
        f"huggingface.co, or download them elsewhere and give their folder instead. ({cause})"
    )

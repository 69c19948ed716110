"""The one error type that carries a message for people. It imports nothing, so every layer can use it."""


class MocoError(Exception):
    """A refusal or failure whose message names the cause. Pages, API, commands and jobs show it as it is."""


class Conflict(MocoError):
    """The request lost to another change. `details` holds what the caller needs to resolve it."""

    def __init__(self, message: str, **details: object) -> None:
        super().__init__(message)
        self.details = details

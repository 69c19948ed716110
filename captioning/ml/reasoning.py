"""Keeps a thinking model's reasoning out of its answers."""

import re

_CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
_OPENING = "|".join(map(re.escape, _CLOSING_TAGS))
_CLOSING = "|".join(map(re.escape, _CLOSING_TAGS.values()))
_REASONING = re.compile(rf"^.*(?:{_CLOSING})|(?:{_OPENING}).*", re.DOTALL)


def without_reasoning(answer: str) -> str:
    """Drop all that comes before a closing tag, and all after a tag that was never closed."""
    return _REASONING.sub("", answer)


def with_reasoning_closed(chat: str) -> str:
    """Close the reasoning that some chat templates open for the model, so that it answers at once."""
    for opening, closing in _CLOSING_TAGS.items():
        if chat.rstrip().endswith(opening):
            return f"{chat}\n{closing}\n\n"
    return chat

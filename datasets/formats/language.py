"""Tells what can be a caption: plain language that describes, and that answers no narrower question."""

import re
from collections.abc import Iterable
from statistics import mean

import regex

from datasets.formats.cells import values_in
from datasets.formats.markup import has_marks, is_dialogue
from datasets.formats.values import as_text

_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?")
# An address, a path, a hash, a piece of JSON or XML, or nothing but punctuation.
_CODE = re.compile(
    r"\w+://\S+$|(?:[\w.:-]*[/\\]){2,}\S+$|[0-9a-f-]{24,}$|[{\[]\s*[\"'{\[]|<[?!\w][^>]*>[^<]*</[^<]*>$|<[?!]"
    r"|<[^>]*>$|[\"'][^\"']*[\"']\s*:\s*(?:[\"'\[{\d-]|true|false|null)|[\[\]{},\s]+$|```"
)
_KEY = r"[^\W\d][\w./-]*(?: [^\W\d][\w./-]*){0,2}"
_FIELD = re.compile(rf"({_KEY}) ?[:=]\s*(.*)")
_BARE_VALUE = re.compile(r"[!-~]*\w", re.ASCII)
_FIELD_IN_LIST = re.compile(rf"(?:^|[,;|] ?){_KEY}[:=] ?(\S)")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_LETTERS_A_WORD = 2  # in scripts that put no spaces between words
_JUDGED_LENGTH = 2000  # The start of a text says enough about it.
MIN_SENTENCE_WORDS = 3.5

_TASK_TAGS = re.compile(r"^(?:\s*\[\w+\])+|<[^<>]*>|\(<[^()]*\)")
_QUESTION_WORD = re.compile(
    r"(how|what|where|why|when|who|whose|which|is|are|was|were|does|do|did|can|could|has|have)\b",
    re.IGNORECASE,
)
_NARROW_VERBS = (
    "count|detect|locate|find|identify|name|read|classify|segment|answer|list|choose|select|rate"
    "|transcribe|translate|extract|calculate|estimate|determine|compare"
)
_NARROW_ORDER = re.compile(rf"(please )?({_NARROW_VERBS})\b", re.IGNORECASE)
_ORDER = re.compile(
    rf"(please|{_NARROW_VERBS}|describe|caption|write|give|tell|provide|explain|summari[sz]e)\s",
    re.IGNORECASE,
)
_WANTS_DESCRIPTION = re.compile(
    r"descri(?!be[sd])|caption|summar|alt.text|décri|beschreib|opis|опи[шс]|描述|説明|설명", re.IGNORECASE
)
_WHOLE_IMAGE = r"image|picture|photo(?:graph)?|scene|snapshot|shot|frame|view|video|clip|contents?"
_NAMES_THE_IMAGE = re.compile(rf"\b({_WHOLE_IMAGE})s?\b", re.IGNORECASE)
_AS_A_PLACE = re.compile(rf"\b(in|on|from|within) (the|this) (\w+ )?({_WHOLE_IMAGE})\b", re.IGNORECASE)
_KIND_OF_IMAGE = re.compile(r"(?<=\bthis )\w+ (?=image|picture|photo)", re.IGNORECASE)  # this aerial image
_DESCRIBE_A_PART = re.compile(r"describe (the|what the|how|why) ", re.IGNORECASE)
# A question in these words alone asks about the whole image. Any other word narrows it.
_OPEN_WORD = re.compile(
    rf"{_WHOLE_IMAGE}|what|s|is|are|do|does|can|could|would|you|me|please|tell|think|say|see|seen|observe|notice"
    r"|show(s|n|ing)?|depict(s|ed)?|contain|captured|visible|happening|going|explain|elaborate|key|main|elements"
    r"|details?|provided|given|in|on|of|about|from|here|there|the|this|that|it|a|an"
)


def is_data(line: str) -> bool:
    """Say whether a line is numbers, code, a chat or a list of settings. Tags and lone words are language."""
    line = line[:_JUDGED_LENGTH]
    cells = [cell for cell in re.split(r"[\s,;|]+", line) if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    is_prose = line.endswith(".") and len(cells) - numbers >= 2
    if 0 < numbers == len(cells) or (numbers >= 4 and numbers >= len(cells) / 2 and not is_prose):
        return True
    return bool(_CODE.match(line)) or is_dialogue(line) or _lists_settings(line)


def _lists_settings(line: str) -> bool:
    starts = _FIELD_IN_LIST.findall(line)
    return len(starts) > 1 and any(map(str.isdigit, starts))


def field_lines(lines: list[str]) -> set[str]:
    """Return the lines of a text that name a value, as "altitude: 120" does.

    A sentence may have a colon too, so that takes a bare value, or several lines that are not all prose.
    """
    fields = {line: found[2] for line in lines if (found := _FIELD.fullmatch(line))}
    has_setting = any(is_data(line) or not is_sentence(value) for line, value in fields.items())
    if len(fields) > 1 and has_setting:
        return set(fields)
    return {line for line, value in fields.items() if _BARE_VALUE.fullmatch(value)}


def field_name(line: str) -> str:
    """Return the words before the colon of a line such as "Negative prompt: blurry", or ""."""
    found = _FIELD.fullmatch(line)
    return found[1] if found else ""


def is_question(text: str) -> bool:
    text = _without_task_tags(text)
    return text.endswith(("?", "？", "؟")) or ("?" in text and bool(_QUESTION_WORD.match(text)))


def are_requests(cells: Iterable[object]) -> bool:
    """Say whether cells mostly ask or tell a model something, and so describe nothing."""
    texts = texts_in(cells)
    requests = [text for text in texts if is_question(text) or _ORDER.match(_without_task_tags(text))]
    return len(requests) > len(texts) / 2


def answers_with_caption(request: str, answer: str) -> bool:
    """Say whether the request is for a description of the whole image, and the answer gives one."""
    request = request[:_JUDGED_LENGTH]
    points_at_a_part = has_marks(request)
    request = _without_task_tags(request)
    if points_at_a_part or not any(map(str.isalpha, answer)):
        return False
    if _DESCRIBE_A_PART.search(request) and not _NAMES_THE_IMAGE.search(request):
        return False
    if _WANTS_DESCRIPTION.search(request):
        return True
    return _is_open(request) and word_count(answer) >= 3


def _is_open(request: str) -> bool:
    """Say whether a question or an order is about the image itself, and not about something in it."""
    words = re.findall(r"\w+", _KIND_OF_IMAGE.sub("", request).lower())
    if all(map(_OPEN_WORD.fullmatch, words)):
        return True
    if is_question(request) or _QUESTION_WORD.match(request) or _NARROW_ORDER.match(request):
        return False
    if not _ORDER.match(request):
        return True  # Nothing shows that it is narrow.
    return bool(_NAMES_THE_IMAGE.search(_AS_A_PLACE.sub("", request)))


def _without_task_tags(request: str) -> str:
    """Return a request without marks such as <image> and [vqa]."""
    return _TASK_TAGS.sub("", request[:_JUDGED_LENGTH].replace("<image>", "").strip()).strip()


def texts_in(cells: Iterable[object]) -> list[str]:
    """Return the text of each filled cell, and of each item of a cell that is a list."""
    items = (item for cell in cells for item in values_in(cell))
    return [text for item in items if (text := as_text(item))]


def is_sentence(text: str) -> bool:
    return not is_data(text) and word_count(text) >= MIN_SENTENCE_WORDS


def reads_as_sentences(cells: Iterable[object]) -> bool:
    """Say whether cells hold sentences on the whole, in any script."""
    texts = texts_in(cells)
    return (
        bool(texts) and mean(0 if is_data(text) else word_count(text) for text in texts) >= MIN_SENTENCE_WORDS
    )


def word_count(text: str) -> float:
    """Return about how many words a text has, in any script. Numbers do not count."""
    spaced, unspaced = _UNSPACED.subn(" ", text[:_JUDGED_LENGTH])
    return sum(not _NUMBER.fullmatch(word) for word in spaced.split()) + unspaced / _LETTERS_A_WORD

"""Finds the marks that tie a text's phrases to places in an image, or that steer an image generator.

Whatever the tool, such a mark is a number in brackets where prose would have none: in a tag, in a list of
coordinates, or in a code beside a phrase.
"""

import re

# Each repetition has a bound, or a long run of digits or brackets would take minutes.
_NUMBER = r"-?(?:\d{0,9}\.)?\d{1,20}"
_PAIR = rf"\( ?{_NUMBER}, ?{_NUMBER} ?\)"
_NUMBERS = rf"{_NUMBER}(?:[,; ] ?{_NUMBER}){{3,99}}"
_SMALL_OR_YEAR = r"(?:\d\d?|19\d\d|20\d\d)"
_LIST_IN_PROSE = rf"\({_SMALL_OR_YEAR}(?:, {_SMALL_OR_YEAR}){{3,99}}\)"
_OPTION = r" --[a-z]{1,20}(?: [\w:.,]{1,40}){0,3}"
_NUMERIC_OPTION = r" --[a-z]{1,20} [\d:.]{1,20}"
_MARKS = (
    r"<(?!/?h\d>)/?\|?(?=[\w:.-]{0,80}\d)[\w:.-]{1,90}\|?/?>",  # <loc0100>
    r'<\w{1,20}(?: \w{1,20}="[\d.]{1,20}"){2,99}[^<>]{0,200}>',  # <point x="1" y="2">
    rf"(?!{_LIST_IN_PROSE})[\[({{]{{1,3}} ?{_NUMBERS} ?[\])}}]{{1,3}}",
    rf"(?<=>){_NUMBERS}(?=<)|{_PAIR}, ?{_PAIR}",
    r"\(#\w{1,20}\)|\|#\w{1,20}",  # a reference to a box
    r"\[SEG\]|<\|/?\w{1,40}\|>",  # a model's special token
    rf"(?:{_OPTION}){{0,9}}{_NUMERIC_OPTION}(?:{_OPTION}){{0,9}}(?= --|$)",  # options
)
_MARK = re.compile("|".join(_MARKS))
_CODED_PHRASE = re.compile(r"\[(?=\S{0,40}\d)/?\w{0,20}[#/][^\s\[]{1,80} ([^\[\]]{0,300})\]")
_WEIGHTED_PHRASE = re.compile(r"\(([^\W\d][^():]{0,100})(?<! \d):\d\.\d{1,3}\)")  # but not (scale 1:2.5)
# A tag that nothing closes, and that sets a model's task.
_TASK_TOKEN = re.compile(r"^<([a-z_]{4,30})>(?!.*</\1>)|<grounding>", re.DOTALL)
# Two speakers' turns, as chat templates write them into one text.
_DIALOGUE = re.compile(
    r"\b(?:USER|User|HUMAN|Human|^user|^human) ?:.*\b(?i:assistant|gpt|bot|ai) ?:"
    r"|\[INST\].*\[/INST\]|[>|]user\b.*[>|](?:assistant|model)\b",
    re.DOTALL | re.MULTILINE,
)
_DIALOGUE_START = 2000  # characters, within which the second speaker begins
_BRACKET = re.compile(r"[<\[({]")
_TAG = re.compile(r"</?\w+/?>")
_PAIRED_TAGS = re.compile(r"<(\w+)[^<>]*>.*</\1>", re.DOTALL)
_LEFT_OVER = re.compile(r"[\[({][\s,;|]*[\])}]|[\[\]]")


def without_markup(text: str) -> str:
    """Return the words of a text that has such marks, and any other text as it is."""
    could_hold_marks = "--" in text or _BRACKET.search(text)
    if not could_hold_marks or is_dialogue(text):  # Its marks show that it is no caption.
        return text
    plain = _without_marks(_TASK_TOKEN.sub(" ", text))
    if plain == text:
        return text
    plain = _LEFT_OVER.sub(" ", _TAG.sub(" ", plain))
    plain = " ".join(plain.split())
    is_tokenised = bool(re.search(r"[\w\]] [.,]", text))  # with a space before its punctuation
    return plain if is_tokenised else re.sub(r" ([.,;:!?])", r"\1", plain)


def has_marks(text: str) -> bool:
    """Say whether a text has such marks. A task's token, such as <image>, points at nothing."""
    return _without_marks(text) != text


def _without_marks(text: str) -> str:
    text = _CODED_PHRASE.sub(r"\1", text)
    text = _WEIGHTED_PHRASE.sub(r"\1", text)
    return _MARK.sub(" ", text)


def is_dialogue(text: str) -> bool:
    return bool(_DIALOGUE.search(text[:_DIALOGUE_START]))


def has_tags(text: str) -> bool:
    return bool(_PAIRED_TAGS.search(text))

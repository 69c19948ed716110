"""The endpoint as the checker. One request asks about all of an image's sentences."""

import re
from collections.abc import Sequence

from captioning.captioners.checking.base import Checker
from captioning.captioners.endpoint_client import Endpoint, Refused
from captioning.ml.data import Check, CheckedWord
from captioning.ml.sentences import content_word_spans, phrase_spans
from captioning.models import Learning
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext

QUESTION = (
    "Say whether each sentence is true of this image. One wrong or invented detail makes it false. "
    'Answer with one line for each: its number and "yes", or its number, "no" and the one word that is wrong.'
)
# Many servers give no probabilities. On the local checker's scale, these pass a sentence and fail one.
YES_LOG_ODDS = 7.0
NO_LOG_ODDS = -12.0
REFUSED_LOG_ODDS = -13.0  # Nothing passes unasked.
_LINE = re.compile(r"^\W*(\d+)\W+(yes|no)\b(.*)", re.IGNORECASE | re.MULTILINE)


class EndpointChecker(Checker):
    batch_size = 1
    is_endpoint = True

    def __init__(self, learning: Learning) -> None:
        self.endpoint = Endpoint(learning)
        self.model_name = f"{learning.endpoint_model} at the endpoint"

    def ask(
        self, images: Sequence[FrozenImage], texts: Sequence[list[str]], job: JobContext
    ) -> list[list[Check]]:
        checks = []
        for image, own in zip(images, texts, strict=True):
            try:
                checks.append(self._ask_about(image, own, job))
                self.endpoint.note_outcome(image, None, job)
            except Refused as refusal:
                self.endpoint.note_outcome(image, refusal, job)
                checks.append([_check(text, REFUSED_LOG_ODDS, "") for text in own])
        return checks

    def is_answer(self, check: Check) -> bool:
        return check.log_odds != REFUSED_LOG_ODDS

    def _ask_about(self, image: FrozenImage, texts: list[str], job: JobContext) -> list[Check]:
        lines = [f"{number}. {' '.join(text.split())}" for number, text in enumerate(texts, 1)]
        reply = self.endpoint.ask(image, "\n".join([QUESTION, *lines]), job)
        answers = {
            int(number): (verdict.lower(), rest) for number, verdict, rest in _LINE.findall(reply.text)
        }
        checks = []
        for number, text in enumerate(texts, 1):
            if number not in answers:
                raise Refused(f"The endpoint did not answer yes or no for each sentence: {reply.text[:200]}")
            verdict, rest = answers[number]
            checks.append(
                _check(text, YES_LOG_ODDS, "") if verdict == "yes" else _check(text, NO_LOG_ODDS, rest)
            )
        return checks


def _check(text: str, log_odds: float, wrong_part: str) -> Check:
    """Put the blame on the words of `text` that `wrong_part` names, if it names any."""
    named = {wrong_part[start:end].casefold() for start, end in content_word_spans(wrong_part)}
    words = [
        CheckedWord(start, end, NO_LOG_ODDS if text[start:end].casefold() in named else 0.0, 0.0, [])
        for start, end in content_word_spans(text)
    ]
    blamed = [word.start for word in words if word.log_probability < 0]
    phrase_log_odds = []
    for start, end in phrase_spans(text):
        is_cleared = blamed and not any(start <= place < end for place in blamed)
        phrase_log_odds.append(0.0 if is_cleared else log_odds)
    return Check(log_odds, words, phrase_log_odds)

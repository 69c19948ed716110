"""What a sentence must keep to before anyone is offered it: the team's wording, and the image's labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from captioning.ml.data import Check
from captioning.ml.sentences import Span, mend_articles
from datasets.core.languages import looks_english
from datasets.core.spelling import preferred_terms
from datasets.core.suggestions import SuggestionDraft
from datasets.core.wording_rules import listed_phrases, whole_phrase, with_preferred_terms
from datasets.labels.wording import Wording, aircraft_names, get_wording
from datasets.models import Dataset, Label
from datasets.snapshots.services import FrozenImage
from moco_common.english import class_key
from moco_common.languages import count_words

MAX_NAME_WORDS = 6
FACT_LOG_ODDS = -6.0  # that a label's name is wrong
_NAME_PART = re.compile(r"[^\W_]+[+#]*")


class ClassNames:
    """Finds the classes that a sentence names, however it spells them."""

    def __init__(self, wording: Wording, class_names: Iterable[str]) -> None:
        self._wording = wording
        self._classes: dict[str, set[str]] = defaultdict(set)  # by the key of a spelling
        # A model may name an aircraft that no image of the dataset has.
        for class_name in [*class_names, *(aircraft_names() if wording.is_aircraft else ())]:
            for spelling in self._spellings(class_name):
                for form in (spelling, spelling + "s"):
                    self._classes["".join(_parts(form))].add(self._identity(class_name))

    def names_another(self, text: str, labels: Collection[str]) -> bool:
        """Say whether the text names a class that is not among the labels."""
        own = {self._identity(label) for label in labels}
        return any(not classes & own for _, classes in self._mentions(text))

    def trusting(self, text: str, check: Check, labels: Collection[str]) -> Check:
        """Take the probe's doubt off the labels' names, which are facts that the model may not know."""
        if not (labels and check.is_probed):
            return check
        own = {self._identity(label) for label in labels}
        names = [span for span, classes in self._mentions(text) if classes & own]
        words = []
        for word in check.words:
            is_fact = any(name.start <= word.start and word.end <= name.end for name in names)
            words.append(word._replace(wrong_log_odds=FACT_LOG_ODDS) if is_fact else word)
        return check._replace(words=words)

    def _mentions(self, text: str) -> Iterator[tuple[Span, set[str]]]:
        """Yield the place of each class's name in a text, with the classes that it may stand for."""
        parts = list(_NAME_PART.finditer(text))
        keys = ["".join(_parts(part[0])) for part in parts]
        start = 0
        while start < len(parts):
            # The longest name wins, so that "hot dog" does not name a dog.
            for end in range(min(start + MAX_NAME_WORDS, len(parts)), start, -1):
                if classes := self._classes.get("".join(keys[start:end])):
                    yield Span(parts[start].start(), parts[end - 1].end()), classes
                    break
            start = end

    def _identity(self, class_name: str) -> str:
        return class_key(self._wording.name_of(class_name).name)

    def _spellings(self, class_name: str) -> list[str]:
        worded = self._wording.name_of(class_name)
        spellings = [class_name, worded.name, worded.plural]
        designation, _, nickname = worded.name.partition(" ")
        if self._wording.is_aircraft and nickname and not designation.isalpha():
            spellings += [designation, nickname.removesuffix(" II").removesuffix(" III")]
        return spellings


def _parts(text: str) -> list[str]:
    return _NAME_PART.findall(text.casefold())


class TeamRules:
    def __init__(self, dataset: Dataset) -> None:
        self._is_english = dataset.is_english
        self._has_paragraphs = dataset.has_paragraphs
        self._terms = preferred_terms(dataset.glossary)
        self._avoided = [whole_phrase(phrase) for phrase in listed_phrases(dataset.avoided_phrases)]
        self._lengths = range(dataset.min_words, dataset.max_words + 1)
        labels = Label.objects.filter(image__dataset=dataset).order_by()
        self.classes = ClassNames(get_wording(dataset), labels.values_list("name", flat=True).distinct())

    def apply(self, text: str, labels: Collection[str]) -> str | None:
        """Return the sentence in the team's words, or None if it cannot be offered for these labels."""
        reworded = self.reword(text, labels)
        return reworded if reworded and count_words(reworded) in self._lengths else None

    def reword(self, text: str, labels: Collection[str]) -> str | None:
        """Do as `apply` does, for a text of any length."""
        if not self._is_english and looks_english(text):
            return None
        reworded = self._without_avoided_opening(text)
        reworded = with_preferred_terms(reworded, self._terms)
        if any(phrase.search(reworded) for phrase in self._avoided):
            return None
        if labels and self.classes.names_another(reworded, labels):
            return None
        return mend_articles(reworded) if self._is_english and reworded != text else reworded

    def allowed(self, suggestions: Iterable[SuggestionDraft], image: FrozenImage) -> list[SuggestionDraft]:
        """Return those of a captioner's suggestions that people may be offered.

        One of the wrong length, which only a captioner that an admin chose can give, is kept out of the box.
        A paragraph of `auto` is a start to add to, however few of its sentences passed.
        """
        labels = {label.name for label in image.labels}
        kept = []
        for suggestion in suggestions:
            if suggestion.model == "labels" and (self._is_english or not looks_english(suggestion.text)):
                kept.append(suggestion)
            elif text := self.reword(suggestion.text, labels):
                if text != suggestion.text or not self.reword(text + suggestion.ending, labels):
                    suggestion = suggestion._replace(text=text, doubts=(), ending="")
                fits = count_words(text) in self._lengths or (self._has_paragraphs and suggestion.automatic)
                kept.append(suggestion._replace(prefill=suggestion.prefill and fits))
        return kept

    def _without_avoided_opening(self, text: str) -> str:
        for phrase in self._avoided:
            if found := phrase.match(text):
                rest = text[found.end() :].lstrip(" ,:")
                return rest[:1].upper() + rest[1:] if text[0].isupper() else rest
        return text

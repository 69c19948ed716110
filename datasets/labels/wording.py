"""How class names become a caption. The names in aircraft.csv are model-written, and can be edited."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.utils.text import get_text_list

from datasets.core.languages import looks_english
from datasets.models import Dataset, Label, LabelWording
from moco_common import english
from moco_common.english import class_key
from moco_common.errors import MocoError

PLACEHOLDER = "{labels}"
PLAIN_TEMPLATE = "This image includes {labels}."
AIRCRAFT_TEMPLATE = "This image includes {labels} aircraft."


class ClassName(NamedTuple):
    article: str
    name: str
    plural: str


@cache
def aircraft_names() -> dict[str, ClassName]:
    names = {}
    with Path(__file__).with_name("aircraft.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            for spelling in (row["class"], row["name"], *row["aliases"].split()):
                names[class_key(spelling)] = ClassName(row["article"], row["name"], row["name"])
    return names


@dataclass
class Wording:
    is_aircraft: bool
    template: str
    counting: bool = False
    edited: dict[str, ClassName] = field(default_factory=dict)

    def caption(self, class_names: Iterable[str]) -> str:
        """Return the caption for a list with one class name for each box, or "" if it is empty."""
        spellings: dict[str, str] = {}
        # Spellings of one class are counted together, and written in the way that sorts first.
        counts = Counter(
            self.name_of(spellings.setdefault(class_key(name), name)) for name in sorted(class_names)
        )
        phrases = [
            f"{english.number_word(count)} {term.plural}"
            if self.counting and count > 1
            else f"{term.article} {term.name}".strip()
            for term, count in sorted(counts.items(), key=lambda pair: pair[0].name.casefold())
        ]
        if not phrases:
            return ""
        text = self.template.replace(PLACEHOLDER, get_text_list([*phrases], "and"))
        return text[0].upper() + text[1:] if self.template.startswith(PLACEHOLDER) else text

    def name_of(self, class_name: str) -> ClassName:
        return self.edited.get(class_key(class_name)) or self.default_name(class_name)

    def default_name(self, class_name: str) -> ClassName:
        if self.is_aircraft and (known := aircraft_names().get(class_key(class_name))):
            return known
        return self._guess(class_name)

    def _guess(self, name: str) -> ClassName:
        return ClassName(
            english.article_for(name), name, name if self.is_aircraft else english.plural_of(name)
        )

    def is_known(self, class_name: str) -> bool:
        key = class_key(class_name)
        return key in self.edited or (self.is_aircraft and key in aircraft_names())

    def with_changes(self, template: str, counting: bool, names: Mapping[str, ClassName]) -> "Wording":
        """Validate the changes and return the new wording. `names` is keyed by class name."""
        template = " ".join(template.split())
        if PLACEHOLDER not in template:
            raise MocoError(f"The template needs {PLACEHOLDER}, where the names go.")
        if unknown := set(re.findall(r"\{[^{}]*\}", template)) - {PLACEHOLDER}:
            raise MocoError(f"The template knows only {PLACEHOLDER}, not {min(unknown)}.")
        if len(template) > settings.MOCO_MAX_CAPTION_LENGTH:
            raise MocoError(
                f"The template is over the limit of {settings.MOCO_MAX_CAPTION_LENGTH:,} characters."
            )
        edited = dict(self.edited)
        for class_name, wanted in names.items():
            edited.pop(class_key(class_name), None)
            if wanted.name and (wanted := self._completed(class_name, wanted)) != self.default_name(
                class_name
            ):
                edited[class_key(class_name)] = wanted
        return Wording(self.is_aircraft, template, counting, edited)

    def _completed(self, class_name: str, wanted: ClassName) -> ClassName:
        """Make an article or a plural that was left as it stood follow a changed name."""
        shown = self.name_of(class_name)
        default = self.default_name(class_name)
        guess = default if wanted.name == default.name else self._guess(wanted.name)
        is_renamed = wanted.name != shown.name
        # An article such as "the", or none, was somebody's choice and does not depend on the name's sound.
        if is_renamed and wanted.article == shown.article in ("a", "an", self._guess(shown.name).article):
            wanted = wanted._replace(article=guess.article)
        if not wanted.plural or (is_renamed and wanted.plural == shown.plural):
            wanted = wanted._replace(plural=guess.plural)
        return wanted


def wording_obstacle(dataset: Dataset) -> str:
    """Say why the template cannot caption this dataset, or nothing if it can."""
    if not dataset.is_english and looks_english(get_wording(dataset).caption(["car"])):
        return "The template for labels is in English. Change it on the Labels page."
    return ""


def get_wording(dataset: Dataset) -> Wording:
    """Return the dataset's saved wording, or the default for its classes."""
    labels = Label.objects.filter(image__dataset=dataset).order_by()
    is_aircraft = _are_aircraft(set(labels.values_list("name", flat=True).distinct()))
    stored = LabelWording.objects.filter(dataset=dataset).first() or LabelWording()
    edited = {key: ClassName._make(fields) for key, fields in stored.names.items()}
    template = stored.template or (AIRCRAFT_TEMPLATE if is_aircraft else PLAIN_TEMPLATE)
    return Wording(is_aircraft, template, stored.counting, edited)


def written_names(dataset: Dataset) -> dict[str, str]:
    """Map each of the dataset's class names to the way that captions write it."""
    wording = get_wording(dataset)
    names = Label.objects.filter(image__dataset=dataset).order_by().values_list("name", flat=True).distinct()
    return {name: wording.name_of(name).name for name in names}


def save_wording(*, dataset: Dataset, wording: Wording) -> None:
    values = {"template": wording.template, "counting": wording.counting, "names": wording.edited}
    LabelWording.objects.update_or_create(dataset=dataset, defaults=values)


def _are_aircraft(class_names: Collection[str]) -> bool:
    """One class called "tornado" among weather, or "c1" among c0 to c9, does not make them aircraft."""
    keys = {class_key(name) for name in class_names}
    known = keys & aircraft_names().keys()
    designations = [key for key in known if len(key) > 2 and not key.isalpha()]
    return len(known) > len(keys) / 2 or len(designations) > len(keys) / 5

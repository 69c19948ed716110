"""Filling the store from Wikipedia's API. Nothing else asks it, and only an admin starts this."""

import json
import re
import time
from typing import Any

from django.conf import settings

from captioning import http
from captioning.knowledge.services import (
    LONGEST_SENTENCE,
    WIKIPEDIA,
    WikipediaParams,
    make_entry,
    save_entries,
    split_sentences,
)
from captioning.ml.encoders.imagenet import synsets
from captioning.models import KnowledgeEntry, WikipediaPage
from datasets.core.selectors import dataset_of
from datasets.labels.wording import get_wording
from datasets.models import Dataset, Label
from moco_common import __version__
from moco_common.errors import MocoError
from worker.context import JobContext

LICENCE = "CC BY-SA 4.0"
SENTENCES = 3
TITLES_PER_REQUEST = 20  # the most extracts that one answer holds
PAUSE_SECONDS = 1.0
_TIME_LIMIT = 60
_TITLE = re.compile(r"[^#<>\[\]|{}\x00-\x1f]{1,200}")
_QUERY = {
    "action": "query",
    "format": "json",
    "formatversion": 2,
    "prop": "extracts|pageprops|info",
    "exintro": 1,
    "explaintext": 1,
    "ppprop": "disambiguation",
    "inprop": "url",
    "redirects": 1,
    "maxlag": 5,
}


@WIKIPEDIA.handler
def fill_from_wikipedia(job: JobContext, params: WikipediaParams) -> dict[str, int]:
    """Each label takes the first of its names that has an article."""
    waiting = _titles_by_label(dataset_of(job), params.cnn_labels)
    client = _Client(job, params.contact)
    total = len(waiting)
    saved = 0
    without = []
    while waiting:
        job.progress(total - len(waiting), total, "Asking Wikipedia")
        batch = list(waiting)[:TITLES_PER_REQUEST]
        pages = client.pages([waiting[label][0] for label in batch if waiting[label]])
        entries = []
        for label in batch:
            titles = waiting.pop(label)
            if titles and (page := pages[titles[0]]).sentences:
                entries.append(
                    make_entry(label, page.sentences, page.url, LICENCE, KnowledgeEntry.Origin.WIKIPEDIA)
                )
            elif titles[1:]:
                waiting[label] = titles[1:]
            else:
                without.append(label)
        with job.writing():
            saved += save_entries(entries=entries)
    if without:
        job.log(f"No article, or several meanings: {', '.join(without)}")
    return {"entries_saved": saved, "without_article": len(without)}


def _titles_by_label(dataset: Dataset, cnn_labels: bool) -> dict[str, list[str]]:
    wording = get_wording(dataset)
    own = Label.objects.filter(image__dataset=dataset).order_by("name").values_list("name", flat=True)
    names = {synset.label: synset.synonyms for synset in synsets()} if cnn_labels else {}
    names |= {
        name: [wording.name_of(name).name.replace("_", " ")] for name in own.distinct() if len(name) <= 200
    }
    return {label: list(filter(_TITLE.fullmatch, titles)) for label, titles in names.items()}


class _Client:
    """One request at a time, at most one a second, as the API's etiquette asks."""

    def __init__(self, job: JobContext, contact: str) -> None:
        self.job = job
        self.free_at = 0.0
        self.agent = f"MOCO-Studio/{__version__} ({contact}) python-urllib3"

    def pages(self, titles: list[str]) -> dict[str, WikipediaPage]:
        pages = WikipediaPage.objects.in_bulk(titles, field_name="title")
        if new := [title for title in dict.fromkeys(titles) if title not in pages]:
            try:
                fetched = self._fetch(new)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise MocoError(
                    f"{settings.MOCO_WIKIPEDIA_API} did not answer as Wikipedia's API does."
                ) from error
            with self.job.writing():
                WikipediaPage.objects.bulk_create(fetched, ignore_conflicts=True)
            pages |= {page.title: page for page in fetched}
        return pages

    def _fetch(self, titles: list[str]) -> list[WikipediaPage]:
        renamed: dict[str, dict] = {}
        found: dict[str, dict] = {}
        more: dict[str, Any] | None = {}
        while more is not None:
            answer = self._ask({**_QUERY, "titles": "|".join(titles), **more})
            query = answer["query"]
            more = answer.get("continue")
            renamed |= {
                renaming["from"]: renaming
                for key in ("normalized", "redirects")
                for renaming in query.get(key, [])
            }
            for page in query.get("pages", []):
                found.setdefault(page["title"], {}).update(page)
        return [_page(title, renamed, found) for title in titles]

    def _ask(self, query: dict[str, Any]) -> dict[str, Any]:
        address = settings.MOCO_WIKIPEDIA_API
        headers = {"User-Agent": self.agent}
        self.job.sleep_until(self.free_at)
        try:
            status, body = http.send(
                self.job, "GET", address, fields=query, headers=headers, timeout=_TIME_LIMIT
            )
        except MocoError as error:
            raise MocoError(f"{error} Without a network, use WordNet or a file.") from error
        self.free_at = time.monotonic() + PAUSE_SECONDS
        if status != 200:
            raise MocoError(f"{address} answered {status}.")
        if "error" in (answer := json.loads(body)):
            raise MocoError(f"{address} refused: {answer['error']['info']}")
        return answer


def _page(title: str, renamed: dict[str, dict], found: dict[str, dict]) -> WikipediaPage:
    seen = set()
    name = title
    while name in renamed and name not in seen:
        seen.add(name)
        if renamed[name].get("tofragment"):  # The article's opening is about something wider.
            return WikipediaPage(title=title, sentences=[])
        name = renamed[name]["to"]
    page = found.get(name, {})
    text = "" if "disambiguation" in page.get("pageprops", {}) else page.get("extract", "")
    sentences = [
        sentence for sentence in split_sentences(text)[:SENTENCES] if len(sentence) <= LONGEST_SENTENCE
    ]
    return WikipediaPage(title=title, sentences=sentences, url=page.get("fullurl", "")[:2000])

import io
import json
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from captioning import http
from captioning.knowledge import wikipedia
from captioning.knowledge.services import read_entries, split_sentences
from captioning.knowledge.wordnet import knowledge_for
from captioning.ml.encoders.imagenet import Synset
from captioning.ml.registry import make_config
from captioning.models import KnowledgeEntry
from moco_common.errors import MocoError
from worker.models import Job

ARTICLES = {
    "Harbor": "A harbor shelters ships. It is used by the U.S. Navy, e.g. Pearl Harbor. "
    "Some are natural. Not this.",
    "Storage tank": "Storage tanks hold liquids.\nOr gases.",
    "Tinca tinca": "The tench is a fish.",
    "Crane": "Crane may refer to:",
    "Road": "A road is a way.",
}
REDIRECTS = {"Harbour": {"to": "Harbor"}, "Kerb": {"to": "Road", "tofragment": "Edges"}}


def api_answer(query):
    """As action=query does with formatversion=2, with two extracts at a time and `continue`."""
    answer = {"normalized": [], "redirects": [], "pages": []}
    titles = []
    for given in query["titles"].split("|"):
        if (title := given[0].upper() + given[1:]) != given:
            answer["normalized"].append({"fromencoded": False, "from": given, "to": title})
        if title in REDIRECTS and "redirects" in query:
            answer["redirects"].append({"from": title, **REDIRECTS[title]})
            title = REDIRECTS[title]["to"]
        titles.append(title)
    start, existing = int(query.get("excontinue", 0)), [title for title in titles if title in ARTICLES]
    for title in titles:
        page = {"ns": 0, "title": title, "fullurl": f"https://wiki.example/wiki/{title.replace(' ', '_')}"}
        page |= {} if title in ARTICLES else {"missing": True}
        page |= {"extract": ARTICLES[title]} if title in existing[start : start + 2] else {}
        page |= {"pageprops": {"disambiguation": ""}} if title == "Crane" and not start else {}
        answer["pages"].append(page)
    more = {"continue": {"excontinue": start + 2, "continue": "||pageprops|info"}}
    return {"query": answer, **(more if existing[start + 2 :] else {"batchcomplete": True})}


@pytest.fixture
def wiki(settings, monkeypatch):
    """A stand-in for Wikipedia on loopback. It gives `troubles` first, and keeps `requests`."""
    state = SimpleNamespace(troubles=[], requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = dict(parse_qsl(urlsplit(self.path).query))
            state.requests.append(
                SimpleNamespace(query=query, agent=self.headers["User-Agent"], at=time.monotonic())
            )
            status, wait, body = state.troubles.pop(0) if state.troubles else (200, "", api_answer(query))
            self.send_response(status)
            self.send_header("Retry-After", wait)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    settings.MOCO_WIKIPEDIA_API = f"http://127.0.0.1:{server.server_port}/w/api.php"
    monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(wikipedia, "PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(wikipedia, "synsets", lambda: [Synset("tench", ["tench", "Tinca tinca"], "")])
    yield state
    server.shutdown()
    server.server_close()


@pytest.fixture
def fill(dataset, admin, signed_in):
    return lambda **form: signed_in(admin).post(
        reverse("knowledge-fill", args=[dataset.slug]), form, follow=True
    )


def store():
    return dict(KnowledgeEntry.objects.values_list("label", "sentences"))


def label(add_image, *names):
    image = add_image()
    for name in names:
        image.labels.create(name=name)


@pytest.mark.also_on_postgres
def test_wikipedia_fills_the_store_once(wiki, fill, add_image):
    label(add_image, "harbour", "storage_tank", "crane", "kerb", "nothing", "a|b")
    fill(source="Wikipedia", contact="team@example.org", cnn_labels="on")
    assert store() == {
        "harbour": [
            "A harbor shelters ships.",
            "It is used by the U.S. Navy, e.g. Pearl Harbor.",
            "Some are natural.",
        ],
        "storage_tank": ["Storage tanks hold liquids.", "Or gases."],
        "tench": ["The tench is a fish."],
    }
    entry = KnowledgeEntry.objects.get(label="harbour")
    assert (entry.source, entry.licence) == ("https://wiki.example/wiki/Harbor", "CC BY-SA 4.0")
    assert "a|b, crane, kerb, nothing" in Job.objects.get().log
    assert all(
        each.agent.startswith("MOCO-Studio/") and "(team@example.org)" in each.agent for each in wiki.requests
    )
    assert len(wiki.requests) == 3
    assert wiki.requests[1].at - wiki.requests[0].at >= 0.02

    KnowledgeEntry.objects.all().delete()
    fill(source="Wikipedia", contact="team@example.org", cnn_labels="on")
    assert (len(store()), len(wiki.requests)) == (3, 3)


def test_wikipedia_is_waited_for_when_it_asks(wiki, fill, add_image):
    label(add_image, "harbor")
    wiki.troubles = [
        (429, "1", {}),
        (200, "0", {"error": {"code": "maxlag", "info": "Waiting"}}),
        (503, "", {}),
    ]
    fill(source="Wikipedia", contact="https://example.org")
    assert list(store()) == ["harbor"]
    assert wiki.requests[1].at - wiki.requests[0].at >= 1


@pytest.mark.parametrize(
    ("troubles", "cause"),
    [
        ([(403, "", {})], "answered 403"),
        ([(200, "", [])], "as Wikipedia's API does"),
        ([(500, "0", {})] * 5, "5 times"),
    ],
)
def test_a_failure_is_named_and_is_not_cached(wiki, fill, add_image, troubles, cause):
    label(add_image, "harbor")
    wiki.troubles = list(troubles)
    assert cause in fill(source="Wikipedia", contact="a@example.org").context["job"].error
    fill(source="Wikipedia", contact="a@example.org")
    assert list(store()) == ["harbor"]


@pytest.mark.parametrize("contact", ["", "me", "a@example.org\r\nX-Other: 1"])
def test_wikipedia_is_not_asked_without_a_contact(wiki, fill, add_image, contact):
    label(add_image, "harbor")
    fill(source="Wikipedia", contact=contact)
    assert (wiki.requests, Job.objects.count()) == ([], 0)


def test_an_admins_entry_outlasts_every_fill_and_annotators_read_it(
    wiki, fill, dataset, admin, annotator, signed_in
):
    form = {"label": "Tench", "sentences": "<b>Ours</b>.\r\n\r\nTwo.", "source": "=1+1", "licence": "CC0"}
    page = signed_in(admin).post(reverse("knowledge", args=[dataset.slug]), form, follow=True)
    assert "&lt;b&gt;Ours" in page.text
    fill(source="WordNet")
    fill(source="Wikipedia", contact="a@example.org", cnn_labels="on")
    assert len(store()) == 1000
    assert store()["crane (2)"][0].startswith("Crane: lifts and moves heavy objects")
    answer = signed_in(annotator).get(
        reverse("knowledge-labels", args=[dataset.slug]), {"label": ["TENCH", "x"]}
    )
    assert answer.json() == {"entries": [form | {"sentences": ["<b>Ours</b>.", "Two."]}]}

    before = list(KnowledgeEntry.objects.values_list("label", "sentences", "source", "licence"))
    download = signed_in(admin).get(reverse("knowledge-download", args=[dataset.slug])).content
    assert b",'=1+1," in download
    KnowledgeEntry.objects.all().delete()
    fill(file=SimpleUploadedFile("knowledge.csv", download))
    assert list(KnowledgeEntry.objects.values_list("label", "sentences", "source", "licence")) == before


@pytest.mark.also_on_postgres
def test_uploading_an_edited_download_changes_only_what_was_edited(fill, dataset, admin, signed_in):
    fill(source="WordNet")
    download = signed_in(admin).get(reverse("knowledge-download", args=[dataset.slug])).content
    page = fill(file=SimpleUploadedFile("knowledge.csv", download.replace(b"Abacus: a", b"It is a")))
    assert "Entries saved: 1. Unchanged: 999." in page.text
    assert KnowledgeEntry.objects.get(origin=KnowledgeEntry.Origin.ADMIN).label == "abacus"


def test_a_run_gets_wordnet_for_the_labels_that_wikipedia_left(wiki, fill, add_image):
    label(add_image, "harbour")
    fill(source="Wikipedia", contact="team@example.org")
    job = SimpleNamespace(writing=nullcontext, log=print)
    knowledge = knowledge_for(make_config("caps"), job)
    assert (len(knowledge), knowledge["harbour"][0]) == (1001, "A harbor shelters ships.")


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        'label,text,licence\nCafé,"Hot, small. Open late.",CC0\n'.encode(),
        "Our terms\r\nClass;Sentence;License\r\nCafé;Hot, small.;CC0\r\n\r\ncafé;Open late.;CC0".encode(
            "cp1252"
        ),
        "Text\tLabel\tLicence\nHot, small. Open late.\tCafé\tCC0".encode("utf-16"),
        workbook([["label", "text", "licence"], ["Café", "Hot, small.\nOpen late.", "CC0"]]),
    ],
    ids=["csv", "semicolons", "utf-16", "xlsx"],
)
def test_files_as_people_save_them(data):
    (entry,), warning = read_entries("terms", data)
    assert ("“Café”" in warning and "--encoding" not in warning) if b"\xe9;" in data else not warning
    assert (entry.key, entry.sentences, entry.licence) == ("café", ["Hot, small.", "Open late."], "CC0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "needs a header"),
        ("label,text\nboat,A boat.\n,No label.", "line 3: The label is empty"),
        ("label,text\nboat,Long, and thin.", "line 2: The row has more cells"),
        ("PK\x03\x04 broken", "Nothing was saved"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(MocoError, match=cause):
        read_entries("terms.csv", text.encode())


def test_sentences_end_where_people_end_them():
    text = "The F-16 (No. 5) flies at 2.5 km. It is fast! 港口很大。船很多。"
    assert split_sentences(text) == [
        "The F-16 (No. 5) flies at 2.5 km.",
        "It is fast!",
        "港口很大。",
        "船很多。",
    ]


def test_editing_a_label_moves_its_entry(dataset, admin, signed_in):
    client, page = signed_in(admin), f"/datasets/{dataset.slug}/models/knowledge/"
    for label in ("baot", "car"):
        client.post(page, {"label": label, "sentences": "It moves."})
    client.post(f"{page}?label=baot", {"label": "boat", "sentences": "It floats."})
    assert (
        "has an entry already" in client.post(f"{page}?label=boat", {"label": "car", "sentences": "No."}).text
    )
    assert dict(KnowledgeEntry.objects.values_list("label", "sentences")) == {
        "boat": ["It floats."],
        "car": ["It moves."],
    }


def test_the_page_shows_how_a_file_that_is_not_unicode_was_read(dataset, admin, signed_in):
    file = SimpleUploadedFile("terms.csv", "label,text\nboat,Dvě loďky kotví.".encode("cp1250"))
    page = signed_in(admin).post(
        f"/datasets/{dataset.slug}/models/knowledge/fill/", {"file": file}, follow=True
    )
    assert "read as Windows-1252, which gives “Dvì”" in page.text

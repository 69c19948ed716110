import numpy as np
import pytest
from django.http import QueryDict

from datasets.edits.captions import revise_caption
from datasets.filtering import matches, text_index
from datasets.filtering.filters import filtered_ids
from datasets.filtering.map_layout import as_points, save_layout
from datasets.grid import views as grid_view
from datasets.models import Caption
from tests.live import Server

pytestmark = pytest.mark.also_on_postgres

CAPTIONS = {
    "truck": "A red TRUCK on a dirt road.",
    "trucks": "Dirt covers two trucks by the road",
    "café": "Un Café près de l'église, à Łódź",
    "chinese": "一辆坦克停在道路旁边",
    "russian": "Красный ГРУЗОВИК у моста",
    "arabic": "شَاحِنَة على الطريق",
    "jet": "An F-16 over 3.5 km of Straße",
}
QUERIES = {
    "truck": ["truck", "trucks"],
    "road DIRT": ["truck", "trucks"],
    '"dirt road"': ["truck"],
    '"truck"': ["truck"],
    "ruck": [],
    "truck café": [],
    "cafe EGLISE lodz": ["café"],
    "cafe\u0301": ["café"],
    "坦克": ["chinese"],
    "克坦": [],
    "道路 坦克": ["chinese"],
    "грузовик красный": ["russian"],
    "شاحنة": ["arabic"],
    "f-16": ["jet"],
    "3.5 strasse": ["jet"],
    "red OR tank": [],
    "red* & (road:": ["truck"],
    "'\\\"%": [],
}


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(matches, "MAX_IMAGES_READ_WHOLE", 0)


@pytest.mark.usefixtures("any_size")
def test_words_are_found_whatever_their_case_accents_or_script(add_image, grid):
    for name, text in CAPTIONS.items():
        add_image(text, name=name)
    assert {query: [image.name for image in grid(q=query)] for query in QUERIES} == QUERIES


def test_all_words_must_be_in_one_caption_and_the_tile_shows_it(add_image, grid):
    add_image("A red car.", "A blue truck.")
    add_image("A field.", "A red truck.")
    assert [image.caption for image in grid(q="red truck")] == ["A red truck."]


def test_the_index_follows_every_change(add_image, grid, bulk):
    image = add_image("A lorry.")
    caption = revise_caption(caption=image.captions.get(), user=None, text="A tanker.")
    assert (grid(q="lorry"), grid(q="tanker")) == ([], [image])
    bulk(action="replace", find="tanker", replacement="bus", mode="word")
    assert (grid(q="tanker"), grid(q="bus")) == ([], [image])
    revise_caption(caption=caption, user=None, status="deleted")
    assert grid(q="bus") == []
    revise_caption(caption=caption, user=None, status="approved")
    assert grid(q="bus") == [image]
    Caption.objects.all().delete()
    assert grid(q="bus") == []


def test_another_datasets_captions_are_not_found(add_image, demo, grid):
    image = add_image("A river.")
    assert grid(q="river") == [image]


@pytest.mark.slow
def test_the_index_is_whole_after_a_restore(server, sqlite_template, tmp_path):
    (tmp_path / "old").mkdir()
    old = Server(tmp_path / "old", sqlite_template, DATABASE_URL="")
    old.python(
        "dataset = Dataset.objects.create(slug='d', name='D')\n"
        "from datasets.core.storage import store_image\n"
        "image = dataset.images.create(name='a', sha256=store_image(b'a'), width=1, height=1, free_slots=0)\n"
        "image.captions.create(text='一辆坦克 near a Café', origin='imported')\n"
        "image.captions.create(text='A lorry', origin='imported', status='deleted')"
    )
    old.moco("backup", tmp_path / "backup.zip")
    server.moco("restore", tmp_path / "backup.zip")
    assert server.python(
        "from datasets.filtering.text_index import images_with_text as search\n"
        "print([Image.objects.filter(id__in=search(words)).count() for words in ('坦克', 'cafe', 'lorry')])"
    ) == [1, 1, 0]


@pytest.mark.usefixtures("any_size")
def test_filters_in_the_address(dataset, add_image, annotator, grid):
    plain = add_image("One two three.", split="train")
    typed = add_image(*"abcde", split="test")
    bare = add_image(excluded=True)
    typed.captions.filter(text="a").update(author=annotator, origin="typed")
    typed.captions.filter(text="b").update(status="approved")
    bare.labels.create(name="F16")
    dataset.findings.create(kind="dark", key="a", score=1).images.add(plain)
    dataset.findings.create(kind="dark", key="b", score=1, state="dismissed").images.add(typed)
    assert grid(split="train") == grid(captions="some") == grid(words=3) == grid(finding="dark") == [plain]
    assert grid(author="annotator") == grid(origin="typed") == grid(status="approved") == [typed]
    assert grid(count=0) == grid(label="F16") == grid(status="excluded") == grid(name="3.JP") == [bare]
    assert grid(author="annotator", status="approved") == grid(split="test", q="three") == []


def test_a_large_datasets_first_matches_begin_the_whole_list(dataset, add_image, monkeypatch):
    for name in ("MAX_IMAGES_READ_WHOLE", "LOOKAHEAD"):
        monkeypatch.setattr(matches, name, 0)
    monkeypatch.setattr(text_index, "PROBED_IMAGES", 3)
    texts = [*CAPTIONS.values()] * 3
    for number, text in enumerate(texts):
        image = add_image(text, text, split="train" if number > 12 else "val")
        image.labels.create(name="x" * 300 + str(number % 2))
    others = [{}, {"split": "train"}, {"label": "x" * 300 + "1"}, {"words": "7", "origin": "imported"}]
    cut_short = 0
    for query in [{"q": words, **other} for words in ["", *QUERIES] for other in others]:
        every = filtered_ids(dataset, query)
        ids, is_whole = matches.first_matches(dataset, query, 1)
        assert ids == (every if is_whole else every[: max(1, len(ids))]), query
        cut_short += not is_whole
    assert cut_short > 5
    assert len(filtered_ids(dataset, others[2])) == 10


def test_the_api_pages_through_every_match_in_both_directions(
    dataset, add_image, reviewer_client, monkeypatch
):
    monkeypatch.setattr(text_index, "PROBED_IMAGES", 3)
    for number in range(20):
        image = add_image("A red car." if number % 3 else "A road.", split="train" if number > 12 else "val")
        image.labels.create(name=f"class {number % 2}")

    def pages(url, direction):
        page = reviewer_client.get(url).json()
        return [page, *(pages(page[direction], direction) if page[direction] else [])]

    def ids(pages):
        return [image["id"] for page in pages for image in page["results"]]

    for query in ["q=red", "q=red&split=train", "label=class 1", "q=road&label=class 0", "split=train"]:
        every = filtered_ids(dataset, QueryDict(query))
        forward = pages(f"/api/v1/datasets/{dataset.slug}/images/?page_size=2&{query}", "next")
        assert ids(forward) == every, query
        assert ids([*pages(forward[-1]["previous"], "previous")[::-1], forward[-1]]) == every, query


def test_a_large_dataset_is_counted_only_on_request(dataset, add_image, reviewer_client, monkeypatch):
    for name in ("MAX_IMAGES_READ_WHOLE", "LOOKAHEAD"):
        monkeypatch.setattr(matches, name, 0)
    monkeypatch.setattr(grid_view, "PAGE_SIZE", 2)
    images, url = [add_image() for _ in range(9)], f"/datasets/{dataset.slug}/images/"
    first = reviewer_client.get(url)
    assert "At least 6 images" in first.text
    assert not first.context["all_ids"]
    pages = [reviewer_client.get(url, {"page": number}).context["images"] for number in range(1, 6)]
    assert [image for page in pages for image in page] == images
    assert "All 9" in reviewer_client.get(url, {"counted": 1}).text


def test_a_lasso_selects_what_lies_inside_it(dataset, add_image, grid):
    corner, middle, far = add_image(), add_image(), add_image()
    places = np.array([[0, 0], [1, 1], [2, 2]])
    save_layout(dataset=dataset, points=as_points([corner.pk, middle.pk, far.pk], places))
    assert grid(lasso="400_400-600_400-500_700") == [middle]
    # A horseshoe around the middle.
    assert grid(lasso="0_0-100_0-100_900-1000_900-1000_1000-0_1000") == [corner, far]


@pytest.mark.parametrize("query", ["count=1e99", "lasso=1_2", "split=tset", "words=many"])
def test_a_mistyped_filter_is_named_and_shows_nothing(dataset, add_image, reviewer_client, query):
    add_image("A road.")
    response = reviewer_client.get(f"/datasets/{dataset.slug}/images/?{query}")
    assert "The filter is not valid" in response.text
    assert response.context["images"] == []

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmarks.made_up import clustered
from captioning.ml.analysis import projection, similarity
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.neighbours import index as neighbours
from captioning.search import index, keys
from datasets.core.storage import read_image
from datasets.deletion.services import purge_image
from datasets.filtering.map_layout import load_points

THINGS = ["truck", "boat", "tower"]


@pytest.fixture
def captioned(add_photo):
    return {
        thing: [add_photo(f"A {thing} {where}", shows=thing, split="train") for where in ("here", "there")]
        for thing in THINGS
    }


def test_a_description_finds_an_image_that_has_no_caption(captioned, add_photo, grid):
    bare = {thing: add_photo(shows=thing) for thing in THINGS}
    assert set(grid(about="boat")[:3]) == {*captioned["boat"], bare["boat"]}
    assert grid(about="tower", captions="none")[0] == bare["tower"]
    assert set(grid(about="tower", captions="none")) == set(bare.values())


@pytest.mark.also_on_postgres
def test_a_description_follows_the_captions_when_they_change(captioned, bulk, grid, monkeypatch):
    monkeypatch.setattr(index, "REFIT_SECONDS", 0)
    assert set(grid(about="boat")[:2]) == set(captioned["boat"])
    bulk(action="replace", find="boat", replacement="ferry", mode="word")
    bulk(action="replace", find="tower", replacement="boat", mode="word")
    assert set(grid(about="a boat")[:2]) == set(captioned["tower"])


def test_a_description_learns_nothing_from_the_test_split(dataset, add_photo, reviewer_client):
    for thing in THINGS * 2:
        add_photo(f"A {thing}", shows=thing, split="test")
    page = reviewer_client.get(f"/datasets/{dataset.slug}/images/?about=boat").text
    assert "needs 5 captioned images outside the test split, and has 0" in page


@pytest.mark.also_on_postgres
def test_more_like_this_sees_images_added_since_the_last_search(captioned, add_photo, grid):
    first, second = captioned["truck"]
    assert grid(like=first.pk)[:2] == [first, second]
    later = add_photo(shows="truck")
    assert set(grid(like=second.pk)[:3]) == {first, second, later}


@pytest.mark.also_on_postgres
def test_bulk_work_on_a_search_takes_the_images_that_it_showed(
    dataset, captioned, add_photo, reviewer_client, bulk
):
    query = "about=boat&q=here"
    search = reviewer_client.get(f"/datasets/{dataset.slug}/images/?{query}").context["search"]
    add_photo("A boat here", shows="boat")
    bulk(query=query, action="exclude", search=search.pk)
    assert set(dataset.images.filter(excluded=True)) == {own[0] for own in captioned.values()}


def test_an_uploaded_image_finds_itself_and_is_not_added(demo, tiny_encoders, reviewer_client):
    wanted, url = demo.images.order_by("id")[7], "/datasets/demo/images/"
    upload = SimpleUploadedFile("mine.jpg", read_image(wanted.sha256))
    assert reviewer_client.post(url, {"picture": upload}, follow=True).context["images"][0] == wanted
    assert demo.images.count() == 21
    assert (
        reviewer_client.post(url, {"picture": SimpleUploadedFile("notes.jpg", b"words")}).status_code == 400
    )


@pytest.mark.also_on_postgres
def test_the_map_has_the_included_images_and_says_when_it_is_behind(
    dataset, captioned, add_photo, reviewer_client
):
    add_photo(excluded=True)
    url = f"/datasets/{dataset.slug}/map/"
    reviewer_client.post(url)
    assert load_points(dataset)["id"].tolist() == [image.pk for own in captioned.values() for image in own]
    add_photo()
    assert "1 image is not on this map yet" in reviewer_client.get(url).text


def test_the_map_is_coloured_by_metadata(dataset, captioned, reviewer_client):
    for flight in ("boat", "tower"):
        for image in captioned[flight]:
            image.attributes.create(name="flight", value=flight)
    reviewer_client.post(url := f"/datasets/{dataset.slug}/map/")
    series = reviewer_client.get(url, {"colour": "metadata:flight"}).context["map"]["series"]
    ids = {thing: [image.pk for image in own] for thing, own in captioned.items()}
    assert {each["name"]: each["id"] for each in series} == {"the rest": ids.pop("truck"), **ids}


def test_the_map_keeps_clusters_apart_beyond_its_landmarks(monkeypatch):
    monkeypatch.setattr(projection, "MAX_LANDMARKS", 60)
    chance = np.random.default_rng(0)
    clusters = chance.integers(4, size=200)
    places = projection.project(l2_normalize(np.eye(16)[clusters] + 0.1 * chance.normal(size=(200, 16))))
    centres = np.array([places[clusters == each].mean(axis=0) for each in range(4)])
    assert np.linalg.norm(places[:, None] - centres, axis=2).argmin(axis=1).tolist() == clusters.tolist()


@pytest.mark.parametrize("count", [1, 2, 3, 20])
def test_identical_images_still_get_places(count):
    assert np.isfinite(projection.project(l2_normalize(np.ones((count, 8))))).sum() == 2 * count


def test_the_approximate_index_finds_neighbours_and_copies(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_ROWS", 1000)
    vectors, rows = clustered(np.arange(5000), 33, 5000), range(5000)
    vectors[4000] = vectors[7]
    exact, approximate = (neighbours.NeighbourIndex(vectors, rows, exact=each) for each in (True, False))
    pairs = zip(*(each.search(vectors[:100], 10, rows) for each in (exact, approximate)), strict=True)
    assert np.mean([np.isin(truth, found).mean() for (truth, _), (found, _) in pairs]) >= 0.95
    assert [set(pair) for pair in similarity.closest_pairs(vectors, each=1, floor=0.9999)] == [{7, 4000}]
    approximate.add(-vectors[:1])
    assert next(approximate.search(-vectors[:1], 1))[0] == [5000]


def test_rows_that_are_added_one_at_a_time_are_all_found(monkeypatch):
    monkeypatch.setattr(neighbours, "SPARE_ROWS", 2)
    vectors = np.eye(9, dtype=np.float32)
    grown = neighbours.NeighbourIndex(vectors[:1])
    for row in range(1, 9):
        grown.add(vectors[row : row + 1])
        assert np.array_equal(grown.keys, np.eye(9)[: row + 1])


def test_a_large_index_takes_in_changes_and_obeys_filters(dataset, captioned, add_photo, grid, monkeypatch):
    monkeypatch.setattr(index.SearchIndex, "can_take_in", lambda *_: True)
    monkeypatch.setattr("captioning.search.jobs.MAX_RESULTS", 2)
    monkeypatch.setattr(keys, "FILTERED_FACTOR", 1)
    first, second = captioned["truck"]
    assert grid(like=first.pk) == [first, second]
    later, boat = add_photo(shows="truck"), add_photo(shows="boat", split="val")
    first.delete()
    assert set(grid(like=second.pk)) == {second, later}
    assert grid(like=second.pk, split="val") == [boat]


def test_closest_pairs_in_blocks_are_those_of_the_whole_matrix(monkeypatch):
    monkeypatch.setattr("captioning.ml.neighbours.index.BLOCK_CELLS", 700)
    vectors = l2_normalize(np.random.default_rng(0).normal(size=(100, 6)))
    cosines = vectors @ vectors.T - 2 * np.eye(100)
    expected = {
        frozenset((row, other))
        for row in range(100)
        for other in np.argsort(-cosines[row])[:2]
        if cosines[row, other] >= 0.8
    }
    pairs = list(similarity.closest_pairs(vectors, each=2, floor=0.8))
    assert set(map(frozenset, pairs)) == expected
    assert len(pairs) == len(expected) > 50


@pytest.mark.parametrize("has_faiss", [True, False])
def test_a_stored_index_gives_the_same_neighbours(has_faiss, monkeypatch, tmp_path):
    monkeypatch.setattr(neighbours, "MAX_EXACT_ROWS", 1000)
    monkeypatch.setattr(neighbours, "HAS_FAISS", has_faiss)
    vectors = clustered(np.arange(3000), 33, 3000)
    made = neighbours.NeighbourIndex(vectors.astype(np.float16))
    made.save(tmp_path)
    monkeypatch.delattr(neighbours.Shortlister, "fit")
    found = [
        next(each.search(vectors[7:8], 5))[0].tolist()
        for each in (made, neighbours.NeighbourIndex.load(tmp_path))
    ]
    assert found[0] == found[1] and found[0][0] == 7


def test_a_large_index_outlives_a_restart_but_not_a_purge(captioned, add_photo, grid, monkeypatch, settings):
    def restarted(self, dataset, start=index.SearchIndex.__init__):
        start(self, dataset)
        self.is_large = True

    loaded = []
    load = keys.ImageKeys._load
    monkeypatch.setattr(
        keys.ImageKeys, "_load", lambda self, ids, job: loaded.append(len(ids)) or load(self, ids, job)
    )
    monkeypatch.setattr(index.SearchIndex, "__init__", restarted)
    first, second = captioned["truck"]
    before = grid(about="a truck"), grid(like=first.pk)
    index._indexes.clear()
    loaded.clear()
    later = add_photo(shows="boat")
    after = grid(about="truck"), grid(like=second.pk)
    assert loaded == [1, 1] and later in after[0]
    assert [set(found[:2]) for found in (*before, *after)] == [{first, second}] * 4
    purge_image(image=first)
    assert not list((settings.MOCO_DATA_DIR / "search").glob(f"{second.dataset_id}/*"))

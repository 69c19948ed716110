import pytest

from datasets.statistics.selectors import Agreement, SplitRow, Statistics

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture
def images(add_image, annotator, reviewer):
    train = add_image("A red truck.", "The red car on a road.", split="train")
    train.captions.filter(text__contains="truck").update(author=annotator)
    train.captions.filter(text__contains="car").update(author=reviewer)
    train.labels.create(name="truck")
    train.labels.create(name="truck")
    test = add_image("A red boat sails.", split="test")
    add_image("A red truck.", split="test", excluded=True)
    return train, test


def test_the_figures(dataset, images):
    figures = Statistics(dataset)
    assert figures.splits() == [
        SplitRow("train", 1, 2, 4.5, 7, 100, None),
        SplitRow("test", 1, 1, 4, 4, 100, 50),
    ]
    assert figures.commonest_words(1) == [("red", 3)]
    assert figures.labels(5) == [("truck", 1)]
    assert figures.sizes(5) == [(640, 480, 2)]
    assert set(figures.agreement()) == {Agreement("annotator", 1, 0.4), Agreement("reviewer", 1, 0.4)}


def test_every_bar_and_word_opens_its_images(dataset, images, reviewer_client, grid):
    train, test = images
    page = reviewer_client.get(f"/datasets/{dataset.slug}/statistics/").context
    words = {each["word"]: grid(each["url"]) for each in page["cloud"]}
    assert (words["red"], words["truck"], words["boat"]) == ([train, test], [train], [test])
    bars = {
        chart["title"]: [
            grid(point["url"]) for one in chart["series"] for point in one["points"] if point["y"]
        ]
        for chart in page["charts"]
    }
    assert bars["Caption lengths"] == [[train], [train], [test]]
    assert bars["Image sizes"] == [[train, test]]
    assert bars["Captions for each image"] == [[test], [train]]
    assert bars["Labels"] == [[train]]


def test_figures_download_as_csv(dataset, images, reviewer_client):
    images[0].labels.create(name="=1+1")

    def lines(name):
        return (
            reviewer_client.get(f"/datasets/{dataset.slug}/statistics/?download={name}")
            .content.decode()
            .splitlines()[1:]
        )

    assert lines("labels") == [",'=1+1,1", ",truck,1"]
    assert (lines("image-sizes"), lines("word-cloud")[0]) == (["640,480,2"], "red,3")

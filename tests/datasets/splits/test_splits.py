import threading
from collections import Counter

import pytest
from django.db import connection

from datasets.models import Image, Label
from datasets.splits import services
from datasets.splits.allocation import Group, allocate
from datasets.splits.options import SplitOptions
from datasets.splits.services import split_dataset
from tests.datasets.files import splits_in

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture
def images(dataset):
    """A hundred, in ten folders. The first twenty are pairs of twins, and every tenth has a rare class."""
    made = Image.objects.bulk_create(
        Image(
            dataset=dataset,
            name=f"{n // 10}/{n}",
            sha256=n // 2 if n < 20 else n,
            width=1,
            height=1,
            free_slots=1,
        )
        for n in range(100)
    )
    Label.objects.bulk_create(
        Label(image=each, name="common" if n % 10 else "rare") for n, each in enumerate(made)
    )
    return made


def test_a_seed_repeats_and_twins_stay_together(moco, dataset, images):
    outcomes = []
    for seed in (1, 2, 1):
        result = moco("split", dataset.slug, "--ratios", "80,10,10", "--seed", seed)
        assert result["splits"] == {"train": 80, "val": 10, "test": 10}
        outcomes.append(splits_in(dataset.slug))
        assert Image.objects.values("sha256", "split").distinct().count() == 90
        assert set(Image.objects.filter(labels__name="rare").values_list("split", flat=True)) >= {
            "train",
            "test",
        }
    assert outcomes[0] == outcomes[2] != outcomes[1]


def test_counts_leave_the_rest_unassigned_and_cannot_ask_for_too_many(moco, dataset, images):
    result = moco("split", dataset.slug, "--counts", "61,0,7")
    assert result["splits"] == {"train": 61, "val": 0, "test": 7, "unassigned": 32}
    assert "only 100 images" in moco("split", dataset.slug, "--counts", "100,0,1", status=1)["error"]
    assert "above zero" in moco("split", dataset.slug, "--ratios", "0,0,0", status=1)["error"]


def test_folders_and_registered_groups_stay_whole(moco, dataset, images, monkeypatch):
    monkeypatch.setattr(services, "near_duplicate_groups", lambda dataset: [[images[30].pk, images[99].pk]])
    result = moco("split", dataset.slug, "--ratios", "55,0,45", "--keep-folders")
    by_folder = {(name[0], split) for name, split in splits_in(dataset.slug).items()}
    assert len(by_folder) == 10 and dict(by_folder)["3"] == dict(by_folder)["9"]
    assert "to keep groups together" in result["notes"][0]


def test_an_unassigned_image_follows_its_twin(moco, dataset, images):
    Image.objects.filter(pk=images[0].pk).update(split="test")
    result = moco("split", dataset.slug, "--ratios", "1,0,0", "--only-unassigned")
    assert result["splits"] == {"train": 98, "val": 0, "test": 2}


@pytest.mark.parametrize("counts", [{"train": 7192, "test": 257}, {"train": 13088, "test": 1000}])
def test_the_sizes_in_the_paper_are_met_with_every_class_in_proportion(counts):
    total = sum(counts.values())
    classes = [str(int(n**0.5) % 88) for n in range(total)]
    placed = allocate([Group([n], frozenset([name])) for n, name in enumerate(classes)], counts, seed=0)
    assert Counter(placed.values()) == counts
    in_test = Counter(classes[n] for n, split in placed.items() if split == "test")
    assert all(
        abs(in_test[name] - size * counts["test"] / total) <= 1 for name, size in Counter(classes).items()
    )


@pytest.mark.also_on_postgres
@pytest.mark.django_db(transaction=True)
def test_two_splits_at_once_do_not_blend(dataset, add_image, monkeypatch):
    for number in range(12):
        add_image(sha256=f"{number:064}")
    first, second = (SplitOptions(counts=(4, 4, 4), seed=seed) for seed in (1, 2))
    split_dataset(dataset=dataset, options=second)
    wanted = dict(dataset.images.values_list("id", "split"))
    move = services._move

    def split_again():
        split_dataset(dataset=dataset, options=second)
        connection.close()

    rival = threading.Thread(target=split_again)

    def move_after_the_rival_has_begun(*arguments):
        monkeypatch.setattr(services, "_move", move)
        rival.start()
        rival.join(0.5)
        move(*arguments)

    monkeypatch.setattr(services, "_move", move_after_the_rival_has_begun)
    split_dataset(dataset=dataset, options=first)
    rival.join()
    assert dict(dataset.images.values_list("id", "split")) == wanted

import json
from importlib import import_module

import pytest
import yaml
from django.apps import apps
from django.urls import reverse

from datasets.core.services import change_settings
from datasets.edits.captions import revise_caption
from datasets.exports.licences import hub_licence
from datasets.exports.options import FORMATS
from datasets.guidelines.selectors import guidelines_for, version_read_by
from datasets.guidelines.services import mark_read
from datasets.models import Caption
from datasets.snapshots.services import current_images
from datasets.statistics.selectors import Statistics
from tests.datasets.exports.test_export import annotations, tree

pytestmark = pytest.mark.also_on_postgres
PUBLISHING = ("name", "description", "licence", "authors", "citation", "collection_method", "guidelines")


def read_guidelines(dataset, user):
    mark_read(dataset=dataset, user=user, version=guidelines_for(dataset, user).version)


def test_a_release_exports_the_same_bytes_whatever_changes(dataset, add_image, write, moco, load, tmp_path):
    change_settings(dataset=dataset, **{name: f"First {name}" for name in PUBLISHING})
    add_image().labels.create(name="truck", xmin=1, ymin=2, xmax=30, ymax=40)
    caption = write("A truck on a road.")
    moco("release", dataset.slug, "v1.1", "--notes", "The first.")

    def exported(folder):
        for name in set(FORMATS) - {"coco-results"}:
            moco(
                "export",
                dataset.slug,
                folder / f"{name}.zip",
                "--format",
                name,
                "--release",
                "v1.1",
                "--with-images",
            )
        return tree(folder)

    before = exported(tmp_path / "before")
    change_settings(dataset=dataset, synthetic=True, **{name: f"Second {name}" for name in PUBLISHING})
    revise_caption(caption=caption, user=None, text="Changed since.")
    load({"b.jpg": 2, "b.csv": "file,class\nb.jpg,boat"}, into=dataset.slug)
    moco("split", dataset.slug, "--ratios=1,0,0")
    moco("release", dataset.slug, "v2")
    assert len(before) == 9 and exported(tmp_path / "after") == before


def test_the_card_has_the_name_version_notes_and_changes(dataset, add_image, moco, tmp_path):
    change_settings(dataset=dataset, name="Fields: <b> & 'more'", licence="CC BY 4.0")
    add_image("A truck.")
    moco("release", dataset.slug, "1.0")
    add_image("A van.", "A bus.")
    change_settings(dataset=dataset, licence="Ours, for research only")
    moco("release", dataset.slug, "1.1", "--notes", "More vans.")
    assert moco("export", dataset.slug, tmp_path, "--release", "1.1")["release"] == "1.1"
    _, front, card = (tmp_path / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(front).items() >= {"pretty_name": dataset.name, "license": "other"}.items()
    assert (
        card.startswith("\n# Fields: \\<b\\> \\& 'more'\n\nThis is version 1.1 of")
        and "    More vans.\n" in card
    )
    assert "since version 1.0\n\n- Image added: 1\n- Caption added: 2\n- Licence changed\n" in card
    croissant = json.loads((tmp_path / "croissant.json").read_bytes())
    assert (croissant["name"], croissant["version"]) == (dataset.name, "1.1")
    assert annotations(tmp_path)["info"]["version"] == "1.1"


def test_a_version_is_given_once(dataset, add_image, admin, signed_in, moco, tmp_path):
    client = signed_in(admin)

    def release(version):
        return client.post(
            reverse("api-releases", args=[dataset.slug]), {"version": version}, "application/json"
        )

    assert "no images" in release("1.0").json()["detail"]
    add_image("A truck.")
    assert release("1.0").json() == release("1.0").json() and release("../1").status_code == 400
    add_image("A van.")
    assert release("1.0").status_code == 409
    assert "Its releases are: 1.0" in moco("export", dataset.slug, tmp_path, "--release=2", status=1)["error"]

    page = reverse("releases", args=[dataset.slug])
    assert 'value="1.1"' in client.get(page).text
    refused = client.post(page, {"version": "1.0", "notes": "Typed notes"}).text
    assert "already a release 1.0" in refused and "Typed notes" in refused
    assert 'value="1.1" selected' in client.post(page, {"version": "1.1"}, follow=True).text
    form = {"format": "csv", "splits": "unassigned", "release": "1.1"}
    exported = client.post(reverse("export", args=[dataset.slug]), form, follow=True).text
    assert 'value="1.1" selected' in exported and "Release 1.1," in exported
    assert "Changes since 1.0" in client.get(page).text
    client.post(page, {"withdraw": dataset.releases.first().pk})
    assert dataset.releases.get().version == "1.0" and dataset.snapshots.count() == 2


def test_a_caption_records_the_guidelines_that_its_author_had_read(
    dataset, add_image, write, annotator, grid, moco, tmp_path
):
    images = [add_image() for _ in range(4)]
    write("Before any guidelines.")
    change_settings(dataset=dataset, guidelines="Be brief.")
    read_guidelines(dataset, annotator)
    write("Under the first.")
    change_settings(dataset=dataset, guidelines="Be  brief.\n")
    change_settings(dataset=dataset, guidelines="Name the colours.")
    write("Before reading the second.")
    read_guidelines(dataset, annotator)
    write("Under the second.")
    change_settings(dataset=dataset, guidelines="Nobody saw these.")
    assert [grid(guidelines=number) for number in range(4)] == [images[:1], images[1:3], images[3:], []]

    moco("export", dataset.slug, tmp_path)
    card = (tmp_path / "README.md").read_text()
    assert "version 2 (captions: 1)\n\n    Name the colours." in card
    assert "version 1 (captions: 2)\n\n    Be brief." in card and "Nobody saw" not in card

    returned = revise_caption(caption=images[1].captions.get(), user=None, status="returned", note="Colours?")
    write("A red truck, written again.")
    assert Caption.objects.get(pk=returned.pk).guidelines_version == 2


def test_the_upgrade_makes_the_guidelines_version_1(dataset, annotator, reviewer):
    dataset.guidelines = "Be brief."
    dataset.save()
    dataset.readings.create(user=annotator, text="Be brief.")
    dataset.readings.create(user=reviewer, text="Older ones.")
    import_module("datasets.migrations.0018_number_the_guidelines").number_the_guidelines(apps, None)
    dataset.refresh_from_db()
    assert (dataset.guidelines_version, dataset.guideline_versions.get().text) == (1, "Be brief.")
    assert [version_read_by(dataset, user) for user in (annotator, reviewer)] == [1, None]


def test_the_card_and_statistics_count_the_same_words(dataset, add_image, moco, tmp_path):
    add_image("A Su-25, low (over a field).", "The pilot's su-25 — 3.5 km “away”…", "公园 black/white")
    figures = Statistics(dataset)
    assert figures.words["su-25"] == 2 and len(figures.words) == 14
    moco("export", dataset.slug, tmp_path)
    expected = f"{figures.splits()[0].mean_words:.1f} words on average, and there are 14 different words"
    assert expected in (tmp_path / "README.md").read_text()


def test_only_a_template_caption_that_is_still_the_templates_exports_as_one(
    dataset, add_image, moco, reviewer, tmp_path
):
    for _ in range(3):
        add_image().labels.create(name="truck")
    moco("convert-labels", dataset.slug)
    approved, rewritten, restored = Caption.objects.order_by("image")
    revise_caption(caption=approved, user=reviewer, status="approved")
    for caption in (rewritten, restored):
        revise_caption(caption=caption, user=reviewer, text="A red truck at a gate.")
    revise_caption(caption=restored, user=reviewer, text=restored.text)
    moco("export", dataset.slug, tmp_path)
    origins = [caption["origin"] for caption in annotations(tmp_path)["annotations"]]
    assert origins == ["template", "template_edited", "template"]
    moco("convert-labels", dataset.slug)
    assert [len(image.captions) for image in current_images(dataset)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("written", "hub_id"),
    [
        ("CC-BY-4.0", "cc-by-4.0"),
        ("CC BY-NC-SA 4.0", "cc-by-nc-sa-4.0"),
        ("Creative Commons Attribution 4.0 International", "cc-by-4.0"),
        ("https://creativecommons.org/licenses/by-sa/4.0/", "cc-by-sa-4.0"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "cc0-1.0"),
        ("Apache License, Version 2.0", "apache-2.0"),
        ("ODbL-1.0", "odbl"),
        ("https://creativecommons.org/licenses/by/3.0/de/", "other"),
        ("CC-BY", "other"),
        ("Proprietary", "other"),
    ],
)
def test_a_licence_is_one_of_the_hubs_ids(written, hub_id):
    assert hub_licence(written) == hub_id

"""A page, the API and a command offer the same options."""

import pytest
from django.core.management import load_command_class
from django.urls import reverse

from captioning.evaluation.api import NewEvaluationSerializer
from datasets.core.options import options_in
from datasets.exports.api import NewExportSerializer
from datasets.exports.options import FORMATS
from datasets.exports.writers import LAYOUTS
from datasets.imports.api import NewImportSerializer
from datasets.models import Image
from datasets.splits.api import SplitSerializer
from tests.datasets.files import write
from worker.models import Job


@pytest.mark.parametrize(
    ("serializer", "commands"),
    [
        (NewImportSerializer, [("datasets", "import")]),
        (NewExportSerializer, [("datasets", "export")]),
        (SplitSerializer, [("datasets", "split")]),
        (NewEvaluationSerializer, [("captioning", "evaluate"), ("captioning", "score")]),
    ],
)
def test_each_option_has_a_flag_and_an_api_field(serializer, commands):
    names = {option.public_name for option in options_in(serializer.declared)}
    parsers = [load_command_class(app, name).create_parser("moco", name) for app, name in commands]
    assert all(parser.format_help() for parser in parsers)
    assert names <= {action.dest for parser in parsers for action in parser._actions}
    assert names <= serializer().fields.keys()


@pytest.mark.parametrize(
    ("page", "serializer", "unused"),
    [
        ("export", NewExportSerializer, set()),
        ("splits", SplitSerializer, {"group_by", "mix_clips"}),  # the dataset has no metadata
        ("leaderboard", NewEvaluationSerializer, set()),
    ],
)
def test_each_option_is_on_its_page(page, serializer, unused, dataset, add_image, admin, signed_in):
    add_image("A boat.")
    text = signed_in(admin).get(reverse(page, args=[dataset.slug])).text
    names = {option.attribute for option in options_in(serializer.declared) if option.in_form}
    assert {name for name in names if f'name="{name}"' not in text} == unused


def test_every_export_format_has_a_layout():
    assert tuple(LAYOUTS) == FORMATS


def test_the_command_can_set_a_blind_share_aside(moco, tmp_path):
    write(tmp_path / "photos", {f"{number}.jpg": number for number in range(10)})
    refusal = moco("import", "d", tmp_path / "photos", "--test-percent=101", status=1)
    assert refusal["error"] == "The test percent must be from 0 to 100, not 101."
    moco("import", "d", tmp_path / "photos", "--test-percent=30")
    assert Image.objects.filter(split="test").count() == 3


def test_the_page_previews_again_in_another_format(dataset, admin, signed_in, settings, tmp_path):
    settings.MOCO_IMPORT_ROOTS = [tmp_path]
    write(tmp_path / "photos", {"a.jpg": 1})
    client = signed_in(admin)
    report = client.post(reverse("import", args=[dataset.slug]), {"path": tmp_path / "photos"}).url
    client.post(report, {"format_name": "csv", "strict": "on", "tags": "sea, night"})
    options = Job.objects.first().params["options"]
    assert options["dry_run"] and options["strict"] and options["tags"] == ["sea", "night"]

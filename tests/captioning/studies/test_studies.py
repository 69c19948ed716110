import csv

import pytest
from django.urls import reverse

from captioning.metrics import JavaOptions, score_captions
from captioning.ml.registry import make_config
from captioning.studies.designs import DESIGNS
from captioning.studies.tables import Entry, as_markdown, score_entries
from captioning.training import fitting
from moco_common.errors import MocoError
from tests.tiny_models import TINY_RUN

ONE_SEED = [*TINY_RUN, "--set=epochs=1", "--seeds=1"]


@pytest.fixture(autouse=True)
def no_java(settings):
    settings.MOCO_JAVA = settings.MOCO_SPICE_JAVA = "no-such-java"


@pytest.mark.also_on_postgres
def test_a_study_resumes_and_shares_its_runs(demo, tiny_encoders, moco, monkeypatch, admin, signed_in):
    fit, extra_state = fitting.fit_model, []

    def fit_and_fail_once(model, *arguments):
        extra_state.append(model.method)
        if len(extra_state) == 3:
            raise MocoError("The power went.")
        fit(model, *arguments)

    monkeypatch.setattr(fitting, "fit_model", fit_and_fail_once)
    moco("study", "demo", "baselines", *ONE_SEED, status=1)
    result = moco("study", "demo", "baselines", *ONE_SEED)
    assert extra_state == ["clipcap", "capdec", "mae-gso", "mae-gso", "mae-pca"]
    labels = [row["label"] for row in result["rows"]]
    assert labels == ["ClipCap", "CapDec", "MAE-GSO", "MAE-PCA", "Retrieval", "One caption for all"]
    assert (result["split"], result["images"], set(result["unavailable"])) == ("test", 4, {"METEOR", "SPICE"})

    guides = moco("study", "demo", "guides", *ONE_SEED)
    assert len(extra_state) == 5 + 3
    assert [row["label"] for row in guides["rows"] if row["oracle"]] == ["Guide: reference"]
    assert "Guide: reference (oracle)" in signed_in(admin).get(reverse("study", args=[guides["study"]])).text


def test_a_study_that_tunes_never_reads_the_test_split(demo, tiny_encoders, moco, monkeypatch):
    demo.images.filter(split="test").delete()
    assert "test split, which has no captions" in moco("study", "demo", "baselines", status=1)["error"]
    del (variants := DESIGNS["grid"].variants.copy())[2:]
    monkeypatch.setitem(vars(DESIGNS["grid"]), "variants", variants)
    result = moco("study", "demo", "grid", *ONE_SEED)
    assert (result["split"], result["images"], len(result["rows"])) == ("validation", 2, 2)


def test_one_click_queues_a_study(demo, admin, signed_in, monkeypatch):
    monkeypatch.setattr("worker.sending.send_on_commit", lambda job: None)
    form = {"name": "ablation", "preset": "quick", "seeds": 3}
    study = signed_in(admin).post(reverse("studies", args=["demo"]), form, follow=True).context["study"]
    assert (study.name, study.job.queue, study.job.status) == ("ablation", "training", "queued")


def test_a_study_warns_of_what_weakens_it_and_downloads(demo, tiny_encoders, moco, admin, signed_in):
    twin = demo.images.filter(split="test").earliest("id")
    twin.sha256 = demo.images.filter(split="train").earliest("id").sha256
    twin.save()
    result = moco("study", "demo", "baselines", "--seeds=1", *TINY_RUN, "--set=warmup_steps=5000")
    client, url = signed_in(admin), reverse("study", args=[result["study"]])
    page = client.get(url).text
    assert [page.count(each) for each in ("Only 4 images", twin.name, "longer than the run")] == [1, 1, 1]
    lines = list(csv.DictReader(client.get(url, {"download": "csv"}).text.splitlines()))
    first, second = (row["scores"]["CIDEr"] for row in result["rows"][:2])
    assert float(lines[1]["CIDEr against ClipCap"]) == pytest.approx(second - first, abs=1e-6)


def test_bad_studies_are_refused_before_they_start(demo, moco):
    assert "cannot set 'epoch'" in moco("study", "demo", "grid", "--set=epoch=1", status=1)["error"]
    assert "cannot set 'epsilon'" in moco("study", "demo", "grid", "--set=epsilon=0.2", status=1)["error"]
    assert "from 1 to 20 seeds" in moco("study", "demo", "grid", "--seeds=0", status=1)["error"]
    assert not demo.studies.exists()


@pytest.mark.parametrize("name", DESIGNS)
def test_a_studys_rows_all_differ(name):
    variants = DESIGNS[name].variants
    assert len({make_config(each.method, changes=each.changes) for each in variants}) == len(variants)


def test_rows_average_their_seeds_and_are_compared_with_the_first():
    references = [["a red boat on the lake"], ["two trucks on a road"], ["one tower in the fog"]]
    right, wrong = [each[0] for each in references], ["a blue car"] * 3
    good, bad = (score_captions(run, references).scores["CIDEr"] for run in (right, wrong))
    rows = score_entries(
        [Entry("Mixed", [right, wrong]), Entry("Right", [right])], references, JavaOptions()
    )["rows"]
    assert rows[0]["cider_by_seed"] == [good, bad]
    assert rows[0]["scores"]["CIDEr"] == pytest.approx((good + bad) / 2)
    assert rows[1]["cider_against_first"]["difference"] == pytest.approx((good - bad) / 2)
    assert "| Right | 1.000 |" in as_markdown(rows)

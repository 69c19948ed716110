import csv
import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from captioning.evaluation.report import ClassReader
from captioning.metrics import tokenize
from captioning.models import Evaluation, ScoredImage
from datasets.edits.captions import revise_caption
from datasets.labels.wording import Wording
from datasets.models import Caption
from tests.tiny_models import TINY_RUN

NO_JAVA = "--metrics=bleu,rouge,cider"
BOARD = "/datasets/demo/evaluations/"
PYCOCOEVALCAP = {
    "Bleu_1": 0.579400,
    "Bleu_2": 0.404391,
    "Bleu_3": 0.278536,
    "Bleu_4": 0.190829,
    "METEOR": 0.195255,
    "ROUGE_L": 0.396253,
    "CIDEr": 0.599895,
}


@pytest.fixture
def without_java(settings):
    settings.MOCO_JAVA = settings.MOCO_SPICE_JAVA = "no-such-java"


@pytest.fixture
def score(moco, tmp_path):
    """Puts results, given as (image id, caption), on a dataset's leaderboard."""

    def run(dataset, results, name="outside"):
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps([{"image_id": key, "caption": text} for key, text in results]))
        return moco("score", path, dataset.slug, NO_JAVA)

    return run


def first_references(dataset):
    images = dataset.images.filter(split="test").order_by("id")
    return [(image.name, image.captions.earliest("id").text) for image in images]


@pytest.mark.slow
def test_score_gives_the_published_table(moco, real_data, java):
    result = moco("score", real_data / "metrics/results.json", real_data / "metrics/references.json")
    assert result["scores"] == pytest.approx(PYCOCOEVALCAP, abs=1e-6)
    assert list(result["unavailable"]) == ["SPICE"]


def test_score_without_java_gives_the_rest(moco, real_data, without_java):
    result = moco("score", real_data / "metrics/results.json", real_data / "metrics/references.json")
    expected = {name: score for name, score in PYCOCOEVALCAP.items() if name != "METEOR"}
    assert result["scores"] == pytest.approx(expected, abs=1e-6)
    assert "Install a Java runtime" in result["unavailable"]["METEOR"]


def test_score_names_what_it_cannot_use(moco, tmp_path):
    path = tmp_path / "results.json"
    assert "No such file" in moco("score", path, path, status=1)["error"]
    path.write_text('[{"image_id": 1, "caption": "A car."}]')
    assert "neither a file nor a dataset" in moco("score", path, "nowhere", status=1)["error"]
    moco("score", path, path, "--metrics=blue", status=2)


def test_scores_are_sliced_by_metadata_with_the_worst_first(demo, score):
    (bad, _), *good = first_references(demo)
    for image in demo.images.filter(split="test"):
        image.attributes.create(name="weather", value="fog" if image.name == bad else "sun")
    score(demo, [(bad, "zzz"), *good])
    fog, sun = Evaluation.objects.get(label__contains="outside").result["by_metadata"]
    assert (fog["label"], fog["images"], fog["scores"]["CIDEr"]) == ("weather=fog", 1, 0)
    assert (sun["label"], sun["images"]) == ("weather=sun", len(good))
    assert sun["scores"]["Bleu_1"] == pytest.approx(1)


@pytest.mark.also_on_postgres
def test_a_model_joins_the_board_beside_retrieval_and_people(demo, moco, tiny_encoders, admin, signed_in):
    model = moco("train", "demo", "--method=clipcap", *TINY_RUN)["model"]
    moco("precaption", "demo", "--model=retrieval", "--split=val")
    result = moco("evaluate", "demo", "--model", model, NO_JAVA)
    low, high = result["intervals"]["CIDEr"]
    assert low <= result["scores"]["CIDEr"] <= high
    evaluation = Evaluation.objects.get(pk=result["evaluation"])
    assert (evaluation.decoding["beams"], evaluation.seed, evaluation.images.count()) == (2, 0, 4)
    assert evaluation.scorer_version
    assert "chosen on only 2 validation images" in signed_in(admin).get(f"/models/{model}/").text

    rows = signed_in(admin).get(BOARD).context["rows"]
    assert {row.evaluation.captioner for row in rows if row.rank} == {str(model), "retrieval"}
    assert (rows[-1].rank, rows[-1].evaluation.source) == (None, "people")

    again = moco("evaluate", "demo", "--model", model, "--snapshot", result["snapshot"], NO_JAVA)
    assert again["scores"] == result["scores"]
    assert len(signed_in(admin).get(BOARD).context["rows"]) == 3


@pytest.mark.also_on_postgres
def test_a_result_warns_of_what_flatters_it(demo, moco, tiny_encoders, admin, signed_in):
    twin = demo.images.filter(split="test").earliest("id")
    twin.sha256 = demo.images.filter(split="train").earliest("id").sha256
    twin.save()
    twin.captions.update(suggestion_model="retrieval")
    result = moco("evaluate", "demo", "--model=retrieval", NO_JAVA)
    warnings = " ".join(result["warnings"])
    for expected in ("Only 4 images", "learned from 1 of these 4", twin.name, "5 of the 20 references"):
        assert expected in warnings
    assert result["scores_without_learned"].keys() == result["scores"].keys()

    client = signed_in(admin)
    page = client.get(BOARD)
    assert not any(row.rank for row in page.context["rows"])
    rest = f"{result['scores_without_learned']['CIDEr']:.3f}"
    assert f"CIDEr {rest} on the 3 that it did not learn from" in page.text
    for suffix in ("csv", "md", "tex"):
        text = client.get(BOARD, {"download": suffix}).text
        assert "learned from 1 of these 4" in text and f"its CIDEr is {rest}" in text
    listed = client.get("/api/v1/datasets/demo/evaluations/").json()["results"]
    assert [row["scores_without_learned"] for row in listed] == [None, result["scores_without_learned"]]


@pytest.mark.also_on_postgres
def test_an_outside_file_reports_its_ids_and_is_not_ranked_when_partial(demo, score):
    first, second, third, _ = first_references(demo)
    result = score(demo, [first, (first[0], "Again."), (second[0], ""), third, (77, "Stray.")])
    warnings = " ".join(result["warnings"])
    for expected in ("no result, left out of the scores: 1", "(77)", "more than one result", "empty caption"):
        assert expected in warnings
    evaluation = Evaluation.objects.get(pk=result["evaluation"])
    assert evaluation.unranked_because == "partial"
    assert evaluation.images.get(caption="").score == 0


def test_downloaded_captions_score_the_same_when_uploaded(demo, score, admin, signed_in, without_java):
    result, client = score(demo, first_references(demo)), signed_in(admin)
    content = client.get(f"/evaluations/{result['evaluation']}/?download=json").content
    page = client.post(
        BOARD, {"split": "test", "file": SimpleUploadedFile("<b>mine.json", content)}, follow=True
    )
    assert page.context["result"]["scores"] == result["scores"]
    assert "METEOR unavailable" in page.text and "<b>mine" not in page.text


def test_a_scorer_that_dies_leaves_the_rest(demo, tiny_encoders, moco, settings):
    settings.MOCO_JAVA = "false"
    result = moco("evaluate", "demo", "--model=retrieval")
    assert "ended with status 1" in result["unavailable"]["METEOR"]
    assert "CIDEr" in result["scores"] and "METEOR" not in result["scores"]


def test_a_first_evaluation_starts_java_once_for_all_its_rows(demo, tiny_encoders, moco, settings, tmp_path):
    starts, program = tmp_path / "starts", tmp_path / "java"
    # Each caption matches nothing, and has as many words as the request for it has characters.
    answer = "{ print length($0), 1" + ", 0" * 21 + " }"
    program.write_text(f"#!/bin/sh\necho started >> {starts}\nawk '{answer}'\n")
    program.chmod(0o755)
    settings.MOCO_JAVA = str(program)
    for split in ("val", "test"):  # Retrieval joins the board once the vectors are cached.
        moco("precaption", "demo", "--model=retrieval", f"--split={split}")
    moco("evaluate", "demo", "--model=labels", "--metrics=meteor")
    assert starts.read_text() == "started\n"
    assert [each.result["scores"]["METEOR"] for each in Evaluation.objects.all()] == [0, 0, 0]
    for row in ScoredImage.objects.all():
        fields = [" ".join(tokenize(text)) for text in (*row.references, row.caption)]
        assert row.statistics["METEOR"][0] == len(" ||| ".join(["SCORE", *fields]))


@pytest.mark.also_on_postgres
def test_scores_on_changed_references_are_kept_apart(demo, score, admin, signed_in):
    old = score(demo, first_references(demo), "old")["evaluation"]
    revise_caption(caption=Caption.objects.filter(image__split="test").latest("id"), user=None, text="Other.")
    new = score(demo, first_references(demo), "new")["evaluation"]
    client = signed_in(admin)
    assert [row.evaluation.label for row in client.get(BOARD).context["rows"] if row.rank] == ["new"]
    assert "different references" in client.get(f"{BOARD}compare/?first={old}&second={new}").text


def test_a_comparison_finds_a_real_difference_and_no_false_one(dataset, add_image, score, admin, signed_in):
    for number in range(12):
        add_image(f"thing{number} beside other{number} today", split="test")
    truth = first_references(dataset)
    good = score(dataset, truth, "good")["evaluation"]
    bad = score(dataset, [(name, "something else") for name, _ in truth], "bad")["evaluation"]
    near = score(dataset, [*truth[1:], (truth[0][0], "something else")], "near")["evaluation"]
    client, url = signed_in(admin), f"/datasets/{dataset.slug}/evaluations/compare/"
    assert client.get(f"{url}?first={bad}&second={good}").context["winner"].label == "good"
    close = client.get(f"{url}?first={good}&second={near}").context
    assert close["winner"] is None
    assert [one.image.name for one, _ in close["extremes"][0][1]] == [truth[0][0]]


def test_template_captions_are_judged_by_the_class_they_name(
    dataset, add_image, moco, score, admin, signed_in
):
    for name in ("F16", "F16", "F18", "Mig31"):
        add_image(split="test").labels.create(name=name)
    moco("convert-labels", dataset.slug)
    always = "this image includes an f-16 fighting falcon aircraft"
    result = score(dataset, [(name, always) for name, _ in first_references(dataset)])
    assert result["class_accuracy"] == 0.5
    text = (
        signed_in(admin).get(f"/evaluations/{result['evaluation']}/?download=csv").content.decode("utf-8-sig")
    )
    accuracy = {row["Label"]: row["Class accuracy"] for row in csv.DictReader(io.StringIO(text))}
    assert accuracy == {"F16": "1.0", "F18": "0.0", "Mig31": "0.0"}


def test_captions_made_from_true_labels_are_never_ranked(demo, moco):
    result = moco("evaluate", "demo", "--model=labels", NO_JAVA)
    assert Evaluation.objects.get(pk=result["evaluation"]).unranked_because == "oracle"
    assert "true labels" in result["warnings"][1]


def test_the_longest_class_name_wins():
    reader = ClassReader(Wording(False, "{labels}"), ["dog", "hot dog", "cat"])
    assert reader.named("Two hot dogs and a catalogue.") == {"hot dog"}


def test_an_uploaded_caption_is_scored_as_it_was_written(demo, score):
    (image_id, _), *others = first_references(demo)
    result = score(demo, [(image_id, "A cafe\u0301 by a\0 road."), *others])
    stored = Evaluation.objects.get(pk=result["evaluation"]).images.values_list("caption", flat=True)
    assert "A cafe\u0301 by a road." in stored


def test_two_results_files_of_one_name_both_stay_on_the_board(demo, score, admin, signed_in):
    score(demo, first_references(demo))
    score(demo, [(name, "A road.") for name, _ in first_references(demo)])

    def labels():
        return [row.evaluation.label for row in signed_in(admin).get(BOARD).context["rows"] if row.rank]

    assert labels() == ["outside", "outside (2)"]
    demo.evaluations.filter(source="file").update(label="outside")  # as release 0.1.0 stored them
    assert labels() == ["outside", "outside"]


def test_identical_captions_compare_as_equal_when_one_file_is_partial(demo, score, admin, signed_in):
    truth = first_references(demo)
    whole = score(demo, truth, "whole")["evaluation"]
    partial = score(demo, truth[:3], "partial")
    query = {"first": whole, "second": partial["evaluation"]}
    client = signed_in(admin)
    cider = client.get("/api/v1/datasets/demo/evaluations/compare/", query).json()["metrics"]["CIDEr"]
    assert cider["first"] == cider["second"] == pytest.approx(partial["scores"]["CIDEr"])
    page = client.get(f"{BOARD}compare/", query)
    assert [pairs for _, pairs in page.context["extremes"]] == [[], []]
    assert (
        "partial: Images with references" in client.get(f"{BOARD}compare/", query | {"download": "md"}).text
    )


def test_a_download_has_the_chosen_columns_and_no_unranked_best(demo, score, admin, signed_in):
    truth = first_references(demo)
    score(demo, truth[:3], "partial")
    better = score(demo, [*truth[:2], *((name, "A road.") for name, _ in truth[2:])], "better")
    score(demo, [(name, "A road.") for name, _ in truth], "worse")
    client = signed_in(admin)
    assert 'name="column" value="BLEU-4"' in client.get(BOARD).text
    text = client.get(BOARD, {"download": "tex", "column": ["BLEU-4", "CIDEr"]}).text
    assert "Model & BLEU-4 & CIDEr \\\\" in text
    [bold] = [line for line in text.splitlines() if "textbf" in line]
    assert bold.startswith("better") and f"textbf{{{100 * better['scores']['CIDEr']:.1f}}}" in bold
    assert "no column “Blue”" in client.get(BOARD, {"download": "tex", "column": "Blue"}).text

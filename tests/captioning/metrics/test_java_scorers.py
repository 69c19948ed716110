import os
import shutil
import zipfile
from pathlib import Path

import psutil
import pytest

from captioning.metrics import (
    JavaOptions,
    fetch_spice_jars,
    meteor,
    score_captions,
    spice,
    unavailable_metrics,
)
from captioning.metrics.spice import CORENLP_JARS
from moco_common.errors import MocoError

CANDIDATES = ["a dog runs", "", "a cat"]
REFERENCES = [["a dog runs"], ["a bird"], ["the cat sits"]]
SPICE = """
if "-Xinternalversion" in sys.argv:
    sys.exit(print("OpenJDK for linux-amd64 JRE (VERSION)"))
assert "-Duser.language=en" in sys.argv and "site-packages" not in os.getcwd()
requests = json.load(open("in.json"))
answers = [{"image_id": r["image_id"], "scores": {"All": {"f": len(r["test"]) / 10}}} for r in requests]
json.dump(answers[::-1], open(sys.argv[sys.argv.index("-out") + 1], "w"))
"""


@pytest.fixture
def jars(tmp_path):
    for name in CORENLP_JARS:
        (tmp_path / name).touch()
    return tmp_path


@pytest.fixture
def spice_jars():
    if not os.environ.get("TEST_SPICE_JARS"):
        pytest.skip("TEST_SPICE_JARS is not set")
    return Path(os.environ["TEST_SPICE_JARS"])


def has_ended(pid):
    try:
        process = psutil.Process(pid)
        psutil.wait_procs([process], timeout=1)
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("time.sleep(600)", "stopped after 2 seconds"),
        ("sys.exit('java.lang.OutOfMemoryError')", "OutOfMemoryError"),
        ("print('nonsense')", "did not answer"),
    ],
)
def test_a_failing_scorer_leaves_no_process_and_the_rest_report(stand_in_java, tmp_path, ending, cause):
    pids = tmp_path / "pids"
    program = stand_in_java(
        f"child = subprocess.Popen(['sleep', '600'])\n"
        f"open({str(pids)!r}, 'w').write(f'{{os.getpid()}} {{child.pid}}')\n{ending}"
    )
    result = score_captions(
        CANDIDATES, REFERENCES, ["METEOR", "CIDEr"], java=JavaOptions(program, time_limit=2)
    )
    assert cause in result.unavailable["METEOR"]
    assert list(result.scores) == ["CIDEr"]
    assert [has_ended(int(pid)) for pid in pids.read_text().split()] == [True, True]


@pytest.mark.slow
def test_line_breaks_and_separators_do_not_shift_meteor(java):
    candidates = ["a dog\r\nruns", "", "<!x ||| y> ||| \u2028", "the cat sits"]
    references = [["a dog\nruns"], ["a bird"], ["fish", "<!z ||| w>"], ["the cat sits"]]
    scores = score_captions(candidates, references, ["METEOR"]).per_image["METEOR"]
    assert [scores[0], scores[1], scores[3]] == pytest.approx([1, 0, 1])


@pytest.mark.slow
def test_meteor_runs_from_a_folder_with_a_space_and_an_accent(java, tmp_path, monkeypatch):
    installed, moved = meteor.bundled_jar("meteor/meteor-1.5.jar"), tmp_path / "mes données"
    moved.mkdir()
    (moved / "data").symlink_to(installed.parent / "data")
    monkeypatch.setattr(meteor, "bundled_jar", lambda _: Path(shutil.copy(installed, moved)))
    result = score_captions(["a red car"], [["a red car"]], ["METEOR"])
    assert (result.unavailable, result.scores) == ({}, {"METEOR": 1})


def test_spice_answers_are_matched_by_id(stand_in_java, jars):
    options = JavaOptions(spice_java=stand_in_java(SPICE.replace("VERSION", "1.8.0_392")), spice_jars=jars)
    assert score_captions(CANDIDATES, REFERENCES, ["SPICE"], java=options).per_image == {"SPICE": [1, 0, 0.5]}


def test_spice_that_writes_nothing_is_unavailable(stand_in_java, jars):
    options = JavaOptions(stand_in_java("pass"), spice_jars=jars)
    assert (
        "did not write"
        in score_captions(CANDIDATES, REFERENCES, ["SPICE"], java=options).unavailable["SPICE"]
    )


@pytest.mark.slow
def test_the_real_spice_scores_tuples_by_kind(java, spice_jars):
    candidates, references = (
        ["two red cars on a road", "a blue boat"],
        [["two red cars on a road"], ["a red boat"]],
    )
    result = score_captions(candidates, references, ["SPICE"], java=JavaOptions(spice_jars=spice_jars))
    assert (result.unavailable, result.per_image) == ({}, {"SPICE": [1, 0.5]})
    parts = {"object": 1, "attribute": 0.5, "relation": 1, "count": 1, "colour": 0.5}
    assert spice.part_scores(result.statistics["SPICE"]) == parts


def test_each_missing_piece_has_its_remedy(stand_in_java, jars, monkeypatch):
    monkeypatch.setattr(spice, "SYSTEM_JARS", jars)
    too_new = stand_in_java(SPICE.replace("VERSION", "17.0.2"))
    assert "Install a Java runtime" in unavailable_metrics(JavaOptions(str(jars / "absent")))["METEOR"]
    assert "fetch-spice" in unavailable_metrics(JavaOptions(too_new))["SPICE"]
    assert "librhino-java" in unavailable_metrics(JavaOptions(too_new, spice_jars=jars))["SPICE"]
    (jars / "rhino-1.7.15.jar").touch()
    assert unavailable_metrics(JavaOptions(too_new, spice_jars=jars)) == {}


def test_fetching_keeps_the_two_jars(tmp_path):
    source = tmp_path / "corenlp.zip"
    with pytest.raises(MocoError, match="on another machine"):
        fetch_spice_jars(tmp_path / "jars", url=source.as_uri())
    with zipfile.ZipFile(source, "w") as archive:
        for name in [*CORENLP_JARS, "other.jar"]:
            archive.writestr(f"corenlp/{name}", name)
    fetch_spice_jars(tmp_path / "jars", url=source.as_uri())
    assert {jar.read_text() for jar in (tmp_path / "jars").iterdir()} == set(CORENLP_JARS)


@pytest.mark.slow
def test_spice_scores_several_captions_of_one_image_as_its_own_main_class_does(spice_jars):
    cars, dog = ["two red cars on a road", "a car parked near a tree"], ["a dog runs on the grass"]
    candidates = ["two red cars near a tree", "a brown dog", "a bus on a road"]
    rows = spice.statistics(candidates, [cars, dog, cars], JavaOptions(spice_jars=spice_jars))
    assert rows[:, 0] == pytest.approx([2 / 3, 0.4, 0.2])
    assert spice.part_scores(rows[:1]) == pytest.approx(
        {"object": 0.8, "attribute": 1, "relation": 0, "count": 1, "colour": 1}
    )

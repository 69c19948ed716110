import pytest

from captioning.metrics import align_results, read_results
from moco_common.errors import MocoError


def test_ids_that_do_not_pair_up_are_reported():
    results = [("1", "first"), ("1", "second"), ("002", " "), ("9", "stray")]
    aligned = align_results(results, {"1": ["a"], "2": ["b"], "3": ["c"]})
    assert (aligned.candidates, aligned.references) == (["first", " "], [["a"], ["b"]])
    assert (aligned.missing, aligned.extra, aligned.repeated, aligned.empty) == (["3"], ["9"], ["1"], ["2"])
    assert len(aligned.warnings) == 4


def test_results_for_other_images_are_refused():
    with pytest.raises(MocoError, match="ids 7; the references have 1"):
        align_results([("7", "a")], {"1": ["a"]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_encodings(encoding):
    assert read_results('[{"image_id": 7.0, "caption": "café"}]'.encode(encoding)) == [("7", "café")]


def test_json_lines():
    lines = b'{"image_id": 1, "caption": "a"}\r\n\r\n{"image_id": 2, "caption": "b"}\r\n'
    assert read_results(lines) == [("1", "a"), ("2", "b")]
    with pytest.raises(MocoError, match="at line 4, column 2"):
        read_results(lines + b"{")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[{", "not valid JSON"),
        (b"", "should be a list"),
        (b"[]", "should be a list"),
        (b'[{"caption": "a"}]', "entry 1 has no “image_id”"),
        (b'[{"image_id": 1, "caption": ["a"]}]', "no “caption” text"),
        pytest.param(b"[" * 100_000, "can be read", id="deep"),
    ],
)
def test_bad_files_name_the_cause(content, cause):
    with pytest.raises(MocoError, match=cause):
        read_results(content)

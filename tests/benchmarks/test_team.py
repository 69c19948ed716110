import json

import pytest

from benchmarks.team import MEASURES, read_peer, table

REPORT = {
    "cpus": 2,
    "import": {"seconds": 12.5, "load_1m": [0.1, 0.9]},
    "data_manager": {"first_page": {"n": 20, "p50_ms": 140.0}},
    "export_json": {"seconds": 18.0},
    "one_client": {"next": {"p50_ms": 100.0}, "submit": {"p50_ms": 60.0}},
    "browser": {"accept": {"submit_to_ready": {"p50_ms": 300.0}}},
    "concurrent_flat_out": {"successful_submits_per_s": 5.0},
    "after_sqlite_analyze": {"caption_filter": {"p50_ms": 170.0}},
}
OURS = dict.fromkeys(MEASURES, 10.0)


def peer(tmp_path, report):
    (tmp_path / "peer.json").write_text(json.dumps(report))
    return read_peer(tmp_path / "peer.json")


def test_the_peers_report_gives_each_measure(tmp_path):
    assert peer(tmp_path, REPORT) == {
        "submit to next image": 300,
        "claim and submit": 160,
        "submits a second": 5,
        "list page": 140,
        "text search": 170,
        "import": 12.5,
        "export": 18,
    }


def test_a_ratio_is_printed_only_where_the_peer_was_measured(tmp_path):
    _, browser, claim, rate, *_ = table(OURS, peer(tmp_path, REPORT | {"browser": {"failed": "Timeout"}}))
    assert browser.endswith("not measured")
    assert (claim.split()[-3:], rate.split()[-3:]) == (["16.0", "20", "MISSED"], ["2.0", "20", "MISSED"])
    *_, imported, _ = table(OURS | {"import": 1}, peer(tmp_path, REPORT))
    assert imported.split()[-2:] == ["12.5", "10"]
    header, browser, *_ = table(OURS, {})
    assert (header.split(), browser.split()[-2:]) == (["ours"], ["10.0", "ms"])


def test_another_kind_of_file_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="none of the peer's figures"):
        peer(tmp_path, {"import": 3})

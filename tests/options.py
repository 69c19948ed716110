"""The order in which tests run, and what CI does about a skipped test."""

import os
from pathlib import Path

import pytest

NO_REAL_DATA = "MOCO_TEST_DATA is not set"


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="a skipped test fails, unless it only lacks the real data"
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Slow tests go first, so that no worker is still busy with one when the others have finished."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip") and not lacks_real_data(report):
        report.outcome = "failed"
        report.longrepr = f"Skipped: {report.longrepr[-1]}"
    return report


def pytest_terminal_summary(terminalreporter):
    left_out = [
        report.nodeid for report in terminalreporter.stats.get("skipped", []) if lacks_real_data(report)
    ]
    if left_out:
        terminalreporter.section(f"Left out, because {NO_REAL_DATA}")
        terminalreporter.line("\n".join(sorted(left_out)))


def lacks_real_data(report):
    return report.longrepr[-1].endswith(NO_REAL_DATA)


@pytest.fixture
def real_data():
    if not os.environ.get("MOCO_TEST_DATA"):
        pytest.skip(NO_REAL_DATA)
    return Path(os.environ["MOCO_TEST_DATA"])

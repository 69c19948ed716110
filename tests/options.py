"""The order in which tests run, and CI's option that fails a skipped test."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="a skipped test fails")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Slow tests go first, so that no worker is still busy with one when the others have finished."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr[-1]}"
    return report

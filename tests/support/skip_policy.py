"""A pytest plugin that turns skips into failures when the environment variable CI is set.

Otherwise a machine without the sample data or a system package would pass without running the
tests that need them. A test that needs a privilege, which cannot be installed, is exempted with
`@pytest.mark.may_skip_in_ci`.
"""

import os

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "may_skip_in_ci: a skip is not a failure when CI is set")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if not item.get_closest_marker("may_skip_in_ci"):
        _fail_if_skipped_in_ci(report)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    report = yield
    _fail_if_skipped_in_ci(report)
    return report


def _fail_if_skipped_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{reason}. Skips are failures because CI={os.environ['CI']} is set."

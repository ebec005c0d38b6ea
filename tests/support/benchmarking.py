"""Helpers that several benchmarks share."""

import time

from tests.support.server import run_rubricator


def measure_seconds(function, *arguments, **options):
    start_time = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start_time


def run_successful_command(*arguments, **settings):
    result = run_rubricator(*arguments, **settings)
    assert result.returncode == 0, result.stderr


def download_response(client, url):
    """Receive the response body without decompressing or parsing it."""
    with client.stream("GET", url) as response:
        response.raise_for_status()
        for _ in response.iter_raw():
            pass

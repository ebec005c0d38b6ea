import threading
import time

import pytest

from models.errors import OutageError
from tests.support.in_process_server import InProcessServer
from tests.support.mock_iiif_server import MockIiifServer, MockResponse
from tests.support.pages import render_word_page, render_word_pages
from tests.support.server import wait_until
from workers.ingest.volume_processor import VolumeProcessor

CLASSIFY_ONLY = {"steps": ["classify"], "material": "print"}
sqlite_only = pytest.mark.parametrize("database_url", [None])


def test_pause_resume_cancel_and_retry(server, library):
    library.latency = 0.3
    ingest_id = server.submit_ingest(
        library.add_volume("v", [render_word_page("apple")] * 60), **CLASSIFY_ONLY
    )

    def get_done_count():
        return server.get_progress(ingest_id)["pages"]["done"]

    def post_action(action):
        return server.client.post(f"/api/ingests/{ingest_id}/{action}")

    wait_until(get_done_count)
    assert server.client.get(server.get_progress(ingest_id)["volumes"][0]["manifest"]).is_success
    assert post_action("pause").json()["paused"]
    time.sleep(1.5)
    request_count, done_count = len(library.requests), get_done_count()
    time.sleep(1)
    assert (len(library.requests), get_done_count()) == (request_count, done_count)

    post_action("resume")
    wait_until(lambda: get_done_count() > done_count)
    assert post_action("cancel").json()["state"] == "cancelled"
    assert get_done_count() < 60
    assert post_action("pause").status_code == 400

    library.latency = 0
    post_action("retry")
    assert server.wait_for_ingest(ingest_id)["pages"] == {
        "total": 60,
        "done": 60,
        "failed": 0,
        "skipped": 0,
    }


def test_rate_limited_host_does_not_delay_other_hosts(server, library):
    with MockIiifServer() as rate_limited_host:
        rate_limited_host.inject_fault("/images/", 429, times=None, headers={"Retry-After": "600"})
        sources = [
            iiif_server.add_volume("v", render_word_pages(3))
            for iiif_server in (rate_limited_host, library)
        ]
        ingest_id = server.submit_ingest(*sources, **CLASSIFY_ONLY)
        wait_until(lambda: server.get_progress(ingest_id)["pages"]["done"] == 3)
        (host,) = wait_until(
            lambda: (server.get_progress(ingest_id)["estimate"] or {}).get("hosts")
        )
        assert (host["host"], host["pages"]) == (rate_limited_host.url.removeprefix("http://"), 3)
        assert 400 < host["paused_seconds"] <= 600
        assert server.get_progress(ingest_id)["pages"]["failed"] == 0
        server.client.post(f"/api/ingests/{ingest_id}/cancel")


def test_volume_deleted_during_ingest_stays_deleted(server, library):
    library.latency = 0.3
    ingest_id = server.submit_ingest(
        library.add_volume("v", [render_word_page("apple")] * 30), **CLASSIFY_ONLY
    )
    (volume,) = wait_until(lambda: server.get_progress(ingest_id)["volumes"])
    wait_until(lambda: library.image_requests)
    server.client.delete(f"/api/volumes/{volume['id']}").raise_for_status()
    assert server.wait_for_ingest(ingest_id)["errors"] == []
    assert 0 < len(library.image_requests) < 25
    assert server.client.get(volume["manifest"]).status_code == 410


def test_classification_runs_first_if_large_images_are_rate_limited(library):
    images = [render_word_page("apple").resize((1500, 2100))] * 2
    sources = [library.add_volume(name, images) for name in ("a", "b", "c")]
    with InProcessServer(host_limits="127.0.0.1/large=1") as server:
        ingest_id = server.submit_ingest(*sources, material="print", languages=["eng"])

        def are_all_pages_classified():
            volumes = server.get_progress(ingest_id)["volumes"]
            manifests = [server.client.get(volume["manifest"]).text for volume in volumes]
            return sum(manifest.count("Class score") for manifest in manifests) == 6

        wait_until(are_all_pages_classified)
        progress = server.get_progress(ingest_id)
        assert progress["pages"]["done"] <= 1
        wait_until(
            lambda: ((server.get_progress(ingest_id)["estimate"] or {}).get("seconds") or 0) > 240,
            30,
        )


def test_page_retried_while_volume_is_running_is_processed(server, library):
    resume_event = threading.Event()
    server.before_call = lambda *_: resume_event.wait(60)
    library.inject_fault("/images/v/0/", 404, times=None)
    ingest_id = server.submit_ingest(library.add_volume("v", render_word_pages(2)), **CLASSIFY_ONLY)
    wait_until(lambda: server.get_progress(ingest_id)["pages"]["failed"])
    library.clear_faults()
    server.client.post(f"/api/ingests/{ingest_id}/retry").raise_for_status()
    resume_event.set()
    assert server.wait_for_ingest(ingest_id)["pages"] == {
        "total": 2,
        "done": 2,
        "failed": 0,
        "skipped": 0,
    }


@sqlite_only
def test_rate_limited_redirect_target_does_not_delay_other_sources(server, library):
    with MockIiifServer() as rate_limited_host:
        rate_limited_host.inject_fault("/", 429, times=None, headers={"Retry-After": "600"})
        redirect = MockResponse(302, headers={"Location": f"{rate_limited_host.url}/manifest"})
        resolver_urls = [
            library.add_document(f"ark/{number}", lambda _: redirect) for number in range(8)
        ]
        ingest_id = server.submit_ingest(
            *resolver_urls, library.add_volume("v", render_word_pages(1)), **CLASSIFY_ONLY
        )
        wait_until(lambda: server.get_progress(ingest_id)["pages"]["done"], 30)
        assert server.get_progress(ingest_id)["sources_waiting"] == 8


@sqlite_only
def test_concurrent_volumes_per_host_are_limited_across_ingests(server, library, monkeypatch):
    resume_event, started_processors = threading.Event(), []
    server.before_call = lambda *_: resume_event.wait(60)
    run_next_pass = VolumeProcessor.run_next_pass

    def record_start(processor):
        started_processors.append(processor)
        return run_next_pass(processor)

    monkeypatch.setattr(VolumeProcessor, "run_next_pass", record_start)
    ingest_ids = [
        server.submit_ingest(library.add_volume(f"v{index}", render_word_pages(1)), **CLASSIFY_ONLY)
        for index in range(12)
    ]
    wait_until(lambda: all(server.get_progress(ingest_id)["volumes"] for ingest_id in ingest_ids))
    wait_until(lambda: len(started_processors) >= 6)
    time.sleep(0.5)
    concurrent_count = len(started_processors)
    resume_event.set()
    assert concurrent_count == 6
    assert {server.wait_for_ingest(ingest_id)["pages"]["done"] for ingest_id in ingest_ids} == {1}


@sqlite_only
def test_outage_is_retried_with_exponential_backoff(server, library, monkeypatch):
    monkeypatch.setattr("workers.ingest.backoff._INITIAL_BACKOFF_SECONDS", 0.3)
    attempt_times = []

    def fail_five_times(*_):
        attempt_times.append(time.monotonic())
        if len(attempt_times) < 6:
            raise OutageError("The scheduler did not respond.")

    server.before_call = fail_five_times
    progress = server.run_ingest(library.add_volume("v", render_word_pages(1)), **CLASSIFY_ONLY)
    assert progress["pages"]["done"] == 1
    assert attempt_times[5] - attempt_times[4] > 1.5

"""Syncs, Change Discovery streams and webhooks."""

import base64
import hmac
import json

import pytest

from app.services import webhooks
from app.settings import load_settings
from models.errors import SetupError
from tests.support.changing_library import Leaf, build_book
from tests.support.in_process_server import InProcessServer
from tests.support.mock_iiif_server import MockResponse
from tests.support.server import run_rubricator, wait_until
from tests.support.volume_client import VolumeClient, get_changes, import_text, run_sync

sqlite_only = pytest.mark.parametrize("database_url", [None])
KEY = b"a key that the receiver knows"


class WebhookReceiver:
    """Verifies each signature as Standard Webhooks specifies. `statuses` are answered first."""

    def __init__(self, library):
        self.url = library.add_document("hook?key=1", self._handle_request)
        self.messages, self.statuses = [], []

    def get_settings(self):
        return {
            "webhook_url": self.url,
            "webhook_secret": f"whsec_{base64.b64encode(KEY).decode()}",
        }

    def wait_for_event(self, ingest_id):
        def find_event():
            events = (event for _, event in self.messages if event["data"]["id"] == ingest_id)
            return next(events, None)

        return wait_until(find_event)

    def _handle_request(self, request):
        message_id, timestamp = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        digest = hmac.digest(KEY, f"{message_id}.{timestamp}.".encode() + request.body, "sha256")
        assert request.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
        self.messages.append((message_id, json.loads(request.body)))
        return MockResponse(self.statuses.pop(0) if self.statuses else 200)


def test_repository_is_followed_with_webhook_for_each_change(database_url, library):
    library.has_etags, receiver = True, WebhookReceiver(library)
    hours, psalter = build_book("hours", "ash beech"), build_book("psalter", "cedar")
    collection_url = library.add_collection("all", [hours_url := library.publish_book(hours)])
    with InProcessServer(database_url=database_url, **receiver.get_settings()) as server:

        def sync_changes():
            event = receiver.wait_for_event(run_sync(server)["id"])
            assert (event["type"], event["data"]["state"]) == ("sync.ended", "done")
            assert event["data"]["errors"] == []
            return get_changes(event["data"])

        progress = import_text(server, collection_url)
        assert receiver.wait_for_event(progress["id"])["type"] == "ingest.ended"
        volume = VolumeClient(server, progress)
        line_url = volume.correct_line(1, "line")

        library.statuses.clear()
        assert sync_changes() == {}
        assert [status for path, status in library.statuses if "hook" not in path] == [304, 304]

        library.add_collection("all", [hours_url, psalter_url := library.publish_book(psalter)])
        assert sync_changes() == {"psalter": "added"}
        assert {step.name for job in server.pop_page_jobs() for step in job.steps} == {"ocr"}

        hours.rescan_leaf(1, scale=1.5)
        library.publish_book(hours)
        assert sync_changes() == {"hours": "changed"}
        assert (len(server.pop_page_jobs()), volume.list_canvases()[1]["width"]) == (1, 900)

        hours.path, hours.image_prefix = "v3/hours.json", "iiif/3"
        library.add_redirect(hours_url, hours_url := library.publish_book(hours))
        library.add_collection("all", [hours_url, psalter_url])
        assert sync_changes() == {"hours": "moved"}

        library.add_collection("all", [psalter_url])
        library.inject_fault("/v3/hours.json", 410, times=None)
        assert (sync_changes(), volume.is_public()) == ({"hours": "withdrawn"}, False)
        (withdrawn,) = volume.get_json("/api/sync")["withdrawn"]
        assert (withdrawn["id"], withdrawn["status"]) == (volume.id, 410)
        assert "HTTP 410" in server.client.get("/ingests").text
        assert sync_changes() == {}

        library.clear_faults()
        assert (sync_changes(), volume.is_public()) == ({"hours": "restored"}, True)
        assert volume.get_json(line_url)["body"]["value"] == "corrected line"


@sqlite_only
def test_sync_keeps_choices_and_gives_new_members_collection_options(server, library):
    urls = [library.publish_book(build_book(name, "ash")) for name in ("published", "deleted")]
    progress = import_text(server, library.add_collection("all", urls), public=False)
    published, deleted = (VolumeClient(server, progress, index) for index in range(2))
    server.client.patch(f"/api/volumes/{published.id}", json={"public": True})
    server.client.delete(f"/api/volumes/{deleted.id}")
    library.publish_book(build_book("published", "ash beech"))
    library.add_collection("all", [*urls, library.publish_book(build_book("new", "cedar"))])
    progress = run_sync(server)
    assert get_changes(progress) == {"published": "changed", "new": "added"}
    assert (published.is_public(), VolumeClient(server, progress, 1).is_public()) == (True, False)

    library.requests.clear()
    assert (run_sync(server)["volumes"], library.image_requests) == ([], [])
    library.inject_fault("/published/", 500, times=None)
    assert (len(run_sync(server)["errors"]), published.is_public()) == (1, True)
    assert server.client.post("/api/sync", json={"sources": [urls[1]]}).status_code == 400
    assert server.client.post("/api/sync", headers={"Authorization": ""}).status_code == 401


def publish_stream(library, activities):
    """Serve (type, URL) pairs as a stream with two activities a page and a time for each."""
    links = [{"id": f"{library.url}/stream/{n}"} for n in range((len(activities) + 1) // 2)]
    for number, link in enumerate(links):
        items = [
            {"type": kind, "object": {"id": url, "type": "Manifest"}}
            | {"endTime": f"2026-01-{index + 1:02}T00:00:00Z"}
            for index, (kind, url) in enumerate(activities)
            if index // 2 == number
        ]
        page = link | {"type": "OrderedCollectionPage", "orderedItems": items}
        library.add_document(f"stream/{number}", page | {"prev": number and links[number - 1]})
    return library.add_document("stream", {"type": "OrderedCollection", "last": links[-1]})


def test_change_discovery_stream_is_followed_from_its_cursor(server, library):
    books = [build_book(name, "ash", "image canvas label") for name in ("a", "b", "c", "d")]
    a, b, c, d = map(library.publish_book, books)
    activities = [("Create", a), ("Create", f"{library.url}/gone"), ("Create", b)]
    activities += [("Delete", f"{library.url}/gone"), ("Create", c)]
    progress = import_text(server, publish_stream(library, activities))
    assert get_changes(progress) == dict.fromkeys("abc", "added")

    books[0].leaves = [Leaf("beech")]
    library.publish_book(books[0])
    del library.documents["/b/manifest.json"]
    publish_stream(library, [*activities, ("Update", a), ("Delete", b), ("Create", d)])
    library.inject_fault("/a/manifest.json", 500, times=None)
    library.requests.clear()
    assert get_changes(run_sync(server)) == {"b": "withdrawn", "d": "added"}
    assert not {"/stream/0", "/c/manifest.json"} & {request.path for request in library.requests}

    library.clear_faults()
    assert get_changes(run_sync(server)) == {"a": "changed"}
    assert VolumeClient(server, progress).list_leaf_names() == ["beech"]


def test_schedule_starts_syncs(library):
    with InProcessServer(sync_hours=0.0003) as server:
        import_text(
            server, library.add_collection("all", [library.publish_book(build_book("a", "ash"))])
        )
        library.add_collection("all", [library.publish_book(build_book("b", "beech"))])
        wait_until(lambda: server.client.get("/api/volumes").json()["total"] == 2)


def test_failed_webhook_is_retried_with_same_id_and_body(library, monkeypatch):
    monkeypatch.setattr(webhooks, "RETRY_DELAYS_SECONDS", (0, 0, 0))
    receiver = WebhookReceiver(library)
    receiver.statuses = [500, 302]
    with InProcessServer(**receiver.get_settings()) as server:
        first, second = (server.run_ingest(f"{library.url}/{name}") for name in "ab")
        assert receiver.wait_for_event(second["id"])["data"]["state"] == "failed"
        wait_until(lambda: len(receiver.messages) == 4)
    attempts = [message for message in receiver.messages if message[1]["data"]["id"] == first["id"]]
    assert len(attempts) > 1
    assert all(attempt == attempts[0] for attempt in attempts)


def test_sync_command_reports_changes_and_guards_its_webhook(library):
    receiver, book = WebhookReceiver(library), build_book("hours", "ash")
    with InProcessServer() as server:
        import_text(server, library.publish_book(book))
    del library.documents["/hours/manifest.json"]
    # `localhost` is this test's own server too, but it is not on the allowlist.
    settings = receiver.get_settings() | {
        "webhook_url": receiver.url.replace("127.0.0.1", "localhost")
    }
    result = run_rubricator("sync", allow_hosts="127.0.0.1", **settings)
    assert result.returncode == 0, result.stderr
    assert "hours: withdrawn (private)" in result.stderr
    assert ("webhook for ingest" in result.stderr, receiver.messages) == (True, [])


def test_webhook_url_requires_secret(monkeypatch):
    monkeypatch.setenv("RUBRICATOR_WEBHOOK_URL", "https://library.example/hook")
    with pytest.raises(SetupError, match="RUBRICATOR_WEBHOOK_SECRET"):
        load_settings()

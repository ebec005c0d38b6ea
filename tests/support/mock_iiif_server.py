"""A mock IIIF server on loopback, with fault injection.

    with MockIiifServer(latency=0.2) as library:
        url = library.add_volume("hours", [image, path], presentation=2, canvas_scale=0.5)
        library.inject_fault("/hours/1/", status=503, times=2)

Page N (from 0) of volume NAME has the service `/images/NAME/N` and the canvas `/NAME/canvas/N`.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.image_service import MockImage, MockImageService, RejectedRequestError


@dataclass
class RecordedRequest:
    path: str
    headers: dict  # Names in lower case.
    time: float
    body: bytes = b""


@dataclass
class MockResponse:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class _InjectedFault:
    path_part: str
    times: float
    response: MockResponse | None
    delay: float
    truncate: bool


class MockIiifServer:
    def __init__(self, latency=0.0, tls=None):
        """Serve HTTPS if `tls`, a server-side `SSLContext`, is given."""
        self.latency = latency
        self.requests = []
        self.max_concurrent_requests = 0
        self.documents = {}  # By path; a dict can be edited in place until it is requested.
        self.services = {}  # By path.
        self._images, self._faults, self._active_request_count = {}, [], 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._server = _MockHttpServer(("127.0.0.1", 0), _MockRequestHandler)
        self._server.library = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def image_requests(self):
        return [request for request in self.requests if request.path.endswith(".jpg")]

    def add_document(self, path, content):
        """Serve a dict as JSON, bytes or text verbatim, or the response of a handler function."""
        path = "/" + path.lstrip("/")
        self.documents[path] = content
        return self.url + path

    def add_image(self, path, image, **options):
        """Serve a PIL image, a `Path` or encoded bytes. `options` go to `MockImageService`."""
        if id(image) not in self._images:
            self._images[id(image)] = MockImage(image)
        path = "/" + path.lstrip("/")
        self.services[path] = MockImageService(self.url + path, self._images[id(image)], **options)
        return self.services[path]

    def add_volume(
        self,
        name,
        images,
        *,
        presentation=3,
        api=3,
        canvas_scale=1.0,
        declared_scale=1.0,
        label=None,
        extras=None,
        **options,
    ):
        """Return the manifest's URL; the manifest is `documents["/NAME/manifest.json"]`.

        `api=None` gives static images. Canvases are `canvas_scale` times the image size, and images
        declare `declared_scale` times their size (`None`: no size). `extras` are merged into the
        manifest.
        """
        base, canvases = f"{self.url}/{name}", []
        for number, image in enumerate(images):
            service = self.add_image(f"images/{name}/{number}", image, api=api or 2, **options)
            size = service.picture.size
            body = {"format": "image/jpeg", **_scale_size(size, declared_scale)}
            if api:
                body["service"] = (
                    [service.build_reference()] if presentation == 3 else service.build_reference()
                )
            canvas = (_build_v3_canvas if presentation == 3 else _build_v2_canvas)(
                f"{base}/canvas/{number}", f"p. {number + 1}", service.get_full_url(), body
            )
            canvases.append(canvas | _scale_size(size, canvas_scale))
        manifest = _build_resource(presentation, "Manifest", f"{base}/manifest.json", label or name)
        if presentation == 3:
            manifest["items"] = canvases
        else:
            manifest["sequences"] = [{"@type": "sc:Sequence", "canvases": canvases}]
        document = _build_context(presentation) | manifest | (extras or {})
        return self.add_document(f"{name}/manifest.json", document)

    def add_collection(self, name, urls, *, presentation=3, extras=None):
        """Return the collection's URL. Members ending in `collection.json` are collections."""
        members = [
            _build_resource(
                presentation, "Collection" if url.endswith("collection.json") else "Manifest", url
            )
            for url in urls
        ]
        collection = _build_resource(
            presentation, "Collection", f"{self.url}/{name}/collection.json", name
        )
        collection["items" if presentation == 3 else "members"] = members
        document = _build_context(presentation) | collection | (extras or {})
        return self.add_document(f"{name}/collection.json", document)

    def inject_fault(
        self, path_part, status=None, *, times=1, body=b"", headers=None, delay=0.0, truncate=False
    ):
        """Make the next `times` requests (`None`: all) whose path contains `path_part` fail.

        They are delayed by `delay` seconds, then get `status`, `body` and `headers` instead of the
        normal response. With `truncate`, the connection closes halfway through the body.
        """
        response = MockResponse(status, body, headers or {}) if status else None
        self._faults.append(
            _InjectedFault(path_part, times or float("inf"), response, delay, truncate)
        )

    def clear_faults(self):
        self._faults.clear()

    def _handle_request(self, request):
        with self._lock:
            self.requests.append(request)
            self._active_request_count += 1
            self.max_concurrent_requests = max(
                self.max_concurrent_requests, self._active_request_count
            )
            fault = next((f for f in self._faults if f.times and f.path_part in request.path), None)
            if fault:
                fault.times -= 1
        try:
            self._closed.wait(self.latency + (fault.delay if fault else 0))
            return (fault and fault.response) or self._build_response(request), bool(
                fault and fault.truncate
            )
        finally:
            with self._lock:
                self._active_request_count -= 1

    def _build_response(self, request):
        if (content := self.documents.get(request.path)) is not None:
            return content(request) if callable(content) else _build_document_response(content)
        if service := self.services.get(request.path.removesuffix("/info.json")):
            return _build_document_response(service.build_info())
        path, *parameters = request.path.rsplit("/", 4)
        if path not in self.services:
            return MockResponse(404)
        try:
            return MockResponse(
                200,
                self.services[path].render_image(*parameters),
                _build_content_type("image/jpeg"),
            )
        except RejectedRequestError as error:
            return MockResponse(error.args[0])


class _MockHttpServer(ThreadingHTTPServer):
    request_queue_size = 128


class _MockRequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        library = self.server.library
        if library._closed.is_set():
            self.close_connection = True
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        response, truncate = library._handle_request(
            RecordedRequest(self.path, headers, time.monotonic(), body)
        )
        self.send_response(response.status)
        default_headers = {"Content-Length": len(response.body), "Access-Control-Allow-Origin": "*"}
        for name, value in (default_headers | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.body[: len(response.body) // 2] if truncate else response.body)
        self.close_connection |= truncate

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def _build_content_type(media_type):
    return {"Content-Type": media_type}


def _build_document_response(content):
    if isinstance(content, dict | list):
        return MockResponse(
            200, json.dumps(content).encode(), _build_content_type("application/json")
        )
    return MockResponse(200, content.encode() if isinstance(content, str) else content)


def _scale_size(size, scale):
    return {"width": round(size[0] * scale), "height": round(size[1] * scale)} if scale else {}


def _build_context(presentation):
    return {"@context": f"http://iiif.io/api/presentation/{presentation}/context.json"}


def _build_resource(presentation, resource_type, url, label="Untitled"):
    if presentation == 3:
        return {"id": url, "type": resource_type, "label": {"none": [label]}}
    return {"@id": url, "@type": f"sc:{resource_type}", "label": label}


def _build_v3_canvas(url, label, image_url, body):
    painting = {"id": f"{url}/painting", "type": "Annotation", "motivation": "painting"}
    painting |= {"body": {"id": image_url, "type": "Image", **body}, "target": url}
    page = {"id": f"{url}/page", "type": "AnnotationPage", "items": [painting]}
    return _build_resource(3, "Canvas", url, label) | {"items": [page]}


def _build_v2_canvas(url, label, image_url, body):
    painting = {"@type": "oa:Annotation", "motivation": "sc:painting", "on": url}
    painting["resource"] = {"@id": image_url, "@type": "dctypes:Image", **body}
    return _build_resource(2, "Canvas", url, label) | {"images": [painting]}

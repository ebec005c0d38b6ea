"""Every JSON response under /api has a schema in OpenAPI, and real responses conform to it."""

import io
import json
from collections import defaultdict

import jsonschema_rs
import pytest
from fastapi import Response
from sqlalchemy import insert

from app.context import AppContext
from app.server.application import create_app
from app.settings import Settings
from store.page_contents import save_machine_classification
from store.pages import list_pages
from store.schema.core_tables import page_features
from tests.support.books_of_hours import add_book
from tests.support.classifier_images import extract_class_features
from tests.support.pages import render_word_page
from tests.support.server import TOKEN
from tests.support.user_edits import create_user_edits
from workers.pipeline.classification import classify_page

CSV_ONLY_PATHS = {"/api/collections/{collection}/texts.csv", "/api/volumes/{volume}/summary.csv"}


@pytest.fixture
def context(tmp_path):
    authority_file = tmp_path / "authority.csv"
    authority_file.write_text("name,uri\nPlymouth,https://authority.example/1\n")
    app_context = AppContext(Settings(token=TOKEN, authority=str(authority_file)))
    app_context.set_listen_url("http://testserver")
    yield app_context
    app_context.database.close()


def get_json_schemas(document):
    """Map each `(method, path)` under /api that responds with a body to its JSON schema."""
    return {
        (method.upper(), path): response["content"].get("application/json", {}).get("schema", {})
        for path, path_item in document["paths"].items()
        if path.startswith("/api/") and path not in CSV_ONLY_PATHS
        for method, operation in path_item.items()
        for status, response in operation["responses"].items()
        if status.startswith("2") and status != "204"
    }


def list_untyped_operations(document):
    def is_typed(schema):
        if schema.get("type") == "array":
            return schema["items"] == {"type": "string"} or is_typed(schema["items"])
        name = schema.get("$ref", "").rpartition("/")[2]
        return bool(document["components"]["schemas"].get(name, {}).get("properties"))

    return [key for key, schema in get_json_schemas(document).items() if not is_typed(schema)]


def test_every_api_response_has_schema(context):
    document = create_app(context).openapi()
    assert len(get_json_schemas(document)) >= 45
    assert list_untyped_operations(document) == []


@pytest.mark.parametrize("return_type", [Response, dict, dict[str, int], list[dict], str])
def test_route_without_schema_is_detected(context, return_type):
    def get_untyped() -> return_type: ...

    app = create_app(context)
    app.get("/api/untyped")(get_untyped)
    assert list_untyped_operations(app.openapi()) == [("GET", "/api/untyped")]


class ValidatingClient:
    """Validates each response against its schema, in which undeclared keys are errors."""

    def __init__(self, client, headers):
        self.client, self.headers = client, headers
        self.document = client.get("/openapi.json").json()
        self.schemas = get_json_schemas(self.document)
        self.path_values = {}
        self.bodies = defaultdict(list)
        for schema in self.document["components"]["schemas"].values():
            if "properties" in schema:
                schema["additionalProperties"] = False

    def send_request(self, method, path, **options):
        url = path.format(**self.path_values)
        response = self.client.request(method, url, headers=self.headers, **options)
        assert response.is_success, (path, response.text)
        operation = self.document["paths"][path][method.lower()]
        assert str(response.status_code) in operation["responses"], path
        self.validate_body(self.schemas[method, path], response.json())
        self.bodies[method, path].append(response.json())
        return response.json()

    def validate_body(self, schema, body):
        root_schema = schema | {"components": self.document["components"]}
        jsonschema_rs.Draft202012Validator(root_schema).validate(body)

    def list_always_empty_arrays(self):
        """Return the top-level arrays whose item schema no response has exercised."""
        item_counts = defaultdict(int)
        for (_, path), bodies in self.bodies.items():
            for body in bodies:
                for key, value in body.items() if isinstance(body, dict) else [(path, body)]:
                    if isinstance(value, list):
                        item_counts[key] += len(value)
        return {key for key, count in item_counts.items() if not count}


def store_page_features(context, volume):
    model = context.model_registry.get_model("classifier", "manuscript")
    with context.database.write() as connection:
        for page in list_pages(connection, volume):
            features = extract_class_features("text", page.position)
            connection.execute(insert(page_features), {"page_id": page.id, "features": features})
            save_machine_classification(connection, page.id, classify_page(None, features, model))


@pytest.mark.timeout(600)
def test_responses_conform_to_their_schemas(context, client, admin_headers):
    volume = create_user_edits(context, client, admin_headers)
    store_page_features(context, volume)
    api = ValidatingClient(client, admin_headers)
    send_request, values = api.send_request, api.path_values
    values |= {"volume": volume, "page": 1, "line": 2, "action": "pause"}
    values["collection"] = send_request("GET", "/api/collections")[0]["id"]
    (merged,) = send_request("GET", "/api/entities", params={"q": "Cook"})["entities"]
    (place,) = send_request("GET", "/api/entities", params={"q": "Plymouth"})["entities"]
    values["entity"] = place["id"]
    send_request("PATCH", "/api/entities/{entity}", json={"name": "Plymouth"})

    # No runner is attached, so this URL is never requested.
    sources = {"sources": ["https://library.example/manifest"]}
    send_request("POST", "/api/ingests", json=sources)
    url_list = {"file": ("urls.txt", b"https://library.example/other")}
    send_request("POST", "/api/ingests/upload", files=url_list, data={"options": json.dumps({})})
    values["ingest"] = send_request("POST", "/api/volumes/{volume}/reprocess")["id"]
    send_request("POST", "/api/ingests/{ingest}/{action}")

    for method, path in api.schemas:
        if method == "GET" and path not in ("/api/search", "/api/comparison"):
            send_request(method, path)
    for query in ("Plymouth", "Plymoth", "Voyage"):
        send_request("GET", "/api/search", params={"q": query})
    send_request("GET", "/api/search/autocomplete", params={"q": "ply"})

    page_path = "/api/volumes/{volume}/pages/{page}"
    sentence = send_request("GET", "/api/entities/review")["sentences"][0]
    confirmation = {key: sentence[key] for key in ("revision", "start", "end")}
    values["page"] = sentence["page"]
    send_request("POST", f"{page_path}/names/confirm", json=confirmation)

    values["entity"] = merged["id"]
    variant = send_request("GET", "/api/entities/{entity}")["variants"][0]
    split = send_request("POST", "/api/entities/{entity}/split", json={"variants": [variant["id"]]})
    send_request("POST", "/api/entities/{entity}/merge", json={"entities": [split["id"]]})

    values["page"] = 1
    send_request("POST", f"{page_path}/lines", json={"text": "Finis", "box": [100, 900, 200, 40]})
    send_request("PUT", f"{page_path}/lines/{{line}}", json={"text": "in the Resolution"})
    send_request("DELETE", f"{page_path}/lines/{{line}}")
    mention = {"type": "ORG", "start": 0, "end": 2}
    values["name"] = send_request("POST", f"{page_path}/names", json=mention)["names"][0]["id"]
    send_request("PUT", f"{page_path}/names/{{name}}", json=mention | {"type": "PER"})
    send_request("DELETE", f"{page_path}/names/{{name}}")
    send_request(
        "POST", "/api/labels", json={"label": "text", "pages": [{"volume": volume, "page": 1}]}
    )
    alto = client.get(f"/iiif/{volume}/canvas/1/alto").content
    send_request("PUT", f"{page_path}/text", content=alto)
    archive = client.get(f"/iiif/{volume}/export/alto").content
    send_request("PUT", "/api/volumes/{volume}/text", content=archive)
    send_request("POST", "/api/review/fine-tune", json={"volume": volume})
    send_request("POST", "/api/review/retrain", json={"classifier": "manuscript"})

    image = io.BytesIO()
    render_word_page("apple").save(image, "PNG")
    send_request("POST", "/api/classify", content=image.getvalue())
    assert send_request("POST", "/api/ocr", params={"lang": "eng"}, content=image.getvalue())[
        "lines"
    ]
    assert send_request("POST", "/api/entities", json={"text": "Mr. William Smith of London"})[
        "entities"
    ]

    values["volume"], other_book = (add_book(context, label) for label in ("Hours A", "Hours B"))
    sections_path, span = "/api/volumes/{volume}/sections", {"first_page": 1, "last_page": 1}
    send_request("GET", "/api/volumes/{volume}/similar")
    send_request("GET", "/api/comparison", params={"volume": [values["volume"], other_book]})
    send_request("POST", sections_path, json={"section": "calendar", **span})
    values["section"] = send_request("GET", sections_path)["sections"][0]["id"]
    send_request("PUT", sections_path + "/{section}", json={"section": "calendar", **span})
    send_request("DELETE", sections_path + "/{section}")
    values |= {"volume": volume, "name": "poems"}
    send_request("PUT", "/api/references/{name}", files={"files": ("a.txt", "many words " * 9)})
    send_request("GET", "/api/references")
    send_request("DELETE", "/api/references/{name}")

    send_request("POST", "/api/collections", json={"label": "Logs"})
    send_request("PATCH", "/api/collections/{collection}", json={"label": "Journals"})
    send_request("PATCH", "/api/volumes/{volume}", json={"public": False})
    send_request("POST", "/api/sync")
    send_request("POST", "/api/tokens", json={"name": "reviewer"})

    assert api.bodies.keys() == api.schemas.keys(), "Add a request for the new route."
    string_arrays = {"errors", "/api/volumes/{volume}/repairs"}
    assert api.list_always_empty_arrays() <= {
        *string_arrays,
        "organisations",
        "other",
        "unplaced",
        "withdrawn",
    }


@pytest.mark.parametrize(
    ("url", "status"),
    [("/api/tokens", 401), ("/api/volumes/unknown", 404), ("/api/volumes?limit=0", 422)],
)
def test_errors_conform_to_default_schema(client, url, status):
    api = ValidatingClient(client, {})
    responses = api.document["paths"]["/api/volumes"]["get"]["responses"]
    assert responses.keys() == {"200", "default"}
    response = client.get(url)
    assert response.status_code == status
    api.validate_body(
        responses["default"]["content"]["application/json"]["schema"], response.json()
    )

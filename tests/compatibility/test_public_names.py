"""Every name that a release published or stored must exist in all later releases.

`release-VERSION.json` lists the names by kind. New names may be added; a listed name is removed
only with an upgrade step in the changelog. The names are collected from outside the program, so
that no rename of a Python symbol can change this test along with the product.
"""

import json
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.cli.command_table import cli
from app.settings import Settings
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.pages import render_word_pages
from tests.support.server import ServerProcess

RELEASES = sorted(Path(__file__).parent.glob("release-*.json"))
KINDS = ("commands", "settings", "routes", "responses", "metrics", "stored_keys", "step_versions")
OUTDATED_VERSIONS = {
    "entities: historical #",
    'ocr: reading 2 (eng); asked [["eng"],null,null,false]',
}
"""Steps that the next ingest repeats on purpose. `entities` finds saints; `ocr` more text."""
DATA_KEYED_OBJECTS = re.compile(r"\.(scores|facets\.\w+)\.")
"""Objects whose keys are data, such as class labels, and not names."""


def list_key_paths(value, path=""):
    if isinstance(value, list):
        return {key_path for item in value for key_path in list_key_paths(item, path)}
    if isinstance(value, dict) and not DATA_KEYED_OBJECTS.search(f"{path}."):
        paths = {f"{path}.{key}": item for key, item in value.items()}
        return set(paths).union(*map(list_key_paths, paths.values(), paths, strict=True))
    return set()


def list_commands(*command):
    help_text = CliRunner().invoke(cli, [*command, "--help"]).stdout
    options, _, subcommands = help_text.partition("\nOptions:")[2].partition("\nCommands:")
    declarations = re.findall(r"^  (-\S.*?)(?:  |$)", options, re.MULTILINE)
    flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(declarations))
    names = {" ".join((*command, flag)) for flag in flags}
    for subcommand in re.findall(r"^  (\S+)", subcommands, re.MULTILINE):
        names |= list_commands(*command, subcommand)
    return names


def list_routes(openapi):
    schemas, names = openapi["components"]["schemas"], set()
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            parameters = [parameter["name"] for parameter in operation.get("parameters", ())]
            for body in operation.get("requestBody", {}).get("content", {}).values():
                schema_name = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
                parameters += schemas.get(schema_name, {}).get("properties", ())
            names |= {route, *(f"{route} {parameter}" for parameter in parameters)}
    return names


def list_response_keys(client, openapi, identifiers):
    names = set()
    for path, operations in openapi["paths"].items():
        parameters = set(re.findall(r"{(\w+)}", path))
        if "get" in operations and parameters <= identifiers.keys():
            response = client.get(path.format(**identifiers), params={"q": "Caxton"})
            if response.is_success and "json" in response.headers["content-type"]:
                names |= list_key_paths(response.json(), f"{path} ")
    return names


def list_stored_keys(database):
    names = set()
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
        for row in database.execute(f"SELECT * FROM {table}"):
            for column, value in dict(row).items():
                names.add(f"{table}.{column}")
                with suppress(TypeError, ValueError):
                    names |= list_key_paths(json.loads(value), f"{table}.{column}")
    return names


def list_step_versions(database):
    """Hashes and version numbers are masked: they identify model files and Tesseract's build."""
    return {
        f"{step}: {re.sub(r'\b[0-9a-f]{8,}\b|\d+(\.\d+)+', '#', version)}"
        for (steps,) in database.execute("SELECT steps FROM pages")
        for step, version in json.loads(steps).items()
    }


def create_content(server, library):
    """Ingest a volume and make one edit of each kind. Return the ids for route parameters."""
    manifest_url = library.add_volume("voyage", render_word_pages(2))
    ingest = server.run_ingest(manifest_url, languages=["eng"], material="print", public=True)

    def send_request(method, path, body=None):
        response = server.client.request(method, path, json=body).raise_for_status()
        return response.content and response.json()

    volume = send_request("GET", "/api/volumes")["volumes"][0]["id"]
    send_request("PUT", f"/api/volumes/{volume}/pages/1/lines/1", {"text": "The ship left"})
    labeled_pages = [{"volume": volume, "page": 2}]
    send_request("POST", "/api/labels", {"label": "plate", "pages": labeled_pages})
    canvas = send_request("GET", f"/iiif/{volume}/manifest")["items"][0]["id"]
    note = {"type": "Annotation", "target": canvas, "body": {"value": "Caxton's press"}}
    send_request("POST", f"/iiif/{volume}/annotations/", note)
    entity, other = send_request("GET", "/api/entities")["entities"][:2]
    send_request("PATCH", f"/api/entities/{other['id']}", {"name": "Renamed"})
    collection = send_request("POST", "/api/collections", {"label": "Voyages"})["id"]
    send_request("PUT", f"/api/collections/{collection}/members/{volume}")
    send_request("POST", "/api/tokens", {"name": "cataloguer"})
    identifiers = {"volume": volume, "collection": collection, "ingest": ingest["id"]}
    return identifiers | {"entity": entity["id"], "page": 1, "line": 1, "version": 1}


def collect_names(data_directory):
    with MockIiifServer() as library, ServerProcess(data_dir=data_directory) as server:
        identifiers = create_content(server, library)
        openapi = server.client.get("/openapi.json").json()
        response_keys = list_response_keys(server.client, openapi, identifiers)
        metrics = re.findall(r"^# TYPE (rubricator\w+)", server.client.get("/metrics").text, re.M)
    with closing(sqlite3.connect(data_directory / "rubricator.db")) as database:
        database.row_factory = sqlite3.Row
        return {
            "commands": list_commands(),
            "settings": set(Settings.model_fields),
            "routes": list_routes(openapi),
            "responses": response_keys,
            "metrics": set(metrics),
            "stored_keys": list_stored_keys(database),
            "step_versions": list_step_versions(database),
        }


@pytest.fixture(scope="module")
def current_names(tmp_path_factory):
    return collect_names(tmp_path_factory.mktemp("data"))


@pytest.mark.parametrize("kind", KINDS)
def test_released_names_still_exist(current_names, kind):
    released = {name for path in RELEASES for name in json.loads(path.read_bytes())[kind]}
    assert released
    assert sorted(released - current_names[kind] - OUTDATED_VERSIONS) == []

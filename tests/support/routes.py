"""The routes that an application declares in its OpenAPI description."""

import re

PUBLIC_WRITE_PATHS = {"/sign-in", "/sign-out"}


def list_routes(client, *methods):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method, path) for path in paths for method in paths[path] if method in methods]


def list_write_routes(client):
    write_routes = list_routes(client, "post", "put", "patch", "delete")
    assert len(write_routes) > 25
    return [(method, path) for method, path in write_routes if path not in PUBLIC_WRITE_PATHS]


def fill_path(path, **values):
    parameters = {"action": "pause", "layer": "lines"} | values
    return re.sub(r"\{(\w+)\}", lambda match: parameters.get(match[1], "1"), path)

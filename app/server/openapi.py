"""Add the schemas of msgspec responses and of errors to the OpenAPI document."""

from typing import Any, override

import msgspec
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from app.schemas import ErrorResponse
from app.server.responses import TypedRoute


class TypedApi(FastAPI):
    """Generates the schemas on the first request for the document, so startup pays nothing."""

    @override
    def openapi(self) -> dict[str, Any]:
        # The base class caches the document, and these edits are idempotent.
        document = super().openapi()
        typed_routes = [
            route
            for context in iter_route_contexts(self.routes)
            if isinstance(route := context.original_route, TypedRoute) and route.json_type
        ]
        (error_schema, *schemas), components = msgspec.json.schema_components(
            [ErrorResponse, *(route.json_type for route in typed_routes)],
            ref_template="#/components/schemas/{name}",
        )
        for route, schema in zip(typed_routes, schemas, strict=True):
            for method in route.methods or ():
                responses = document["paths"][route.path_format][method.lower()]["responses"]
                content = responses[str(route.status_code or 200)]["content"]
                content["application/json"] = {"schema": schema}

        # The error handlers replace FastAPI's validation error format with `ErrorResponse`.
        for path_item in document["paths"].values():
            for operation in path_item.values():
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = {
                    "description": "Error",
                    "content": {"application/json": {"schema": error_schema}},
                }
        document["components"]["schemas"].pop("HTTPValidationError", None)
        document["components"]["schemas"].pop("ValidationError", None)
        document["components"]["schemas"] |= components
        return document

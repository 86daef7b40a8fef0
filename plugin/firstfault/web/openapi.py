"""The API's description, in OpenAPI 3.1."""

from importlib.metadata import version
from typing import Any, get_type_hints

import msgspec

from firstfault.serve.guard import PROBES
from firstfault.web.api import ROUTES, Refusal

PATH = "/api/v1/openapi.json"


def description() -> dict[str, Any]:
    answers = [get_type_hints(route.answer)["return"] for route in ROUTES]
    types = [Refusal, *answers, *(route.body for route in ROUTES if route.body)]
    found, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    content = {kind: {"application/json": {"schema": schema}} for kind, schema in zip(types, found, strict=True)}
    paths: dict[str, dict[str, Any]] = {}
    for route, answer in zip(ROUTES, answers, strict=True):
        parameters: list[dict[str, Any]] = [
            {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
        ]
        parameters *= "{id}" in route.path
        if route.query:
            fields = msgspec.json.schema(route.query)["$defs"][route.query.__name__]["properties"]
            parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "summary": route.answer.__doc__,
            "parameters": parameters,
            "responses": {
                "200": {"description": "Done.", "content": content[answer]},
                "default": {"description": "Refused, with the cause.", "content": content[Refusal]},
            },
            **({"requestBody": {"required": True, "content": content[route.body]}} if route.body else {}),
            **({"security": []} if route.path in PROBES else {}),
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "firstfault", "version": version("firstfault")},
        "servers": [{"url": "../.."}],
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }

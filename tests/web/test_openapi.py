"""The API, held to its OpenAPI description."""

import json

import jsonschema
import pytest
import requests
from msgspec.structs import replace

from firstfault.base.time import format_time
from firstfault.incidents.engine import Update
from firstfault.web import openapi, site
from stories import Sidecar
from telemetry import at

DESCRIPTION = openapi.description()


def closed(schema):
    """It allows no field that it does not describe."""
    return schema | {"additionalProperties": False} if "properties" in schema else schema


@pytest.fixture(scope="module")
def api(fault):
    """A function that asks a sidecar with three incidents, checks the answer against the description, and gives it."""
    sidecar = Sidecar(token="reader", otlp_token="sender")
    (verdict,) = sidecar.play(fault[1], until=340).incidents
    for number, kind in enumerate(("cpu", "disk"), 1):
        time = format_time(at(1000 * number))
        later = replace(verdict, id=kind, kind=kind, severity="warning", started_at=time, ended_at=time)
        sidecar.live.history.note([Update(later, "")], {})
    sidecar.play(fault[1], 340, 350)
    components = {"schemas": {name: closed(each) for name, each in DESCRIPTION["components"]["schemas"].items()}}

    def check(value, described):
        jsonschema.validate(value, described["content"]["application/json"]["schema"] | {"components": components})

    def ask(path, body=None, token="reader", id=verdict.id, **query):
        operation = DESCRIPTION["paths"][path][method := "get" if body is None else "post"]
        assert query.keys() <= {each["name"] for each in operation["parameters"]}
        url, headers = f"http://{address}{path.format(id=id)}", {"Authorization": f"Bearer {token}"}
        answer = requests.request(method, url, params=query, json=body, headers=headers, timeout=30)
        check(answer.json(), operation["responses"].get(str(answer.status_code), operation["responses"]["default"]))
        if answer.ok and body:
            check(body, operation["requestBody"])
        return answer

    with sidecar.listening() as address:
        ask.address, ask.first = address, verdict.id
        yield ask


def test_it_is_served_and_describes_every_route(api):
    served = requests.get(f"http://{api.address}{openapi.PATH}", auth=("", "reader"), timeout=30).json()
    assert served == json.loads(json.dumps(DESCRIPTION))
    routes = site.application(Sidecar().live, bytes).router.routes()
    real = {(each.resource.canonical, each.method.lower()) for each in routes if each.method != "HEAD"}
    described = {(path, method) for path, methods in served["paths"].items() for method in methods}
    assert {path for path, _ in real - described} == {"/", "/metrics", openapi.PATH}
    assert described <= real
    for schema in served["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("path", [path for path, methods in DESCRIPTION["paths"].items() if "get" in methods])
def test_each_answer_and_refusal_is_as_described(api, path):
    assert api(path).status_code == 200
    assert api(path, token="guess").status_code == (401 if path.startswith("/api") else 200)


def test_feedback_is_as_described(api):
    path = "/api/v1/incidents/{id}/feedback"
    assert api(path, {"answer": "wrong", "cause": "DNS"}, id="cpu").json()["outside"]
    assert [each["id"] for each in api("/api/v1/incidents", service="dns").json()] == ["cpu"]
    assert api(path, {"answer": "maybe"}).status_code == 400
    assert api(path, {"answer": "right"}, id="none").status_code == 404


def test_incidents_are_searched_and_paged(api):
    def ids(**query):
        return [each["id"] for each in api("/api/v1/incidents", **query).json()]

    assert ids() == ids(service="Check") == [api.first, "cpu", "disk"]
    assert (ids(severity="Critical"), ids(kind="disk"), ids(service="cart")) == ([api.first], ["disk"], [])
    assert ids(**{"from": format_time(at(1500))}) == [api.first, "disk"]  # The first is still open.
    assert ids(to=format_time(at(1500))) == [api.first, "cpu"]
    page = api("/api/v1/incidents", limit=2)
    assert (ids(limit=2), page.links["next"]["url"]) == (["cpu", "disk"], "?limit=2&before=cpu")
    assert (ids(limit=2, before="cpu"), api("/api/v1/incidents", before="cpu").links) == ([api.first], {})
    for query, cause in {"kind": "must be one of", "to": "RFC 3339", "limit": "limit", "before": "no incident"}.items():
        assert cause in api("/api/v1/incidents", **{query: "x"}).json()["error"]


def test_a_senders_token_can_post_a_change_and_read_nothing(api):
    change = {"service": "cart", "text": "deployed 2.14.0", "time": format_time(at(100))}
    assert [api("/api/v1/changes", change, "sender").json() for _ in range(2)] == [change] * 2
    assert api("/api/v1/changes").json() == [change]
    assert api("/api/v1/changes", token="sender").status_code == 401
    assert api("/api/v1/changes", change, "guess").status_code == 401
    for bad, cause in (({"text": " "}, "text"), (change | {"time": "2099-01-01T00:00Z"}, "future")):
        assert cause in api("/api/v1/changes", bad).json()["error"]

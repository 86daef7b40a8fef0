"""The sidecar names each sender to the processor as the processor's own tests expect.

Each vector has a `resource`, and the `member` that stands for it, or null if its spans are never stamped. Among the
attributes, {"bytes": ...} is a value of bytes, and {"escaped": ...} is text whose percent escapes are not UTF-8.
"""

import json
from urllib.parse import unquote_to_bytes

import pytest

from firstfault.conventions.instance import SERVICE
from firstfault.conventions.records import read
from firstfault.otlp.request import decode
from firstfault.serve.grpc_server import member
from firstfault.v1.incidents_pb2 import Member
from running import ROOT
from telemetry import MESSAGES, span, value

VECTORS = json.loads((ROOT / "plugin/processor/testdata/identities.json").read_text("utf-8"))


def request(resource):
    attributes, broken = [], {}
    for key, content in resource.items():
        match content:
            case {"escaped": text}:  # protobuf refuses to write it, so it takes the place of a stand-in afterwards.
                data = unquote_to_bytes(text)
                broken[b"~" * len(data)], encoded = data, value("~" * len(data))
            case {"bytes": text}:
                encoded = value(text.encode())
            case list():
                encoded = {"array_value": {"values": list(map(value, content))}}
            case float():
                encoded = {"double_value": content}
            case _:
                encoded = value(content)
        attributes.append({"key": key, "value": encoded})
    groups = [{"resource": {"attributes": attributes}, "scope_spans": [{"spans": [span(1, 1, 2)]}]}]
    data = MESSAGES["traces"](resource_spans=groups).SerializeToString()
    for stand_in, text in broken.items():
        data = data.replace(stand_in, text)
    return decode("traces", data)


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["case"])
def test_the_member_that_stands_for_a_resource(vector):
    senders = [each for spans in read([request(vector["resource"])]) for each in spans.instance.tolist()]
    members = [member(Member.ROLE_SUSPECT, each) for each in senders if each.role == SERVICE]
    assert members == ([Member(role=Member.ROLE_SUSPECT, **vector["member"])] if vector["member"] else [])

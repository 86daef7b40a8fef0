"""The commands that talk to a running sidecar."""

from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import requests

from firstfault.cli.output import note, show
from firstfault.errors import InputError
from firstfault.incidents.doctor import Report
from firstfault.incidents.feedback import Feedback, Remark
from firstfault.incidents.verdict import printable

T = TypeVar("T")


class _Receipt(Feedback):
    saved: bool


def _ask(url: str, path: str, kind: type[T], body: Any = None) -> T:
    address = (url if url.startswith(("http://", "https://")) else f"http://{url}").rstrip("/") + f"/api/v1/{path}"
    try:
        response = requests.request("GET" if body is None else "POST", address, json=body, timeout=60)
        if not response.ok:
            raise InputError(printable(msgspec.json.decode(response.content, type=dict[str, str])["error"]))
        return msgspec.json.decode(response.content, type=kind)
    except (OSError, ValueError, KeyError, msgspec.MsgspecError) as error:
        cause = "cannot connect" if isinstance(error, requests.ConnectionError) else error
        raise InputError(f"no firstfault web port answers at {address}: {cause}") from error


def doctor(url: str, json: bool) -> None:
    show([_ask(url, "doctor", Report)], json)


def feedback(url: str, incident: str, remark: Remark, json: bool) -> None:
    receipt = _ask(url, f"incidents/{quote(incident, safe='')}/feedback", _Receipt, msgspec.to_builtins(remark))
    show([receipt], json)
    if not receipt.saved:
        note("The sidecar has no --state-dir, so this is lost when it restarts.")

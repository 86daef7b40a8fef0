"""The commands that talk to a running sidecar."""

import re
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import requests

from firstfault.base.text import printable
from firstfault.cli.output import note, show
from firstfault.doctor.advice import Report
from firstfault.errors import InputError
from firstfault.incidents.feedback import Receipt, Remark
from firstfault.settings import Settings

T = TypeVar("T")


def _cause(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        reason = found[1] if (found := re.search(r"\[SSL\S* \w+\] ([^(]*)", str(error))) else "it was cut short "
        return f"TLS failed: {reason}(tls_ca names the authority to trust, and tls_cert the certificate to show)"
    return "cannot connect" if isinstance(error, requests.ConnectionError) else str(error)


def _ask(settings: Settings, url: str, path: str, kind: type[T], body: Any = None) -> T:
    base = url if url.startswith(("http://", "https://")) else f"{settings.scheme}://{url}"
    address = f"{base.rstrip('/')}/api/v1/{path}"
    try:
        response = requests.request(
            "GET" if body is None else "POST",
            address,
            json=body,
            timeout=60,
            headers={"Authorization": f"Bearer {settings.token}"} if settings.token else {},
            verify=str(settings.tls_ca) if settings.tls_ca else True,
            cert=(str(settings.tls_cert), str(settings.tls_key)) if settings.tls_cert else None,
        )
        if response.status_code == 401:
            raise InputError("the sidecar's token is missing or wrong; give it in FIRSTFAULT_TOKEN or with --config")
        if not response.ok:
            raise InputError(printable(msgspec.json.decode(response.content, type=dict[str, str])["error"]))
        return msgspec.json.decode(response.content, type=kind)
    except (OSError, ValueError, KeyError, msgspec.MsgspecError) as error:
        raise InputError(f"no firstfault web port answers at {address}: {_cause(error)}") from error


def doctor(settings: Settings, url: str, json: bool) -> None:
    show([_ask(settings, url, "doctor", Report)], json)


def feedback(settings: Settings, url: str | None, incident: str, remark: Remark, json: bool) -> None:
    url = url or settings.local_site
    path = f"incidents/{quote(incident, safe='')}/feedback"
    receipt = _ask(settings, url, path, Receipt, msgspec.to_builtins(remark))
    show([receipt], json)
    if not receipt.saved:
        note("The sidecar has no --state-dir, so this is lost when it restarts.")

"""The listeners' certificates. Files that are renewed take effect at the next connection."""

import logging
import ssl
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import grpc

from firstfault.errors import InputError
from firstfault.settings import Settings

log = logging.getLogger(__name__)


class _Loaded(NamedTuple):
    context: ssl.SSLContext
    grpc: Any


class Certificates:
    def __init__(self, settings: Settings) -> None:
        files = {"tls_cert": settings.tls_cert, "tls_key": settings.tls_key, "tls_client_ca": settings.tls_client_ca}
        self._files: dict[str, Path] = {key: path for key, path in files.items() if path}
        self._contents = self._read()
        self._loaded, self._problem = self._load(self._contents), ""

    def _read(self) -> dict[str, bytes]:
        contents = {}
        for key, path in self._files.items():
            try:
                contents[key] = path.read_bytes()
            except OSError as error:  # The path is not repeated, in case it is the key itself.
                raise InputError(f"{key}: cannot read the file that it names: {error.strerror}") from None
        return contents

    def _load(self, contents: dict[str, bytes]) -> _Loaded:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self._files["tls_cert"], self._files["tls_key"], password="")
        except OSError as error:
            wanted = "a PEM certificate and its own key, with no passphrase"
            raise InputError(f"tls_cert and tls_key must be {wanted}: {error}") from error
        if authorities := self._files.get("tls_client_ca"):
            # Probes have no certificate, so it is each handler that insists on one.
            context.verify_mode = ssl.CERT_OPTIONAL
            try:
                context.load_verify_locations(authorities)
            except OSError as error:
                raise InputError(f"tls_client_ca must hold PEM certificates: {error}") from error
        pair = (contents["tls_key"], contents["tls_cert"])
        return _Loaded(context, grpc.ssl_server_certificate_configuration([pair], contents.get("tls_client_ca")))

    def _current(self) -> _Loaded:
        try:
            if (contents := self._read()) != self._contents:
                self._loaded, self._contents, self._problem = self._load(contents), contents, ""
                log.info("Now using the renewed certificates")
        except InputError as error:
            if str(error) != self._problem:
                log.error("Keeping the certificates in use: %s", error)
            self._problem = str(error)
        return self._loaded

    def for_http(self) -> ssl.SSLContext:
        context = self._load(self._contents).context
        context.sni_callback = lambda connection, *_: setattr(connection, "context", self._current().context)
        return context

    def for_grpc(self) -> grpc.ServerCredentials:
        mutual = "tls_client_ca" in self._files
        return grpc.dynamic_ssl_server_credentials(self._loaded.grpc, lambda: self._current().grpc, mutual)


def channel(settings: Settings) -> grpc.Channel:
    """From a worker to its scorer."""
    url = urlsplit(settings.scorer_url or "")
    if url.scheme.lower() == "http":
        return grpc.insecure_channel(url.netloc)
    files = (settings.tls_ca, settings.tls_key, settings.tls_cert)
    return grpc.secure_channel(
        url.netloc, grpc.ssl_channel_credentials(*(f.read_bytes() if f else None for f in files))
    )

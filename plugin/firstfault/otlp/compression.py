"""Decompresses a request, and stops as soon as it is too large."""

import io
import zlib
from typing import Any

import pyzstd
from zlib_ng import gzip_ng, zlib_ng

from firstfault.errors import InputError, TooLargeError

ENCODINGS = {"gzip": b"\x1f\x8b", "zstd": b"\x28\xb5\x2f\xfd", "deflate": b"\x78"}
"""How each begins. No OTLP request begins like any of them."""
DAMAGE: Any = (EOFError, OSError, zlib.error, zlib_ng.error, pyzstd.ZstdError)
_OPENERS: dict[str, Any] = {"gzip": gzip_ng.open, "zstd": pyzstd.open}
_PIECE = 1 << 20
"""Asking for the whole limit at once would map that much memory for every request."""


def encoding_of(data: bytes) -> str:
    return next((name for name, magic in ENCODINGS.items() if data.startswith(magic)), "")


def inflate(data: bytes, encoding: str, limit: int) -> bytes:
    try:
        if encoding == "deflate":
            data = (stream := zlib_ng.decompressobj()).decompress(data, limit + 1)
            if not stream.eof and len(data) <= limit:
                raise EOFError("it is cut short")
        elif encoding:
            file, pieces = _OPENERS[encoding](io.BytesIO(data)), list[bytes]()
            while len(pieces) * _PIECE <= limit and (piece := file.read(_PIECE)):
                pieces.append(piece)
            data = b"".join(pieces)
    except DAMAGE as error:
        raise InputError(f"not {encoding}: {error}") from None
    if len(data) > limit:
        raise TooLargeError(f"it is over {limit >> 20} MiB{' after decompression' if encoding else ''}")
    return data

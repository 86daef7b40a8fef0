"""Decompresses a request, and stops as soon as it is too large."""

import gzip
import io
import zlib

import pyzstd

from firstfault.errors import InputError, TooLargeError

ENCODINGS = {"gzip": b"\x1f\x8b", "zstd": b"\x28\xb5\x2f\xfd", "deflate": b"\x78"}
"""How each begins. No OTLP request begins like any of them."""
DAMAGE = (EOFError, OSError, zlib.error, pyzstd.ZstdError)


def encoding_of(data: bytes) -> str:
    return next((name for name, magic in ENCODINGS.items() if data.startswith(magic)), "")


def inflate(data: bytes, encoding: str, limit: int) -> bytes:
    try:
        if encoding == "deflate":
            data = (stream := zlib.decompressobj()).decompress(data, limit + 1)
            if not stream.eof and len(data) <= limit:
                raise EOFError("it is cut short")
        elif encoding == "gzip":
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        elif encoding == "zstd":
            data = pyzstd.ZstdFile(io.BytesIO(data)).read(limit + 1)
    except DAMAGE as error:
        raise InputError(f"not {encoding}: {error}") from None
    if len(data) > limit:
        raise TooLargeError(f"it is over {limit >> 20} MiB{' after decompression' if encoding else ''}")
    return data

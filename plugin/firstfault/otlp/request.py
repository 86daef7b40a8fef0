"""The one decoder: the bytes of an export request to Arrow."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import ptars
import pyarrow as pa

from firstfault.errors import InputError
from firstfault.otlp import from_json
from firstfault.otlp.schema import REQUESTS, slim

MAX_REQUEST_BYTES = 64 << 20


@dataclass(frozen=True)
class Request:
    signal: str
    batch: pa.RecordBatch
    hex_ids: bool
    size: int


@cache
def codec(signal: str) -> Any:
    descriptor = slim(REQUESTS[signal])
    return ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)


def decode(signal: str, data: bytes, *, json: bool = False) -> Request:
    try:
        if json:
            data = from_json.to_protobuf(signal, data)
        return Request(signal, codec(signal).list_to_record_batch([data]), json, len(data))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # ptars meets some bad lengths with a Rust panic, which is no Exception.
        raise InputError(f"not OTLP {signal} in {'JSON' if json else 'protobuf'}: {error}") from None

"""Plain data and NumPy arrays to bytes and back. Loading runs no code."""

import io
from typing import Any

import msgspec
import numpy as np
import pyzstd

State = dict[str, Any]
_ARRAY = 1
_CHECKED: dict[int, int] = {pyzstd.CParameter.checksumFlag: 1}


def _encode(array: np.ndarray) -> msgspec.msgpack.Ext:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, file.getvalue())


def pack(state: State) -> bytes:
    """MessagePack under zstd with a checksum, with each array as an extension in .npy format."""
    return pyzstd.compress(msgspec.msgpack.encode(state, enc_hook=_encode), _CHECKED)


def decode(data: bytes) -> State:
    """What `pack` made, once it is decompressed."""
    return msgspec.msgpack.decode(
        data, type=State, ext_hook=lambda _, npy: np.load(io.BytesIO(npy), allow_pickle=False)
    )


def unpack(data: bytes) -> State:
    return decode(pyzstd.decompress(data))

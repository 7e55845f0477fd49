"""The stored form of arrays and of plain data that holds them.

    "EWA" | version, 1 byte | header size, 4 bytes | JSON header | array data | CRC-32, 4 bytes

Integers are little-endian, and the checksum covers everything before it.
"""

import hashlib
import json
import struct
import zlib
from datetime import date
from typing import Any, Literal

import numpy as np

from eigenwatch_adapters.errors import DamagedError

_MAGIC = b"EWA\x01"
_PREFIX = struct.Struct("<4sI")
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 8


def pack(value: Any) -> bytes:
    """Nested lists and string-keyed dicts of None, bool, int, float, str, date and arrays."""
    data: list[Any] = []
    size = 0

    def describe(item: Any) -> Any:
        nonlocal size
        if isinstance(item, np.ndarray):
            # BLAS updates only Fortran-ordered arrays in place, so the order is kept.
            order: Literal["C", "F"] = "F" if np.isfortran(item) else "C"
            flat = item.astype(item.dtype.newbyteorder("<"), copy=False).ravel(order)
            entry = [flat.dtype.str, item.shape, order, size]
            padding = bytes(-flat.nbytes % _ALIGNMENT)
            data.extend([flat.view(np.uint8), padding])
            size += flat.nbytes + len(padding)
            return {"array": entry}
        if isinstance(item, dict):
            return {"map": {key: describe(part) for key, part in item.items()}}
        if isinstance(item, list | tuple):
            return [describe(part) for part in item]
        if isinstance(item, date):
            return {"date": item.isoformat()}
        return item.item() if isinstance(item, np.generic) else item

    header = json.dumps(describe(value)).encode()
    header += b" " * (-len(header) % _ALIGNMENT)
    parts = [_PREFIX.pack(_MAGIC, len(header)), header, *data]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def is_intact(blob: bytes) -> bool:
    checksum = zlib.crc32(memoryview(blob)[: -_CHECKSUM.size])
    return blob.startswith(_MAGIC) and blob.endswith(_CHECKSUM.pack(checksum))


def unpack(blob: bytes, what: str) -> Any:
    """The inverse of `pack`. Arrays are read-only views of the blob, and tuples become lists."""
    if not is_intact(blob):
        raise DamagedError(what)
    start = _PREFIX.size + _PREFIX.unpack_from(blob)[1]

    def build(item: Any) -> Any:
        match item:
            case {"array": [dtype, shape, order, offset]}:
                kind = np.dtype(dtype)
                if kind.hasobject:  # would read the bytes as pointers
                    raise DamagedError(what)
                return np.ndarray(shape, kind, blob, start + offset, order=order)
            case {"map": parts}:
                return {key: build(part) for key, part in parts.items()}
            case {"date": text}:
                return date.fromisoformat(text)
            case list():
                return [build(part) for part in item]
        return item

    return build(json.loads(blob[_PREFIX.size : start]))


def digest(content: bytes) -> str:
    """A name for content: the first half of its SHA-256."""
    return hashlib.sha256(content).hexdigest()[:32]


def json_digest(value: Any) -> str:
    return digest(json.dumps(value).encode())

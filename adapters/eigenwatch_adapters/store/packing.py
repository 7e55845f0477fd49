"""The stored form of arrays and of plain data that holds them.

    "EWA" | version, 1 byte | header size, 4 bytes | JSON header | array data | CRC-32, 4 bytes

Integers are little-endian, and the checksum covers everything before it.
"""

import hashlib
import json
import struct
import zlib
from datetime import date
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from eigenwatch_adapters.errors import DamagedError

_MAGIC = b"EWA\x01"
_PREFIX = struct.Struct("<4sI")
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 8


def pack(value: Any) -> bytes:
    """Nested lists and string-keyed dicts of None, bool, int, float, str, date and arrays."""
    return _seal(*_describe(value))


def pack_arrays(**arrays: np.ndarray) -> bytes:
    """`pack` for what is written daily: arrays shaped like yesterday's share its header."""
    parts = [np.ascontiguousarray(array) for array in arrays.values()]
    return _seal(_head_for(tuple(arrays), *[(part.dtype, part.shape) for part in parts]), parts)


@lru_cache(maxsize=64)
def _head_for(names: tuple[str, ...], *layouts: tuple[np.dtype, tuple[int, ...]]) -> bytes:
    blanks = [np.empty(shape, dtype) for dtype, shape in layouts]
    return _describe(dict(zip(names, blanks, strict=True)))[0]


def _describe(value: Any) -> tuple[bytes, list[np.ndarray]]:
    """Everything before the array data, and the arrays in the order of their data."""
    arrays: list[np.ndarray] = []
    size = 0

    def describe(item: Any) -> Any:
        nonlocal size
        if isinstance(item, np.ndarray):
            if item.dtype.hasobject:
                raise TypeError("An array of objects cannot be stored.")
            # BLAS updates only Fortran-ordered arrays in place, so the order is kept.
            order: Literal["C", "F"] = "F" if np.isfortran(item) else "C"
            arrays.append(item.ravel(order))
            offset, size = size, size + item.nbytes + -item.nbytes % _ALIGNMENT
            return {"array": [item.dtype.str, item.shape, order, offset]}
        if isinstance(item, dict):
            return {"map": {key: describe(part) for key, part in item.items()}}
        if isinstance(item, list | tuple):
            return [describe(part) for part in item]
        if isinstance(item, date):
            return {"date": item.isoformat()}
        return item.item() if isinstance(item, np.generic) else item

    header = json.dumps(describe(value)).encode()
    header += b" " * (-len(header) % _ALIGNMENT)
    return _PREFIX.pack(_MAGIC, len(header)) + header, arrays


def _seal(head: bytes, arrays: list[np.ndarray]) -> bytes:
    parts: list[Any] = [head]
    for array in arrays:
        parts += [array, bytes(-array.nbytes % _ALIGNMENT)]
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

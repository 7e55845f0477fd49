import json
import struct
import zlib
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from eigenwatch_adapters.errors import DamagedError
from eigenwatch_adapters.store.packing import pack, pack_arrays, unpack

ARRAYS = arrays(
    st.sampled_from(["f8", "f4", "i8", "?"]), array_shapes(min_dims=0, min_side=0, max_side=3)
)
LEAVES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.dates(), ARRAYS
)
KEYS = st.sampled_from(["array", "map", "date", "é"])
DATA = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6
)


@given(DATA)
def test_plain_data_comes_back_exactly(value):
    np.testing.assert_equal(unpack(pack(value), "test"), value)


@given(ARRAYS.filter(np.ndim), ARRAYS.filter(np.ndim))
def test_the_quick_way_gives_the_same_bytes(first, second):
    assert pack_arrays(a=first, b=second) == pack({"a": first, "b": second})


def test_memory_order_is_kept_and_strides_do_not_matter():
    matrix = np.arange(24.0).reshape(4, 6)
    originals = [matrix.T, matrix[::2, ::-2], matrix.T[::2]]
    copies = unpack(pack(originals), "test")
    np.testing.assert_equal(copies, originals)
    assert copies[0].flags.f_contiguous
    assert all(copy.flags.aligned and not copy.flags.writeable for copy in copies)


def test_the_bytes_are_as_documented():
    blob = pack({"day": date(2020, 3, 16), "values": np.array([0.5, -2.0])})
    magic, size = struct.unpack_from("<4sI", blob)
    assert magic == b"EWA\x01"
    assert json.loads(blob[8 : 8 + size]) == {
        "map": {"day": {"date": "2020-03-16"}, "values": {"array": ["<f8", [2], "C", 0]}}
    }
    assert blob[8 + size :] == struct.pack("<ddI", 0.5, -2.0, zlib.crc32(blob[:-4]))


def test_any_changed_or_lost_byte_is_noticed():
    blob = pack({"values": np.arange(3.0)})
    for position in range(len(blob)):
        flipped = bytearray(blob)
        flipped[position] ^= 1
        for damaged in (bytes(flipped), blob[:position]):
            with pytest.raises(DamagedError, match="test record"):
                unpack(damaged, "test record")


def test_objects_are_never_stored():
    with pytest.raises(TypeError):
        pack(np.array([object()]))

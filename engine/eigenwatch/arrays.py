"""Array types shared by every layer."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Singles = NDArray[np.float32]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array

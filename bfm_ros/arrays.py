"""The array type of every annotation, and the one operation on directions that all layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit(vector: Array) -> Array:
    """`vector` at length 1 along its last axis."""
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)

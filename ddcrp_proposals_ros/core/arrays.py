"""The array type alias. Every kernel module imports it, so an edit here invalidates the whole Numba cache."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

"""The products of vectors of `linalg`, which are stricter than their namesakes at the top level."""

from typing import Any

from gpuarray.api.arguments import as_axis
from gpuarray.api.creation.basic import as_arrays
from gpuarray.api.linalg import dots
from gpuarray.core.array import GPUArray


def outer(x1: Any, x2: Any, /) -> GPUArray:
    """The matrix of the products of two vectors' elements."""
    a, b = as_arrays("outer", (x1, x2))
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer takes two vectors, not shapes {a.shape} and {b.shape}")
    return dots.outer(a, b)


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> GPUArray:
    """The cross products of the 3-vectors along an axis of each. Other axes broadcast."""
    a, b = as_arrays("cross", (x1, x2))
    if any(x.shape[as_axis("cross", axis, x.ndim)] != 3 for x in (a, b)):
        raise ValueError(f"cross needs length 3 along axis {axis}, and got shapes {a.shape} and {b.shape}")
    return dots.cross(a, b, axis=axis)

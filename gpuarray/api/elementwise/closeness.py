"""Whether arrays are equal or close. The answers for whole arrays are Python's booleans, so they wait."""

from typing import Any

import numpy as np

from gpuarray.api.creation.basic import as_array
from gpuarray.api.elementwise.comparison import compared_as, unrounded
from gpuarray.api.elementwise.logic import equal, isfinite, isnan
from gpuarray.api.elementwise.operands import gathered, in_dtype
from gpuarray.api.statistics.basic import all
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promote_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.shapes import broadcast


@memoised
def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> GPUArray:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. As in NumPy, integers are compared in float64."""
    x, y = unrounded("isclose", (a, b))
    if not isinstance(x, GPUArray) and not isinstance(y, GPUArray):
        x = as_array(np.asarray(x, np.result_type(x, y, 1.0)))
    (x, y, rtol, atol), device = gathered("isclose", (x, y, rtol, atol))
    if isinstance(y, GPUArray | np.integer):
        y = in_dtype(y, promote_as_numpy(compared_as(y), "f"), device)
    elif isinstance(y, int):
        y = float(y)
    tolerance, dtype = atol + rtol * abs(y), promote_as_numpy(compared_as(x), compared_as(y))
    x, y = in_dtype(x, dtype, device), in_dtype(y, dtype, device)
    close: GPUArray = ((abs(x - y) <= tolerance) & isfinite(y)) | (x == y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close


def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether all elements are close, by `isclose`."""
    return bool(all(isclose(a, b, rtol, atol, equal_nan)))


def _operands(name: str, a1: Any, a2: Any) -> list[Any] | None:
    """None if one cannot be an array of numbers, and so equals none."""
    if isinstance(a1, GPUArray) and isinstance(a2, GPUArray):
        return [a1, a2]
    try:
        return unrounded(name, (a1, a2))
    except (TypeError, ValueError):
        if isinstance(a1, GPUArray) or isinstance(a2, GPUArray):
            return None
        raise


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether two arrays have the same shape and elements."""
    operands = _operands("array_equal", a1, a2)
    if operands is None or getattr(operands[0], "shape", ()) != getattr(operands[1], "shape", ()):
        return False
    x, y = operands
    return bool(all(equal(x, y) | (isnan(x) & isnan(y)) if equal_nan else equal(x, y)))


def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether two arrays broadcast together, and then have the same elements."""
    operands = _operands("array_equiv", a1, a2)
    if operands is None:
        return False
    try:
        broadcast("array_equiv", *[getattr(x, "shape", ()) for x in operands])
    except ValueError:
        return False
    return bool(all(equal(*operands)))

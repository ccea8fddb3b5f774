"""NumPy's elementwise functions that are not ufuncs."""

import math
from typing import Any

import numpy as np

from gpuarray.api.conventions import deliver, floating, widened
from gpuarray.api.creation.basic import as_array
from gpuarray.api.elementwise.arithmetic import from_parts, imag, real, trunc
from gpuarray.api.elementwise.floats import scaled
from gpuarray.api.elementwise.logic import isinf, isnan, logical_and
from gpuarray.api.elementwise.operands import apply, choose
from gpuarray.api.elementwise.transcendental import atan2, sin
from gpuarray.api.general.data_types import finfo
from gpuarray.api.statistics.reductions import reduce
from gpuarray.core.array import GPUArray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND


def fix(x: Any, out: Any = None) -> GPUArray:
    """The nearest whole number towards zero."""
    return trunc(x, out=out)


def angle(z: Any, deg: bool = False) -> GPUArray:
    """The angle of a complex number from the positive real axis, in radians or degrees."""
    z = as_array(z)
    radians = atan2(imag(z), real(z)) if KIND[z.dtype] == "c" else atan2(0, z)
    return scaled("angle", radians, 180 / math.pi) if deg else radians


def sinc(x: Any) -> GPUArray:
    """`sin(pi x) / (pi x)`, and 1 at 0."""
    x = floating(as_array(x))
    turned = widened(x) * math.pi
    return cast(choose(x == 0, 1, sin(turned) / turned), x.dtype)


def i0(x: Any) -> GPUArray:
    """The modified Bessel function of the first kind and order 0."""
    return apply("i0", x, floating=True)


def iscomplex(x: Any) -> GPUArray:
    """Whether the imaginary part is not zero."""
    x = as_array(x)
    return imag(x) != 0 if KIND[x.dtype] == "c" else sources.known(x, np.False_, x.shape)


def isreal(x: Any) -> GPUArray:
    """Whether the imaginary part is zero."""
    return ~iscomplex(x)


def isposinf(x: Any, out: Any = None) -> GPUArray:
    """Whether a value is positive infinity."""
    x = _real("isposinf", x)
    return logical_and(isinf(x), x > 0, out=out)


def isneginf(x: Any, out: Any = None) -> GPUArray:
    """Whether a value is negative infinity."""
    x = _real("isneginf", x)
    return logical_and(isinf(x), x < 0, out=out)


def _real(name: str, value: Any) -> GPUArray:
    x = as_array(np.asarray(value) if isinstance(value, float) else value)
    if KIND[x.dtype] == "c":
        raise TypeError(f"{name} does not take {x.dtype}, which has no sign")
    return x


@memoised
def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> GPUArray:
    """`x` with numbers for NaN and the infinities: by default 0 and the dtype's limits. In place, if not `copy`."""
    x = as_array(x)
    if KIND[x.dtype] == "c":
        parts = [nan_to_num(part(x), True, nan, posinf, neginf) for part in (real, imag)]
        result = from_parts(parts[0], parts[1], x)
    elif KIND[x.dtype] == "f":
        limits, result = finfo(x), x
        for found, number in (
            (isposinf(x), limits.max if posinf is None else posinf),
            (isneginf(x), limits.min if neginf is None else neginf),
            (isnan(x), nan),
        ):
            result = cast(choose(found, number, result), x.dtype)
    else:
        result = views.copy(x)
    result = result if copy else deliver(result, x)
    return result if result.ndim else result[()]


def real_if_close(a: Any, tol: float = 100) -> GPUArray:
    """The real part, if every imaginary part is below `tol` eps, or `tol` itself if that is at most 1. It waits."""
    x = as_array(a)
    if KIND[x.dtype] != "c":
        return x
    is_small = abs(imag(x)) < (tol * finfo(x).eps if tol > 1 else tol)
    return x if reduce("real_if_close", "add", ~is_small, None, False) else real(x)

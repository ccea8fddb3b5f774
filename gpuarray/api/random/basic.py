"""The draws that the others are made of: uniform, normal and exponential numbers, and integers."""

import math
from typing import Any, TypeAlias

import numpy as np

from gpuarray.api.creation.basic import ShapeLike, asarray, astype
from gpuarray.api.elementwise.names import floor, where
from gpuarray.api.general.data_types import finfo
from gpuarray.api.random.parameters import Parameters, widened
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import as_dtype
from gpuarray.core.primitives.random import Stream, draw
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.runtime.device import Device

Size: TypeAlias = ShapeLike | None


class Basic:
    """A part of `Generator`."""

    _stream: Stream
    _device: Device | None

    def _draw(self, op: str, dtype: DType, given: Parameters, *operands: GPUArray) -> GPUArray:
        return draw(op, dtype, self._stream, given.shape, given.device, *operands)

    def _floats(self, kind: str, dtype: DType, given: Parameters, *operands: GPUArray) -> GPUArray:
        """From a sampler that comes in both widths: float64 if `dtype` is, and otherwise float32."""
        return self._draw(f"{kind}_float{64 if dtype.itemsize == 8 else 32}", widened(dtype), given, *operands)

    def _fractions(self, dtype: DType, given: Parameters) -> GPUArray:
        result = self._floats("random", dtype, given)
        if dtype == result.dtype:
            return result
        steps = 2 / float(finfo(dtype).eps)  # rounding instead would reach 1
        return astype(floor(result * steps) * (1 / steps), dtype)

    def _filling(
        self, name: str, size: Size, dtype: Any, out: GPUArray | None, *values: Any
    ) -> tuple[Parameters, DType]:
        if out is None:
            given = Parameters(name, size, self._device, *values)
            return given, given.float_dtype(dtype)
        if not isinstance(out, GPUArray):
            raise TypeError(f"{name} takes a GPUArray as out, not {type(out).__name__}")
        given = Parameters(name, out.shape if size is None else size, out.device, *values)
        if given.shape != out.shape:
            raise ValueError(f"{name} got size {given.shape} and out of shape {out.shape}")
        if dtype is not None and as_dtype(dtype) != out.dtype:
            raise TypeError(f"{name} got dtype {as_dtype(dtype)} and out of {out.dtype}")
        return given, given.float_dtype(out.dtype)

    def random(self, size: Size = None, dtype: Any = None, out: GPUArray | None = None) -> GPUArray:
        """Uniform numbers in [0, 1)."""
        given, dtype = self._filling("random", size, dtype, out)
        return written(self._fractions(dtype, given), out)

    def standard_normal(self, size: Size = None, dtype: Any = None, out: GPUArray | None = None) -> GPUArray:
        """Normal numbers with mean 0 and standard deviation 1."""
        given, dtype = self._filling("standard_normal", size, dtype, out)
        return written(astype(self._floats("normal", dtype, given), dtype, copy=False), out)

    def standard_exponential(
        self, size: Size = None, dtype: Any = None, method: str = "zig", out: GPUArray | None = None
    ) -> GPUArray:
        """Exponential numbers with mean 1. Both of NumPy's methods mean inversion, which suits a GPU best."""
        if method not in ("zig", "inv"):
            raise ValueError(f"the method of standard_exponential is 'zig' or 'inv', not {method!r}")
        given, dtype = self._filling("standard_exponential", size, dtype, out)
        return written(astype(self._floats("exponential", dtype, given), dtype, copy=False), out)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None, *, dtype: Any = None) -> GPUArray:
        """Uniform numbers in [low, high)."""
        return self._uniform(low, high, size, dtype, may_descend=False)

    def _uniform(self, low: Any, high: Any, size: Size, dtype: Any, may_descend: bool) -> GPUArray:
        given = Parameters("uniform", size, self._device, low, high)
        dtype = given.float_dtype(dtype)
        wide = widened(dtype)
        low, high = given.floats(wide)
        with np.errstate(all="ignore"):
            width = high - low
        given.refuse(~(abs(width) < math.inf), f"needs high - low to be finite in {wide.type.__name__}", OverflowError)
        if not may_descend:
            given.refuse(width < 0, "needs low <= high")
        low, high, width = (asarray(value, device=given.device) for value in (low, high, width))
        result, low, high = (
            astype(x, dtype, copy=False) for x in (self._fractions(wide, given) * width + low, low, high)
        )
        is_inside = (result < high) | ((width < 0) & (result > high)) if may_descend else result < high
        return given.checked(where(is_inside, result, low))  # what rounds to one end belongs to the other

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, *, dtype: Any = None) -> GPUArray:
        """Normal numbers with mean `loc` and standard deviation `scale`."""
        given = Parameters("normal", size, self._device, loc, scale)
        dtype = given.float_dtype(dtype)
        loc, scale = given.floats(widened(dtype))
        given.refuse(scale < 0, "needs scale >= 0")
        loc, scale = (asarray(value, device=given.device) for value in (loc, scale))
        return given.checked(astype(self._floats("normal", dtype, given) * scale + loc, dtype, copy=False))

    def integers(
        self, low: Any, high: Any = None, size: Size = None, dtype: Any = dtypes.int64, endpoint: bool = False
    ) -> GPUArray:
        """Integers from `low` up to `high`, or from 0 up to `low`, all equally likely. `endpoint` includes the end."""
        dtype = as_dtype(dtype)
        if KIND[dtype] not in "biu":
            raise TypeError(f"integers makes integer dtypes and bool, not {dtype}")
        given = Parameters("integers", size, self._device, *((0, low) if high is None else (low, high)))
        first, span = given.integer_range(dtype, endpoint)
        return given.checked(astype(self._draw("random_up_to", span.dtype, given, span) + first, dtype, copy=False))


def written(result: GPUArray, out: GPUArray | None) -> GPUArray:
    if out is None:
        return result
    out[...] = result
    return out

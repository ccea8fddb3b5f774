"""The parameters of random draws. Those on the host are checked at once, and those on a device at a read."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuarray.api.arguments import as_device, as_shape, common_device
from gpuarray.api.creation.basic import asarray, astype
from gpuarray.api.general.data_types import finfo
from gpuarray.api.statistics import basic as statistics
from gpuarray.core import host
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import DEFAULT, as_dtype, promote_all, promotes_as_numpy
from gpuarray.core.primitives.checks import checked
from gpuarray.core.shapes import broadcast, check_broadcasts_to
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, NARROW_FLOATS, DType
from gpuarray.runtime.device import Device


class Rule(NamedTuple):
    """What a parameter must satisfy. As in NumPy, most let NaN through, which then gives NaN."""

    text: str
    is_broken: Callable[[Any], Any] | None


ANY = Rule("", None)
NON_NEGATIVE = Rule(">= 0", lambda x: x < 0)
POSITIVE = Rule("> 0", lambda x: x <= 0)
PROBABILITY = Rule("in [0, 1]", lambda x: ~((x >= 0) & (x <= 1)))

#: Host parameters beyond this, or below its inverse, might leave float32's range on the way to a result within it.
_MODERATE = 2.0**100


class Parameters:
    """The parameters of one draw, with the shape and device that they give it."""

    def __init__(self, name: str, size: Any, device: Device | None, *values: Any) -> None:
        self.name, self._given = name, values
        self.values: list[Any] = [*map(as_parameter, values)]
        arrays = [value for value in self.values if isinstance(value, GPUArray)]
        self.device = common_device(name, arrays) if arrays else as_device(device)
        self.shape = broadcast(name, *[value.shape for value in self.values])
        if size is not None:
            least, self.shape = self.shape, as_shape(size)
            check_broadcasts_to(name, least, self.shape)
        self._pending: list[tuple[GPUArray, type[Exception], str]] = []

    def refuse(self, wrong: Any, message: str, error: type[Exception] = ValueError) -> None:
        """Raise an error if any element of `wrong` is true, unless nothing is drawn."""
        if 0 in self.shape:
            return
        if isinstance(wrong, GPUArray):
            self._pending.append((statistics.any(wrong), error, f"{self.name} {message}"))
        elif wrong is not np.False_ and np.any(wrong):
            raise error(f"{self.name} {message}")

    def checked(self, result: GPUArray) -> GPUArray:
        for check in self._pending:
            result = checked(result, *check)
        return result

    def real(self, value: Any, name: str, rule: Rule) -> Any:
        """One of the values, checked before anything rounds it: float64 on the host, and floating on the device."""
        if value.dtype.kind in "cSUT":
            raise TypeError(f"{self.name} takes real parameters, not {value.dtype}")
        if not isinstance(value, GPUArray):
            value = value.astype(np.float64, copy=False)
        elif KIND[value.dtype] != "f":
            value = astype(value, dtypes.float64 if value.dtype.itemsize > 2 else dtypes.float32)
        if rule.is_broken is not None:
            self.refuse(rule.is_broken(value), f"needs {name} {rule.text}")
        return value

    def put(self, value: Any, dtype: DType) -> GPUArray:
        """A parameter on the device."""
        return asarray(value, dtype=dtype, device=self.device)

    def float_dtype(self, dtype: Any) -> DType:
        """The dtype that was asked for, or else that of the floating arrays among the parameters, or the default."""
        common = promote_all("f", *map(_strength, self._given))
        if KIND[common] == "c":
            raise TypeError(f"{self.name} takes real parameters, not complex ones")
        chosen = as_dtype(dtype) if dtype is not None else DEFAULT["f"] if promotes_as_numpy() else common
        if KIND[chosen] != "f":
            raise TypeError(f"{self.name} makes real floating dtypes, not {chosen}")
        return chosen

    def working_dtype(self, dtype: DType) -> DType:
        """float32 if that is enough for a result of `dtype` and holds the parameters, and otherwise float64."""
        return dtypes.float64 if dtype == dtypes.float64 or any(map(_needs_double, self.values)) else dtypes.float32

    def floats(self, dtype: DType) -> list[Any]:
        """The values in a dtype: all on the device if one is, and otherwise all on the host."""
        if any(isinstance(value, GPUArray) for value in self.values):
            return [asarray(value, dtype=dtype, device=self.device) for value in self.values]
        return [host.to_host_array(value, dtype, {np.ndarray}) for value in self.values]

    def integer_range(self, dtype: DType, endpoint: bool) -> tuple[GPUArray, GPUArray]:
        """The least result, and how far the greatest is above it, wrapped to uint32 or uint64."""
        low, high = map(self.whole, self.values)
        unsigned = dtypes.uint64 if dtype.itemsize == 8 else dtypes.uint32
        least, most = _limits(dtype)
        excess, order = (0, "<=") if endpoint else (1, "<")
        message = f"needs low {order} high, and every result within the range of {dtype.type.__name__}"
        first = self._fitted(low, least, most, 0, unsigned, message)
        last = self._fitted(high, least, most, excess, unsigned, message)
        if isinstance(first, GPUArray) or isinstance(last, GPUArray):
            first, last = (asarray(bound, device=self.device) for bound in (first, last))
        offset = -least  # makes signed numbers order as unsigned ones
        with np.errstate(over="ignore"):
            self.refuse(first + offset > last + offset, message)
            return asarray(first, device=self.device), asarray(last - first, device=self.device)

    def whole(self, value: Any) -> Any:
        """An integer array on the device, or Python's integers on the host."""
        if isinstance(value, GPUArray):
            if KIND[value.dtype] not in "biu":
                raise TypeError(f"{self.name} takes arrays of integers, not {value.dtype}")
            return astype(value, dtypes.uint8) if KIND[value.dtype] == "b" else value
        if value.dtype.kind in "iu":
            return value
        return np.vectorize(self._whole_number, otypes=[object])(value)

    def _whole_number(self, number: Any) -> int:
        if isinstance(number, int | np.integer | np.bool_) or (isinstance(number, float) and number.is_integer()):
            return int(number)
        raise TypeError(f"{self.name} takes whole numbers, not {number!r}")

    def _fitted(self, value: Any, least: int, most: int, excess: int, unsigned: DType, message: str) -> Any:
        """`value - excess`, which must lie from `least` to `most`, wrapped to an unsigned dtype."""
        lowest, highest = (-math.inf, math.inf) if value.dtype == object else _limits(value.dtype)
        if lowest < least + excess:
            self.refuse(value < least + excess, message)
        if highest > most + excess:
            self.refuse(value > most + excess, message)
        if isinstance(value, GPUArray):
            return astype(value, unsigned) - excess
        wrapped = np.array(value % 2**64, np.uint64) if value.dtype == object else value
        return np.subtract(wrapped.astype(unsigned), excess)


def as_parameter(value: Any) -> Any:
    """A GPUArray if the value is or holds any, and otherwise a NumPy array."""
    if isinstance(value, GPUArray):
        return value
    return asarray(value) if GPUArray in host.leaf_types(value) else np.asarray(value)


def widened(dtype: DType) -> DType:
    return dtypes.float32 if dtype in NARROW_FLOATS else dtype


def precision(x: Any) -> float:
    """The relative spacing of the numbers that a parameter came in."""
    return float(finfo(x.dtype if KIND.get(x.dtype) == "f" else dtypes.float64).eps)


def _needs_double(value: Any) -> bool:
    if isinstance(value, GPUArray):
        return value.dtype == dtypes.float64
    sizes = abs(value.astype(np.float64, copy=False))
    return bool((((sizes > _MODERATE) & (sizes < math.inf)) | ((sizes < 1 / _MODERATE) & (sizes > 0))).any())


def _strength(value: Any) -> DType | str:
    """What a parameter brings to promotion: the dtype of an array, or the kind of a scalar."""
    if kind := host.scalar_kind(value):
        return kind
    if GPUArray in (types := host.leaf_types(value)):
        dtype = asarray(value).dtype
    else:
        dtype = host.to_host_array(value, None, types).dtype
    return dtype if KIND[dtype] in "fc" else "f"


def _limits(dtype: DType) -> tuple[int, int]:
    return (0, 1) if KIND[dtype] == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)

"""Readies the operands of an elementwise primitive: conversion, promotion and the checks of shapes and dtypes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuarray.api.arguments import as_device, common_device
from gpuarray.api.creation.basic import beside
from gpuarray.core import host, operations
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import Promotable, floating, on_switch, promote_all, promote_to_floating, promotes_as_numpy
from gpuarray.core.operators import quick
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.shapes import broadcast
from gpuarray.graph import dtypes, limits
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.runtime.device import Device

_ABSENT: Any = object()
_PYTHON_KINDS = {float: "f", int: "i", complex: "c"}
#: These take all integers as the default float. For the others, NumPy picks the smallest float that holds them.
_TO_DEFAULT_FLOAT = frozenset(("divide", "erf", "erfc", "expit", "gammaln", "logit", "ndtr", "xlogy", "i0"))
#: NumPy has no loop of these for booleans, so it takes them as int8.
_BOOLEANS_AS_INT8 = frozenset(("floor_divide", "remainder", "pow", "bitwise_left_shift", "bitwise_right_shift"))


def gathered(name: str, values: Sequence[Any], also: GPUArray | None = None) -> tuple[list[Any], Device]:
    """Each value as an array or a number, and their device. They must broadcast, with each other and with `also`."""
    arrays = [value for value in (also, *values) if isinstance(value, GPUArray)]
    device = common_device(name, arrays) if arrays else as_device(None)
    found = []
    for value in values:
        # With no array beside it, a NumPy scalar keeps its dtype under either default.
        is_number = host.scalar_kind(value) and (arrays or not isinstance(value, np.generic))
        found.append(value if is_number or isinstance(value, GPUArray) else beside(value, values, device))
    shapes = [value._shape for value in (also, *found) if isinstance(value, GPUArray)]
    if len(shapes) > 1:
        shape = broadcast(name, *shapes)
        limits.check_broadcast(shape, math.prod(shape))
    return found, device


def common_dtype(*values: Any) -> DType:
    """Of arrays and numbers."""
    return promote_all(*map(host.promotable, values))


def in_dtype(value: Any, dtype: DType, device: Device) -> GPUArray:
    """An array or a number as an array of `dtype`."""
    if isinstance(value, GPUArray):
        return cast(value, dtype)
    return sources.constant(_scalar(value, dtype), (), device)


def _scalar(value: Any, dtype: DType) -> NDArray[Any]:
    is_key = type(value) is int or (type(value) is float and value)  # to a cache, 0.0 and -0.0 are one key
    return _cached_scalar(value, dtype) if is_key else host.scalar(value, dtype)


_cached_scalar = functools.lru_cache(maxsize=1024, typed=True)(host.scalar)


def promoted(name: str, *values: Any, to_floating: bool = False) -> list[GPUArray]:
    """All as arrays on one device and of their common dtype; with `to_floating`, of that of a function like `sqrt`."""
    found, device = gathered(name, values)
    dtype = (promote_to_floating if to_floating else promote_all)(*map(host.promotable, found))
    return [in_dtype(value, dtype, device) for value in found]


def real_floats(name: str, *values: Any) -> list[GPUArray]:
    """`promoted` to a real floating dtype."""
    arrays = promoted(name, *values, to_floating=True)
    if KIND[arrays[0].dtype] == "c":
        raise TypeError(f"{name} does not take {arrays[0].dtype}")
    return arrays


def as_number(dtype: DType) -> DType:
    """The dtype in which NumPy does the arithmetic that booleans lack."""
    return dtypes.int8 if KIND[dtype] == "b" and promotes_as_numpy() else dtype


@functools.cache
def _signature(op: str, name: str, to_floating: bool, *operands: Promotable) -> tuple[DType, DType]:
    """The dtype that the operands are cast to, and that of the result."""
    dtype = promote_all(*operands)
    if to_floating:
        dtype = floating(dtype) if op in _TO_DEFAULT_FLOAT else promote_to_floating(*operands)
    elif op in _BOOLEANS_AS_INT8:
        dtype = as_number(dtype)
    if not operations.takes(op, dtype):
        raise TypeError(f"{name} does not take {dtype}")
    return dtype, operations.result_dtype(op, dtype)


on_switch.append(_signature.cache_clear)


def apply(op: str, x1: Any, x2: Any = _ABSENT, /, *, name: str = "", floating: bool = False) -> GPUArray:
    """A scalar operation on anything that NumPy takes. `name` is for errors; a `floating` one converts integers."""
    # Host time rules small programs, so arrays and Python's numbers take the shortcut once they are cast.
    shortcut: GPUArray | None = None
    first = x1.dtype if type(x1) is GPUArray else _PYTHON_KINDS.get(type(x1))
    second = x2.dtype if type(x2) is GPUArray else _PYTHON_KINDS.get(type(x2))
    if x2 is _ABSENT and type(x1) is GPUArray:
        shortcut = quick(op, True)(cast(x1, _signature(op, name or op, floating, first)[0]))
    elif first is not None and second is not None:
        dtype = _signature(op, name or op, floating, first, second)[0]
        shortcut = quick(op)(
            x1 if first is dtype or type(first) is str else cast(x1, dtype),
            x2 if second is dtype or type(second) is str else cast(x2, dtype),
        )
    if shortcut is not None:
        return shortcut
    found, device = gathered(name or op, (x1,) if x2 is _ABSENT else (x1, x2))
    dtype, result = _signature(op, name or op, floating, *map(host.promotable, found))
    return compute(op, result, *[in_dtype(value, dtype, device) for value in found])


def choose(condition: GPUArray, x1: Any, x2: Any) -> GPUArray:
    """`where` for a boolean array, inside a ufunc: a 0-d result is a scalar."""
    if type(x1) in _PYTHON_KINDS and type(x2) in _PYTHON_KINDS:
        x1 = sources.constant(_scalar(x1, common_dtype(x1, x2)), condition._shape, condition._device)
    shortcut: GPUArray | None = quick("where")(condition, x1, x2)
    if shortcut is not None:
        return shortcut
    (x1, x2), device = gathered("where", (x1, x2), condition)
    dtype = common_dtype(x1, x2)
    return compute("where", dtype, condition, in_dtype(x1, dtype, device), in_dtype(x2, dtype, device))

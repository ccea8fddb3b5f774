"""The default dtypes, and the promotion rules that go with them."""

import builtins
import functools
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gpuarray.graph.dtypes import (
    KIND,
    RANK,
    DType,
    bfloat16,
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int64,
)

#: What an operand brings to promotion: its dtype, or the letter of its kind if it is a weak scalar.
Promotable: TypeAlias = DType | str

#: By kind. `set_default_dtype` changes it in place, so look it up at each call.
DEFAULT: dict[str, DType] = {"b": bool, "i": int64, "u": int64, "f": float32, "c": complex64}
#: Each is called when the default changes, to forget what depended on it.
on_switch: list[Callable[[], Any]] = []

_NUMPY_DEFAULT = {**DEFAULT, "f": float64, "c": complex128}
_CANONICAL = {dtype: dtype for dtype in KIND}
_PYTHON_KINDS = {builtins.bool: "b", int: "i", float: "f", complex: "c"}


class NamesDType:
    """An object that stands for one of our dtypes. NumPy would take ten times as long to find that out."""

    __slots__ = ("dtype",)

    dtype: DType


def set_default_dtype(dtype: Any, /) -> None:
    """Make float32 or float64 the default floating dtype of the process. With float64, all promotion is NumPy's."""
    chosen = as_dtype(np.dtype(dtype) if dtype is not None else None)
    if chosen not in (float32, float64):
        raise ValueError(f"the default dtype is float32 or float64, not {chosen}")
    DEFAULT.update(f=chosen, c=complex64 if chosen is float32 else complex128)
    for forget in on_switch:
        forget()


def promotes_as_numpy() -> builtins.bool:
    """Whether the default is float64, under which every dtype is NumPy's."""
    return DEFAULT["f"] is float64


def as_dtype(spec: Any) -> DType:
    """The supported dtype that `spec` names. Python's `float` and `complex` mean our defaults."""
    if isinstance(spec, np.dtype) and spec in _CANONICAL:
        return _CANONICAL[spec]
    if isinstance(spec, NamesDType):
        return spec.dtype
    if isinstance(spec, type) and spec in _PYTHON_KINDS:
        return DEFAULT[_PYTHON_KINDS[spec]]
    if spec is None:
        raise TypeError("None is not a dtype")
    dtype = np.dtype(spec)
    found = _CANONICAL.get(dtype if dtype.isnative else dtype.newbyteorder())
    if found is None:
        raise TypeError(f"gpuarray has no dtype {dtype}: it holds booleans, integers, floats and complex numbers")
    return found


def floating(dtype: DType) -> DType:
    """The dtype of a mean, a quotient or a factorisation: the default float for integers and booleans."""
    return dtype if KIND[dtype] in "fc" else DEFAULT["f"]


def promote(first: DType, second: DType) -> DType:
    """The dtype of an operation between arrays. By default it is float64 or complex128 only if one of them is."""
    return first if first == second else _promote(first, second, promotes_as_numpy())


@functools.lru_cache(maxsize=4096)
def promote_all(*operands: Promotable) -> DType:
    """The dtype of an operation between arrays and scalars. See `host.promotable`."""
    return _promote_all(operands, promotes_as_numpy())


@functools.lru_cache(maxsize=4096)
def promote_as_numpy(*operands: Promotable) -> DType:
    """NumPy's promotion, whatever the default: for work that must not round integers, such as a comparison."""
    return _promote_all(operands, True)


def promote_to_floating(*operands: Promotable) -> DType:
    """The dtype of a function such as `sqrt`. For integers, NumPy picks the smallest float that holds each."""
    dtype = promote_all(*operands)
    if KIND[dtype] in "fc" or not promotes_as_numpy():
        return floating(dtype)
    strong = [one for one in operands if not isinstance(one, str) and KIND[one] != "b"]
    return functools.reduce(promote, map(_holding_float, strong or [dtype]))


def _holding_float(integer: DType) -> DType:
    return float16 if integer.itemsize == 1 else float32 if integer.itemsize == 2 else float64


def _promote(first: DType, second: DType, as_numpy: builtins.bool) -> DType:
    low, high = sorted((first, second), key=lambda dtype: (RANK[KIND[dtype]], dtype.itemsize))
    if low == high or KIND[low] == "b":
        return high
    if KIND[high] in "iu":
        result = as_dtype(np.promote_types(low, high))
        if KIND[result] == "f" and not as_numpy:
            raise TypeError(f"no integer dtype holds both {first} and {second}: cast one of them with astype")
        return result
    if KIND[low] in "iu":
        if not as_numpy or (high == bfloat16 and low.itemsize == 1):
            return high
        return _promote(_holding_float(low), high, as_numpy)
    if KIND[high] == "c":
        return complex128 if low == float64 else high
    if low.itemsize == high.itemsize:
        return float16 if low.itemsize == 1 else float32  # the smallest that holds both
    return high


def _promote_all(operands: tuple[Promotable, ...], as_numpy: builtins.bool) -> DType:
    # Highest kinds first: beside a float, it does not matter what two integer dtypes have in common.
    strong = sorted((one for one in operands if not isinstance(one, str)), key=lambda dtype: -RANK[KIND[dtype]])
    dtype: DType = bool
    for one in strong:
        dtype = _promote(dtype, one, as_numpy)
    kind = max((one for one in operands if isinstance(one, str)), key=RANK.__getitem__, default="b")
    if RANK[kind] <= RANK[KIND[dtype]]:
        return dtype
    if KIND[dtype] == "f":
        return _promote(dtype, complex64, as_numpy)
    return (_NUMPY_DEFAULT if as_numpy else DEFAULT)[kind]


on_switch.append(promote_all.cache_clear)
if _wanted := os.environ.get("GPUARRAY_DEFAULT_DTYPE", "").strip():
    if _wanted not in ("float32", "float64"):
        raise ValueError(f"GPUARRAY_DEFAULT_DTYPE is float32 or float64, not {_wanted!r}")
    set_default_dtype(_wanted)

"""The supported dtypes, their kinds and the promotion rules."""

import builtins
import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

DType: TypeAlias = np.dtype[Any]

bool = np.dtype("bool")
int8 = np.dtype("int8")
int16 = np.dtype("int16")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
uint8 = np.dtype("uint8")
uint16 = np.dtype("uint16")
uint32 = np.dtype("uint32")
uint64 = np.dtype("uint64")
float8_e4m3fn: DType = np.dtype(ml_dtypes.float8_e4m3fn)
float8_e5m2: DType = np.dtype(ml_dtypes.float8_e5m2)
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float16 = np.dtype("float16")
float32 = np.dtype("float32")
float64 = np.dtype("float64")
complex64 = np.dtype("complex64")
complex128 = np.dtype("complex128")

#: NumPy's kind letters. `dtype.kind` will not do: ml_dtypes reports "V" for some of its floats.
KIND: dict[DType, str] = {
    bool: "b",
    **dict.fromkeys((int8, int16, int32, int64), "i"),
    **dict.fromkeys((uint8, uint16, uint32, uint64), "u"),
    **dict.fromkeys((float8_e4m3fn, float8_e5m2, bfloat16, float16, float32, float64), "f"),
    **dict.fromkeys((complex64, complex128), "c"),
}
NARROW_FLOATS: frozenset[DType] = frozenset((float8_e4m3fn, float8_e5m2, bfloat16, float16))
DOUBLES: frozenset[DType] = frozenset((float64, complex128))
DEFAULT: dict[str, DType] = {"b": bool, "i": int64, "u": int64, "f": float32, "c": complex64}
#: Mixing kinds gives the kind of higher rank.
RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}

_CANONICAL = {dtype: dtype for dtype in KIND}
_PYTHON_TYPES = {builtins.bool: bool, int: int64, float: float32, complex: complex64}


def as_dtype(spec: Any) -> DType:
    """The supported dtype that `spec` names. Python's `float` and `complex` mean our defaults."""
    if isinstance(spec, np.dtype) and spec in _CANONICAL:
        return _CANONICAL[spec]
    if isinstance(spec, type) and spec in _PYTHON_TYPES:
        return _PYTHON_TYPES[spec]
    if spec is None:
        raise TypeError("None is not a dtype")
    dtype = np.dtype(spec)
    found = _CANONICAL.get(dtype if dtype.isnative else dtype.newbyteorder())
    if found is None:
        raise TypeError(f"gpuarray has no dtype {dtype}: it holds booleans, integers, floats and complex numbers")
    return found


def real_part(dtype: DType) -> DType:
    """The dtype of the components of a complex dtype; any other dtype itself."""
    if KIND[dtype] != "c":
        return dtype
    return float32 if dtype == complex64 else float64


def promote(first: DType, second: DType) -> DType:
    """The dtype of an operation between arrays. It is float64 or complex128 only if one of them is."""
    if first == second:
        return first
    low, high = sorted((first, second), key=lambda dtype: (RANK[KIND[dtype]], dtype.itemsize))
    if KIND[high] == "c":
        return complex128 if low == float64 else high
    if KIND[low] == "f" and low.itemsize == high.itemsize:
        return float16 if low.itemsize == 1 else float32  # the smallest that holds both
    if KIND[high] == "f" or KIND[low] == "b":
        return high
    result = np.promote_types(first, second)
    if result.kind == "f":
        raise TypeError(f"no integer dtype holds both {first} and {second}: cast one of them with astype")
    return as_dtype(result)


@functools.lru_cache(maxsize=4096)
def promote_all(*operands: DType | str) -> DType:
    """The dtype of an operation between arrays, given by dtype, and scalars, given by kind, which are weak."""
    # Highest kinds first: a float makes it irrelevant that two integer dtypes have no common one.
    strong = sorted((one for one in operands if not isinstance(one, str)), key=lambda dtype: -RANK[KIND[dtype]])
    dtype: DType = functools.reduce(promote, strong, bool)
    for kind in operands:
        if isinstance(kind, str) and RANK[kind] > RANK[KIND[dtype]]:
            dtype = promote(dtype, DEFAULT[kind])
    return dtype

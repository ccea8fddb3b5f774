"""Dtypes by name, the one thing array libraries agree on beyond the standard, and the float32 working precision."""

import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from array_api_compat import array_namespace

Array: TypeAlias = Any
"""An array of any library that array-api-compat knows. They share no static type."""

NARROW_FLOATS = ("float8_e4m3fn", "float8_e5m2", "float16", "bfloat16")
FLOATS = (*NARROW_FLOATS, "float32", "float64")
SIGNED_INTEGERS = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED_INTEGERS, "uint8", "uint16", "uint32", "uint64")
NUMBERS = FLOATS + INTEGERS
ALL_DTYPES = (*NUMBERS, "bool", "complex64", "complex128")
BYTES = ("int8", "uint8")
INDICES = ("int32", "int64")
#: The dtypes that only ml_dtypes has, each with one that holds all its values. See carried.py.
CARRIERS = {
    **dict.fromkeys(("int2", "int4"), "int8"),
    **dict.fromkeys(("uint2", "uint4"), "uint8"),
    **dict.fromkeys(("float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"), "float16"),
    **dict.fromkeys(("float8_e4m3fnuz", "float8_e5m2fnuz"), "float16"),
    "float8_e8m0fnu": "float32",
}
ALL_AND_CARRIED = (*ALL_DTYPES, *CARRIERS)
#: By ONNX's `TensorProto.DataType`. 8 is for strings.
ONNX_DTYPES = {
    **dict(enumerate(["float32", "uint8", "int8", "uint16", "int16", "int32", "int64"], 1)),
    **dict(enumerate(["bool", "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"], 9)),
    **dict(enumerate(["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4"], 17)),
    **dict(enumerate(["float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"], 23)),
}
#: The attributes whose values are those numbers.
DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type")

NUMPY = "array_api_compat.numpy"

_namespaces: dict[type, Any] = {}


def namespace_of(x: Array) -> Any:
    """`array_namespace`, remembered by type: it costs as much as an operation."""
    xp = _namespaces.get(type(x))
    if xp is None:
        xp = _namespaces[type(x)] = array_namespace(x)
    return xp


def is_on_host(x: Array) -> bool:
    """Whether `x` is NumPy's, so that reading its values costs nothing."""
    return isinstance(x, np.ndarray | np.generic)


@functools.cache
def _numpy_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes several microseconds to work it out."""
    return dtype.name


def dtype_name(x: Array) -> str:
    """The name of `x`'s dtype without its library's prefix."""
    dtype = x.dtype
    if isinstance(dtype, np.dtype):
        return _numpy_name(dtype)
    return getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name, name))


def limits_of(name: str) -> Any:
    """The `iinfo` or `finfo` of any dtype, also of one that only ml_dtypes has."""
    describe: Any = ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo
    return describe(numpy_dtype(name))


def dtype_in(xp: Any, name: str) -> Any:
    """The dtype of this name in a namespace. NumPy gets its narrow ones from ml_dtypes."""
    if xp.__name__ == NUMPY:
        return numpy_dtype(name)
    if not hasattr(xp, name):
        raise TypeError(f"{xp.__name__} has no dtype {name}")
    return getattr(xp, name)


def converted(x: Array, name: str) -> Array:
    """`x` in the dtype of this name."""
    xp = namespace_of(x)
    return x if dtype_name(x) == name else xp.astype(x, dtype_in(xp, name))


def widened(x: Array) -> Array:
    """`x` as float32 if it is a narrower float, otherwise `x` itself."""
    if dtype_name(x) not in NARROW_FLOATS:
        return x
    xp = namespace_of(x)
    return xp.astype(x, xp.float32)


def rounded_like(result: Array, x: Array) -> Array:
    """`result` in the dtype of `x`."""
    return result if result.dtype == x.dtype else namespace_of(x).astype(result, x.dtype)

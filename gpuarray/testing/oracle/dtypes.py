"""The contract's promotion and casts, stated apart from the library's own code so that they can judge it."""

import functools
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

#: Of two that are as large, promotion prefers the first.
_BY_KIND: dict[str, tuple[DType, ...]] = {
    kind: tuple(map(np.dtype, names.split()))
    for kind, names in {
        "b": "bool",
        "i": "int8 int16 int32 int64",
        "u": "uint8 uint16 uint32 uint64",
        "f": "float8_e4m3fn float8_e5m2 float16 bfloat16 float32 float64",
        "c": "complex64 complex128",
    }.items()
}
KIND = {dtype: kind for kind, dtypes in _BY_KIND.items() for dtype in dtypes}
BOOL, INT64, UINT64, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = (
    np.dtype(name) for name in ("bool", "int64", "uint64", "float32", "float64", "complex64", "complex128")
)
_RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_SCALAR_DEFAULTS: dict[type, DType] = {bool: BOOL, int: INT64, float: FLOAT32, complex: COMPLEX64}


class Limits(NamedTuple):
    """Of a floating dtype, or the parts of a complex one."""

    eps: float
    least: float
    normal: float
    most: float


@functools.cache
def limits(dtype: DType) -> Limits:
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return Limits(*map(float, (info.eps, info.smallest_subnormal, info.smallest_normal, info.max)))


def part_dtype(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if KIND[dtype] == "c" else dtype


def is_narrow(dtype: DType) -> bool:
    return KIND[dtype] == "f" and dtype.itemsize < 4


def _holds(large: DType, small: DType) -> bool:
    if KIND[large] in "biu":
        return bool(np.can_cast(small, large))
    if KIND[small] in "biu":  # an integer array mixed with a floating one takes its dtype
        return True
    a, b = limits(large), limits(small)
    return a.eps <= b.eps and a.least <= b.least and a.most >= b.most


@functools.cache
def promote(first: DType, second: DType) -> DType:
    """The smallest dtype of the higher kind that holds the values of both."""
    rank = max(_RANK[KIND[first]], _RANK[KIND[second]])
    for dtype in sorted(KIND, key=lambda dtype: dtype.itemsize):
        if _RANK[KIND[dtype]] == rank and _holds(dtype, first) and _holds(dtype, second):
            return dtype
    raise TypeError(f"no dtype holds both {first} and {second}")


def result_type(*operands: Any) -> DType:
    """Python's scalars are weak: they can raise only the kind."""
    dtype: DType = functools.reduce(promote, [x.dtype for x in operands if isinstance(x, np.ndarray)], BOOL)
    for default in [_SCALAR_DEFAULTS[type(x)] for x in operands if not isinstance(x, np.ndarray)]:
        if _RANK[KIND[default]] > _RANK[KIND[dtype]]:
            dtype = promote(dtype, default)
    return dtype


def astype(x: Any, dtype: DType) -> Array:
    """A row-major copy, rounded once. Floats saturate to integers, with 0 for NaN."""
    if not isinstance(x, np.ndarray) and KIND[dtype] in "iu":
        return np.array(x, dtype)  # a scalar has to fit
    x = np.asarray(x)
    if KIND[x.dtype] == "c" and KIND[dtype] not in "bc":
        raise TypeError(f"{x.dtype} does not cast to {dtype}")
    if is_narrow(x.dtype):
        x = x.astype(FLOAT32)
    if KIND[x.dtype] == "f" and KIND[dtype] in "iu":
        info = np.iinfo(dtype)
        whole = [0 if value != value else int(min(max(value, info.min), info.max)) for value in x.ravel().tolist()]
        return np.array(whole, dtype).reshape(x.shape)
    if is_narrow(dtype):  # ml_dtypes rounds twice, by way of float32
        wide, (eps, least, _, _) = _to_odd_double(x), limits(dtype)
        spacing = np.maximum(np.ldexp(eps, np.frexp(wide)[1] - 1), least)
        x = np.rint(wide / spacing) * spacing
    return np.array(x, order="C").astype(dtype)


def _to_odd_double(x: Array) -> Array:
    """A sticky last bit keeps what a later rounding needs to know of a long integer."""
    if x.dtype not in (INT64, UINT64):
        return x.astype(FLOAT64)
    odd = []
    for number in x.ravel().tolist():
        excess = max(abs(number).bit_length() - 53, 0)
        odd.append((number >> excess | bool(number % 2**excess)) << excess)
    return np.array(odd, FLOAT64).reshape(x.shape)

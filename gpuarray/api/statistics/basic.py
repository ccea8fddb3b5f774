"""Totals, extremes and counts. Their elementwise producers and consumers fuse into their kernels.

Python's time rules small programs, so the commonest calls, on floats with no special keyword, go straight to `reduce`.
"""

from collections.abc import Sequence
from typing import Any

from gpuarray.api.arguments import as_axis
from gpuarray.api.conventions import check_out, deliver
from gpuarray.api.creation.basic import as_array, asarray, astype
from gpuarray.api.elementwise import logic
from gpuarray.api.elementwise.operands import apply
from gpuarray.api.manipulation.views import reshape
from gpuarray.api.statistics.masks import as_result, filled, selected, uncounted
from gpuarray.api.statistics.precision import precision
from gpuarray.api.statistics.reductions import accumulator, reduce
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import as_dtype
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.indices import as_indices
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, DType, float32, float64, int64, uint32, uint64

Axes = int | Sequence[int] | None

#: Their totals need no cast.
PLAIN = frozenset((float32, float64))
_TOTALS: dict[str, DType] = {"b": int64, "i": int64, "u": uint64}


def _operand(a: Any, axis: Any) -> tuple[GPUArray, Any]:
    """NumPy lets these reductions name the first or last axis of a 0-d array."""
    a = as_array(a)
    return a, None if not a._shape and type(axis) is int and axis in (0, -1) else axis


def total_dtype(x: GPUArray, dtype: Any, out: Any = None) -> DType:
    """The dtype of a sum or product, unless one is asked for: 64 bits for integers, or one that also holds `out`."""
    if dtype is not None:
        return as_dtype(dtype)
    if out is None:
        return _TOTALS.get(KIND[x.dtype], x.dtype)
    check_out(out)
    return precision("out", x, out).work


def as_initial(name: str, initial: Any, dtype: DType, like: GPUArray) -> GPUArray:
    value = asarray(initial, dtype=dtype, device=like.device)
    if value.ndim:
        raise ValueError(f"{name} takes one number as `initial`, not an array of shape {value.shape}")
    return value


def _total(
    name: str, op: str, a: Any, axis: Axes, dtype: Any, out: Any, keepdims: bool, initial: Any, where: Any
) -> GPUArray:
    a, axis = _operand(a, axis)
    dtype = total_dtype(a, dtype, out)
    terms = filled(astype(a, dtype, copy=False), selected(a, where), int(op == "multiply"))
    result = reduce(name, op, terms, axis, keepdims)
    if initial is not None:
        result = apply(op, result, cast(as_initial(name, initial, dtype, a), result.dtype))
    return deliver(cast(result, dtype), out, "unsafe")


def sum(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> GPUArray:
    """The sum, as accurate as pairwise summation. Narrow floats are added in float32."""
    if type(a) is GPUArray and dtype is out is initial is None and where is True and a._dtype in PLAIN and a._shape:
        return reduce("sum", "add", a, axis, keepdims)
    a, where = uncounted(a, axis, keepdims, where)
    return _total("sum", "add", a, axis, dtype, out, keepdims, initial, where)


def prod(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> GPUArray:
    """The product. Narrow floats are multiplied in float32."""
    return _total("prod", "multiply", a, axis, dtype, out, keepdims, initial, where)


def _extreme(name: str, op: str, a: Any, axis: Axes, out: Any, keepdims: bool, initial: Any, where: Any) -> GPUArray:
    a, axis = _operand(a, axis)
    if initial is None:
        if where is not True:
            raise ValueError(f"{name} needs `initial` beside `where`, for lines of which nothing is left")
        return deliver(cast(reduce(name, op, a, axis, keepdims), a.dtype), out, "unsafe")
    start = as_initial(name, initial, a.dtype, a)
    terms = filled(a, selected(a, where), start)
    if a.size:
        result = apply(op, reduce(name, op, terms, axis, keepdims), cast(start, accumulator(a.dtype)))
    else:
        result = as_result(logic.where(any(terms, axis, keepdims=keepdims), start, start))  # keeps deferred errors
    return deliver(cast(result, a.dtype), out, "unsafe")


def max(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> GPUArray:
    """The largest value; NaN if there is one."""
    if type(a) is GPUArray and out is initial is None and where is True and a._dtype in PLAIN and a._shape:
        return reduce("max", "maximum", a, axis, keepdims)
    return _extreme("max", "maximum", a, axis, out, keepdims, initial, where)


def min(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> GPUArray:
    """The smallest value; NaN if there is one."""
    if type(a) is GPUArray and out is initial is None and where is True and a._dtype in PLAIN and a._shape:
        return reduce("min", "minimum", a, axis, keepdims)
    return _extreme("min", "minimum", a, axis, out, keepdims, initial, where)


amax, amin = max, min


def ptp(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> GPUArray:
    """The largest value less the smallest, in the dtype of `a`. Signed integers can wrap, as in NumPy."""
    a = as_array(a)
    return deliver(max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims), out)


def _count(name: str, x: GPUArray, axis: Axes, keepdims: bool) -> GPUArray:
    """The values that are not zero, counted in a uint32 unless there may be more."""
    flags = cast(x, dtypes.bool)
    return reduce(name, "add", flags if x.size < 2**32 else cast(flags, uint64), axis, keepdims)


def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> GPUArray:
    """How many values are not zero."""
    return cast(_count("count_nonzero", *_operand(a, axis), keepdims), int64)


def any(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> GPUArray:
    """Whether some value is true, or not zero."""
    a, where = uncounted(a, axis, keepdims, where)
    a, axis = _operand(a, axis)
    return deliver(_count("any", filled(a, selected(a, where), False), axis, keepdims) > 0, out)


def all(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> GPUArray:
    """Whether every value is true, or not zero."""
    a, where = uncounted(a, axis, keepdims, where)
    a, axis = _operand(a, axis)
    return deliver(_count("all", filled(logic.logical_not(a), selected(a, where), False), axis, keepdims) == 0, out)


@memoised
def _position_of_extreme(name: str, op: str, x: GPUArray, axis: Any, keepdims: bool) -> GPUArray:
    if axis is None or not x._shape:
        found = _position_of_extreme(name, op, reshape(x, -1), 0 if axis is None else axis, False)
        return views.copy(found, (1,) * x.ndim) if keepdims else found
    axis = as_axis(name, axis, len(x._shape))
    position, last = sources.coordinates(x._shape, axis, x._device), max(x._shape[axis] - 1, 0)
    if x.dtype.itemsize >= 8:
        is_extreme = (x == reduce(name, op, x, axis, True)) | logic.isnan(x)
        return cast(reduce(name, "minimum", logic.where(is_extreme, position, last), axis, keepdims), int64)
    # One pass: the smallest of (rank, position) pairs, where NaN ranks first.
    pairs = compute("largest_first" if op == "maximum" else "smallest_first", uint64, position, x, exact=True)
    return as_indices(cast(reduce(name, "minimum", pairs, axis, keepdims), uint32), x._shape[axis])


def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> GPUArray:
    """The index of the first largest value, or of the first NaN."""
    found = _position_of_extreme("argmax", "maximum", as_array(a), axis, keepdims)
    return found if out is None else deliver(found, out)


def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> GPUArray:
    """The index of the first smallest value, or of the first NaN."""
    found = _position_of_extreme("argmin", "minimum", as_array(a), axis, keepdims)
    return found if out is None else deliver(found, out)

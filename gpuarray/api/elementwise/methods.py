"""The methods of ufuncs: `reduce`, `accumulate`, `reduceat`, `outer` and `at`."""

import math
from typing import Any

import numpy as np

from gpuarray.api.arguments import as_axes, as_axis
from gpuarray.api.conventions import check_out, deliver, lines
from gpuarray.api.creation.basic import as_array, as_arrays, asarray, full
from gpuarray.api.elementwise import segments
from gpuarray.api.elementwise.arithmetic import add
from gpuarray.api.elementwise.comparison import unrounded
from gpuarray.api.elementwise.keywords import outputs
from gpuarray.api.elementwise.logic import where as choose
from gpuarray.api.elementwise.operands import in_dtype
from gpuarray.api.elementwise.ufunc import ufunc
from gpuarray.api.indexing.bounds import from_front
from gpuarray.api.manipulation.joining import concat, stack
from gpuarray.api.manipulation.views import broadcast_to, moveaxis, reshape
from gpuarray.api.statistics import names as statistics
from gpuarray.api.statistics.reductions import accumulator
from gpuarray.api.statistics.reductions import reduce as reduced
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import converted
from gpuarray.core.dtypes import as_dtype, promote_as_numpy, promotes_as_numpy
from gpuarray.core.host import scalar_kind
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.accumulate import scatter_fold
from gpuarray.core.primitives.checks import checked, with_errors_of
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.scan import scan
from gpuarray.core.primitives.sort import sort_order
from gpuarray.core.primitives.writes import check_writable, write_at
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, RANK, DType
from gpuarray.graph.layout import Layout, Shape

Ufunc = ufunc[Any]
_FOLDS = {"add": "add", "subtract": "add", "maximum": "maximum", "minimum": "minimum"}


def _binary(function: Ufunc, method: str) -> str:
    """What errors call a method that only functions of two operands have."""
    name = f"{function.__name__}.{method}"
    if function.signature:
        raise TypeError(f"there is no {name}, since {function.__name__} is not elementwise")
    if function.nin != 2 or (function.nout != 1 and method != "outer"):
        raise ValueError(f"there is no {name}: it needs a function of two operands with one result")
    return name


def _terms(function: Ufunc, x: GPUArray, dtype: Any, out: GPUArray | None) -> GPUArray:
    """`x` in the dtype of the running result: booleans for logic, floats for `hypot`."""
    name = function.__name__
    if dtype is not None:
        x = converted(x, as_dtype(dtype))
    elif out is not None:
        x = cast(x, promote_as_numpy(x.dtype, out.dtype))
    elif name in ("add", "multiply") and KIND[x.dtype] in "biu":
        x = cast(x, dtypes.uint64 if KIND[x.dtype] == "u" else dtypes.int64)
    result = function(x, x).dtype
    if RANK[KIND[result]] < RANK[KIND[x.dtype]] and not name.startswith("logical"):
        raise TypeError(f"{name} gives {result}, so it cannot fold an array of {x.dtype}")
    return cast(x, result)


def _is_associative(function: Ufunc, x: GPUArray) -> bool:
    return function._is_associative or (function.__name__ in ("equal", "not_equal") and x.dtype == dtypes.bool)


def reduce(
    function: Ufunc, array: Any, axis: Any, dtype: Any, out: Any, keepdims: bool, initial: Any, where: Any
) -> GPUArray:
    name, kind = _binary(function, "reduce"), function.__name__
    (out,), x = outputs(name, out, 1), as_array(array)
    axis = None if not x.ndim and axis in (0, -1) else axis
    options = {} if initial is None else {"initial": initial}
    if kind in ("add", "multiply"):
        total = statistics.sum if kind == "add" else statistics.prod
        return total(x, axis, dtype, out, keepdims, where=where, **options)
    x = _terms(function, x, dtype, out)
    if kind in ("maximum", "minimum"):
        extreme = statistics.max if kind == "maximum" else statistics.min
        return deliver(extreme(x, axis, None, keepdims, where=where, **options), out, "unsafe")
    if not function._is_associative and len(as_axes(name, axis, x.ndim)) > 1:
        raise ValueError(f"{name} depends on the order of the elements, so it takes only one axis")
    mask = None
    if where is not True:
        mask = lines(name, broadcast_to(asarray(where, dtype=dtypes.bool, device=x.device), x.shape), axis, False)[0]
    x, shape = lines(name, x, axis, keepdims)
    if initial is None and (mask is not None or not x.shape[-1]):
        if function.identity is None:
            raise ValueError(f"{name} has no identity, so an empty axis or `where` needs `initial`")
        initial = cast(asarray(np.array(function.identity), device=x.device), x.dtype)
    if initial is not None:
        initial = broadcast_to(asarray(initial, dtype=x.dtype, device=x.device), x.shape[:-1])
    result = _folded(function, x, initial, mask) if x.shape[-1] else with_errors_of(initial, x)
    return deliver(views.copy(result[..., None], shape), out, "unsafe")


def _folded(function: Ufunc, x: GPUArray, initial: GPUArray | None, mask: GPUArray | None) -> GPUArray:
    """The reduction of a last axis that is not empty. With a `mask` there is an `initial`."""
    kind = function.__name__
    neutral = math.nan if kind in ("fmax", "fmin") and KIND[x.dtype] in "fc" else function.identity
    if kind == "subtract":
        first, rest = (x[..., 0], x[..., 1:]) if initial is None else (initial, x)
        total = reduced("subtract.reduce", "add", rest if mask is None else choose(mask, rest, 0), -1, False)
        return cast(cast(first, total.dtype) - total, x.dtype)
    if _is_associative(function, x) and (mask is None or neutral is not None or kind in ("fmax", "fmin", "lcm")):
        if mask is not None:  # `initial` may count many times in a function without an identity
            assert initial is not None
            filler = initial[..., None] if neutral is None else asarray(np.array(neutral), device=x.device)
            x = choose(mask, x, cast(filler, x.dtype))
        if kind in ("logical_and", "logical_or"):
            result = cast(reduced(kind, "minimum" if kind == "logical_and" else "maximum", x, -1, False), x.dtype)
        else:  # NumPy starts from the identity, which makes a lone element positive
            result = segments.fold(function, abs(x) if kind in ("hypot", "gcd") else x)
        return result if initial is None else function(result, initial)
    result = x[..., 0] if initial is None else initial
    for index in range(initial is None, x.shape[-1]):
        stepped = function(result, x[..., index])
        result = stepped if mask is None else choose(mask[..., index], stepped, result)
    return result


def accumulate(function: Ufunc, array: Any, axis: int, dtype: Any, out: Any) -> GPUArray:
    name, kind = _binary(function, "accumulate"), function.__name__
    (out,), x = outputs(name, out, 1), as_array(array)
    axis = _one_axis(name, axis, x)
    if kind in ("add", "multiply"):
        return (statistics.cumsum if kind == "add" else statistics.cumprod)(x, axis, dtype, out)
    x = _terms(function, x, dtype, out)
    if kind in ("minimum", "maximum") and KIND[x.dtype] != "c":
        return deliver(cast(scan(kind, x, axis, accumulator(x.dtype)), x.dtype), out, "unsafe")
    x = moveaxis(x, axis, -1)
    if kind == "subtract":
        signed = choose(sources.coordinates(x.shape, x.ndim - 1, x.device) == 0, x, -x)
        result = statistics.cumsum(signed, -1, x.dtype)
    elif _is_associative(function, x) or x.shape[-1] < 2:
        result = segments.running(function, x)
    else:
        steps = [x[..., 0]]
        for index in range(1, x.shape[-1]):
            steps.append(function(steps[-1], x[..., index]))
        result = stack(steps, axis=-1)
    return deliver(views.copy(moveaxis(result, -1, axis)), out, "unsafe")


def _one_axis(name: str, axis: Any, x: GPUArray) -> int:
    if not x.ndim:
        raise TypeError(f"{name} needs an array with an axis, not a scalar")
    if isinstance(axis, tuple | None):
        axes = as_axes(name, axis, x.ndim)
        if len(axes) != 1:
            raise ValueError(f"{name} takes only one axis")
        return axes[0]
    return as_axis(name, axis, x.ndim)


def reduceat(function: Ufunc, array: Any, indices: Any, axis: int, dtype: Any, out: Any) -> GPUArray:
    name = _binary(function, "reduceat")
    (out,), x = outputs(name, out, 1), as_array(array)
    axis = _one_axis(name, axis, x)
    x = moveaxis(_terms(function, x, dtype, out), axis, -1)
    starts, length = _starts(name, indices, x), x.shape[-1]
    if not starts.size or not x.size:
        result = with_errors_of(full((*x.shape[:-1], starts.size), 0, dtype=x.dtype, device=x.device), x, starts)
    else:
        stops = concat([starts[1:], full(1, length, dtype=dtypes.uint32, device=x.device)])
        is_associative = _is_associative(function, x)
        terms = cast(x, accumulator(x.dtype)) if is_associative and KIND[x.dtype] == "f" else x
        fold = segments.over_ranges if is_associative else segments.in_order
        result = cast(fold(function, segments.pick(terms, starts), terms, starts + 1, stops), x.dtype)
    return deliver(views.copy(moveaxis(result, -1, axis)), out, "unsafe")


def _starts(name: str, indices: Any, x: GPUArray) -> GPUArray:
    """The indices of `reduceat` as uint32. Those from the host are checked at once."""
    starts, length = as_array(indices, x), x.shape[-1]
    if starts.ndim != 1:
        raise ValueError(f"{name} takes a vector of indices, not an array of shape {starts.shape}")
    if not starts.size:
        return cast(starts, dtypes.uint32)
    if KIND[starts.dtype] not in "biu":
        raise TypeError(f"{name} takes integer indices, not {starts.dtype}")
    message = f"{name} got an index outside an axis of length {length}"
    if not length or (isinstance(indices, np.ndarray) and not 0 <= indices.min() <= indices.max() < length):
        raise IndexError(message)
    if isinstance(indices, list | tuple | range) and any(type(i) is int and not 0 <= i < length for i in indices):
        raise IndexError(message)
    failed = cast(reduced(name, "maximum", (starts < 0) | (starts >= length), None, False), dtypes.bool)
    return checked(cast(starts, dtypes.uint32), failed, IndexError, message)


def outer(function: Ufunc, a: Any, b: Any, options: dict[str, Any]) -> Any:
    """As in NumPy, a scalar counts as an array, so it is not weak."""
    name = _binary(function, "outer")
    x: Any
    y: Any
    if type(a) is GPUArray is type(b) and a._device is b._device:
        x, y = a, b
    elif promotes_as_numpy():
        x, y = as_arrays(name, (a, b))
    elif not function._typed:  # a comparison, whose operands keep their digits
        x, y = unrounded(name, (a, b))
    else:  # a scalar stays weak where it would bring in doubles, or where no integer goes with uint64
        x, y = as_arrays(name, (a, b))
        is_weak = [KIND[other.dtype] in "fc" or other.dtype == dtypes.uint64 for other in (y, x)]
        x, y = a if scalar_kind(a) and is_weak[0] else x, b if scalar_kind(b) and is_weak[1] else y
    rank = y.ndim if isinstance(y, GPUArray) else 0
    return function(x[(..., *[None] * rank)] if isinstance(x, GPUArray) else x, y, **options)


def at(function: Ufunc, a: GPUArray, indices: Any, b: Any) -> None:
    """Where the order cannot matter, the values for each element are folded first. Otherwise they take turns."""
    name = f"{function.__name__}.at"
    if function.signature or function.nout != 1:
        raise (TypeError if function.signature else ValueError)(f"there is no {name}")
    if (b is None) != (function.nin == 1):
        raise ValueError(f"{name} needs a second operand" if b is None else f"{name} takes no second operand")
    check_out(a)
    check_writable(a)
    if function.__name__ in _FOLDS and _fold_at(function, a, indices, _values(name, a, b)):
        return
    places = sources.positions(a._strided, a.device)[indices]
    values = places if b is None else broadcast_to(_values(name, a, b), places.shape)
    dtype = _working_dtype(function, a, values)

    def step(state: GPUArray, value: GPUArray) -> GPUArray:
        operands = (cast(state, dtype), cast(value, dtype) if function._typed == 2 else value)
        return converted(function(*operands[: function.nin]), a.dtype)

    if not places.size:  # the dtypes are checked all the same, and deferred errors passed on
        write_at(a, places, step(converted(values, a.dtype), values))
        return
    order = sort_order(reshape(places, -1), range(a._root.size.bit_length()))
    keys, values = tables.gather(places, order), tables.gather(values, order)
    old = tables.gather(a._root, keys)
    stops = tables.search(keys, keys, "right")
    combine = add if function.__name__ == "subtract" else function
    if combine._is_associative and (RANK[KIND[dtype]] == RANK[KIND[a.dtype]] or not function._typed):
        dtype = accumulator(dtype) if KIND[dtype] == "f" else dtype
        values = cast(values, dtype if function._typed else dtypes.bool)
        folded = segments.running(combine, cast(values, combine(values, values).dtype), keys)
        result = converted(function(cast(old, dtype), folded), a.dtype)
    else:
        result = segments.in_order(step, old, values, tables.search(keys, keys, "left"), stops)
    is_last = sources.coordinates(keys.shape, 0, a.device) + 1 == stops  # and so has all the values for its place
    write_at(a, choose(is_last, keys, tables.NOWHERE), result)


def _fold_at(function: Ufunc, a: GPUArray, indices: Any, values: GPUArray) -> bool:
    """`at` by the accumulating scatter, if the dtypes allow it. Tells whether they did."""
    op, dtype = function.__name__, _working_dtype(function, a, values)
    if KIND[a.dtype] == "b" or not a.size or RANK[KIND[dtype]] != RANK[KIND[a.dtype]]:
        return False
    keys, row = _keys(f"{op}.at", a, indices)
    a[...] = _with_folded(op, dtype, a, keys, values, row)
    return True


@memoised
def _with_folded(op: str, dtype: DType, a: GPUArray, keys: GPUArray, values: GPUArray, row: Shape) -> GPUArray:
    terms = cast(cast(values, dtype), accumulator(dtype))
    terms = broadcast_to(-terms if op == "subtract" else terms, (*keys.shape, *row))
    rows, keys = views.copy(a, (math.prod(a.shape[: a.ndim - len(row)]), *row)), reshape(keys, -1)
    return views.copy(scatter_fold(_FOLDS[op], rows, keys, reshape(terms, (keys.size, *row))), a.shape)


def _keys(name: str, a: GPUArray, indices: Any) -> tuple[GPUArray, Shape]:
    """The numbers of the rows that an index picks, and a row's shape: one element, but for arrays on leading axes."""
    parts = indices if isinstance(indices, tuple) else (indices,)
    are_integers = all(isinstance(one, GPUArray | np.ndarray) and one.dtype.kind in "iu" for one in parts)
    if not are_integers or not 0 < len(parts) <= a.ndim or len({one.shape for one in parts}) > 1:
        return sources.positions(Layout.dense(a.shape), a.device)[indices], ()
    keys = from_front(name, parts[0], a.shape[0], "raise", a.device)
    for one, length in zip(parts[1:], a.shape[1:], strict=False):
        keys = keys * length + from_front(name, one, length, "raise", a.device)
    return keys, a.shape[len(parts) :]


def _working_dtype(function: Ufunc, a: GPUArray, values: GPUArray) -> DType:
    """NumPy's promotion, whatever the default, or integers would be rounded on their way back into `a`."""
    dtype = promote_as_numpy(a.dtype, values.dtype) if function._typed == 2 else a.dtype
    if KIND[dtype] in "biu" and KIND[function(*[cast(values, dtype)] * function.nin).dtype] == "f":
        return dtypes.float64
    return dtype


def _values(name: str, a: GPUArray, b: Any) -> GPUArray:
    """The second operand of `at`, with all its digits."""
    _, b = unrounded(name, (a, b))
    kind = scalar_kind(b)
    if kind is None:
        return b  # type: ignore[no-any-return]
    dtype = promote_as_numpy(a.dtype, kind)
    if KIND[dtype] in "iu" and not np.iinfo(dtype).min <= b <= np.iinfo(dtype).max:
        dtype = dtypes.int64
    return in_dtype(b, accumulator(dtype) if KIND[dtype] == "f" else dtype, a.device)

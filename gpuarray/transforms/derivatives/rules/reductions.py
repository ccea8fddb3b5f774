"""The derivatives of folds, scans and accumulating scatters. Those of products never divide by an element."""

import math

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import broadcast_to, permuted, reshaped
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.accumulate import scatter_fold
from gpuarray.core.primitives.concatenate import concatenate
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.fourier import with_length
from gpuarray.core.primitives.linalg.stacks import where
from gpuarray.core.primitives.reductions import fold
from gpuarray.core.primitives.scan import scan
from gpuarray.core.primitives.sort import sort_order
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout
from gpuarray.graph.reductions import accumulator
from gpuarray.transforms.arrays import chain, flipped, full, is_nan, sliced, snapshot, spec_of, zeros
from gpuarray.transforms.derivatives.linear import Deferred, Linear, Optionals, derivative, termwise


@derivative("fold")
def _fold(
    traced: list[bool], y: GPUArray, x: GPUArray, op: str, axes: tuple[int, ...], keepdims: bool
) -> Linear | Deferred:
    shape, kept = x._shape, tuple([1 if axis in axes else length for axis, length in enumerate(x._shape)])
    if op == "add":
        return termwise([lambda t: fold(t, op, axes, keepdims)], [lambda g: broadcast_to(reshaped(g, kept), shape)])
    if op == "multiply":
        others = _products_of_others(cast(x, y.dtype), axes)
        return termwise(
            [lambda t: fold(chain(others, t), "add", axes, keepdims)], [lambda g: chain(others, reshaped(g, kept))]
        )

    def of_extreme(x: GPUArray, y: GPUArray) -> Linear:
        hits = (x == reshaped(y, kept)) | is_nan(x)
        ties = fold(cast(hits, y.dtype), "add", axes, keepdims)
        return termwise(
            [lambda t: fold(where(hits, t, 0), "add", axes, keepdims) / ties],
            [lambda g: where(hits, reshaped(g / ties, kept), 0)],
        )

    return Deferred([x, y], of_extreme)


def _shifted(x: GPUArray, axis: int, step: int, fill: int) -> GPUArray:
    """Moved toward the end of an axis, by at most its length."""
    margin = full(spec_of(x)._replace(shape=with_length(x._shape, axis, step)), fill)
    return concatenate([margin, sliced(x, axis, 0, x._shape[axis] - step)], axis)


def _products_of_others(x: GPUArray, axes: tuple[int, ...]) -> GPUArray:
    order = [*axes, *[axis for axis in range(x.ndim) if axis not in axes]]
    turned, length = permuted(x, order), math.prod([x._shape[axis] for axis in axes])
    columns = reshaped(turned, (length, x.size // length))
    before, after = (scan("multiply", _shifted(one, 0, 1, 1), 0, x.dtype) for one in (columns, flipped(columns, 0)))
    others = views.copy(before * flipped(after, 0), turned._shape)
    return permuted(others, [order.index(axis) for axis in range(x.ndim)])


def _recurrence(factors: GPUArray, terms: GPUArray, axis: int) -> GPUArray:
    """The `y` with `y[i] = factors[i] * y[i - 1] + terms[i]`. Each round doubles how far back it has looked."""
    for level in range((terms._shape[axis] - 1).bit_length()):
        terms = terms + chain(factors, _shifted(terms, axis, 1 << level, 0))
        factors = chain(factors, _shifted(factors, axis, 1 << level, 1))
    return terms


@derivative("scan")
def _scan(traced: list[bool], y: GPUArray, x: GPUArray, op: str, axis: int, dtype: DType) -> Linear:
    if op == "add":
        return termwise(
            [lambda t: scan(op, t, axis, dtype)], [lambda g: flipped(scan(op, flipped(g, axis), axis, dtype), axis)]
        )
    if op != "multiply":  # each result is the latest element that reached it
        own = sources.positions(Layout.dense(x._shape), x._device)
        latest = scan("maximum", where((x == y) | is_nan(x), own, 0), axis, own.dtype)
        return Linear(lambda t: [tables.gather(t, latest)])
    factors, before = cast(snapshot(x), dtype), _shifted(y, axis, 1, 1)

    def backward(g: GPUArray) -> GPUArray:
        following = _shifted(flipped(factors, axis), axis, 1, 0)
        return chain(before, flipped(_recurrence(following, flipped(g, axis), axis), axis))

    return termwise([lambda t: _recurrence(factors, chain(before, t), axis)], [backward])


def _rows(x: GPUArray, keys: GPUArray) -> GPUArray:
    """The row that each key numbers, and zeros for a key past the last."""
    shape, width = (keys.size, *x._shape[1:]), x.size // x._shape[0]
    column = reshaped(keys, (keys.size, 1))
    is_inside = column < x._shape[0]
    flat = where(is_inside, column, 0) * width + sources.coordinates((width,), 0, x._device)
    return views.copy(where(is_inside, tables.gather(x, flat, width), 0), shape)


def _products_of_others_by_key(keys: GPUArray, values: GPUArray) -> GPUArray:
    """For each row, the product of the other rows that have its key."""
    order, column = sort_order(keys, range(32)), (keys.size, *[1] * (values.ndim - 1))

    def before(ordered: GPUArray, rows: GPUArray) -> GPUArray:
        goes_on = reshaped((ordered == _shifted(ordered, 0, 1, 0)) & (places > 0), column)
        return _recurrence(where(goes_on, _shifted(rows, 0, 1, 0), 0), where(goes_on, zeros(spec_of(rows)), 1), 0)

    places, ordered, rows = sources.coordinates(keys._shape, 0, keys._device), _rows(keys, order), _rows(values, order)
    others = before(ordered, rows) * flipped(before(flipped(ordered, 0), flipped(rows, 0)), 0)
    return _rows(others, tables.scatter(order, order, places))


@derivative("scatter_fold")
def _scatter_fold(traced: list[bool], y: GPUArray, x: GPUArray, given: GPUArray, values: GPUArray, op: str) -> Linear:
    """Whatever the operation, the tangents are weighted and added."""
    spec, keys, dtype = spec_of(x), snapshot(given), values.dtype
    weights: list[GPUArray] = []
    if not keys.size:
        return termwise([lambda t: t])
    if op == "multiply":
        ones = full(spec._replace(dtype=dtype), 1)
        weights = [scatter_fold(op, ones, keys, values), _rows(x, keys) * _products_of_others_by_key(keys, values)]
    elif op != "add":
        own = cast((x == y) | is_nan(x), accumulator(x.dtype))
        hits = cast((cast(values, x.dtype) == _rows(y, keys)) | is_nan(values), own.dtype)
        ties = scatter_fold("add", own, keys, hits)
        weights = [own / ties, hits / _rows(ties, keys)]

    def weighted(number: int, t: GPUArray) -> GPUArray:
        return chain(weights[number], t) if weights else t

    def forward(base: GPUArray | None, _: None, rows: GPUArray | None) -> Optionals:
        start = zeros(spec) if base is None else weighted(0, base)
        return [start if rows is None else scatter_fold("add", start, keys, cast(weighted(1, rows), dtype))]

    return Linear(forward, lambda g: [weighted(0, g), None, weighted(1, _rows(g, keys)) if traced[2] else None])

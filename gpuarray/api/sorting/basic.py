"""Stable sorting. Values become words that order as they do, and rows are sorted by one word after another."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from gpuarray.api.conventions import along
from gpuarray.api.elementwise.logic import isnan
from gpuarray.api.manipulation.views import moveaxis
from gpuarray.core.array import GPUArray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, tables
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.indices import as_indices
from gpuarray.core.primitives.sort import sort_order, sort_words
from gpuarray.core.primitives.views import copy
from gpuarray.graph.dtypes import KIND, float32, real_part, uint32, uint64
from gpuarray.graph.layout import Layout

_finfo: Any = ml_dtypes.finfo
_KINDS = ("quicksort", "mergesort", "heapsort", "stable")


class Word(NamedTuple):
    """Part of a sort key: uint32 values that order as a range of their bits does."""

    keys: GPUArray
    bits: range


def key_words(x: GPUArray) -> list[Word]:
    """The least significant comes first."""
    kind, width = KIND[x.dtype], 8 * x.dtype.itemsize
    if kind == "c":
        imag, real = (compute(name, real_part(x.dtype), x) for name in ("imag", "real"))
        return [*key_words(imag), *key_words(real), *key_words(isnan(x))]
    key = compute("sort_key", uint64 if width == 64 else uint32, x, exact=True)
    if width == 64:
        return [Word(cast(half, uint32), range(32)) for half in (key, key >> 32)]
    if kind == "f":  # the key is that of a float32, whose last bits a narrower float leaves unused
        return [Word(key, range(_finfo(float32).nmant - _finfo(x.dtype).nmant, 32))]
    if kind == "i" and width < 32:
        key = key + (1 << (width - 1))
    return [Word(key, range(1 if kind == "b" else width))]


def reordered(x: GPUArray, indices: GPUArray, axis: int) -> GPUArray:
    """`take_along_axis` for uint32 indices that are known to be in range, and have the other axes of `x`."""
    if x.size == x.shape[axis]:
        return tables.gather(x, indices)
    strides = Layout.dense(x.shape).strides
    lines = Layout(indices.shape, (*strides[:axis], 0, *strides[axis + 1 :]))
    return tables.gather(x, sources.positions(lines, x.device) + indices * strides[axis])


def lexical_indices(keys: Sequence[GPUArray], axis: int, descending: bool = False) -> GPUArray:
    """The uint32 indices that sort by arrays of one shape, of which the last is the most significant."""
    shape, last = keys[0].shape, keys[0].ndim - 1
    if 0 in shape or shape[axis] == 1:
        return functools.reduce(operator.add, [sources.known(x, np.uint32(0), shape) for x in keys])
    order: GPUArray | None = None
    for x in keys:
        for words, bits in key_words(x if axis == last else moveaxis(x, axis, last)):
            words = ~words if descending else words
            order = sort_order(words if order is None else reordered(words, order, last), bits, order)
    assert order is not None
    return order if axis == last else moveaxis(order, last, axis)


def sorting_indices(x: GPUArray, axis: int, descending: bool = False) -> GPUArray:
    """`argsort` as uint32, for an axis counted from the front."""
    return lexical_indices((x,), axis, descending)


def check_no_fields(name: str, order: Any) -> None:
    if order is not None:
        raise ValueError(f"{name} takes no order, since a GPUArray has no fields")


def _check_method(name: str, kind: Any, order: Any, stable: Any) -> None:
    """One stable sort serves for every kind."""
    check_no_fields(name, order)
    if kind is None:
        return
    if not isinstance(kind, str):
        raise TypeError(f"{name} takes a string as its kind, not {type(kind).__name__}")
    if kind[:1].lower() not in [known[0] for known in _KINDS]:  # NumPy reads only the first letter
        raise ValueError(f"{name} takes a kind among {_KINDS}, not {kind!r}")
    if stable is not None:
        raise ValueError(f"{name} takes kind or stable, not both")


@memoised
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool | None = False,
    stable: bool | None = None,
) -> GPUArray:
    """The indices that sort `a` as `sort` does."""
    _check_method("argsort", kind, order, stable)
    x, axis = along("argsort", a, None if axis in (0, -1) and getattr(a, "ndim", 1) == 0 else axis)
    return as_indices(sorting_indices(x, axis, bool(descending)), x.shape[axis])


@memoised
def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool | None = False,
    stable: bool | None = None,
) -> GPUArray:
    """A sorted copy, which is always stable. NaN is larger than every number, and the two zeros are equal.

    Complex numbers order by their real parts, then by their imaginary parts.
    """
    _check_method("sort", kind, order, stable)
    x, axis = along("sort", a, axis)
    if not x.size or x.shape[axis] == 1:
        return copy(x)
    if x.dtype.itemsize != 4:
        return reordered(x, sorting_indices(x, axis, bool(descending)), axis)
    if axis == x.ndim - 1:
        return sort_words(x, bool(descending))
    return copy(moveaxis(sort_words(moveaxis(x, axis, -1), bool(descending)), -1, axis))

"""`pad`. The axes are padded in order, so a corner is made from the margins of the axes before."""

from collections.abc import Callable
from typing import Any

import numpy as np

import gpuarray
from gpuarray.api.arguments import as_axis, as_shape
from gpuarray.api.conventions import part
from gpuarray.api.creation.basic import as_array, asarray, astype, full
from gpuarray.api.creation.order import axes_in, laid_out
from gpuarray.api.creation.ranges import linspace
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.manipulation.views import broadcast_to, flip, moveaxis
from gpuarray.core import host
from gpuarray.core.array import GPUArray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, tables
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import compute
from gpuarray.graph.dtypes import KIND, complex128, float64, uint32, uint64
from gpuarray.graph.layout import Layout

Pair = tuple[int, int]

_STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean", "median": "median"}
#: The keyword that each mode takes, with its default.
_OPTIONS: dict[str, dict[str, Any]] = {
    "constant": {"constant_values": 0},
    "linear_ramp": {"end_values": 0},
    **{mode: {} for mode in ("empty", "edge", "wrap")},
    **{mode: {"reflect_type": "even"} for mode in ("reflect", "symmetric")},
    **{mode: {"stat_length": None} for mode in _STATISTICS},
}


@memoised
def pad(array: Any, pad_width: Any, mode: str | Callable[..., Any] = "constant", **kwargs: Any) -> GPUArray:
    """A copy with margins of these widths before and after each axis, filled by one of NumPy's modes or a function."""
    x = as_array(array)
    widths = _as_widths(pad_width, x.ndim)
    if callable(mode):
        return _by_function(x, widths, mode, kwargs)
    if mode not in _OPTIONS:
        raise ValueError(f"pad has no mode {mode!r}. The modes are: {', '.join(_OPTIONS)}")
    if unknown := kwargs.keys() - _OPTIONS[mode].keys():
        raise ValueError(f"pad with mode={mode!r} does not take {', '.join(sorted(unknown))}")
    (option,) = (_OPTIONS[mode] | kwargs).values() or (0,)
    for axis, length in enumerate(x.shape):
        if not length and any(widths[axis]) and mode not in ("constant", "empty"):
            raise ValueError(f"pad cannot extend the empty axis {axis} with mode={mode!r}")
    if mode in ("reflect", "symmetric") and option not in ("even", "odd"):
        raise ValueError(f"pad takes reflect_type='even' or 'odd', not {option!r}")
    if mode in ("constant", "empty") and host.scalar_kind(option):
        padded = _framed(x, widths, option)
    elif not x.size and mode != "constant":
        padded = _framed(x, widths, 0)
    elif mode in ("edge", "wrap", "reflect", "symmetric") and option != "odd":
        padded = _repeated(x, widths, mode)
    else:
        padded = _axis_by_axis(x, widths, mode, option)
    return laid_out(padded, axes_in("A", x))


def _as_widths(pad_width: Any, rank: int) -> list[Pair]:
    if isinstance(pad_width, dict):
        given = {as_axis("pad", axis, rank): np.broadcast_to(width, 2) for axis, width in pad_width.items()}
        pad_width = [given.get(axis, (0, 0)) for axis in range(rank)]
    if np.size(pad_width) and np.asarray(pad_width).dtype.kind not in "iu":
        raise TypeError(f"pad takes whole numbers as widths, and got {pad_width}")
    return _pairs("pad_width", pad_width, rank)


def _pairs(name: str, lengths: Any, rank: int) -> list[Pair]:
    """One length, a pair or a pair for each axis, as the last of these."""
    pairs = np.round(np.asarray(lengths)).astype(np.int64)
    if np.any(pairs < 0):
        raise ValueError(f"pad got a negative {name}: {lengths}")
    return [(before, after) for before, after in np.broadcast_to(pairs, (rank, 2)).tolist()]


def _padded_shape(x: GPUArray, widths: list[Pair]) -> tuple[int, ...]:
    return as_shape([length + sum(pair) for length, pair in zip(x.shape, widths, strict=True)])


def _framed(x: GPUArray, widths: list[Pair], value: Any) -> GPUArray:
    padded = full(_padded_shape(x, widths), value, x.dtype, device=x.device)
    padded[(*[slice(before, before + length) for length, (before, _) in zip(x.shape, widths, strict=True)], ...)] = x
    return with_errors_of(padded, x)


def _by_function(x: GPUArray, widths: list[Pair], function: Callable[..., Any], kwargs: dict[str, Any]) -> GPUArray:
    padded = _framed(x, widths, 0)
    for axis, pair in enumerate(widths):
        lines = moveaxis(padded, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            function(lines[(*index, ...)], pair, axis, kwargs)
    return padded


def _repeated(x: GPUArray, widths: list[Pair], mode: str) -> GPUArray:
    """One gather serves all axes."""
    shape, strides = _padded_shape(x, widths), Layout.dense(x.shape).strides
    flat = full((), 0, uint32, device=x.device)
    for axis, (before, _) in enumerate(widths):
        index = sources.coordinates(shape, axis, x.device)
        if shape[axis] > x.shape[axis]:
            index = _source(mode, index if shape[axis] < 2**30 else astype(index, uint64), before, x.shape[axis])
        flat = flat + astype(index, uint32, copy=False) * strides[axis]
    return tables.gather(x, flat)


def _source(mode: str, index: GPUArray, before: int, length: int) -> GPUArray:
    """The element that each unsigned index of a padded axis repeats."""
    if mode == "edge" or length == 1:
        return index.clip(before, before + length - 1) - before
    period = length if mode == "wrap" else 2 * length - 2 * (mode == "reflect")
    phase = (index + -before % period) % period
    return phase if mode == "wrap" else compute("minimum", phase.dtype, phase, period - (mode == "symmetric") - phase)


def _axis_by_axis(x: GPUArray, widths: list[Pair], mode: str, option: Any) -> GPUArray:
    if mode in _STATISTICS:
        option = [(length, length) for length in x.shape] if option is None else _pairs("stat_length", option, x.ndim)
        if mode in ("maximum", "minimum") and not all(map(all, option)):
            raise ValueError(f"pad finds no {mode} in a stat_length of 0")
    elif mode in ("constant", "linear_ramp"):
        exact = x.dtype if mode == "constant" else complex128 if KIND[x.dtype] == "c" else float64
        option = broadcast_to(asarray(option, exact, device=x.device), (x.ndim, 2))
    for axis, (before, after) in enumerate(widths):
        if mode in ("reflect", "symmetric"):
            x = _reflected_oddly(x, axis, before, after, mode == "symmetric")
        elif before or after:
            first = _margin(x, axis, before, mode, option[axis][0])
            last = _margin(flip(x, axis), axis, after, mode, option[axis][1])
            x = concat([first, x, flip(last, axis)], axis)
    return x


def _margin(x: GPUArray, axis: int, width: int, mode: str, option: Any) -> GPUArray:
    """What goes before an axis."""
    if mode == "linear_ramp":
        ramp: GPUArray = linspace(option, astype(part(x, axis, 0), option.dtype), width, False, axis=axis)
        return astype(compute("floor", ramp.dtype, ramp) if KIND[x.dtype] in "iu" else ramp, x.dtype, copy=False)
    if mode in _STATISTICS:
        option = _statistic(part(x, axis, slice(option)), axis, mode)
    return broadcast_to(option, (*x.shape[:axis], width, *x.shape[axis + 1 :]))


def _statistic(x: GPUArray, axis: int, mode: str) -> GPUArray:
    rounds = mode in ("mean", "median") and KIND[x.dtype] in "biu"
    # Statistics are built on this chapter, so they are looked up when they are needed.
    value = getattr(gpuarray, _STATISTICS[mode])(astype(x, float64) if rounds else x, axis=axis, keepdims=True)
    return astype(value.round() if rounds and KIND[x.dtype] != "b" else value, x.dtype, copy=False)


def _reflected_oddly(x: GPUArray, axis: int, before: int, after: int, repeats_edge: bool) -> GPUArray:
    """Mirrors the values through the outermost one, as many whole periods at a time as there are."""
    skipped = int(not repeats_edge)
    period = x.shape[axis] - skipped
    if x.shape[axis] == 1:
        return _repeated(x, [(before, after) if one == axis else (0, 0) for one in range(x.ndim)], "edge")
    while before or after:
        reach = (x.shape[axis] - skipped) // period * period
        first, last = min(before, reach), min(after, reach)
        ends = [
            astype(2 * part(side, axis, slice(1)) - part(side, axis, slice(skipped, skipped + width)), x.dtype)
            for side, width in ((x, first), (flip(x, axis), last))
        ]
        x, before, after = concat([flip(ends[0], axis), x, ends[1]], axis), before - first, after - last
    return x

"""Differences, slopes and integrals of samples."""

import math
import operator
from typing import Any

from gpuarray.api.arguments import as_axes, as_axis
from gpuarray.api.conventions import check_cast, on_axis, part
from gpuarray.api.creation.basic import as_array, asarray
from gpuarray.api.elementwise.logic import where
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.manipulation.views import broadcast_to, reshape
from gpuarray.api.statistics import basic
from gpuarray.api.statistics.basic import Axes
from gpuarray.api.statistics.precision import Precision, precision
from gpuarray.api.statistics.scans import cumsum
from gpuarray.core.array import GPUArray
from gpuarray.core.host import scalar_kind
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND, float64, int64, uint64


def _neighbours(x: GPUArray, axis: int) -> tuple[GPUArray, GPUArray]:
    """All but the first along an axis, and all but the last."""
    return part(x, axis, slice(1, None)), part(x, axis, slice(-1))


@memoised
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> GPUArray:
    """The differences of neighbours along an axis, taken `n` times. For booleans, whether they differ."""
    pieces = [piece for piece in (prepend, a, append) if piece is not None]
    dtypes, n = precision("diff", *pieces), operator.index(n)
    x = dtypes.load(a)
    axis = as_axis("diff", axis, x.ndim)
    if n < 0:
        raise ValueError(f"diff needs an order of at least 0, and got n={n}")
    if len(pieces) > 1:
        x = concat([x if piece is a else _edge(dtypes.load(piece), x, axis) for piece in pieces], axis=axis)
    if n >= x.shape[axis]:
        x, n = part(x, axis, slice(0)), 0
    for _ in range(n):
        later, earlier = _neighbours(x, axis)
        x = later != earlier if KIND[x.dtype] == "b" else later - earlier
    return dtypes.finish(x if n else views.copy(x))


def _edge(edge: GPUArray, x: GPUArray, axis: int) -> GPUArray:
    """What `diff` joins to `x`. A single number stands for a slice filled with it."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    if not edge.ndim:
        return broadcast_to(edge, (*before, 1, *after))
    if edge.ndim != x.ndim or (edge.shape[:axis], edge.shape[axis + 1 :]) != (before, after):
        raise ValueError(f"diff cannot join shape {edge.shape} to {x.shape} along axis {axis}")
    return edge


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> GPUArray:
    """The differences of the flattened array, between the values of `to_begin` and those of `to_end`."""
    x = reshape(as_array(ary), -1)

    def end(values: Any) -> list[GPUArray]:
        if values is None:
            return []
        check_cast("ediff1d", precision("ediff1d", values).result, x.dtype, "same_kind")
        exact = None if KIND[x.dtype] in "iu" else x.dtype  # Python's integers wrap here, as those of an array do
        return [reshape(cast(asarray(values, exact, device=x.device), x.dtype), -1)]

    return concat([*end(to_begin), x[1:] - x[:-1], *end(to_end)])


def _steps(name: str, points: Any, axis: int, dtypes: Precision) -> GPUArray:
    """The differences of coordinates, in the working dtype. They are taken first: they have far fewer digits."""
    own = precision(name, points)._replace(device=dtypes.device)
    x = own.load(points) if KIND[own.work] in "biu" else own.in_floats().load(points)
    later, earlier = _neighbours(x, as_axis(name, axis, x.ndim) if x.ndim != 1 else 0)
    if KIND[x.dtype] in "fc":
        return dtypes.load(later - earlier)
    rise = cast(later, uint64) - cast(earlier, uint64)  # exact, but for the sign
    size = cast(where(later < earlier, 0 - rise, rise), float64)
    return dtypes.load(where(later < earlier, -size, size))


@memoised
def gradient(f: Any, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """The slopes along each axis, by central differences. Each of `varargs` is a spacing or a vector of coordinates."""
    dtypes = precision("gradient", f).in_floats()
    values = dtypes.load(f)
    dtypes, axes = dtypes._replace(device=values.device), as_axes("gradient", axis, values.ndim)
    steps = [_spacing(spacing, dtypes) for spacing in varargs or (1.0,)]
    if len(steps) == 1 and not steps[0].ndim:
        steps *= len(axes)
    if len(steps) != len(axes):
        raise TypeError(f"gradient needs a spacing for each of {len(axes)} axes, and got {len(varargs)}")
    if edge_order not in (1, 2) or any(values.shape[one] <= edge_order for one in axes):
        raise ValueError(f"gradient cannot take edge_order={edge_order} on axes {axes} of shape {values.shape}")
    slopes = [dtypes.finish(_slope(values, *pair, edge_order)) for pair in zip(axes, steps, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _spacing(given: Any, dtypes: Precision) -> GPUArray:
    """One step, or a vector of those between coordinates."""
    if scalar_kind(given):
        return dtypes.load_real(given)
    points = precision("gradient", given).in_floats()._replace(device=dtypes.device).load(given)
    if points.ndim > 1:
        raise ValueError(f"gradient takes a spacing or a vector of coordinates, not shape {points.shape}")
    return dtypes.load_real(diff(points) if points.ndim else points)


def _slope(f: GPUArray, axis: int, spacing: GPUArray, edge_order: int) -> GPUArray:
    """The slope of the parabola through each point and its neighbours."""
    length = f.shape[axis]
    if spacing.ndim and spacing.size != length - 1:
        raise ValueError(f"gradient needs {length} coordinates along axis {axis}, and got {spacing.size + 1}")

    def cut(x: GPUArray, start: int | None, stop: int | None) -> GPUArray:
        return part(x, axis, slice(start, stop))

    def step(start: int | None, stop: int | None) -> GPUArray:
        return on_axis(spacing[start:stop], axis, f.ndim) if spacing.ndim else spacing

    def chords(start: int, stop: int) -> GPUArray:
        """Each use gets its own, which fuse where a shared one would be stored."""
        return (cut(f, start + 1, stop + 1) - cut(f, start, stop)) / step(start, stop)

    def bends(start: int, stop: int) -> GPUArray:
        return (chords(start + 1, stop + 1) - chords(start, stop)) / (step(start, stop) + step(start + 1, stop + 1))

    end = length - 2
    inner = (cut(f, 2, None) - cut(f, None, -2)) / (2 * step(1, None))  # here a NaN in the middle plays no part
    if spacing.ndim:
        inner = where(basic.all(spacing == spacing[0]), inner, chords(0, end) + bends(0, end) * step(0, end))
    first, last = chords(0, 1), chords(end, end + 1)
    if edge_order == 2:
        first, last = first - bends(0, 1) * step(0, 1), last + bends(end - 1, end) * step(end, None)
    return concat([first, inner, last], axis=axis)


@memoised
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> GPUArray:
    """The integral along an axis by the trapezoidal rule, over the coordinates `x` or in steps of `dx`."""
    spacing = (x,) if x is not None else () if type(dx) in (int, float) else (dx,)
    dtypes = precision("trapezoid", y, *spacing).in_floats()
    values = dtypes.load(y)
    own = as_axis("trapezoid", axis, values.ndim)
    steps = dtypes.load(dx) if x is None else _steps("trapezoid", x, axis, dtypes)
    if x is not None and steps.ndim == 1:
        steps = on_axis(steps, own, values.ndim)
    later, earlier = _neighbours(values, own)
    return dtypes.finish(basic.sum(steps * (later + earlier) / 2.0, axis))


@memoised
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> GPUArray:
    """`p` with whole periods added, so that no step along the axis is larger than `discont` and half the period."""
    dtypes = precision("unwrap", *((p,) if type(period) in (int, float) else (p, period)))
    if KIND[dtypes.work] == "c":
        raise TypeError(f"unwrap takes real numbers, not {dtypes.result}")
    whole = KIND[dtypes.work] in "iu" and type(period) is not float
    dtypes = dtypes._replace(work=int64) if whole else dtypes.in_floats()
    values, period = dtypes.load(p), dtypes.load(period)
    axis = as_axis("unwrap", axis, values.ndim)
    steps = diff(values, axis=axis) if whole else _steps("unwrap", p, axis, dtypes)
    half = period // 2 if whole else period / 2
    least = (steps + half) % period - half
    least = where((least == -half) & (steps > 0) & (2 * half == period), half, least)  # a tie keeps its direction
    is_small = 2 * abs(steps) < period if discont is None else abs(steps) < discont
    shifted = part(values, axis, slice(1, None)) + cumsum(where(is_small, 0, least - steps), axis)
    return dtypes.finish(concat([part(values, axis, slice(1)), shifted], axis=axis))

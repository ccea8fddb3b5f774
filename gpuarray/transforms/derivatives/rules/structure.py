"""The derivatives of the primitives that only move elements."""

import itertools
from typing import Any

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import reshaped
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.accumulate import tally
from gpuarray.core.primitives.concatenate import concatenate
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.linalg.stacks import where
from gpuarray.core.primitives.roll import roll
from gpuarray.core.primitives.sort import sort_order
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.reductions import accumulator
from gpuarray.transforms.arrays import sliced, snapshot, spec_of, zeros
from gpuarray.transforms.derivatives.cotangents import scattered
from gpuarray.transforms.derivatives.linear import Linear, Optionals, derivative, identity, termwise
from gpuarray.transforms.functional import updated

_UNCHANGED = termwise([identity])


@derivative("cast", "check", "inherit")
def _first_operand(traced: list[bool], *_: Any) -> Linear | None:
    return _UNCHANGED if traced[0] else None


@derivative("detach", "known")
def _constant(*_: Any) -> None:
    return None


@derivative("copy")
def _copy(traced: list[bool], y: GPUArray, x: GPUArray, shape: Shape) -> Linear:
    own = x._shape
    return _UNCHANGED if own == shape else termwise([lambda t: reshaped(t, shape)], [lambda g: reshaped(g, own)])


@derivative("concatenate")
def _concatenate(traced: list[bool], y: GPUArray, *arguments: Any) -> Linear:
    *pieces, axis = arguments
    specs = [*map(spec_of, pieces)]
    lengths = [spec.shape[axis] for spec in specs]

    def forward(*tangents: GPUArray | None) -> Optionals:
        return [concatenate([zeros(spec) if t is None else t for t, spec in zip(tangents, specs, strict=True)], axis)]

    def backward(g: GPUArray) -> Optionals:
        starts = itertools.accumulate(lengths, initial=0)
        return [sliced(g, axis, start, length) for start, length in zip(starts, lengths, strict=False)]

    return Linear(forward, backward)


@derivative("roll")
def _roll(traced: list[bool], y: GPUArray, x: GPUArray, shifts: tuple[int | None, ...]) -> Linear:
    back = tuple([shift and -shift for shift in shifts])
    return termwise([lambda t: roll(t, shifts)], [lambda g: roll(g, back)])


@derivative("gather")
def _gather(traced: list[bool], y: GPUArray, x: GPUArray, positions: GPUArray, row: int) -> Linear:
    spec, flat = spec_of(x), views.copy(positions)
    return termwise([lambda t: tables.gather(t, flat, row)], [lambda g: scattered(zeros(spec), flat, g, row)])


@derivative("sort_words")
def _sort_words(traced: list[bool], y: GPUArray, x: GPUArray, descending: bool) -> Linear:
    spec, keys = spec_of(x), compute("sort_key", uint32, x, exact=True)
    dense = Layout.dense(x._shape)
    starts = sources.positions(dense._replace(strides=(*dense.strides[:-1], 0)), x._device)
    flat = starts + sort_order(~keys if descending else keys, range(32))
    return termwise([lambda t: tables.gather(t, flat)], [lambda g: tables.scatter(zeros(spec), flat, g)])


@derivative("scatter")
def _scatter(traced: list[bool], y: GPUArray, x: GPUArray, positions: GPUArray, values: GPUArray) -> Linear:
    spec, flat, size = spec_of(x), snapshot(positions), x.size
    nothing, may_repeat = spec._replace(shape=()), values.size != positions.size

    def forward(base: GPUArray | None, _: None, new: GPUArray | None) -> Optionals:
        return [tables.scatter(zeros(spec) if base is None else base, flat, zeros(nothing) if new is None else new)]

    def of_values(g: GPUArray) -> GPUArray:
        found = tables.gather(g, flat)
        if may_repeat:  # only a value that is broadcast goes to one place twice, and it counts once there
            counts = tables.gather(tally(reshaped(flat, (flat.size,)), size), flat)
            found = found / cast(counts, accumulator(g.dtype))
        return where(flat < size, found, 0)

    def backward(g: GPUArray) -> Optionals:
        new = of_values(g) if traced[2] else None
        return [tables.scatter(g, flat, zeros(nothing)) if traced[0] else None, None, new]

    return Linear(forward, backward)


@derivative("updated")
def _updated(traced: list[bool], y: GPUArray, x: GPUArray, values: GPUArray, layout: Layout) -> Linear:
    spec = spec_of(x)
    nothing = spec._replace(shape=())

    def forward(base: GPUArray | None, new: GPUArray | None) -> Optionals:
        return [updated(zeros(spec) if base is None else base, zeros(nothing) if new is None else new, layout)]

    def backward(g: GPUArray) -> Optionals:
        new = views.copy(views.view(g if g._base is None else views.copy(g), layout)) if traced[1] else None
        return [updated(g, zeros(nothing), layout) if traced[0] else None, new]

    return Linear(forward, backward)

"""Reverse mode. The state of an array is its place in a graph of linear maps, which is walked back afterwards.

Each entry refers only to those that it reads, so the maps of work that leads nowhere are freed with its arrays.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import broadcast_to, converted
from gpuarray.core.primitive import Primitive, interpreting, thread
from gpuarray.core.primitives import views
from gpuarray.graph.layout import Layout
from gpuarray.transforms.arrays import as_derivative, spec_of, summed_to, zeros
from gpuarray.transforms.derivatives.cotangents import accumulated
from gpuarray.transforms.derivatives.linear import Deferred, Linear, Optionals
from gpuarray.transforms.derivatives.residuals import Residuals
from gpuarray.transforms.derivatives.segments import Segment
from gpuarray.transforms.derivatives.trace import Differentiation, operands_of
from gpuarray.transforms.tracing import Trace

_next_serial = itertools.count().__next__


class _Entry:
    __slots__ = ("linear", "reads", "serial", "specs")

    def __init__(self, linear: Linear | Deferred | None, reads: list[Read | None], specs: list[Spec]) -> None:
        #: None for an input. One that is deferred, or inside `checkpoint`, becomes a function that gives it.
        self.linear: Linear | Deferred | Callable[[], Linear] | None = linear
        self.reads = reads
        #: Of the results.
        self.specs = specs
        self.serial = _next_serial()


class Variable(NamedTuple):
    """The value of a base between two writes."""

    entry: _Entry
    number: int

    @property
    def key(self) -> tuple[int, int]:
        return self.entry.serial, self.number


class Read(NamedTuple):
    variable: Variable
    #: None for all of it, in its own shape.
    layout: Layout | None

    @property
    def spec(self) -> Spec:
        spec = self.variable.entry.specs[self.variable.number]
        return spec if self.layout is None else Spec(self.layout.shape, spec.dtype, spec.device)


class Reverse(Differentiation[Variable]):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        #: Set inside `checkpoint`.
        self.segment: Segment | None = None
        self._inputs: list[_Entry] = []
        self._residuals = Residuals(math.prod([one.examples for one in thread.interpreters if isinstance(one, Trace)]))

    def start(self, x: GPUArray) -> GPUArray:
        """A traced copy of `x`."""
        traced = views.copy(x)
        self._inputs.append(_Entry(None, [], [spec_of(x)]))
        self.set_state(traced, Variable(self._inputs[-1], 0))
        self._residuals.keep(traced)  # the caller has it anyway
        return traced

    def read(self, x: GPUArray) -> Read | None:
        variable = self.state(x if x._base is None else x._base)
        if variable is None:
            return None
        is_whole = x._base is None and x._shape == variable.entry.specs[variable.number].shape
        return Read(variable, None if is_whole else x._strided)

    def record(
        self, linear: Linear | Deferred, operands: Sequence[GPUArray], results: list[GPUArray]
    ) -> Sequence[Variable | None]:
        entry = _Entry(linear, [*map(self.read, operands)], [*map(spec_of, results)])
        return [Variable(entry, number) for number in range(len(results))]

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if primitive.writes and self._residuals.known and isinstance(arguments[0], GPUArray):
            self._residuals.forget(arguments[0])
        return super().process(primitive, arguments)

    def process_traced(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if self.segment is not None:
            self.segment.keep_inputs([(x, self._key(x)) for x in operands_of(arguments)])
        return super().process_traced(primitive, arguments)

    def derive(
        self, primitive: Primitive[Any], arguments: tuple[Any, ...], traced: list[bool], results: list[GPUArray]
    ) -> Sequence[Variable | None]:
        # The rule runs even inside a segment, so that an error comes from the call and not from the way back.
        variables, residuals = super().derive(primitive, arguments, traced, results), self._residuals
        entry = variables[0] and variables[0].entry
        if self.segment is not None:
            if entry:
                keys = [*map(self._key, operands_of(arguments))]
                entry.linear = self.segment.defer(entry.serial, primitive, arguments, keys)
        elif entry and isinstance(deferred := entry.linear, Deferred):
            # In this order, since the result may follow from operands that are kept just now.
            kept = [None if x is results[0] else residuals.keep(x) for x in deferred.arrays]
            residuals.note(primitive, arguments, traced, results[0])
            kept = [residuals.keep(results[0]) if one is None else one for one in kept]
            make = deferred.make
            entry.linear = lambda: make(*map(residuals.value, kept))
        elif residuals.known:
            residuals.note(primitive, arguments, traced, results[0])
        return variables

    def _key(self, x: GPUArray) -> tuple[int, int] | None:
        variable = self.state(x._root)
        return None if variable is None else variable.key

    def derivatives(
        self, ends: Sequence[Read | None], cotangents: Optionals, outputs: Sequence[GPUArray], once: bool
    ) -> list[GPUArray]:
        """`pull_back`, as results for the caller."""
        pairs = zip(self.pull_back(ends, cotangents, once), self._inputs, strict=True)
        return [as_derivative(g, entry.specs[0], outputs) for g, entry in pairs]

    def pull_back(self, outputs: Sequence[Read | None], cotangents: Optionals, once: bool) -> list[GPUArray | None]:
        """The cotangent of each start. If this is done only `once`, each map is freed when it has been applied."""
        totals: dict[_Entry, list[GPUArray | None]] = {}
        pending: list[tuple[int, _Entry]] = []

        def add(reads: Sequence[Read | None], terms: Optionals) -> None:
            for read, term in zip(reads, terms, strict=False):
                if read is not None and term is not None:
                    (entry, number), layout = read
                    if (found := totals.get(entry)) is None:
                        totals[entry] = found = [None] * len(entry.specs)
                        if entry.linear is not None:
                            heapq.heappush(pending, (-entry.serial, entry))
                    spec = entry.specs[number]
                    term = converted(summed_to(term, (layout or spec).shape), spec.dtype)
                    found[number] = accumulated(found[number], term, layout, spec)

        self._residuals.known.clear()
        try:
            add(outputs, cotangents)
            while pending:
                entry = heapq.heappop(pending)[1]
                if any(g is not None for g in totals[entry]):
                    add(entry.reads, _backward(self.name, entry, totals.pop(entry)))
                if once:
                    entry.linear, entry.reads = None, []
        finally:
            self._residuals.redone.clear()
        return [totals.get(entry, [None])[0] for entry in self._inputs]


def _backward(name: str, entry: _Entry, cotangents: Optionals) -> Optionals:
    linear = entry.linear() if callable(entry.linear) else entry.linear
    assert isinstance(linear, Linear)
    if linear.backward is not None:
        return linear.backward(*cotangents)

    def forward(*tangents: GPUArray | None) -> Optionals:
        assert linear.forward is not None
        pairs = zip(linear.forward(*tangents), entry.specs, strict=True)
        return [None if t is None else broadcast_to(converted(t, spec.dtype), spec.shape) for t, spec in pairs]

    return transposed(name, forward, [read and read.spec for read in entry.reads], cotangents)


def transposed(
    name: str, function: Callable[..., Optionals], specs: Sequence[Spec | None], cotangents: Optionals
) -> Optionals:
    """Applies the transpose of a linear function. It is traced on zeros, which are lazy, and so never computed."""
    trace = Reverse(name)
    given = [None if spec is None else trace.start(zeros(spec)) for spec in specs]
    with interpreting(trace):
        results = [None if y is None else views.copy(y) for y in function(*given)]
    found = iter(trace.pull_back([None if y is None else trace.read(y) for y in results], cotangents, True))
    return [spec and next(found) for spec in specs]

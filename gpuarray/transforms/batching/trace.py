"""The interpreter of `vmap`.

The function sees arrays with the shape of one example, whose own elements mean nothing. The state of such an array is
the real one: a dense array with the batch's axis in front.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuarray.core.array import NDARRAY, GPUArray
from gpuarray.core.composites import broadcast_to
from gpuarray.core.primitive import Primitive, bind, interpreting
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import Elementwise
from gpuarray.core.primitives.random import Stream
from gpuarray.graph import node as graph
from gpuarray.graph.layout import Layout
from gpuarray.transforms.arrays import as_array, sliced, spec_of, zeros
from gpuarray.transforms.batching import rules
from gpuarray.transforms.functional import functional
from gpuarray.transforms.tracing import Custom, Trace, bind_custom
from gpuarray.transforms.trees import leaves, skeleton, tree_map, with_leaves

#: Their 0-d result is a scalar only if their operand is.
_COPYING = frozenset(("cast", "copy", "detach", "inherit"))


class Batching(Trace[GPUArray]):
    def __init__(self, name: str, size: int, is_one_example: bool = False) -> None:
        """If it `is_one_example`, as the columns of a Jacobian are, all of the batch draws the same random numbers."""
        super().__init__(name)
        self.examples, self._is_one_example = size, is_one_example
        #: The arrays that were made inside. Only these may be given a value for each example.
        self._own = weakref.WeakValueDictionary[int, GPUArray]()
        self._seeded = weakref.WeakSet[Stream]()

    def example(self, whole: GPUArray) -> GPUArray:
        """The array that stands for each member of a batch."""
        blank = graph.constant(np.zeros((), whole.dtype), whole.size // self.examples)
        x = GPUArray._of(blank, whole._shape[1:], whole._device)
        self.set_state(x, whole if whole._base is None else views.copy(whole))
        self._own[id(x)] = x
        return x

    def whole(self, x: GPUArray) -> GPUArray:
        """The batch that `x` stands for, or `x` itself if all examples share it."""
        state = self.state(x._root)
        if state is None or (x._base is None and x._shape == state._shape[1:]):
            return x if state is None else state
        shape, strides, offset = x._strided
        return state._view(Layout((self.examples, *shape), (x._root.size, *strides), offset))

    def stacked(self, x: GPUArray) -> GPUArray:
        """A copy of the batch that `x` stands for, even if it is shared."""
        with interpreting(self):
            x = views.copy(x)
        return views.copy(broadcast_to(self.whole(x), (self.examples, *x._shape)))

    def process_untraced(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        result = bind(primitive, *arguments)
        if primitive.name == "seed_stream" and arguments[1] is not None:
            self._seeded.add(arguments[0])  # each turn of a loop would draw the same from it
        elif primitive.name == "advance_stream" and not self._is_one_example and arguments[0] not in self._seeded:
            result[-1] = self.example(self._distinct(result[-1]))
        for x in result if isinstance(result, tuple) else (result,):
            if isinstance(x, GPUArray):
                self._own[id(x._root)] = x._root
        return result

    def _distinct(self, word: GPUArray) -> GPUArray:
        """The high word of a draw's number, made different for each example, also of nested batches."""
        return word * (self.examples | 1) + sources.coordinates((self.examples, *word._shape), 0, word._device)

    def process_traced(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if primitive.name == "download":
            raise TypeError(
                f"a function under {self.name} cannot read a value that differs between examples. This one has "
                "data-dependent control flow (`if x > 0`, float(x), print), a data-dependent shape (x[mask], nonzero, "
                f"unique) or a copy to the host: use xp.where, or move that part out of {self.name}"
            )
        if primitive.writes and id(arguments[0]._root) not in self._own:
            raise TypeError(
                f"a function under {self.name} cannot write a value for each example to one array from outside it: "
                "return the value, or write to a copy"
            )
        form, own = functional(primitive, arguments)
        given = [
            rules.Operand(self.whole(x), self.traces(x), self.examples) if isinstance(x, GPUArray) else x for x in own
        ]
        if not self.traces_any(own):  # a write that leaves nothing of the batch
            self.set_state(arguments[0]._root, None)
            return bind(primitive, *arguments)
        rule = rules.elementwise if type(form) is Elementwise else form.batching
        if rule is None:
            raise TypeError(f"{self.name} has no rule for {form.name}")
        found = rule(form, *given)
        if primitive.writes:
            return self.set_state(arguments[0]._root, found)
        results = [self._result(x) for x in (found if type(found) is tuple else (found,))]
        if primitive.name in _COPYING and not results[0]._shape:
            results[0]._flags = arguments[0]._flags & NDARRAY
        return tuple(results) if type(found) is tuple else results[0]

    def _result(self, found: GPUArray | rules.Shared) -> GPUArray:
        if isinstance(found, GPUArray):
            return self.example(found)
        self._own[id(found.array._root)] = found.array._root
        return found.array

    def process_custom(self, call: Custom, operands: list[GPUArray]) -> list[GPUArray]:
        """The enclosing transforms get a custom function of whole batches."""
        batch = _CustomBatch(self, call, [*map(self.traces, operands)])
        given = [self.stacked(x) if self.traces(x) else x for x in operands]
        results = bind_custom(Custom(call.name, batch.function, batch.forward, batch.backward), given)
        return [self._result(x if batch.varies else rules.Shared(x)) for x in map(views.copy, results)]


class _CustomBatch:
    def __init__(self, trace: Batching, call: Custom, are_batched: list[bool]) -> None:
        self._trace, self._call, self._are_batched = trace, call, are_batched
        #: If anything in the call does, all its results are batches, so that their cotangents are.
        self.varies = any(are_batched)
        self._residuals: Any = None
        self._kept_batches: list[bool] = []

    def function(self, operands: list[GPUArray]) -> list[GPUArray]:
        return self._run(lambda given: (self._call.function(given), None), operands)[0]

    def forward(self, operands: list[GPUArray]) -> tuple[list[GPUArray], Any]:
        return self._run(self._call.forward, operands)

    def _run(self, function: Callable[..., Any], operands: list[GPUArray]) -> tuple[list[GPUArray], Any]:
        trace = self._trace
        given = _examples(trace, operands, self._are_batched)
        with interpreting(trace):
            results, residuals = function(given)
        kept, self._residuals = leaves(residuals), skeleton(residuals)
        self._kept_batches = [isinstance(x, GPUArray) and trace.traces(x) for x in kept]
        self.varies |= trace.traces_any([*results, *kept])
        wholes = [trace.stacked(x) if is_batch else x for x, is_batch in zip(kept, self._kept_batches, strict=True)]
        return [*map(trace.stacked, results)] if self.varies else results, wholes

    def backward(self, kept: Any, cotangents: list[GPUArray]) -> list[GPUArray | None]:
        """The cotangent of a shared operand is a batch too, which the way back sums."""
        if not self.varies:
            return self._call.backward(with_leaves(self._residuals, kept), cotangents)
        trace = Batching(self._trace.name, self._trace.examples)
        with trace.running():
            residuals = with_leaves(self._residuals, _examples(trace, kept, self._kept_batches))
            given = [*map(trace.example, cotangents)]
            with interpreting(trace):
                found = self._call.backward(residuals, given)
            return [None if g is None else trace.stacked(g) for g in found]


def _examples(trace: Batching, values: Sequence[Any], are_batched: Sequence[bool]) -> list[Any]:
    return [trace.example(views.copy(x)) if is_batch else x for x, is_batch in zip(values, are_batched, strict=True)]


def batched(
    name: str,
    size: int,
    function: Callable[[list[GPUArray]], Any],
    batches: list[GPUArray],
    is_one_example: bool = False,
    finish: Callable[[Any], Sequence[bool]] | None = None,
) -> Any:
    """`function` of each member of arrays that have the batch's axis in front. So has each array of the result.

    `finish` tells, from the function's result, which of its leaves must be shared instead, and stay as they are.
    """
    if not size:  # primitives take no empty arrays, so the shapes come from a batch of one
        batches = [zeros(spec_of(x)._replace(shape=(1, *x._shape[1:]))) for x in batches]
    trace = Batching(name, size or 1, is_one_example)

    def result(y: GPUArray, is_shared: bool) -> GPUArray:
        if not is_shared:
            return trace.stacked(y) if size else views.copy(sliced(trace.stacked(y), 0, 0, 0))
        if trace.traces(y):
            raise ValueError(f"{name} got None in out_axes for a result that differs between examples")
        return y

    with trace.running():
        given = [trace.example(views.copy(x)) for x in batches]
        with interpreting(trace):
            found = tree_map(lambda y: as_array(f"the result of a function under {name}", y), function(given))
        arrays = leaves(found)
        return with_leaves(found, map(result, arrays, finish(found) if finish else [False] * len(arrays)))

"""A graph, made ready to run: steps that read and write numbered slots.

A value is a GPUArray, a small NumPy array (a shape, or a constant), a list for a sequence, or None. One
of 2 or 4 bits is a `Carried`.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import gpuarray as xp
from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import interpreting, thread
from gpuarray.onnx.caches import Caches
from gpuarray.ops.carried import moved
from gpuarray.ops.dtypes import CARRIERS, INDICES, dtype_name

#: The slot of omitted inputs, which holds None, and the one that unwanted outputs go to.
ABSENT, UNWANTED = 0, 1
#: Constants of up to this many elements stay on the host, where they may take part in shape arithmetic.
SMALL = 64
#: These read no elements of their input.
METADATA = frozenset({"Shape", "Size"})
#: These may join an input of the graph to something new, and give that as an output.
_APPENDING = frozenset({"Concat", "Attention", "GroupQueryAttention", "MultiHeadAttention"})

Action: TypeAlias = Callable[["Frame", "Step", list[Any]], Sequence[Any]]


@dataclass(frozen=True, slots=True)
class Step:
    """One node of a graph."""

    operator: str
    name: str
    action: Action
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attributes: dict[str, Any] = field(default_factory=dict)
    #: The positions of the inputs whose values the host needs.
    host_inputs: frozenset[int] = frozenset()
    #: The slots of enclosing graphs that its subgraphs read.
    captured: tuple[int, ...] = ()
    #: Only the host needs its results, in the end.
    is_for_host: bool = False
    #: It may lengthen a cache.
    may_append: bool = False
    #: The slots that no later step reads.
    spent: tuple[int, ...] = ()


class Constants:
    """What each slot holds before a run."""

    def __init__(self) -> None:
        self.values: list[Any] = [None, None]
        #: For each one on the host, by identity: its copy on the device, once that has been needed.
        self.copies: dict[int, GPUArray | None] = {}
        #: For each weight that could be indices, by the identity of its node: its least and its largest value.
        self.ranges: dict[int, tuple[int, int]] = {}

    def copy(self) -> "Constants":
        """One that may get more slots."""
        result = copy.copy(self)
        result.values = self.values.copy()
        return result

    def upload(self, slot: int, weight: NDArray[Any]) -> None:
        self.values[slot] = xp.asarray(weight)
        if dtype_name(weight) in INDICES and weight.size:
            self.ranges[id(self.values[slot]._node)] = int(weight.min()), int(weight.max())

    def new_slot(self, value: Any = None) -> int:
        self.values.append(value)
        if isinstance(value, np.ndarray):
            self.copies[id(value)] = None
        return len(self.values) - 1


@dataclass(slots=True)
class Feeds:
    """What is known of the inputs of one run."""

    #: Those that came from NumPy, by the identity of the copy on the device: that copy, and the original.
    originals: dict[int, tuple[GPUArray, NDArray[Any]]] = field(default_factory=dict)
    #: The identities of the copies whose values the host has used.
    read: set[int] = field(default_factory=set)
    #: By identity, the copies that the host has found to be valid indices, each with the shortest axis that it indexes.
    bounds: dict[int, int] = field(default_factory=dict)
    #: Set if some are outputs of an earlier run, which may be caches.
    caches: Caches | None = None

    def upload(self, original: NDArray[Any]) -> GPUArray:
        copy = xp.asarray(original)
        self.originals[id(copy)] = copy, original
        return copy

    def is_within(self, x: Any, length: int) -> bool:
        """Whether the host knows that it holds only integers in `range(length)`."""
        known = self.originals[id(x)][1] if id(x) in self.originals else None
        return known is not None and dtype_name(known) in INDICES and bool(((known >= 0) & (known < length)).all())


class Frame:
    """The values of one run."""

    __slots__ = ("constants", "feeds", "values")

    def __init__(self, constants: Constants, feeds: Feeds) -> None:
        self.constants, self.feeds, self.values = constants, feeds, constants.values.copy()
        if thread.interpreters:
            self.values = [_alias(x) if isinstance(x, GPUArray) else x for x in self.values]

    def to_device(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        if dtype_name(value) in CARRIERS:
            return moved(xp, value)
        if value.size == 1:  # a parameter of kernels, which takes no upload
            return xp.full(value.shape, value.flat[0], dtype=value.dtype)
        copies = self.constants.copies
        copy = copies.get(id(value))
        if copy is None:
            copy = xp.asarray(value)
            if id(value) in copies:
                copies[id(value)] = copy
        return _alias(copy)

    def to_host(self, value: Any) -> Any:
        """This waits for the device if the value was computed there."""
        if not isinstance(value, GPUArray):
            return value
        if id(value) not in self.feeds.originals:
            return xp.asnumpy(value)
        self.feeds.read.add(id(value))
        return self.feeds.originals[id(value)][1]


def _alias(constant: GPUArray) -> GPUArray:
    """`jit` refuses an array that outlives the call unseen, since it might change. This one ends with the run."""
    return GPUArray._of(constant._node, constant.shape, constant.device)


class Block:
    """The steps that some outputs need, each of which lets go of the values that it is the last to read.

    That matters beyond memory: the planner stores an array that someone still holds, and fuses the others.
    Only the host needs the outputs that are `for_host`.
    """

    def __init__(
        self, steps: Sequence[Step], inputs: Iterable[int], outputs: Iterable[int], for_host: Iterable[int] = ()
    ) -> None:
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        made, returned = {slot for step in steps for slot in step.outputs}, set(self.outputs)
        own = made.union(self.inputs)
        needed, on_host = set(self.outputs), set(for_host)
        on_device = needed - on_host
        kept = []
        for step in reversed(steps):
            if needed.isdisjoint(step.outputs):
                continue
            is_for_host = on_device.isdisjoint(step.outputs) and not on_host.isdisjoint(step.outputs)
            for at, slot in enumerate(() if step.operator in METADATA else step.inputs):
                (on_host if is_for_host or at in step.host_inputs else on_device).add(slot)
            on_device.update(step.captured)
            used = {*step.inputs, *step.captured}
            may_append = step.operator in _APPENDING and bool(used - made) and not returned.isdisjoint(step.outputs)
            spent = (*((used | {*step.outputs}) & own) - needed,)
            kept.append(replace(step, is_for_host=is_for_host, may_append=may_append, spent=spent))
            needed |= used
        self.steps = kept[::-1]
        #: The slots that it reads, and that are not its own.
        self.captured = tuple(needed - own)
        self._leftovers = tuple(own.intersection(self.inputs + self.outputs))

    def run(self, frame: Frame, inputs: list[Any]) -> list[Any]:
        """It empties the list of inputs, so that each lives no longer than it is needed."""
        values = frame.values
        if len(inputs) != len(self.inputs):
            raise ValueError(f"a graph of {len(self.inputs)} inputs got {len(inputs)}")
        for slot in reversed(self.inputs):
            values[slot] = inputs.pop()
        for step in self.steps:
            _run_step(frame, step)
        results = [values[slot] for slot in self.outputs]
        for slot in self._leftovers:
            values[slot] = None
        return results


def _run_step(frame: Frame, step: Step) -> None:
    values = frame.values
    try:
        if step.may_append and frame.feeds.caches is not None:
            with interpreting(frame.feeds.caches):
                results = step.action(frame, step, [values[slot] for slot in step.inputs])
        else:
            results = step.action(frame, step, [values[slot] for slot in step.inputs])
        if len(results) < len(step.outputs):
            raise ValueError(f"it has {len(step.outputs)} outputs, but the operator gives {len(results)}")
    except (ValueError, TypeError, IndexError, OverflowError, MemoryError) as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        message = str(error).removeprefix(f"{step.operator}: ")
        raise kind(f"{step.operator} node {step.name!r}: {message}") from error
    for slot, result in zip(step.outputs, results, strict=False):
        values[slot] = result
    for slot in step.spent:
        values[slot] = None

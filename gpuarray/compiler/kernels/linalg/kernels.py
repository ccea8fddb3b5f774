"""Turns a traced function into a node.

A kernel is a function of a Team and named arguments. On the host an argument is an integer or a Span; in the kernel it
is a Value or a Stack. Both are run-time data, so only the dtype and the `options` make another shader.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from gpuarray.compiler.kernels.bindings import Buffer
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, Launch, Step, entry_point, grid, uniform_zero
from gpuarray.compiler.kernels.linalg.memory import Stack
from gpuarray.compiler.kernels.linalg.numbers import Number
from gpuarray.compiler.kernels.workgroup import Shared, barrier
from gpuarray.compiler.math.storage import register_type
from gpuarray.compiler.wgsl.control import Variable, loop_range, loop_while, when
from gpuarray.compiler.wgsl.interface import parameter, renders
from gpuarray.compiler.wgsl.scalar import Operand, Value, constant, define, smaller
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.graph.node import ROUTINE, Node
from gpuarray.runtime.traits import Traits

_DTYPES: dict[str, DType] = {"u32": dtypes.uint32, "i32": dtypes.int32, "f32": dtypes.float32, "f64": dtypes.float64}


class Span(NamedTuple):
    """Where a stack of matrices lies in a node. Without one, it lies in the kernel's result."""

    node: Node | None
    apart: int
    down: int
    across: int = 1
    offset: int = 0
    #: The elements that one load moves.
    lanes: int = 1

    @staticmethod
    def dense(node: Node | None, rows: int, columns: int) -> Span:
        return Span(node, rows * columns, columns)

    @property
    def base(self) -> Node:
        assert self.node is not None
        return self.node

    def at(self, row: int, column: int) -> Span:
        offset = self.offset + row * self.down + column * self.across
        return Span(self.node, self.apart, self.down, self.across, offset, self.lanes)

    def strided(self, down: int, across: int) -> Span:
        return Span(self.node, self.apart, down, across, self.offset, self.lanes)

    def transposed(self) -> Span:
        return self.strided(self.across, self.down)

    def on(self, node: Node) -> Span:
        """The same place in another node."""
        return Span(node, *self[1:])

    def flag(self, batch: int) -> Span:
        """The element behind the last matrix, where kernels note that one has failed."""
        return Span(self.node, 0, 0, 0, batch * self.apart)


class Team:
    """The threads of a workgroup that share one task. Teams past the last task repeat it, and write nothing."""

    def __init__(self, dtype: DType, threads: int, workgroup: Value, thread: Value, tasks: Value, size: Value) -> None:
        self.dtype, self.threads, self.thread, self.size = dtype, threads, thread, size
        #: Unlike `task`, it may steer a barrier.
        self.workgroup = workgroup
        #: Which team of the workgroup this is.
        self.seat = thread // size
        self.member = thread - self.seat * size
        task = workgroup * (size.like(threads) // size) + self.seat
        self.active = task < tasks
        self.task = smaller(task, tasks - 1)
        self.zero = Number([constant(0, register_type(dtype))] * (1 + (KIND[dtype] == "c")))

    def cell(self, rows: Value, columns: Value) -> tuple[Value, Value, Value]:
        """The task as an element of a stack: its matrix, row and column."""
        line = self.task // columns
        return line // rows, line % rows, self.task - line * columns

    def share(self, start: Operand, stop: Operand) -> AbstractContextManager[Value]:
        """A loop over this member's share of a range."""
        return loop_range(self.member + start, stop, self.size)

    def combine(self, values: list[Value], merge: Callable[[list[Value], list[Value]], list[Value]]) -> list[Value]:
        """Merge the members' values, for all to see. The team's size is a power of four."""
        planes = [
            Shared(f"merged_{value.type.name}_{number}", _DTYPES[value.type.name], self.threads)
            for number, value in enumerate(values)
        ]

        def read(place: Value) -> list[Value]:
            return [Number.of(plane[place]).real for plane in planes]

        def write(new: list[Value]) -> None:
            for plane, value in zip(planes, new, strict=True):
                plane[self.thread] = value

        write(values)
        barrier()
        remaining = Variable(self.size >> 2)
        with loop_while(lambda: remaining.get() > 0):
            stride = remaining.get()
            with when(self.member < stride):
                a, b, c, d = (read(self.thread + stride * quarter) for quarter in range(4))
                write(merge(merge(a, b), merge(c, d)))
            barrier()
            remaining.set(stride >> 2)
        result = read(self.thread - self.member)
        barrier()
        return result

    def sum(self, *values: Value) -> list[Value]:
        return self.combine(list(values), lambda left, right: [a + b for a, b in zip(left, right, strict=True)])


def team_size(wanted: int, base: int = 4, limit: int = WORKGROUP_SIZE) -> int:
    """The first power of `base` that is at least `wanted` or `limit`."""
    size = 1
    while size < min(wanted, limit):
        size *= base
    return size


def idle_threads(traits: Traits) -> int:
    """Up to this many run at once, so that more work for them costs less than another launch."""
    return traits.cores * 512 if traits.slow_memory else 2048


def strip_width(length: int, dtype: DType, limit: int = 64) -> int:
    """How many numbers a thread keeps in registers: one of a few counts, which fill at most 64 words."""
    return min(next((width for width in (4, 16, 32) if width >= length), 64), limit, 256 // dtype.itemsize)


class Work(NamedTuple):
    """One dispatch of a kernel."""

    tasks: int
    team: int
    arguments: dict[str, int | Span]

    def launch(self, threads: int = WORKGROUP_SIZE) -> Launch:
        words = [0, self.tasks, self.team]
        for argument in self.arguments.values():
            words += [step % 2**32 for step in argument[1:5]] if isinstance(argument, Span) else [argument % 2**32]
        return Launch(words, grid(-(-self.tasks // (threads // self.team))))


class _Signature(NamedTuple):
    trace: Callable[..., None]
    options: tuple[Hashable, ...]
    dtype: DType
    threads: int
    #: The lanes of each input's buffer.
    inputs: tuple[int, ...]
    #: Each argument's name and, for a Span, the number of its buffer. The result's is -1.
    arguments: tuple[tuple[str, int | None], ...]


def kernel(
    trace: Callable[..., None],
    work: Work,
    *options: Hashable,
    result: Node | int,
    threads: int = WORKGROUP_SIZE,
    then: Sequence[Launch] = (),
) -> Node:
    """The node that a kernel writes. `result` is its size, or the node whose elements it starts with.

    `then` holds further launches, of works with the same names and nodes.
    """
    base = result if isinstance(result, Node) else None
    spans = [argument for argument in work.arguments.values() if isinstance(argument, Span)]
    lanes = {span.node: span.lanes for span in spans if span.node is not None and span.node is not base}
    slots: dict[Node | None, int] = {node: slot for slot, node in enumerate(lanes)}
    arguments = [
        (name, slots.get(argument.node, -1) if isinstance(argument, Span) else None)
        for name, argument in work.arguments.items()
    ]
    inputs = (*lanes,) if base is None else (base, *lanes)
    signature = _Signature(trace, options, inputs[0].dtype, threads, tuple(lanes.values()), tuple(arguments))
    plan = functools.partial(_plan, signature, [work.launch(threads), *then], base is not None)
    return Node(ROUTINE, signature.dtype, result.size if isinstance(result, Node) else result, inputs, plan)


def blocked(build: Callable[..., Span]) -> Callable[..., Span]:
    """For a chain of kernels that starts from one Span and some sizes. It is built once for those, and then copied."""

    @functools.lru_cache(maxsize=64)
    def template(dtype: DType, size: int, place: Span, *sizes: int) -> tuple[Node, list[Node], Span]:
        start = Node(ROUTINE, dtype, size)
        result = build(place.on(start), *sizes)
        nodes, seen = [result.base], {start, result.base}
        for node in nodes:
            nodes += [source for source in dict.fromkeys(node.inputs) if source not in seen]
            seen.update(node.inputs)
        return start, sorted(seen - {start}, key=lambda node: node.serial), result

    @functools.wraps(build)
    def copied(work: Span, *sizes: int) -> Span:
        start, nodes, result = template(work.base.dtype, work.base.size, Span(None, *work[1:]), *sizes)
        own = {start: work.base}
        for node in nodes:
            own[node] = Node(ROUTINE, node.dtype, node.size, (*map(own.__getitem__, node.inputs),), node.detail)
        return result.on(own[result.base])

    return copied


def _plan(signature: _Signature, launches: list[Launch], overwrites: bool, node: Node, traits: Traits) -> list[Step]:
    inputs, name = list(node.inputs[overwrites:]), signature.trace.__name__.strip("_")
    return [Step(_render(traits, signature), inputs, [node], launches, (name,), overwrites=overwrites)]


@renders
def _render(signature: _Signature) -> None:
    """The signature lists a Work's arguments in their own order, so the parameters are in that of `Work.launch`."""
    trace, options, dtype, threads, inputs, arguments = signature
    buffers = [Buffer(f"input{slot}", slot + 1, dtype, lanes) for slot, lanes in enumerate(inputs)]
    buffers.append(Buffer("result", len(inputs) + 1, dtype, 1, writable=True))
    tasks, size = parameter("tasks"), parameter("team")
    steps = ("_apart", "_down", "_across", "_offset")
    given = [[parameter(name + step) for step in (("",) if slot is None else steps)] for name, slot in arguments]
    with entry_point(threads) as (workgroup, thread):
        # lavapipe would compile a variant for each value of a parameter that steers a loop.
        hidden = define(U32, uniform_zero())
        team = Team(dtype, threads, workgroup, thread, tasks | hidden, size | hidden)
        values: dict[str, Any] = {
            name: words[0] | hidden if slot is None else Stack(buffers[slot], words, team.active)
            for (name, slot), words in zip(arguments, given, strict=True)
        }
        trace(team, *options, **values)

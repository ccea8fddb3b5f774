"""Traces an Expression for a unit of neighbouring elements: index arithmetic, loads, and the quick and careful math."""

import functools
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise, repeat
from typing import Any, NamedTuple

from gpuarray.compiler import math
from gpuarray.compiler.bindings import Buffer, Parameters, Words
from gpuarray.compiler.control import Function, Variable, branch, leaves, loop_range, replace_leaves, trace
from gpuarray.compiler.kernel import LOAD, Expression, Instruction, is_software, weight
from gpuarray.compiler.math.storage import decode, encode, word_count
from gpuarray.compiler.scalar import Value, constant, hidden_zero
from gpuarray.compiler.shader import block, current, emit
from gpuarray.compiler.types import U32
from gpuarray.graph.node import CONSTANT, INDEX, REDUCE, TABLE
from gpuarray.runtime.traits import Traits

#: Of the widest array. With 4 bytes a thread, a copy reaches half of an H200's bandwidth.
BYTES_PER_THREAD = 16
#: Past this, lanes would add more compile time than bandwidth.
_MAX_UNROLLED_WEIGHT = 512
_FETCHED = (LOAD, INDEX, REDUCE)
_ALL = slice(None)


class _Layout(NamedTuple):
    """A Layout whose numbers are parameters. The outermost length is not needed."""

    offset: Value
    inner_lengths: list[Value]
    strides: list[Value]

    def locate(self, index: Value) -> Value:
        position = self.offset
        for length, stride in zip(reversed(self.inner_lengths), reversed(self.strides), strict=False):
            outer = index // length
            position, index = position + (index - outer * length) * stride, outer
        return position + index * self.strides[0] if self.strides else position


def lanes_for(expression: Expression, traits: Traits) -> int:
    """Elements a thread: enough for wide accesses, and for whole words of the narrowest array."""
    instructions = expression.instructions
    sizes = [load.dtype.itemsize for load in instructions if load.op == LOAD]
    sizes += [dtype.itemsize for dtype in expression.result_dtypes]
    lanes = BYTES_PER_THREAD // max(sizes)
    total = sum(weight(op, dtype, traits) for op, dtype in expression.primitives)
    if any(ranks != (0,) for ranks in expression.paths) or total * lanes > _MAX_UNROLLED_WEIGHT:
        lanes = min(lanes, 4)
    return max(lanes, 4 // min(sizes))


class Evaluator:
    """Declares what an expression needs. Its parameters are `Arguments.words`, then an origin for each input."""

    def __init__(
        self, expression: Expression, lanes: int, parameters: Parameters, first_slot: int = 1, prefix: str = ""
    ) -> None:
        self.expression, self.lanes, self._name = expression, lanes, f"{prefix}element"
        instructions = expression.instructions
        self._constants = {
            number: [parameters.add(f"{prefix}scalar{number}_{word}") for word in range(word_count(instruction.dtype))]
            for number, instruction in enumerate(instructions)
            if instruction.op == CONSTANT
        }
        self._paths = [
            [_declare_layout(f"{prefix}view{number}_{step}", rank, parameters) for step, rank in enumerate(ranks)]
            for number, ranks in enumerate(expression.paths)
        ]
        dtypes = {load.binding: load.dtype for load in instructions if load.op in (LOAD, TABLE)}
        self.inputs = [Buffer(f"{prefix}input{n}", first_slot + n, dtype, lanes) for n, dtype in dtypes.items()]
        # The position at which each binding starts, as it may show only a window of its buffer.
        self._origins = [parameters.add(f"{prefix}origin{binding}") for binding in dtypes]

    def evaluate(
        self, first: Value, unit: Value | None, reduced: Sequence[Words] = (), wanted: slice = _ALL
    ) -> list[list[Words]]:
        """For each lane, the `wanted` results.

        `first` is the index of lane 0, and `unit` its place in dense inputs, or None if it may not start a unit.
        `reduced` holds the results of the kernel's reductions so far.
        """
        needed = self.expression.needed_by(wanted)
        sources = [step for number in needed if (step := self.expression.instructions[number]).op in _FETCHED]
        paths = sorted({source.path for source in sources if source.path is not None})
        positions = {path: self._positions(self._paths[path], first) for path in paths}
        loaded = [
            [reduced[source.binding]] * self.lanes
            if source.op == REDUCE
            else self._fetch(source, first, unit, positions)
            for source in sources
        ]
        operands = [[source[lane] for source in loaded] for lane in range(self.lanes)]
        element = functools.partial(self._element, needed, wanted)
        if any(is_software(*step, current().traits) for step in self.expression.primitives):
            careful = trace(self._name, element, operands[0], quick=False)
            blank = replace_leaves(careful.result, repeat(constant(0, U32)))
            return _in_turn(careful, operands, [blank] * self.lanes, redo=False)
        quick = trace(self._name, element, operands[0], quick=True)
        results = [quick(*lane) for lane in operands]
        if not quick.may_redo:
            return results
        return _in_turn(trace(self._name, element, operands[0], quick=False), operands, results, redo=True)

    def _positions(self, path: list[_Layout], first: Value) -> list[Value]:
        def locate(index: Value) -> Value:
            for layout in path:
                index = layout.locate(index)
            return index

        def each() -> list[Value]:
            return [start] + [locate(first + lane) for lane in range(1, self.lanes)]

        start, layout = locate(first), path[0]
        if not layout.strides:
            return [start]
        if len(path) > 1 or not layout.inner_lengths or self.lanes == 1:
            return each()
        row = layout.inner_lengths[-1]
        return branch(
            first % row + self.lanes <= row,
            lambda: [start + layout.strides[-1] * lane for lane in range(self.lanes)],
            each,
        )

    def _fetch(
        self, source: Instruction, first: Value, unit: Value | None, paths: dict[int, list[Value]]
    ) -> list[Words]:
        if source.op == LOAD and source.path is None and unit is not None:
            return self.inputs[source.binding].load_unit(unit)
        if source.op == INDEX and source.path is None and unit is not None:
            # Spelled so that compilers see the alignment, and compute once what depends only on the upper bits.
            return [[first & -self.lanes | lane] for lane in range(self.lanes)]
        positions = [first + lane for lane in range(self.lanes)] if source.path is None else paths[source.path]
        if source.op == INDEX:
            return [[position] for position in positions] * (self.lanes // len(positions))
        buffer = self.inputs[source.binding]
        positions = [position - self._origins[source.binding] for position in positions]
        if len(positions) == 1:
            return [buffer.load(positions[0])] * self.lanes
        is_unit = (positions[0] & (self.lanes - 1)) == 0
        for lane in range(1, self.lanes):
            is_unit &= positions[lane] == positions[0] + lane
        return branch(
            is_unit,
            lambda: buffer.load_unit(positions[0] // self.lanes),
            lambda: [buffer.load(position) for position in positions],
        )

    def _element(self, needed: list[int], wanted: slice, *fetched: Words) -> list[Words]:
        instructions, sources = self.expression.instructions, iter(fetched)
        values: dict[int, Any] = {}
        for number in needed:
            op, dtype, operands, fast, _, binding = instructions[number]
            if operands:
                emit(f"// {op} -> {dtype}")
                source = instructions[operands[-1]].dtype
                values[number] = math.apply(op, [values[operand] for operand in operands], source, dtype, fast)
            elif op == TABLE:
                values[number] = self.inputs[binding].element
            else:
                values[number] = decode(self._constants[number] if op == CONSTANT else next(sources), dtype)
        return [encode(values[result], instructions[result].dtype) for result in self.expression.results[wanted]]


def _declare_layout(name: str, rank: int, parameters: Parameters) -> _Layout:
    return _Layout(
        parameters.add(f"{name}_offset"),
        [parameters.add(f"{name}_length{axis}") for axis in range(1, rank)],
        [parameters.add(f"{name}_stride{axis}") for axis in range(rank)],
    )


def _in_turn(
    careful: Function, operands: Sequence[list[Words]], results: list[list[Words]], *, redo: bool
) -> list[list[Words]]:
    """Replace `results` by those of the careful code: with `redo`, only if a lane asked for it.

    The careful code is long, so a loop holds one copy. Lanes shift through it, since indexing would move them all
    from registers to memory; and its bound is opaque, so that it is not unrolled.
    """
    outputs = [[Variable(word) for word in leaves(lane)] for lane in results]
    with block("if redo") if redo else nullcontext():
        if redo:
            emit("redo = false;")
        inputs = [[Variable(word) for word in leaves(lane)] for lane in operands]
        with loop_range(0, hidden_zero(U32) + len(results)):
            redone = leaves(careful(*[variable.get() for variable in inputs[0]]))
            for queue in (inputs, outputs):
                for lane, following in pairwise(queue):
                    for variable, successor in zip(lane, following, strict=True):
                        variable.take(successor)
            for variable, word in zip(outputs[-1], redone, strict=True):
                variable.set(word)
    final: list[list[Words]] = replace_leaves(results, (variable.get() for lane in outputs for variable in lane))
    return final

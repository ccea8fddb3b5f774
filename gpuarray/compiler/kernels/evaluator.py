"""Traces an Expression for a unit of neighbouring elements. Every kernel that fuses elementwise work uses this.

It loads the operands of all lanes, calls the expression's quick function for each, and runs the careful function if
any of them asked for it. See `wgsl.redo`.
"""

import functools
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise, repeat
from typing import Any, TypeAlias

from gpuarray.compiler import math
from gpuarray.compiler.kernels.addressing import Fetched, Loader
from gpuarray.compiler.kernels.bindings import Words
from gpuarray.compiler.kernels.expression import LOAD, Expression, has_software
from gpuarray.compiler.math.storage import decode, encode, word_count
from gpuarray.compiler.wgsl.control import Function, Variable, leaves, loop_range, replace_leaves, trace
from gpuarray.compiler.wgsl.interface import parameter
from gpuarray.compiler.wgsl.redo import when_asked
from gpuarray.compiler.wgsl.scalar import Value, constant, hidden_zero
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph.node import CONSTANT, INDEX, REDUCE, TABLE

_ALL = slice(None)

#: For each lane, some elements.
Lanes: TypeAlias = list[list[Words]]


class Evaluator:
    """Declares what an expression needs. Its parameters are `Arguments.words`."""

    def __init__(self, expression: Expression, lanes: int, first_slot: int = 1, prefix: str = "") -> None:
        self.expression, self.lanes, self._name = expression, lanes, f"{prefix}element"
        instructions = expression.instructions
        self._constants = {
            number: [parameter(f"{prefix}scalar{number}_{word}") for word in range(word_count(instruction.dtype))]
            for number, instruction in enumerate(instructions)
            if instruction.op == CONSTANT
        }
        self.loader = Loader(expression, lanes, first_slot, prefix)
        self.next_slot = first_slot + len(self.loader.inputs)
        self._hoisted: dict[int, Words] = {}

    def _needed(self, wanted: slice) -> list[int]:
        return self.expression.needed_by(self.expression.results[wanted], self._hoisted)

    def hoist(self, reduced: Sequence[Words], wanted: slice) -> None:
        """Compute here, once, what the `wanted` results need that depends only on reductions and constants."""
        instructions, needed = self.expression.instructions, self._needed(wanted)
        uniform = {number for number in needed if instructions[number].op in (REDUCE, CONSTANT)} | self._hoisted.keys()
        fresh: set[int] = set()
        for number in needed:
            operands = instructions[number].operands
            if number not in uniform and operands and uniform.issuperset(operands):
                uniform.add(number)
                fresh.add(number)
        used = {operand for number in needed if number not in uniform for operand in instructions[number].operands}
        if targets := sorted(fresh & used):
            known = self._hoisted | {
                at: reduced[instructions[at].binding] for at in needed if instructions[at].op == REDUCE
            }
            sources = [known[number] for number in self.expression.needed_by(targets, self._hoisted) if number in known]
            self._hoisted |= zip(targets, self._compute([sources], targets, True)[0], strict=True)

    def sources(self, wanted: slice = _ALL) -> list[int]:
        """The loads and indices that the `wanted` results need."""
        instructions = self.expression.instructions
        return [number for number in self._needed(wanted) if instructions[number].op in (LOAD, INDEX)]

    def evaluate(
        self, first: Value, unit: Value | None, reduced: Sequence[list[Words]] = (), given: Fetched | None = None
    ) -> Lanes:
        """For each lane, the results. See `operands`."""
        return self.compute(self.operands(first, unit, reduced, given))

    def operands(
        self,
        first: Value,
        unit: Value | None,
        reduced: Sequence[list[Words]] = (),
        given: Fetched | None = None,
        wanted: slice = _ALL,
    ) -> Lanes:
        """For each lane, what the `wanted` results are computed from.

        `first` is the index of lane 0, and `unit` its place in dense inputs, or None if it may not start a unit.
        `reduced` has each lane's results of the kernel's reductions so far, and `given` what is fetched already.
        """
        needed, instructions = self._needed(wanted), self.expression.instructions
        fetched = (given or {}) | {number: [words] * self.lanes for number, words in self._hoisted.items()}
        fetched |= self.loader.fetch([source for source in self.sources(wanted) if source not in fetched], first, unit)
        fetched |= {at: reduced[instructions[at].binding] for at in needed if instructions[at].op == REDUCE}
        return [[fetched[number][lane] for number in needed if number in fetched] for lane in range(self.lanes)]

    def compute(self, operands: Lanes, wanted: slice = _ALL, redoes: bool = True) -> Lanes:
        """For any number of lanes, the `wanted` results. Without `redoes`, the caller must handle a redo."""
        return self._compute(operands, self.expression.results[wanted], redoes)

    def _compute(self, operands: Lanes, targets: Sequence[int], redoes: bool) -> Lanes:
        element = functools.partial(self._element, targets)
        if has_software(self.expression, current().traits):
            careful = trace(self._name, element, operands[0], quick=False)
            if len(operands) == 1:
                return [careful(*operands[0])]
            blank = replace_leaves(careful.result, repeat(constant(0, U32)))
            return _in_turn(careful, operands, [blank] * len(operands), redo=False)
        quick = trace(self._name, element, operands[0], quick=True)
        results = [quick(*lane) for lane in operands]
        if not quick.may_redo or not redoes:
            return results
        return _in_turn(trace(self._name, element, operands[0], quick=False), operands, results, redo=True)

    def _element(self, targets: Sequence[int], *fetched: Words) -> list[Words]:
        instructions, sources = self.expression.instructions, iter(fetched)
        values: dict[int, Any] = {}
        for number in self.expression.needed_by(targets, self._hoisted):
            op, dtype, operands, fast, _, binding, _ = instructions[number]
            if operands and number not in self._hoisted:
                emit(f"// {op} -> {dtype}")
                source = instructions[operands[-1]].dtype
                values[number] = math.apply(op, [values[operand] for operand in operands], source, dtype, fast)
            elif op == TABLE:
                values[number] = self.loader.inputs[binding].element
            else:
                values[number] = decode(self._constants[number] if op == CONSTANT else next(sources), dtype)
        return [encode(values[result], instructions[result].dtype) for result in targets]


def _in_turn(
    careful: Function, operands: Sequence[list[Words]], results: list[list[Words]], *, redo: bool
) -> list[list[Words]]:
    """Replace `results` by those of the careful code: with `redo`, only if a lane asked for it.

    The careful code is long, so a loop holds one copy. Lanes shift through it, since indexing would move them all
    from registers to memory; and its bound is opaque, so that it is not unrolled.
    """
    outputs = [[Variable(word) for word in leaves(lane)] for lane in results]
    with when_asked() if redo else nullcontext():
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

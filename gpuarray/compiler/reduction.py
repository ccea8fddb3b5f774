"""The reduction kernel, with the elementwise work before and after it fused in.

A team of threads reduces one part of one row, or of a few neighbouring columns. Each thread folds a short run, and a
tree in workgroup memory combines the team, so the order of operations is fixed and the error grows as in pairwise
summation. An axis that is too long for one team leaves partial results for another kernel.
"""

import functools
from typing import NamedTuple

from gpuarray.compiler import math
from gpuarray.compiler.bindings import Parameters, ScatteredBuffer, Words
from gpuarray.compiler.control import Variable, leaves, loop_range, loop_while, replace_leaves, when
from gpuarray.compiler.evaluator import Evaluator
from gpuarray.compiler.fusion import Group
from gpuarray.compiler.kernel import Expression
from gpuarray.compiler.launch import WORKGROUP_SIZE, Launch, Step, entry_point, grid
from gpuarray.compiler.lowering import lower
from gpuarray.compiler.math.registry import Element
from gpuarray.compiler.math.storage import decode, encode, word_count
from gpuarray.compiler.scalar import Value, define, select, smaller
from gpuarray.compiler.shader import building, current, emit
from gpuarray.compiler.types import U32
from gpuarray.graph.dtypes import DType
from gpuarray.runtime.traits import Traits

_LANES = 4
#: The most terms that one accumulator takes in a row, which bounds the error of a sum.
_RUN = 32
#: The threads that read neighbouring columns, so that a warp's accesses coalesce.
_COLUMN_THREADS = 32
#: For fewer elements than this, a second kernel costs more than scattered reads do.
_SMALL = 1 << 20


class Reduction(NamedTuple):
    """Reduces an (outer, length, inner) operand to (outer, parts, inner) with a binary primitive."""

    primitive: str
    #: The words of the element that the primitive leaves others unchanged by.
    identity: tuple[int, ...]
    outer: int
    length: int
    inner: int

    @property
    def team(self) -> int:
        """The threads that share a part. Each gets a few loads, or the tree would be most of the work."""
        loads = self.length if self.inner > 1 else -(-self.length // _LANES)
        wide = self.inner > 1 and self.outer * self.length * self.inner > _SMALL
        neighbours = min(_COLUMN_THREADS, _power_of_two(-(-self.inner // _LANES))) if wide else 1
        return min(WORKGROUP_SIZE // neighbours, _power_of_two(-(-loads // 4)))

    @property
    def part_length(self) -> int:
        return self.team * _RUN * (1 if self.inner > 1 else _LANES)

    @property
    def parts(self) -> int:
        return -(-self.length // self.part_length)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def plan(group: Group, traits: Traits) -> Step:
    assert group.core is not None and group.feed is not None
    reduction: Reduction = group.core.detail
    before, operands = lower(group.feed, list(group.core.inputs))
    after, extras = lower(group, group.outputs)
    primitive, identity, outer, length, inner = reduction
    team, parts = reduction.team, reduction.parts
    teams = outer * parts * -(-inner // _LANES)
    words = [0, teams, team, length, inner, parts, reduction.part_length, *identity]
    launch = Launch(words + operands.whole_words + extras.whole_words, grid(-(-teams * team // WORKGROUP_SIZE)))
    source = render(before, primitive, inner > 1, after, traits)
    operations = (*before.operations, f"reduce {primitive}", *after.operations)
    members = group.members | group.feed.members
    return Step(source, operands.nodes + extras.nodes, group.outputs, [launch], operations, members)


@functools.lru_cache(maxsize=1024)
def render(before: Expression, primitive: str, columns: bool, after: Expression, traits: Traits) -> str:
    with building(traits) as shader:
        _Kernel(before, primitive, columns, after).trace()
        return shader.text()


class _Kernel:
    def __init__(self, before: Expression, primitive: str, columns: bool, after: Expression) -> None:
        self.primitive, self.columns = primitive, columns
        self.dtype: DType = before.result_dtypes[0]
        self.parameters = Parameters()
        names = ("teams", "team", "length", "inner", "parts", "part_length")
        self.teams, self.team, self.length, self.inner, self.parts, self.part_length = map(self.parameters.add, names)
        self.identity = [self.parameters.add(f"identity{word}") for word in range(word_count(self.dtype))]
        self.before = Evaluator(before, _LANES, self.parameters)
        slot = 1 + len(self.before.inputs)
        self.after = Evaluator(after, 1, self.parameters, slot, prefix="after_")
        slot += len(self.after.inputs)
        self.outputs = [ScatteredBuffer(f"output{n}", slot + n, dtype) for n, dtype in enumerate(after.result_dtypes)]
        #: The results that a team produces.
        self.width = _LANES if columns else 1
        slots = WORKGROUP_SIZE * self.width * len(self.identity)
        current().declare("partials", f"var<workgroup> partials: array<u32, {slots}>;")

    def trace(self) -> None:
        with entry_point(self.parameters) as (workgroup, thread):
            # Neighbouring threads read neighbouring memory: they are one team along a row, several across columns.
            teams_here = thread.like(WORKGROUP_SIZE) // self.team
            member = thread // teams_here if self.columns else thread % self.team
            number = workgroup * teams_here + (thread % teams_here if self.columns else thread // self.team)
            active = number < self.teams
            blocks = (self.inner + (_LANES - 1)) // _LANES
            part, column = (number // blocks, number % blocks * _LANES) if self.columns else (number, number.like(0))
            start = part % self.parts * self.part_length
            count = select(active, smaller(self.part_length, self.length - start), 0)
            start += part // self.parts * self.length
            totals = (
                self._fold_columns(start, count, column, member)
                if self.columns
                else self._fold_row(start, count, member)
            )
            for lane, total in enumerate(totals):
                self._put(thread, lane, total)
            self._combine_team(thread, member, teams_here if self.columns else thread.like(1))
            emit("workgroupBarrier();")
            leader = thread - member * teams_here if self.columns else thread
            lanes = select(active, smaller(self.inner - column, self.width), 0)
            with loop_range(member, lanes, self.team) as lane_number:
                index = part * self.inner + column + lane_number
                (results,) = self.after.evaluate(index, None, self._get(leader, lane_number))
                for output, result in zip(self.outputs, results, strict=True):
                    output.store(index, result)

    def _combine(self, a: Element, b: Element) -> Element:
        if self.primitive != "add":
            return math.apply(self.primitive, [a, b], self.dtype, self.dtype)
        total: Element = replace_leaves(a, (x + y for x, y in zip(leaves(a), leaves(b), strict=True)))  # sums may flush
        return total

    def _accumulators(self) -> list["_Accumulator"]:
        return [_Accumulator(decode(self.identity, self.dtype)) for _ in range(_LANES)]

    def _fold_row(self, start: Value, count: Value, member: Value) -> list[Element]:
        """Reads whole aligned units, and leaves out the lanes that belong to other rows."""
        lanes = self._accumulators()
        stop = select(count == 0, 0, (start + count + (_LANES - 1)) // _LANES)
        with loop_range(start // _LANES + member, stop, self.team) as unit:
            first = unit * _LANES
            for lane, (term,) in enumerate(self.before.evaluate(first, unit)):
                combined = self._combine(total := lanes[lane].get(), decode(term, self.dtype))
                lanes[lane].set(math.choose(first + lane - start < count, combined, total))
        a, b, c, d = (lane.get() for lane in lanes)
        return [self._combine(self._combine(a, b), self._combine(c, d))]

    def _fold_columns(self, start: Value, count: Value, column: Value, member: Value) -> list[Element]:
        lanes = self._accumulators()
        with loop_range(member, count, self.team) as row:
            terms = self.before.evaluate((start + row) * self.inner + column, None)
            for lane, (term,) in zip(lanes, terms, strict=True):
                lane.set(self._combine(lane.get(), decode(term, self.dtype)))
        return [lane.get() for lane in lanes]

    def _combine_team(self, thread: Value, member: Value, spacing: Value) -> None:
        half = Variable(self.team >> 1)
        with loop_while(lambda: half.get() > 0):
            emit("workgroupBarrier();")
            with when(member < half.get()):
                for lane in range(self.width):
                    pair = (decode(self._get(who, lane), self.dtype) for who in (thread, thread + half.get() * spacing))
                    self._put(thread, lane, self._combine(*pair))
            half.set(half.get() >> 1)

    def _slots(self, thread: Value, lane: Value | int) -> list[str]:
        words, first = len(self.identity), thread + thread.like(lane) * (len(self.identity) * WORKGROUP_SIZE)
        return [f"partials[{first.code} + {word * WORKGROUP_SIZE}u]" for word in range(words)]

    def _get(self, thread: Value, lane: Value | int) -> Words:
        return [define(U32, slot) for slot in self._slots(thread, lane)]

    def _put(self, thread: Value, lane: int, element: Element) -> None:
        for slot, word in zip(self._slots(thread, lane), encode(element, self.dtype), strict=True):
            emit(f"{slot} = {word.code};")


class _Accumulator:
    def __init__(self, initial: Element) -> None:
        self._initial = initial
        self._parts = [Variable(part) for part in leaves(initial)]

    def get(self) -> Element:
        element: Element = replace_leaves(self._initial, (part.get() for part in self._parts))
        return element

    def set(self, element: Element) -> None:
        for part, value in zip(self._parts, leaves(element), strict=True):
            part.set(value)

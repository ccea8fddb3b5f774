"""How a team of threads reduces part of a row, or of a few neighbouring columns.

Each thread folds a short run, and a tree in workgroup memory combines the team. So the order of operations is fixed,
and the error grows as in pairwise summation.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpuarray.compiler import math
from gpuarray.compiler.bindings import Parameters, Words
from gpuarray.compiler.control import Variable, leaves, loop_range, loop_while, replace_leaves, when
from gpuarray.compiler.evaluator import Evaluator
from gpuarray.compiler.launch import WORKGROUP_SIZE, Launch, grid
from gpuarray.compiler.math.registry import Element
from gpuarray.compiler.math.storage import decode, encode, word_count
from gpuarray.compiler.scalar import Value, define, select, smaller
from gpuarray.compiler.shader import current, emit
from gpuarray.compiler.types import U32
from gpuarray.graph.dtypes import DType
from gpuarray.graph.reduction import LANES, Reduction


def launch(reductions: list[Reduction], words: list[int]) -> Launch:
    """For reductions of one shape: the parameters of their Teams, followed by `words`."""
    shape = reductions[0]
    team, parts = shape.team, shape.parts
    teams = shape.outer * parts * -(-shape.inner // LANES)
    identities = [word for reduction in reductions for word in reduction.identity]
    words = [0, teams, team, shape.length, shape.inner, parts, shape.part_length, *identities, *words]
    return Launch(words, grid(-(-teams * team // WORKGROUP_SIZE)))


class _Fold(NamedTuple):
    primitive: str
    dtype: DType
    identity: Words

    def combine(self, a: Element, b: Element) -> Element:
        if self.primitive != "add":
            return math.apply(self.primitive, [a, b], self.dtype, self.dtype)
        total: Element = replace_leaves(a, (x + y for x, y in zip(leaves(a), leaves(b), strict=True)))  # may flush
        return total


class _Accumulator:
    def __init__(self, fold: _Fold) -> None:
        self._fold, self._initial = fold, decode(fold.identity, fold.dtype)
        self._parts = [Variable(part) for part in leaves(self._initial)]

    def get(self) -> Element:
        element: Element = replace_leaves(self._initial, (part.get() for part in self._parts))
        return element

    def add(self, term: Words, condition: Value | None = None) -> None:
        total = self.get()
        combined = self._fold.combine(total, decode(term, self._fold.dtype))
        combined = combined if condition is None else math.choose(condition, combined, total)
        for part, value in zip(self._parts, leaves(combined), strict=True):
            part.set(value)


class Teams:
    """Reduces the first results of an expression one after the other. Each may use those before it."""

    def __init__(self, primitives: tuple[str, ...], dtypes: list[DType], columns: bool, parameters: Parameters) -> None:
        self.columns = columns
        names = ("teams", "team", "length", "inner", "parts", "part_length")
        self.teams, self.team, self.length, self.inner, self.parts, self.part_length = map(parameters.add, names)
        self._folds = [
            _Fold(primitive, dtype, [parameters.add(f"identity{number}_{word}") for word in range(word_count(dtype))])
            for number, (primitive, dtype) in enumerate(zip(primitives, dtypes, strict=False))
        ]
        #: The results that a team produces.
        self.width = LANES if columns else 1
        slots = WORKGROUP_SIZE * self.width * max(len(fold.identity) for fold in self._folds)
        current().declare("partials", f"var<workgroup> partials: array<u32, {slots}>;")

    def place(self, workgroup: Value, thread: Value) -> None:
        """Find this thread's team and its part. Threads past the end get an empty one, as all must reach barriers."""
        # Neighbouring threads read neighbouring memory: they are one team along a row, several across columns.
        teams_here = thread.like(WORKGROUP_SIZE) // self.team
        self._thread, self._spacing = thread, teams_here if self.columns else thread.like(1)
        self.member = thread // teams_here if self.columns else thread % self.team
        number = workgroup * teams_here + (thread % teams_here if self.columns else thread // self.team)
        self.active = number < self.teams
        blocks = (self.inner + (LANES - 1)) // LANES
        self.part, self.column = (
            (number // blocks, number % blocks * LANES) if self.columns else (number, number.like(0))
        )
        skipped = self.part % self.parts * self.part_length
        self._count = select(self.active, smaller(self.part_length, self.length - skipped), 0)
        self._start = skipped + self.part // self.parts * self.length

    @contextmanager
    def each_unit(self) -> Iterator[tuple[Value, Callable[[int], Value]]]:
        """Loop over this thread's aligned units of a row. Gives the unit, and a test of whether a lane is the row's."""
        stop = select(self.active, (self._start + self._count + (LANES - 1)) // LANES, 0)
        with loop_range(self._start // LANES + self.member, stop, self.team) as unit:
            yield unit, lambda lane: unit * LANES + lane - self._start < self._count

    def reduce(self, evaluator: Evaluator) -> list[Words]:
        """Every member gets each reduction's result (for columns, its first: see `result`)."""
        results: list[Words] = []
        for number, fold in enumerate(self._folds):
            totals = (self._fold_columns if self.columns else self._fold_row)(fold, evaluator, number, results)
            if results:
                emit("workgroupBarrier();")
            for lane, total in enumerate(totals):
                self._put(fold, lane, total)
            self._combine_team(fold)
            results.append(self._get(fold, self._thread - self.member * self._spacing, 0))
        return results

    def result(self, lane: Value) -> Words:
        """One of the team's results of the last reduction."""
        return self._get(self._folds[-1], self._thread - self.member * self._spacing, lane)

    def _fold_row(self, fold: _Fold, evaluator: Evaluator, number: int, earlier: list[Words]) -> list[Element]:
        lanes = [_Accumulator(fold) for _ in range(LANES)]
        with self.each_unit() as (unit, is_inside):
            for lane, (term,) in enumerate(evaluator.evaluate(unit * LANES, unit, earlier, slice(number, number + 1))):
                lanes[lane].add(term, is_inside(lane))
        a, b, c, d = (lane.get() for lane in lanes)
        return [fold.combine(fold.combine(a, b), fold.combine(c, d))]

    def _fold_columns(self, fold: _Fold, evaluator: Evaluator, number: int, earlier: list[Words]) -> list[Element]:
        lanes = [_Accumulator(fold) for _ in range(LANES)]
        with loop_range(self.member, self._count, self.team) as row:
            terms = evaluator.evaluate((self._start + row) * self.inner + self.column, None)
            for lane, (term,) in zip(lanes, terms, strict=True):
                lane.add(term)
        return [lane.get() for lane in lanes]

    def _combine_team(self, fold: _Fold) -> None:
        half = Variable(self.team >> 1)
        with loop_while(lambda: half.get() > 0):
            emit("workgroupBarrier();")
            with when(self.member < half.get()):
                pair = self._thread, self._thread + half.get() * self._spacing
                for lane in range(self.width):
                    self._put(
                        fold, lane, fold.combine(*(decode(self._get(fold, who, lane), fold.dtype) for who in pair))
                    )
            half.set(half.get() >> 1)
        emit("workgroupBarrier();")

    def _slots(self, fold: _Fold, thread: Value, lane: Value | int) -> list[str]:
        words = len(fold.identity)
        first = thread + thread.like(lane) * (words * WORKGROUP_SIZE)
        return [f"partials[{first.code} + {word * WORKGROUP_SIZE}u]" for word in range(words)]

    def _get(self, fold: _Fold, thread: Value, lane: Value | int) -> Words:
        return [define(U32, slot) for slot in self._slots(fold, thread, lane)]

    def _put(self, fold: _Fold, lane: int, element: Element) -> None:
        for slot, word in zip(self._slots(fold, self._thread, lane), encode(element, fold.dtype), strict=True):
            emit(f"{slot} = {word.code};")

"""How a team of threads reduces part of a row, or of a few neighbouring columns.

Each thread folds a short run. The team then combines its totals in a tree: within subgroups if there are any, and
through workgroup memory. So the order of operations is fixed, and the error grows as in pairwise summation.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from gpuarray.compiler import math
from gpuarray.compiler.kernels.addressing import Fetched
from gpuarray.compiler.kernels.bindings import Words
from gpuarray.compiler.kernels.evaluator import Evaluator, Lanes
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE
from gpuarray.compiler.kernels.reduction.folds import Fold, Total
from gpuarray.compiler.kernels.reduction.row_walk import LANES, ReductionSchedule, RowWalk
from gpuarray.compiler.kernels.workgroup import Shared, barrier
from gpuarray.compiler.math.storage import decode, word_count
from gpuarray.compiler.wgsl.control import Variable, leaves, loop_range, loop_while, override
from gpuarray.compiler.wgsl.interface import parameter
from gpuarray.compiler.wgsl.scalar import Value, constant, define, select, smaller
from gpuarray.compiler.wgsl.shader import current
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph.dtypes import DType, uint32

#: The totals that are combined between two barriers.
_FAN_IN = 8

#: Stores a unit's results that are no terms, given what `RowWalk.units` yields.
Keep: TypeAlias = Callable[[Value, Lanes, Callable[[int], Value | None]], None]


class Teams:
    """Reduces the first results of an expression. The `stages` come one after the other, and the rest in one pass.

    Each may use the stages before it.
    """

    def __init__(
        self, primitives: tuple[str, ...], dtypes: list[DType], columns: bool, schedule: ReductionSchedule, stages: int
    ) -> None:
        self.columns, self._schedule, self._stages = columns, schedule, stages
        names = ("teams", "team_bits", "length", "inner", "parts", "part_length")
        self.teams, self._bits, self.length, self.inner, self.parts, self.part_length = map(parameter, names)
        if schedule.team is not None:
            self._bits = constant(schedule.team.bit_length() - 1, U32)
        self._folds = [
            Fold(primitive, dtype, [parameter(f"identity{number}_{word}") for word in range(word_count(dtype))])
            for number, (primitive, dtype) in enumerate(zip(primitives, dtypes, strict=False))
        ]

    def place(self, workgroup: Value, thread: Value) -> None:
        """Find this thread's team and its part. Threads past the end get an empty one, as all must reach barriers."""
        # Neighbouring threads read neighbouring memory: they are one team along a row, several across columns.
        self.team, teams_here = thread.like(1) << self._bits, thread.like(WORKGROUP_SIZE) >> self._bits
        self._thread, self._spacing = thread, teams_here if self.columns else thread.like(1)
        self.member = (thread << self._bits) // WORKGROUP_SIZE if self.columns else thread & (self.team - 1)
        self.number = workgroup * teams_here + (thread & (teams_here - 1) if self.columns else thread >> self._bits)
        self.take(self.number)

    def take(self, number: Value) -> None:
        """Move to the part of the team with this number."""
        self.active = number < self.teams
        self.part, self.column = number, number.like(0)
        if self.columns:
            blocks = (self.inner + (LANES - 1)) // LANES
            self.part, self.column = number // blocks, number % blocks * LANES
        if self._schedule.held and not self.columns:  # a row that fits in registers is one part
            self._count, self._start = select(self.active, self.length, 0), number * self.length
            return
        line = override(self.parts > 1, self.part, lambda: self.part // self.parts)
        skipped = (self.part - line * self.parts) * self.part_length
        self._count = select(self.active, smaller(self.part_length, self.length - skipped), 0)
        self._start = skipped + line * self.length

    def reduce_rows(self, walk: RowWalk, keep: Keep | None = None) -> list[Words]:
        """Every member gets the result of each reduction. The last pass gives any further results to `keep`."""
        results: list[Words] = []
        while (first := len(results)) < len(self._folds):
            wanted = slice(first, first + 1 if first < self._stages else None)
            totals = {fold: [Total(fold) for _ in range(LANES)] for fold in self._folds[wanted]}
            resets = [total.reset for own in totals.values() for total in own]
            for index, lanes, is_inside in walk.units(results, wanted, resets):
                if keep is not None and first >= self._stages:
                    keep(index, [lane[len(totals) :] for lane in lanes], is_inside)
                for lane, terms in enumerate(lanes):
                    condition = None if self._schedule.is_full else is_inside(lane)
                    for own, term in zip(totals.values(), terms, strict=False):
                        own[lane].add(term, condition)
            for fold, own in totals.items():
                a, b, c, d = (total.get() for total in own)
                results += self._combine_team(fold, [Total(fold, fold.combine(fold.combine(a, b), fold.combine(c, d)))])
        return results

    def offsets(self) -> list[Value]:
        """In a row, of the units that this thread holds."""
        return [(self.member + self.team * number) * LANES for number in range(self._schedule.held)]

    def walk(self, evaluator: Evaluator, given: Sequence[Fetched] = ()) -> RowWalk:
        held = list(zip(self.offsets(), given or [{}] * self._schedule.held, strict=True))
        return RowWalk(evaluator, self._start, self._count, self.member * LANES, self.team * LANES, held)

    def reduce_columns(self, evaluator: Evaluator, keep: Keep | None) -> list[list[Words]]:
        """Every member gets, for each reduction, the result of each of the team's columns."""
        first = self._start * self.inner + self.column
        width, together = self._schedule.access.width or LANES, max(self._schedule.held, 1)
        totals = {fold: [Total(fold) for _ in range(width)] for fold in self._folds}
        fetch = evaluator.loader.down_columns(evaluator.sources(), first, self.inner)
        with loop_range(self.member, self._count, self.team * together) as top:
            rows = [top, *[top + self.team * number for number in range(1, together)]]
            units = [evaluator.operands(first + row * self.inner, None, given=fetch(row))[:width] for row in rows]
            terms = iter(evaluator.compute([lane for unit in units for lane in unit]))
            for row in rows:
                is_inside = None if row is top else row < self._count
                lanes = [next(terms) for _ in range(width)]
                if keep is not None:
                    further = [lane[len(totals) :] for lane in lanes]
                    keep(first + row * self.inner, further, lambda _, inside=is_inside: inside)  # type: ignore[misc]
                for lane, results in enumerate(lanes):
                    for own, term in zip(totals.values(), results, strict=False):
                        own[lane].add(term, is_inside)
        return [self._combine_team(fold, own) for fold, own in totals.items()]

    def _combine_team(self, fold: Fold, totals: list[Total]) -> list[Words]:
        """Combine the members' totals in a tree. Each round joins those of threads that are `distance` apart."""
        if self._schedule.team == 1:
            return [fold.finished(total.words()) for total in totals]
        planes = (LANES if self.columns else 1) * max(own.word_count for own in self._folds)
        partials = Shared("partials", uint32, planes * WORKGROUP_SIZE)
        distance, span = Variable(self._spacing), self._spacing << self._bits
        if current().traits.subgroups:
            with loop_while(lambda: distance.get() < smaller(span, Value(U32, "subgroup_size"))):
                for total in totals:
                    self._exchange(fold, total, distance.get())
                distance.set(distance.get() * 2)
        with loop_while(lambda: distance.get() < span):
            wider = smaller(distance.get() * _FAN_IN, span)
            leader = self._thread & ~(wider - self._spacing)
            for lane, total in enumerate(totals):
                for slot, word in zip(self._slots(fold, self._thread, lane), total.words(), strict=True):
                    partials[slot] = word
            barrier()
            for lane, total in enumerate(totals):
                total.set(decode(self._get(partials, fold, leader, lane), fold.dtype))
            with loop_range(leader + distance.get(), leader + wider, distance.get()) as other:
                for lane, total in enumerate(totals):
                    total.join(self._get(partials, fold, other, lane))
            barrier()
            distance.set(wider)
        return [fold.finished(total.words()) for total in totals]

    def _exchange(self, fold: Fold, total: Total, distance: Value) -> None:
        own = total.get()
        theirs = decode(
            [define(U32, f"subgroupShuffleXor({w.code}, {distance.code})") for w in total.words()], fold.dtype
        )
        if not fold.commutes:  # both must get the same bits
            is_first = (self._thread & distance) == 0
            own, theirs = math.choose(is_first, own, theirs), math.choose(is_first, theirs, own)
        total.set(fold.combine(own, theirs))

    def _slots(self, fold: Fold, thread: Value, lane: int) -> list[Value]:
        return [thread + (lane * fold.word_count + word) * WORKGROUP_SIZE for word in range(fold.word_count)]

    def _get(self, partials: Shared, fold: Fold, thread: Value, lane: int) -> Words:
        return leaves([partials[slot] for slot in self._slots(fold, thread, lane)])

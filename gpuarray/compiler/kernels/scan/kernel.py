"""Inclusive scans: one kernel totals each tile, the totals are scanned in turn, and another kernel scans each tile.

The operand is a matrix of `inner` columns, in which a new line starts every `length` rows. Tiles ignore where lines
start, so every shape fills its workgroups; an entry's index tells how many of those before it are on its line. No
workgroup waits for another, and the order of operations depends only on the shape.

Elementwise work computes the entries as they are read, and the outputs from the running totals.
"""

from collections.abc import Callable
from typing import NamedTuple

from gpuarray.compiler.kernels.bindings import Buffer, ScatteredBuffer
from gpuarray.compiler.kernels.evaluator import Evaluator
from gpuarray.compiler.kernels.expression import AFTER, Expression
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, entry_point
from gpuarray.compiler.kernels.scan.running_totals import Accumulation, Total
from gpuarray.compiler.kernels.workgroup import barrier
from gpuarray.compiler.math.casts import cast
from gpuarray.compiler.math.storage import decode, encode
from gpuarray.compiler.wgsl.control import Variable, loop_range, loop_while, when
from gpuarray.compiler.wgsl.interface import StorageArray, parameter, renders
from gpuarray.compiler.wgsl.scalar import Value, define, select, smaller
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import U32

#: Of a unit, where a thread's entries are neighbours in memory.
LANES = 4


class ScanSchedule(NamedTuple):
    #: The consecutive entries that a thread holds in registers.
    run: int
    #: Whether there are several columns.
    columns: bool
    #: Whether the kernel gives only the total of each tile.
    totals_only: bool
    #: Whether an array gives each tile the total before it.
    carried: bool
    #: Whether each workgroup goes down all the tiles of a `segment` of rows, and so carries that total itself.
    chained: bool


@renders
def render(
    accumulation: Accumulation, before: Expression | None, after: Expression | None, schedule: ScanSchedule
) -> None:
    """Without the expressions, the entries and results are arrays of running totals: those of a lower level's tiles."""
    _Kernel(accumulation, before, after, schedule).trace()


def _choose(condition: Value, if_true: Total, if_false: Total) -> Total:
    return tuple(select(condition, a, b) for a, b in zip(if_true, if_false, strict=True))


class _Totals:
    """An array of running totals, in storage or in workgroup memory."""

    def __init__(
        self, load: Callable[[str], str], store: Callable[[str, str], None], accumulation: Accumulation
    ) -> None:
        self._load, self._store, self._accumulation = load, store, accumulation

    @staticmethod
    def bind(name: str, slot: int, accumulation: Accumulation, *, writable: bool = False) -> "_Totals":
        array = StorageArray(name, slot, writable=writable)
        return _Totals(array.load, array.store, accumulation)

    @staticmethod
    def shared(name: str, length: int, accumulation: Accumulation) -> "_Totals":
        current().declare(name, f"var<workgroup> {name}: array<u32, {length * accumulation.word_count}>;")
        return _Totals(lambda at: f"{name}[{at}]", lambda at, word: emit(f"{name}[{at}] = {word};"), accumulation)

    def _indices(self, index: Value) -> list[str]:
        count = self._accumulation.word_count
        return [f"{index.code} * {count}u + {word}u" for word in range(count)]

    def get(self, index: Value) -> Total:
        return self._accumulation.from_words([define(U32, self._load(at)) for at in self._indices(index)])

    def put(self, index: Value, total: Total) -> None:
        for at, word in zip(self._indices(index), self._accumulation.to_words(total), strict=True):
            self._store(at, word.code)


class _Kernel:
    """A team of threads takes one column of one tile, and each of its members a run of entries."""

    def __init__(
        self, accumulation: Accumulation, before: Expression | None, after: Expression | None, schedule: ScanSchedule
    ) -> None:
        self.accumulation, self.schedule, self.run = accumulation, schedule, schedule.run
        names = ("rows", "length", "span", "inner", "team", "tiles", "blocks")
        self.rows, self.length, self.span, self.inner, self.team, self.tiles, self.blocks = map(parameter, names)
        self.partials = _Totals.shared("partials", 2 * WORKGROUP_SIZE, accumulation)
        lanes = 1 if schedule.columns else LANES
        self.producer = None if before is None else Evaluator(before, lanes)
        slot = 2 if self.producer is None else self.producer.next_slot
        self.consumer = None if after is None else Evaluator(after, lanes, slot, AFTER)
        slot = slot if self.consumer is None else self.consumer.next_slot
        self.carries = _Totals.bind("carries", slot, accumulation) if schedule.carried else None
        self.output_slot = slot + schedule.carried

    def trace(self) -> None:
        with entry_point() as (workgroup, thread):
            tile, self.width, self.member, self.column = workgroup, thread.like(1), thread, thread.like(0)
            if self.schedule.columns:
                self.width = thread.like(WORKGROUP_SIZE) // self.team
                tile, self.member = workgroup // self.blocks, thread // self.width
                self.column = workgroup % self.blocks * self.width + thread % self.width
            emit(f"if {tile.code} >= {self.tiles.code} {{ return; }}")
            if self.schedule.chained:
                self._chain(tile, thread)
                return
            first, totals, behind, own = self._scan_tile(tile * self.team * self.run, thread)
            emit(f"if {self.column.code} >= {self.inner.code} {{ return; }}")
            if self.schedule.totals_only:
                output = _Totals.bind("totals", self.output_slot, self.accumulation, writable=True)
                with when(self.member == self.team - 1):
                    output.put(tile * self.inner + self.column, self.partials.get(own))
                return
            continues, carry = behind[0] > self.member * self.run, totals[0]  # without carries, no line continues
            if self.carries is not None:
                carry = self.carries.get(select(continues, (tile - 1) * self.inner + self.column, 0))
            self._store(first, self._continued(totals, behind, own, continues, carry))

    def _chain(self, number: Value, thread: Value) -> None:
        """Here `tiles` counts the segments."""
        segment = parameter("segment")
        start = number * segment
        self.rows = start + smaller(segment, self.rows - start)
        blank = self.accumulation.from_words([thread.like(0)] * self.accumulation.word_count)
        carried, height = [Variable(part) for part in blank], self.team * self.run
        with loop_range(start, self.rows, height) as top:
            first, totals, behind, own = self._scan_tile(top, thread)
            carry = tuple(variable.get() for variable in carried)
            with when(self.column < self.inner):
                self._store(first, self._continued(totals, behind, own, behind[0] > self.member * self.run, carry))
            last = self.partials.get(own + (self.team - 1 - self.member) * self.width)
            continues = self._behind(top + height - 1) >= height
            for variable, part in zip(
                carried, _choose(continues, self.accumulation.join(carry, last), last), strict=True
            ):
                variable.set(part)
            barrier()  # before the next tile's partials replace these

    def _scan_tile(self, top: Value, thread: Value) -> tuple[Value, list[Total], list[Value], Value]:
        """The thread's first row, the totals of its run, `_behind` of each, and its place in `partials`."""
        first = top + self.member * self.run
        # Entries past the end hold anything, which is harmless: totals only flow forward.
        totals = self._load(first, smaller(self.column, self.inner - 1))
        behind = [self._behind(first + lane) for lane in range(self.run)]
        for lane in range(1, self.run):
            totals[lane] = _choose(
                behind[lane] > 0, self.accumulation.join(totals[lane - 1], totals[lane]), totals[lane]
            )
        own = self._scan_team(totals[-1], thread, self.width, smaller(self.member, behind[-1] // self.run))
        return first, totals, behind, own

    def _continued(
        self, totals: list[Total], behind: list[Value], own: Value, continues: Value, carry: Total
    ) -> list[Total]:
        """The totals of a run, joined to those of the members before it, and to the `carry` if its line `continues`."""
        join, is_later = self.accumulation.join, self.member > 0
        before = self.partials.get(select(is_later, own - self.width, own))
        before = _choose(is_later, _choose(continues, join(carry, before), before), carry)
        return [_choose(behind[lane] > lane, join(before, total), total) for lane, total in enumerate(totals)]

    def _behind(self, row: Value) -> Value:
        """How many of the entries before this one end on the line that it ends on."""
        if self.producer is not None:
            return row % self.length
        return ((row + 1) * self.span - 1) % self.length // self.span

    def _scan_team(self, total: Total, thread: Value, width: Value, reach: Value) -> Value:
        """Join each member's total with those of the `reach` members before it. Returns its place in `partials`.

        Each round writes the half of `partials` that it does not read, so one barrier a round is enough.
        """
        place, distance = Variable(thread), Variable(thread.like(1))
        self.partials.put(thread, total)
        barrier()
        with loop_while(lambda: distance.get() < self.team):
            here, joins = place.get(), distance.get() <= reach
            own, other = self.partials.get(here), self.partials.get(select(joins, here - distance.get() * width, here))
            place.set(here ^ WORKGROUP_SIZE)
            self.partials.put(place.get(), _choose(joins, self.accumulation.join(other, own), own))
            distance.set(distance.get() * 2)
            barrier()
        return place.get()

    def _places(self, first: Value, column: Value) -> list[tuple[Value, Value | None]]:
        """The index and the unit at which to evaluate each part of a run. None lies past the end."""
        if self.schedule.columns or self.producer is None:
            return [(smaller(first + lane, self.rows - 1) * self.inner + column, None) for lane in range(self.run)]
        units = [smaller(first + lane, self.rows - 1) // LANES for lane in range(0, self.run, LANES)]
        return [(unit * LANES, unit) for unit in units]

    def _load(self, first: Value, column: Value) -> list[Total]:
        producer, places = self.producer, self._places(first, column)
        if producer is None:
            entries = _Totals.bind("entries", 1, self.accumulation)
            return [entries.get(index) for index, _ in places]
        (source,), dtype = producer.expression.result_dtypes, self.accumulation.dtype
        lanes = producer.compute([lane for place in places for lane in producer.operands(*place)])
        return [self.accumulation.start(cast(decode(words, source), source, dtype)) for (words,) in lanes]

    def _store(self, first: Value, totals: list[Total]) -> None:
        consumer, places = self.consumer, self._places(first, self.column)
        if consumer is None:
            results = _Totals.bind("results", self.output_slot, self.accumulation, writable=True)
            for lane, ((index, _), total) in enumerate(zip(places, totals, strict=True)):
                with when(first + lane < self.rows):
                    results.put(index, total)
            return
        elements = [encode(self.accumulation.finish(total), self.accumulation.dtype) for total in totals]
        parts = [slice(lane, lane + consumer.lanes) for lane in range(0, self.run, consumer.lanes)]
        operands = [consumer.operands(*place, [elements[part]]) for place, part in zip(places, parts, strict=True)]
        lanes = consumer.compute([lane for unit in operands for lane in unit])
        for (index, unit), part in zip(places, parts, strict=True):
            with when(first + part.start < self.rows):  # buffers are padded, so the last unit needs no special care
                for number, dtype in enumerate(consumer.expression.result_dtypes):
                    name, slot, own = f"output{number}", self.output_slot + number, [one[number] for one in lanes[part]]
                    if unit is None:
                        ScatteredBuffer(name, slot, dtype).store(index, *own)
                    else:
                        Buffer(name, slot, dtype, LANES, writable=True).store_unit(unit, own)

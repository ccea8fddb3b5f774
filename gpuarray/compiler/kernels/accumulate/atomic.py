"""The accumulating scatter: computes positions and values, and joins them to an array with atomics.

An integer of several words is added word by word. The thread whose addition wraps a word carries into the next, so the
total is exact in any order.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuarray.compiler.kernels.bindings import Words
from gpuarray.compiler.kernels.evaluator import Evaluator
from gpuarray.compiler.kernels.expression import Expression
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, entry_point
from gpuarray.compiler.kernels.workgroup import barrier
from gpuarray.compiler.math.commuting import fixed_words, to_fixed
from gpuarray.compiler.math.storage import decode_real, word_count
from gpuarray.compiler.wgsl.control import Variable, loop_range, override, when
from gpuarray.compiler.wgsl.interface import StorageArray, parameter, renders
from gpuarray.compiler.wgsl.scalar import Value, bitcast, convert, define, larger, select, smaller
from gpuarray.compiler.wgsl.shader import block, current, emit
from gpuarray.compiler.wgsl.types import F32, U32
from gpuarray.graph.dtypes import KIND, DType

#: As a fraction of 2**32. Its multiples spread neighbouring positions evenly.
_GOLDEN_RATIO = 0x9E3779B9
#: Only storage has atomic floats.
_ADD_PRIVATE_FLOAT = """fn add_private_float(slot: u32, term: f32) {
    var seen = atomicLoad(&totals[slot]);
    loop {
        let attempt = atomicCompareExchangeWeak(&totals[slot], seen, bitcast<u32>(bitcast<f32>(seen) + term));
        if attempt.exchanged { break; }
        seen = attempt.old_value;
    }
}"""


class Arithmetic(NamedTuple):
    """How totals are held and joined: see `graph.reductions.Fold`. Words of zeros change no total."""

    op: str
    #: Of the values.
    dtype: DType

    @property
    def width(self) -> int:
        """The words of a total."""
        return fixed_words(self.dtype) if self.op == "fixed" else word_count(self.dtype)

    @property
    def is_float(self) -> bool:
        return self.op == "add" and KIND[self.dtype] == "f"

    def term(self, value: Words, scale: Words | None = None) -> Words:
        return value if scale is None else to_fixed(decode_real(value, self.dtype), *scale)

    def join(self, first: Words, second: Words) -> Words:
        """In registers."""
        if self.op == "maximum":
            return [larger(*first, *second)]
        if self.is_float:
            return [bitcast(bitcast(first[0], F32) + bitcast(second[0], F32), U32)]
        return _with_carries(second, lambda number, _: first[number])

    def update(self, place: Callable[[int], str], term: Words) -> None:
        """In memory, where `place` spells each word of the total."""

        def add(number: int, addend: Value) -> Value:
            call = f"atomicAdd(&{place(number)}, {addend.code})"
            return override(addend != 0, addend, lambda: define(U32, call))

        if self.op == "maximum":
            emit(f"atomicMax(&{place(0)}, {term[0].code});")
        elif self.is_float:
            emit(f"atomicAdd(&{place(0)}, bitcast<f32>({term[0].code}));")
        else:
            _with_carries(term, add)


def _with_carries(term: Words, add: Callable[[int, Value], Value]) -> Words:
    """The words of a sum. `add` gets the number of a word and what to add to it, and gives what it held before."""
    total, carry = [], None
    for number, word in enumerate(term):
        addend = word if carry is None else word + carry
        total.append(add(number, addend) + addend)
        if number < len(term) - 1:
            carry = convert((addend < word) | (total[-1] < addend), U32)
    return total


class FoldSchedule(NamedTuple):
    lanes: int
    #: If not 0, all totals fit this much workgroup memory, and a workgroup first folds its `tile` of units there.
    private_words: int
    #: Otherwise, whether it does that for the few positions that are common among its values.
    is_cached: bool


@renders
def render(expression: Expression, arithmetic: Arithmetic, schedule: FoldSchedule) -> None:
    """The expression's results are a position, a value and, in fixed point, a scale. The output has `size` totals.

    Atomics on one word of storage take turns, so without workgroup memory the whole GPU would queue for a busy total.
    """
    kernel = _Kernel(expression, arithmetic, schedule.lanes)
    with entry_point() as (workgroup, thread):
        if schedule.private_words:
            kernel.through_private_totals(workgroup, thread, schedule.private_words)
        elif schedule.is_cached:
            kernel.through_cache(workgroup, thread)
        else:
            for position, term in kernel.terms(workgroup * WORKGROUP_SIZE + thread):
                kernel.update(position, term)


class _Kernel:
    def __init__(self, expression: Expression, arithmetic: Arithmetic, lanes: int) -> None:
        self._arithmetic, self._lanes = arithmetic, lanes
        self._count, self._size = parameter("count"), parameter("size")
        self._evaluator, item = Evaluator(expression, lanes), "f32" if arithmetic.is_float else "u32"
        self._output = StorageArray("output", self._evaluator.next_slot, writable=True, atomic=item)

    def terms(self, unit: Value) -> list[tuple[Value, Words]]:
        """Each lane's position, which is `size` or more if it has nothing to add, and its term."""
        first, read = unit * self._lanes, smaller(unit, (self._count - 1) // self._lanes)
        lanes = [
            (select(first + lane < self._count, position, self._size), self._arithmetic.term(*operands))
            for lane, ((position,), *operands) in enumerate(self._evaluator.evaluate(read * self._lanes, read))
        ]
        return [*_merged(self._arithmetic, lanes, self._size)]

    def update(self, position: Value, term: Words) -> None:
        """In fixed point most terms touch one word, so each word has a plane, and the others stay out of the cache."""
        is_planar, size = self._arithmetic.op == "fixed", self._size
        with when((position < size) & (functools.reduce(Value.__or__, term) != 0)):
            places = [position + size * at if is_planar else position * len(term) + at for at in range(len(term))]
            self._arithmetic.update(lambda number: self._output.place(places[number].code), term)

    def through_private_totals(self, workgroup: Value, thread: Value, words: int) -> None:
        tile, private = (
            parameter("tile"),
            _PrivateTotals(self._arithmetic, words, self._size, parameter("copies"), thread),
        )
        stop = smaller((workgroup + 1) * tile, (self._count - 1) // self._lanes + 1)
        barrier()
        with loop_range(workgroup * tile + thread, stop, WORKGROUP_SIZE) as unit:
            for position, term in self.terms(unit):
                with when(position < self._size):
                    private.update(position, term)
        barrier()
        with loop_range(thread, self._size, WORKGROUP_SIZE) as position:
            self.update(position, private.total(position))

    def through_cache(self, workgroup: Value, thread: Value) -> None:
        """Each thread puts up a position for the slot that it hashes to, and one wins: most likely a common one."""
        words, slots = WORKGROUP_SIZE * self._arithmetic.width, define(U32, f"{WORKGROUP_SIZE}u")
        private = _PrivateTotals(self._arithmetic, words, slots, thread.like(1), thread)
        current().declare("owners", f"var<workgroup> owners: array<atomic<u32>, {WORKGROUP_SIZE}>;")
        emit(f"atomicStore(&owners[thread], {self._size.code});")
        barrier()
        terms, factor = self.terms(workgroup * WORKGROUP_SIZE + thread), (2 * workgroup + 1) * _GOLDEN_RATIO

        def slot_of(position: Value) -> Value:
            """Two common positions share a slot in few workgroups, since each has its own hash."""
            return position * factor // (2**32 // WORKGROUP_SIZE)

        def owner(slot: Value) -> Value:
            return define(U32, f"atomicLoad(&owners[{slot.code}])")

        emit(f"atomicStore(&owners[{slot_of(terms[-1][0]).code}], {terms[-1][0].code});")
        barrier()
        for position, term in terms:
            with when(position < self._size):
                with when(owner(slot := slot_of(position)) == position):
                    private.update(slot, term)
                with block("else"):
                    self.update(position, term)
        barrier()
        self.update(owner(thread), private.total(thread))


def _merged(arithmetic: Arithmetic, lanes: list[tuple[Value, Words]], nowhere: Value) -> Iterator[tuple[Value, Words]]:
    """Neighbouring lanes with one position, as sorted keys have, take a single update."""
    position, total = lanes[0]
    for following, term in lanes[1:]:
        is_same = following == position
        yield select(is_same, nowhere, position), total
        position, total = following, [select(is_same, *w) for w in zip(arithmetic.join(total, term), term, strict=True)]
    yield position, total


class _PrivateTotals:
    """Totals in workgroup memory, which start at zero. Each has some `copies`, so that neighbours do not queue."""

    def __init__(self, arithmetic: Arithmetic, words: int, size: Value, copies: Value, thread: Value) -> None:
        self._arithmetic, self._thread, self._copies = arithmetic, thread, copies
        self._plane = size * self._copies
        current().declare("totals", f"var<workgroup> totals: array<atomic<u32>, {words}>;")
        with loop_range(thread, self._plane * arithmetic.width, WORKGROUP_SIZE) as slot:
            emit(f"atomicStore(&totals[{slot.code}], 0u);")

    def _slots(self, position: Value, copy: Value) -> list[Value]:
        first = position * self._copies + (copy & (self._copies - 1))
        return [first + self._plane * number if number else first for number in range(self._arithmetic.width)]

    def update(self, position: Value, term: Words) -> None:
        slots = self._slots(position, self._thread)
        if self._arithmetic.is_float:
            current().declare("add_private_float", _ADD_PRIVATE_FLOAT)
            emit(f"add_private_float({slots[0].code}, bitcast<f32>({term[0].code}));")
        else:
            self._arithmetic.update(lambda number: f"totals[{slots[number].code}]", term)

    def total(self, position: Value) -> Words:
        registers = [Variable(position.like(0)) for _ in range(self._arithmetic.width)]
        with loop_range(0, self._copies) as copy:
            slots = self._slots(position, copy + self._thread)  # threads start in different banks
            part = [define(U32, f"atomicLoad(&totals[{slot.code}])") for slot in slots]
            joined = self._arithmetic.join([register.get() for register in registers], part)
            for register, word in zip(registers, joined, strict=True):
                register.set(word)
        return [register.get() for register in registers]

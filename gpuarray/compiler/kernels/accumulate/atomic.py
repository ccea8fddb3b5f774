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
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import F32, U32
from gpuarray.graph.dtypes import KIND, DType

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


@renders
def render(expression: Expression, lanes: int, arithmetic: Arithmetic, private_words: int) -> None:
    """The expression's results are a position, a value and, in fixed point, a scale. The output has `size` totals.

    With `private_words` of its own memory, a workgroup first folds its `tile` of units there, so that few totals do not
    make the whole GPU queue for them.
    """
    count, size = parameter("count"), parameter("size")
    evaluator = Evaluator(expression, lanes)
    output = StorageArray("output", evaluator.next_slot, writable=True, atomic="f32" if arithmetic.is_float else "u32")

    def terms(unit: Value) -> list[tuple[Value, Words]]:
        """Each lane's position, which is `size` or more if it has nothing to add, and its term."""
        first = unit * lanes
        return [
            (select(first + lane < count, position, size), arithmetic.term(*operands))
            for lane, ((position,), *operands) in enumerate(evaluator.evaluate(first, unit))
        ]

    def update_output(position: Value, term: Words) -> None:
        # Most terms in fixed point touch just one word, so each word has a plane, and the others stay out of the cache.
        is_planar = arithmetic.op == "fixed"
        places = [position + size * at if is_planar else position * len(term) + at for at in range(len(term))]
        arithmetic.update(lambda number: output.place(places[number].code), term)

    with entry_point() as (workgroup, thread):
        units = (count + (lanes - 1)) // lanes
        if not private_words:
            unit = workgroup * WORKGROUP_SIZE + thread
            emit(f"if {unit.code} >= {units.code} {{ return; }}")
            for position, term in _merged(arithmetic, terms(unit), size):
                with when(position < size):
                    update_output(position, term)
            return
        tile, private = parameter("tile"), _PrivateTotals(arithmetic, private_words, size, thread)
        barrier()
        with loop_range(workgroup * tile + thread, smaller((workgroup + 1) * tile, units), WORKGROUP_SIZE) as unit:
            for position, term in terms(unit):
                with when(position < size):
                    private.update(position, term)
        barrier()
        with loop_range(thread, size, WORKGROUP_SIZE) as position:
            total = private.total(position)
            with when(functools.reduce(Value.__or__, total) != 0):
                update_output(position, total)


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

    def __init__(self, arithmetic: Arithmetic, words: int, size: Value, thread: Value) -> None:
        self._arithmetic, self._thread, self._copies = arithmetic, thread, parameter("copies")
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

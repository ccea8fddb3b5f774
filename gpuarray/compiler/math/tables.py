"""Primitives that read a stored array at computed positions, their indices, and the order in which values sort."""

from collections.abc import Callable
from typing import TypeAlias

from gpuarray.compiler.math.floats import bits, is_nan, is_zero, sign_bit
from gpuarray.compiler.math.registry import Complex, Element, implements
from gpuarray.compiler.wgsl.control import Variable, loop_while
from gpuarray.compiler.wgsl.scalar import Value, bitcast, convert, join_words, select
from gpuarray.compiler.wgsl.types import BOOL, U32

#: How a TABLE node reaches a primitive: the element at a u32 position. A position out of range gives any value.
Table: TypeAlias = Callable[[Value], Element]


@implements("gather", "u", weight=2, fits=True)
def gather(table: Table, position: Value) -> Element:
    return table(position)


@implements("from_front", "i", fits=True)
def from_front(length: Value, index: Value) -> Value:
    """As a u32, like `length`."""
    return convert(index, U32) + select(index < 0, length, 0)


@implements("is_outside", "iu", weight=2, fits=True)
def is_outside(length: Value, index: Value) -> Value:
    """A u32 that is 1 unless `-length <= index < length`."""
    distance = bitcast(select(index < 0, ~index, index), index.type.unsigned) if index.type.kind == "i" else index
    return convert(distance >= convert(length, distance.type), U32)


@implements("sort_key", "biuf", fits=True)
def sort_key(x: Value) -> Value:
    """An unsigned integer as wide as the register that orders as NumPy sorts: zeros equal, and NaN last."""
    if x.type == BOOL:
        return convert(x, U32)
    top = 1 << (x.type.bits - 1)
    if x.type.kind != "f":
        return bitcast(x, x.type.unsigned) ^ top if x.type.kind == "i" else x
    key = select(is_zero(x), top, select(sign_bit(x), ~bits(x), bits(x) | top))
    return select(is_nan(x), 2 * top - 1, key)


@implements("largest_first", "biuf", weight=3, fits=True)
def largest_first(position: Value, x: Value) -> Value:
    """A u64 that is least for the first of the largest values, or the first NaN. `x` has at most 32 bits."""
    return join_words(position, ~sort_key(x))


@implements("smallest_first", "biuf", weight=3, fits=True)
def smallest_first(position: Value, x: Value) -> Value:
    return join_words(position, select(is_nan(x), 0, sort_key(x)) if x.type.kind == "f" else sort_key(x))


def _sort_keys(x: Element) -> list[Value]:
    """The least significant comes first. Complex numbers with a NaN part sort behind all others."""
    if isinstance(x, Complex):
        return [sort_key(x.imag), sort_key(x.real), sort_key(is_nan(x.real) | is_nan(x.imag))]
    return [sort_key(x)]


def _precedes(first: list[Value], second: list[Value]) -> Value:
    result = first[0] < second[0]
    for a, b in zip(first[1:], second[1:], strict=True):
        result = (a < b) | ((a == b) & result)
    return result


def _bisect(table: Table, length: Value, is_before: Callable[[list[Value]], Value]) -> Value:
    """How many entries at the front of a sorted table have keys that pass a test."""
    low, high = Variable(length.like(0)), Variable(length)
    with loop_while(lambda: low.get() < high.get()):
        middle = low.get() + ((high.get() - low.get()) >> 1)
        passes = is_before(_sort_keys(table(middle)))
        low.set(select(passes, middle + 1, low.get()))
        high.set(select(passes, high.get(), middle))
    return low.get()


# The weight keeps the loops of all the searches in one kernel under the drivers' cap.
@implements("search_left", "biufc", weight=32, fits=True)
def search_left(table: Table, length: Value, x: Element) -> Value:
    keys = _sort_keys(x)
    return _bisect(table, length, lambda entry: _precedes(entry, keys))


@implements("search_right", "biufc", weight=32, fits=True)
def search_right(table: Table, length: Value, x: Element) -> Value:
    keys = _sort_keys(x)
    return _bisect(table, length, lambda entry: ~_precedes(keys, entry))

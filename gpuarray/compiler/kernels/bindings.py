"""Arrays of elements in storage buffers.

Storage is packed: four int8 share a word, and a complex128 takes four. These classes turn the position of an element
into loads and stores of words, as wide as they can be.
"""

from collections.abc import Sequence
from typing import TypeAlias

from gpuarray.compiler.math.registry import Element
from gpuarray.compiler.math.storage import decode, word_count
from gpuarray.compiler.wgsl.control import override
from gpuarray.compiler.wgsl.interface import ITEM_TYPES, StorageArray, load_word
from gpuarray.compiler.wgsl.scalar import Value, define, select
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph.dtypes import DType

#: One element as it is stored: see `math.storage`.
Words: TypeAlias = list[Value]


def _item(array: StorageArray, index: str, width: int) -> Words:
    """The words of an item, in one load."""
    item = define(U32, array.load(index))
    return [item] if width == 1 else [Value(U32, f"{item.code}.{part}") for part in "xyzw"[:width]]


def _spelled(words: Sequence[str]) -> str:
    return f"{ITEM_TYPES[len(words)]}({', '.join(words)})"


class Buffer:
    """A storage binding. A unit is `lanes` neighbouring elements; to be moved at once, they must fill whole words."""

    def __init__(self, name: str, slot: int, dtype: DType, lanes: int, *, writable: bool = False) -> None:
        self.dtype, self.lanes = dtype, lanes
        self._unit_words = max(1, lanes * dtype.itemsize // 4)
        self._chunk_words = min(self._unit_words, 4)
        self._per_word = max(1, 4 // dtype.itemsize)
        self._array = StorageArray(name, slot, self._chunk_words, writable=writable, note=str(dtype))

    def _chunks(self, unit: Value) -> list[str]:
        """The indices of the items that make up a unit."""
        count = self._unit_words // self._chunk_words
        return [f"{unit.code} * {count}u + {chunk}u" for chunk in range(count)] if count > 1 else [unit.code]

    def load_unit(self, unit: Value) -> list[Words]:
        words: list[Value] = []
        for chunk in self._chunks(unit):
            words += _item(self._array, chunk, self._chunk_words)
        if self._per_word > 1:
            return [[word >> shift] for word in words for shift in range(0, 32, 32 // self._per_word)]
        count = word_count(self.dtype)
        return [words[start : start + count] for start in range(0, len(words), count)]

    def load_run(self, start: Value, phase: int | None, extra: int = 0) -> list[Words]:
        """A unit's worth of elements from any position, and `extra` more. Wide loads are quicker than one for each."""
        if self.lanes == 1:
            return [self.load(start + at if at else start) for at in range(1 + extra)]
        count = self.lanes + extra

        def units(first: int, stop: int) -> list[Words]:
            starts = [start + at if at else start for at in range(first, stop, self.lanes)]
            return [element for own in starts for element in self.load_unit(own // self.lanes)]

        if phase is not None:
            skipped = phase % self.lanes
            return units(0, skipped + count)[skipped : skipped + count]
        low, shift = units(0, count), start & (self.lanes - 1)

        def shifted() -> list[Words]:
            elements, step = low + units(len(low), count + self.lanes - 1), self.lanes // 2
            while step:
                moves = (shift & step) != 0
                elements = [
                    [select(moves, *words) for words in zip(elements[lane + step], elements[lane], strict=True)]
                    for lane in range(count + step - 1)
                ]
                step //= 2
            return elements

        return override(shift != 0, low[:count], shifted)

    def load(self, position: Value) -> Words:
        if self._per_word > 1:
            shift = (position & (self._per_word - 1)) * (32 // self._per_word)
            return [self._word(position // self._per_word) >> shift]
        count = word_count(self.dtype)
        if count == self._chunk_words:
            return _item(self._array, position.code, count)
        return [self._word(position * count + word if count > 1 else position) for word in range(count)]

    def element(self, position: Value) -> Element:
        return decode(self.load(position), self.dtype)

    def _word(self, index: Value) -> Value:
        if self._chunk_words == 1:
            return define(U32, self._array.load(index.code))
        return load_word(self._array.load, self._chunk_words, index)

    def store_unit(self, unit: Value, elements: Sequence[Words]) -> None:
        words = [word.code for element in elements for word in element]
        if self._per_word > 1:
            shifts = range(0, 32, 32 // self._per_word)
            words = [
                " | ".join(f"({words[start + lane]} << {shift}u)" for lane, shift in enumerate(shifts))
                for start in range(0, len(words), self._per_word)
            ]
        for number, chunk in enumerate(self._chunks(unit)):
            self._array.store(chunk, _spelled(words[number * self._chunk_words : (number + 1) * self._chunk_words]))


class ScatteredBuffer:
    """An output that threads write one element at a time. Narrow elements share words, so they take atomics."""

    def __init__(self, name: str, slot: int, dtype: DType) -> None:
        self.dtype, atomic = dtype, "u32" * (dtype.itemsize < 4)
        self._array = StorageArray(name, slot, word_count(dtype), writable=True, atomic=atomic, note=str(dtype))

    def load(self, position: Value) -> Words:
        if self.dtype.itemsize >= 4:
            return _item(self._array, position.code, word_count(self.dtype))
        width = 8 * self.dtype.itemsize
        return [define(U32, self._array.load(f"{position.code} / {32 // width}u")) >> ((position * width) & 31)]

    def store(self, position: Value, element: Words) -> None:
        if self.dtype.itemsize >= 4:
            self._array.store(position.code, _spelled([word.code for word in element]))
            return
        width = 8 * self.dtype.itemsize
        shift, index = (position * width) & 31, f"{position.code} / {32 // width}u"
        self._array.update("atomicAnd", index, (~(shift.like((1 << width) - 1) << shift)).code)
        self._array.update("atomicOr", index, (element[0] << shift).code)


class InPlaceBuffer:
    """Reads a scattered output as `Buffer` reads an input."""

    def __init__(self, output: ScatteredBuffer, lanes: int) -> None:
        self.dtype, self.lanes, self.load = output.dtype, lanes, output.load

    def load_unit(self, unit: Value) -> list[Words]:
        return self.load_run(unit * self.lanes, 0)

    def load_run(self, start: Value, phase: int | None) -> list[Words]:
        return [self.load(start + lane if lane else start) for lane in range(self.lanes)]

    def element(self, position: Value) -> Element:
        return decode(self.load(position), self.dtype)

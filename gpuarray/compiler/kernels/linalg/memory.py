"""Matrices of Numbers in buffers, and arrays of them in workgroup memory."""

from collections.abc import Sequence

from gpuarray.compiler.kernels.bindings import Buffer, Words
from gpuarray.compiler.kernels.linalg.numbers import Number
from gpuarray.compiler.kernels.workgroup import Shared
from gpuarray.compiler.math.storage import decode, encode, word_count
from gpuarray.compiler.wgsl.control import when
from gpuarray.compiler.wgsl.interface import load_word
from gpuarray.compiler.wgsl.scalar import Operand, Value, define
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph.dtypes import DType


class Matrix:
    """A strided view of a buffer. Threads that are not `active` read it, but write nothing."""

    def __init__(self, buffer: Buffer, origin: Value, down: Value, across: Value, active: Value) -> None:
        self._buffer, self._origin, self._down, self._across, self._active = buffer, origin, down, across, active

    def _position(self, row: Operand, column: Operand) -> Value:
        position = self._origin
        for index, stride in ((row, self._down), (column, self._across)):
            if isinstance(index, Value) or index:
                position += stride * index
        return position

    def at(self, row: Operand, column: Operand) -> "Matrix":
        """The part that begins at an element."""
        return Matrix(self._buffer, self._position(row, column), self._down, self._across, self._active)

    def transposed(self) -> "Matrix":
        return Matrix(self._buffer, self._origin, self._across, self._down, self._active)

    def __getitem__(self, index: tuple[Operand, Operand]) -> Number:
        return Number.of(self._buffer.element(self._position(*index)))

    def __setitem__(self, index: tuple[Operand, Operand], number: Number) -> None:
        self.store(index, number)

    def store(self, index: tuple[Operand, Operand], number: Number, condition: Value | None = None) -> None:
        with when(self._active if condition is None else self._active & condition):
            self._buffer.store_unit(self._position(*index), [encode(number.element, self._buffer.dtype)])

    def run(self, length: int) -> list[Number]:
        """The first elements of a contiguous row that is aligned to the buffer's lanes."""
        buffer, first = self._buffer, self._origin // self._buffer.lanes
        units = [buffer.load_unit(first + unit) for unit in range(length // buffer.lanes)]
        return [Number.of(decode(words, buffer.dtype)) for unit in units for words in unit]


class Stack:
    """Matrices at equal distances."""

    def __init__(self, buffer: Buffer, steps: Sequence[Value], active: Value) -> None:
        self._buffer, self._active = buffer, active
        self._apart, self._down, self._across, self._offset = steps

    def __getitem__(self, number: Value) -> Matrix:
        return Matrix(self._buffer, self._offset + number * self._apart, self._down, self._across, self._active)


class SharedNumbers:
    """Numbers in workgroup memory."""

    def __init__(self, name: str, dtype: DType, length: int) -> None:
        self._shared = Shared(name, dtype, length)

    def __getitem__(self, index: Operand) -> Number:
        return Number.of(self._shared[index])

    def __setitem__(self, index: Operand, number: Number) -> None:
        self._shared[index] = number.element


class SharedMatrix:
    """A square in workgroup memory. Rows have a spare element, so that a column falls in many banks."""

    def __init__(self, name: str, dtype: DType, order: int, count: int, number: Value) -> None:
        self._pitch = order + 1
        self._numbers = SharedNumbers(name, dtype, count * order * self._pitch)
        self._origin = number * (order * self._pitch)

    def __getitem__(self, index: tuple[Value, Value]) -> Number:
        return self._numbers[self._origin + index[0] * self._pitch + index[1]]

    def __setitem__(self, index: tuple[Value, Value], number: Number) -> None:
        self._numbers[self._origin + index[0] * self._pitch + index[1]] = number


class SharedRows:
    """Rows of Numbers in workgroup memory. Each moves whole, and a constant column costs no arithmetic."""

    def __init__(self, name: str, dtype: DType, rows: int, columns: int) -> None:
        self._name, self._dtype, self._words = name, dtype, word_count(dtype)
        self._item = "u32" if self._words == 1 else f"vec{self._words}u"
        current().declare(name, f"var<workgroup> {name}: array<array<{self._item}, {columns}>, {rows}>;")

    def _place(self, index: tuple[Operand, Operand]) -> str:
        return self._name + "".join(f"[{part.code if isinstance(part, Value) else part}]" for part in index)

    def __getitem__(self, index: tuple[Operand, Operand]) -> Number:
        item = define(U32, self._place(index))
        words = [item] if self._words == 1 else [Value(U32, f"{item.code}.{part}") for part in "xyzw"[: self._words]]
        return Number.of(decode(words, self._dtype))

    def __setitem__(self, index: tuple[Operand, Operand], number: Number) -> None:
        words = ", ".join(word.code for word in encode(number.element, self._dtype))
        emit(f"{self._place(index)} = {self._item}({words});")


class Strips:
    """Runs of `width` Numbers in workgroup memory, which move 16 bytes at a time."""

    def __init__(self, name: str, dtype: DType, width: int, count: int) -> None:
        self._name, self._dtype, self._words = name, dtype, word_count(dtype)
        self._quads = width * self._words // 4
        current().declare(name, f"var<workgroup> {name}: array<vec4u, {count * self._quads}>;")

    def _places(self, strip: Value) -> list[str]:
        first = strip * self._quads
        return [self._quad(f"{first.code} + {quad}u") for quad in range(self._quads)]

    def _number(self, words: Words) -> Number:
        return Number.of(decode(words, self._dtype))

    def __getitem__(self, strip: Value) -> list[Number]:
        quads = [define(U32, place) for place in self._places(strip)]
        words = [Value(U32, f"{quad.code}.{part}") for quad in quads for part in "xyzw"]
        return [self._number(words[start : start + self._words]) for start in range(0, len(words), self._words)]

    def __setitem__(self, strip: Value, numbers: Sequence[Number]) -> None:
        words = [word.code for number in numbers for word in encode(number.element, self._dtype)]
        for quad, place in enumerate(self._places(strip)):
            emit(f"{place} = vec4u({', '.join(words[4 * quad : 4 * quad + 4])});")

    def element(self, strip: Value, index: Operand) -> Number:
        first = strip * (4 * self._quads) + index * self._words
        return self._number([load_word(self._quad, 4, first + word) for word in range(self._words)])

    def _quad(self, index: str) -> str:
        return f"{self._name}[{index}]"


def storage_barrier() -> None:
    """Wait for the workgroup's writes to buffers. Every thread must reach it."""
    emit("storageBarrier();")

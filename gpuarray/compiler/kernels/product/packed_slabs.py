"""The slabs that fragments are loaded from. Their elements stay as narrow as they are stored.

A slab is cut into blocks of lines. Each is rows of items, with a spare item after each row, which spreads a fragment
over the memory's banks. An operand that is stored in aligned runs is copied an item at a time, and its slab keeps its
orientation. Any other is gathered in quads, so its rows run across the lines.
"""

from contextlib import nullcontext
from typing import Any, NamedTuple, TypeAlias

from gpuarray.compiler.kernels.evaluator import Lanes
from gpuarray.compiler.kernels.product.fragments import Fragments, item_words
from gpuarray.compiler.kernels.product.operands import QUAD, OperandForm, Strides, declare_operand, packed
from gpuarray.compiler.wgsl.control import when
from gpuarray.compiler.wgsl.interface import StorageArray
from gpuarray.compiler.wgsl.scalar import Value, select
from gpuarray.runtime.traits import MatrixUnit


class RunsForm(NamedTuple):
    """Of a stored operand whose items lie whole and aligned along one axis."""

    along_steps: bool


PackedForm: TypeAlias = RunsForm | OperandForm


class SlabShape(NamedTuple):
    """`side` lines of an operand, for `depth` steps of the inner axis."""

    side: int
    #: The lines of a block.
    width: int
    depth: int
    along_steps: bool
    #: The elements of an item.
    lanes: int

    @staticmethod
    def of(form: PackedForm, side: int, width: int, depth: int, unit: MatrixUnit) -> "SlabShape":
        along_steps = isinstance(form, RunsForm) and form.along_steps
        return SlabShape(side, width, depth, along_steps, 4 * item_words(unit) // unit.itemsize)

    @property
    def row_items(self) -> int:
        """Of a row through all blocks."""
        return (self.depth if self.along_steps else self.side) // self.lanes

    @property
    def stride(self) -> int:
        return (self.depth if self.along_steps else self.width) // self.lanes + 1

    @property
    def blocks(self) -> int:
        return self.side // self.width

    @property
    def block_items(self) -> int:
        return (self.width if self.along_steps else self.depth) * self.stride

    def place(self, line: Any, step: Any) -> tuple[Any, Any]:
        """The block and the offset of the item that starts there. It takes Values and plain numbers alike."""
        row, along = (line % self.width, step) if self.along_steps else (step, line % self.width)
        return line // self.width, row * self.stride + along // self.lanes


class PackedSlab:
    """Its operand's arrays take the bindings from `slot` to `next_slot`."""

    def __init__(
        self, name: str, slot: int, form: PackedForm, shape: SlabShape, batch: list[Value], fragments: Fragments
    ) -> None:
        self.shape, self._fragments = shape, fragments
        self._source = (
            _Runs(name, slot, shape, len(batch), fragments)
            if isinstance(form, RunsForm)
            else _Quads(name, slot, form, shape, batch, fragments)
        )
        self.lines, self.next_slot = self._source.lines, self._source.next_slot

    def locate(self, batch: list[Value], first_line: Value, first_step: Value, thread: Value, threads: int) -> None:
        """Share out the items so that neighbouring threads load neighbouring addresses."""
        count = self.shape.side * self.shape.depth // self.shape.lanes
        self._has_share = thread < count if count < threads else None
        places = [self._source.place(thread + first) for first in range(0, count, threads)]
        self._source.locate(batch, first_line, first_step, places)
        self._shares = [(step, *self.shape.place(line, step)) for line, step in places]

    def fetch(self, first: Value) -> list[Lanes]:
        """What this thread's items of the slab at step `first` are made from."""
        return self._source.fetch(first)

    def publish(self, fetched: list[Lanes], first: Value, count: Value, base: int) -> None:
        """Write them to the slab that starts at block `base`. Steps past the end are zero, so they add nothing."""
        with nullcontext() if self._has_share is None else when(self._has_share):
            shares = [(step, self._fragments.in_block(block + base), offset) for step, block, offset in self._shares]
            for (_, block, offset), words in zip(shares, self._source.items(fetched), strict=True):
                block.write(offset, words)
            with when(first + self.shape.depth > count):
                for step, block, offset in shares:
                    with when(first + step >= count):
                        block.write(offset, [count.like(0)] * block.words)


class _Runs:
    def __init__(self, name: str, slot: int, shape: SlabShape, batch_rank: int, fragments: Fragments) -> None:
        self._shape, self._fragments, self._strides = shape, fragments, Strides(name, batch_rank)
        self._array = StorageArray(name, slot, fragments.words)
        self.lines, self.next_slot = self._strides.lines, slot + 1

    def place(self, number: Value) -> tuple[Value, Value]:
        """The first line and step of an item."""
        row, along = number // self._shape.row_items, number % self._shape.row_items * self._shape.lanes
        return (row, along) if self._shape.along_steps else (along, row)

    def locate(
        self, batch: list[Value], first_line: Value, first_step: Value, places: list[tuple[Value, Value]]
    ) -> None:
        corner = self._strides.corner(batch, first_line, first_step)
        self._origins = [corner + line * self._strides.line + step * self._strides.inner for line, step in places]

    def fetch(self, first: Value) -> list[Lanes]:
        further = first * self._strides.inner
        indices = [(origin + further) // self._shape.lanes for origin in self._origins]
        return [[[self._fragments.words_of(self._array.load(index.code))]] for index in indices]

    def items(self, fetched: list[Lanes]) -> list[list[Value]]:
        return [words for ((words,),) in fetched]


class _Quads:
    def __init__(
        self, name: str, slot: int, form: OperandForm, shape: SlabShape, batch: list[Value], fragments: Fragments
    ) -> None:
        self._shape, self._itemsize = shape, fragments.unit.itemsize
        self._operand = declare_operand(name, slot, form, batch)
        self.lines, self.next_slot = self._operand.lines, self._operand.next_slot

    def place(self, number: Value) -> tuple[Value, Value]:
        depth, row_items, inward = self._shape.depth, self._shape.row_items, self._operand.runs_inward != 0
        item = select(inward, number // depth, number % row_items)
        return item * self._shape.lanes, select(inward, number % depth, number // row_items)

    def locate(
        self, batch: list[Value], first_line: Value, first_step: Value, places: list[tuple[Value, Value]]
    ) -> None:
        locate, quads = self._operand.corner(batch, first_line, first_step), range(self._shape.lanes // QUAD)
        self._fetches = [locate(line // QUAD + quad, step) for line, step in places for quad in quads]

    def fetch(self, first: Value) -> list[Lanes]:
        return [fetch(first) for fetch in self._fetches]

    def items(self, fetched: list[Lanes]) -> list[list[Value]]:
        elements, lanes = [word for quad in self._operand.elements(fetched) for (word,) in quad], self._shape.lanes
        return [packed(elements[start : start + lanes], self._itemsize) for start in range(0, len(elements), lanes)]

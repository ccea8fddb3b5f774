"""Fragments: the small matrices that a subgroup holds in its registers, and multiplies on a matrix unit.

They come from workgroup memory and go back to it. That is one array of *items*, vectors of up to four words, so that
threads fill it with the widest stores whatever the dtype. Offsets and strides count items.

Tint checks the bounds of each load, and unless its offset is a constant, even the stride is then unknown to the driver.
So the memory can be several *blocks*: a subgroup picks one at run time, and has constant offsets within it.
"""

import copy
from collections.abc import Sequence
from typing import Self

from gpuarray.compiler.wgsl.interface import ITEM_TYPES
from gpuarray.compiler.wgsl.scalar import Value, define
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import U32
from gpuarray.runtime.traits import MatrixUnit


def item_words(unit: MatrixUnit) -> int:
    """A fragment must start at an item."""
    return min(4, min(unit.rows, unit.columns, unit.depth) * unit.itemsize // 4)


class Fragments:
    """Declares the memory. Every thread of a subgroup must reach each operation, with the same offsets."""

    def __init__(self, unit: MatrixUnit, items: int, blocks: int = 0) -> None:
        self.unit, self.words = unit, item_words(unit)
        #: This thread's subgroup.
        self.team = Value(U32, "subgroup_id")
        current().features.add("subgroup-matrix")
        memory, self._memory = f"array<{ITEM_TYPES[self.words]}, {items}>", "tiles"
        current().declare("tiles", f"var<workgroup> tiles: {f'array<{memory}, {blocks}>' if blocks else memory};")

    def in_block(self, block: Value) -> Self:
        own = copy.copy(self)
        own._memory = f"tiles[{block.code}]"
        return own

    def write(self, index: Value, words: Sequence[Value]) -> None:
        emit(f"{self._memory}[{index.code}] = {ITEM_TYPES[self.words]}({', '.join(word.code for word in words)});")

    def read(self, index: Value) -> list[Value]:
        return self.words_of(f"{self._memory}[{index.code}]")

    def words_of(self, item: str) -> list[Value]:
        name = define(U32, item).code
        return [Value(U32, f"{name}.{part}" if self.words > 1 else name) for part in "xyzw"[: self.words]]

    def load(self, is_left: bool, offset: Value, stride: int, along_steps: bool) -> str:
        """Of an operand. Neighbours in memory are steps of one line if `along_steps`, and otherwise lines."""
        unit, name = self.unit, current().body.fresh_name("left" if is_left else "right")
        # WGSL names the columns first.
        kind, shape = ("left", (unit.depth, unit.rows)) if is_left else ("right", (unit.columns, unit.depth))
        order = "row_major" if along_steps == is_left else "col_major"
        fragment = f"subgroup_matrix_{kind}<{unit.component}, {shape[0]}, {shape[1]}>"
        emit(f"let {name} = subgroupMatrixLoad<{fragment}, {order}>(&{self._memory}, {offset.code}, {stride}u);")
        return name

    def zeros(self) -> str:
        """A variable for sums."""
        name = current().body.fresh_name("sums")
        emit(f"var {name} = subgroup_matrix_result<{self.unit.sums}, {self.unit.columns}, {self.unit.rows}>();")
        return name

    def add_product(self, sums: str, left: str, right: str) -> None:
        emit(f"{sums} = subgroupMatrixMultiplyAccumulate({left}, {right}, {sums});")

    def store(self, sums: str, offset: Value, stride: int) -> None:
        """Row by row."""
        emit(f"subgroupMatrixStore<row_major>(&{self._memory}, {offset.code}, {sums}, {stride}u);")

"""Primitives that read a stored array at computed positions, and the order in which values sort."""

from collections.abc import Callable
from typing import TypeAlias

from gpuarray.compiler.math.floats import bits, is_nan, is_zero, sign_bit
from gpuarray.compiler.math.registry import Element, implements
from gpuarray.compiler.scalar import Value, bitcast, convert, select
from gpuarray.compiler.types import BOOL, U32

#: How a TABLE node reaches a primitive: the element at a u32 position. A position out of range gives any value.
Table: TypeAlias = Callable[[Value], Element]


@implements("gather", "u", weight=2, fits=True)
def gather(table: Table, position: Value) -> Element:
    return table(position)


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

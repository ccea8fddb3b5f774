"""The nodes that reduce an axis, and those that contract two arrays along one."""

import itertools
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from gpuarray.graph.dtypes import KIND, DType, float32, int32, uint32
from gpuarray.graph.layout import Layout, Shape

_WIDENED: dict[str, DType] = {"b": uint32, "u": uint32, "i": int32, "f": float32}


class Axis(NamedTuple):
    """Reduces an (outer, length, inner) operand to (outer, inner) with a binary operation, or scans it."""

    op: str
    outer: int
    length: int
    inner: int


class Factors(NamedTuple):
    """Multiplies (..., rows, inner) by the transpose of (..., columns, inner). Neither is empty."""

    left: Layout
    right: Layout


class Fold(NamedTuple):
    """Makes a scatter join its values to the elements, by atomics. Its base takes one page at most.

    "add" is for integers and, with `Traits.float_atomics`, for float32. "maximum" is for uint32. "fixed" adds floats to
    the planes of uint32 words that `math.commuting` describes, and takes the scale of each value as one more input.
    """

    op: str
    #: Positions come in runs of this many neighbours.
    columns: int


def accumulator(dtype: DType) -> DType:
    """Narrow dtypes are accumulated in 32 bits."""
    return dtype if dtype.itemsize >= 4 else _WIDENED[KIND[dtype]]


def identity(op: str, dtype: DType) -> Any:
    """The number that `op` leaves others unchanged by."""
    if op in ("add", "multiply"):
        return int(op == "multiply")
    if KIND[dtype] in "iu":
        return np.iinfo(dtype).max if op == "minimum" else np.iinfo(dtype).min
    bound = math.inf if op == "minimum" else -math.inf
    return complex(bound, bound) if KIND[dtype] == "c" else bound


def merged_axes(op: str, shape: Shape, axes: Collection[int]) -> list[Axis]:
    """One Axis for each run of neighbouring reduced axes, innermost first, so that reads stay in memory order."""
    size, inner, found = math.prod(shape), 1, []
    lengths = [(axis in axes, length) for axis, length in enumerate(shape) if length > 1]
    for is_reduced, run in itertools.groupby(reversed(lengths), lambda pair: pair[0]):
        length = math.prod([length for _, length in run])
        if is_reduced:
            size //= length
            found.append(Axis(op, size // inner, length, inner))
        else:
            inner *= length
    return found

"""Bounds on the elements of a node, from the last few operations that make it.

Nothing is known of a stored node but its dtype, and what the caller remembers of it.
"""

import functools
import math
import operator
import struct
from collections.abc import Callable, MutableMapping
from typing import Any, TypeAlias

import numpy as np

from gpuarray.graph.dtypes import KIND, DType, float32, float64
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import CONSTANT, INDEX, REDUCTION, ROLL, STORED, TABLE, VIEW, Joining, Node

#: The least and the greatest value. A float may also be NaN.
Interval: TypeAlias = tuple[Any, Any]

#: The search runs for every use of an index array, so it is kept short.
_MAX_DEPTH, _MAX_NODES = 12, 96
_ROUNDINGS = ("floor", "ceil", "trunc", "round")


def interval(node: Node, remembered: MutableMapping[Node, Interval]) -> Interval:
    """Adds the node to `remembered`, and the tables that it picks from, since those will be stored."""
    if node.op is STORED:
        return remembered.get(node) or _whole(node.dtype)
    found = remembered[node] = _Search(remembered).visit(node)
    return found


class _Search:
    def __init__(self, remembered: MutableMapping[Node, Interval]) -> None:
        self._remembered, self._depth = remembered, 0
        self._found: dict[Node, Interval] = {}

    def visit(self, node: Node) -> Interval:
        op, inputs = node.op, node.inputs
        if op is CONSTANT:
            # A random word is no plain integer, and a replay draws it anew.
            return _constant(node.detail, node.dtype) if type(node.detail[0]) is int else _whole(node.dtype)
        if (found := self._found.get(node) or self._remembered.get(node)) is None:
            if self._depth == _MAX_DEPTH or len(self._found) >= _MAX_NODES:
                return _whole(node.dtype)
            self._depth += 1
            found = self._found[node] = _bounds(node, self.visit)
            self._depth -= 1
            if op is TABLE and inputs and found != _whole(node.dtype):
                self._remembered.setdefault(inputs[0], found)
        return found


@functools.cache
def _whole(dtype: DType) -> Interval:
    if KIND[dtype] in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return (0, 1) if KIND[dtype] == "b" else (-math.inf, math.inf)


@functools.lru_cache(maxsize=1024)
def _constant(words: tuple[int, ...], dtype: DType) -> Interval:
    stored, value = struct.pack(f"<{len(words)}I", *words), math.nan
    if KIND[dtype] in "iu":
        value = int.from_bytes(stored[: dtype.itemsize], "little", signed=KIND[dtype] == "i")
    elif dtype in (float32, float64):
        (value,) = struct.unpack(f"<{dtype.char}", stored)
    return (value, value) if math.isfinite(value) else _whole(dtype)


def _bounds(node: Node, of: Callable[[Node], Interval]) -> Interval:
    inputs, op, detail, whole = node.inputs, node.op, node.detail, _whole(node.dtype)  # another thread may store it
    if op is VIEW and isinstance(detail, Layout) and inputs[0].op is INDEX and node.size:
        low, stop = detail.reach(0, node.size)
        found = low, stop - 1
    elif op is INDEX:
        found = 0, node.size - 1
    elif op in (VIEW, ROLL, TABLE, "gather") or (op is REDUCTION and detail.op in ("minimum", "maximum")):
        found = of(inputs[0])
    elif op == "where":
        found = _hull(*of(inputs[1]), *of(inputs[2]))
    elif isinstance(detail, Joining):
        found = _hull(*[end for block in inputs[:-1] for end in of(block)] or whole)
    elif KIND[node.dtype] in "iu":
        found = _of_integers(op, inputs, of) or whole
    else:
        found = _of_floats(op, inputs, of) or whole if node.dtype in (float32, float64) else whole
    return found if whole[0] <= found[0] and found[1] <= whole[1] else whole  # or it may have wrapped


def _hull(*values: Any) -> Interval:
    return min(values), max(values)


def _of_integers(op: Any, inputs: tuple[Node, ...], of: Callable[[Node], Interval]) -> Interval | None:
    if op == "cast":
        low, high = of(inputs[0])
        if KIND[inputs[0].dtype] in "biu":
            return low, high
        return _hull(0, int(low), int(high)) if math.isfinite(low) and math.isfinite(high) else None  # NaN gives 0
    if op in ("search_left", "search_right"):
        return 0, of(inputs[1])[1]
    if op == "remainder":
        low, high = of(inputs[1])
        return (0, max(high - 1, 0)) if low >= 0 else None
    if op in ("negative", "abs"):
        low, high = of(inputs[0])
        return (-high, -low) if op == "negative" else (0, max(-low, high))
    if op == "bitwise_and":
        masks = [high for low, high in map(of, inputs) if low >= 0]
        return (0, min(masks)) if masks else None
    if op not in _MONOTONIC:
        return None
    left, right = of(inputs[0]), of(inputs[1])
    if (op == "floor_divide" and right[0] <= 0) or (op == "bitwise_right_shift" and right[0] < 0):
        return None
    return _hull(*[_MONOTONIC[op](a, b) for a in left for b in right])


#: In each operand, so that their extremes are at the corners.
_MONOTONIC: dict[Any, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "minimum": min,
    "maximum": max,
    "floor_divide": operator.floordiv,
    "bitwise_right_shift": operator.rshift,
}


def _of_floats(op: Any, inputs: tuple[Node, ...], of: Callable[[Node], Interval]) -> Interval | None:
    """Just enough for a coordinate that is clipped before it becomes an integer."""
    if op in _ROUNDINGS:
        low, high = of(inputs[0])
        return (math.floor(low), math.ceil(high)) if math.isfinite(low) and math.isfinite(high) else None
    if op in ("minimum", "maximum") and inputs[1].op is CONSTANT:  # under `fast_math`, NaN may give the limit
        (low, high), (least, most) = of(inputs[0]), of(inputs[1])
        return (min(low, least), most) if op == "minimum" else (least, max(high, most))
    return None

"""Writes a reduction of a few terms out as elementwise work on them.

They are combined in the order of the reduction's kernel, so the bits are the same.
"""

import functools
from collections.abc import Callable

from gpuarray.compiler.kernels.reduction.row_walk import LANES
from gpuarray.compiler.schedule.reduction import Reduction
from gpuarray.compiler.schedule.short_axes import is_short_axis
from gpuarray.graph.dtypes import KIND
from gpuarray.graph.node import CONSTANT, REDUCE, Node


def is_short(node: Node) -> bool:
    if node.op != REDUCE or (KIND[node.dtype] == "c" and node.detail.primitive != "add"):
        return False
    return is_short_axis(node.detail.length, node.inputs[0].size) and bool(node.detail.team == 1)


def written_out(terms: list[Node], reduction: Reduction, make: Callable[..., Node]) -> Node:
    """`make` takes the arguments of a Node."""
    primitive, dtype, size = reduction.primitive, terms[0].dtype, reduction.outer * reduction.inner
    is_float = KIND[dtype] in "fc"
    op = f"fold {primitive}" if is_float and primitive != "multiply" else primitive

    def combined(parts: list[Node]) -> Node:
        return functools.reduce(lambda a, b: make(op, dtype, size, (a, b), None), parts)

    if not is_float or primitive.endswith("imum"):  # any order gives the same
        return combined(terms)
    if reduction.inner == 1:
        lanes = [combined(terms[lane::LANES]) for lane in range(min(LANES, len(terms)))]
        terms = [combined(lanes[first : first + 2]) for first in range(0, len(lanes), 2)]
    # As in the kernel, the identity turns a sum of -0 into 0.
    return combined([*terms, make(CONSTANT, dtype, size, (), reduction.identity)])

"""Reduces arrays over any axes with a binary primitive."""

import itertools
import math
from typing import Any

import numpy as np

from gpuarray.api.arguments import as_axes
from gpuarray.api.creation import astype, full
from gpuarray.array import GPUArray
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.graph.node import REDUCE, Node, stored_words
from gpuarray.graph.reduction import Reduction

_WIDENED: dict[str, DType] = {"b": dtypes.uint32, "u": dtypes.uint32, "i": dtypes.int32, "f": dtypes.float32}


def accumulator(dtype: DType) -> DType:
    """Narrow dtypes are accumulated in 32 bits."""
    return dtype if dtype.itemsize >= 4 else _WIDENED[KIND[dtype]]


def identity(primitive: str, dtype: DType) -> Any:
    if primitive in ("add", "multiply"):
        return int(primitive == "multiply")
    if KIND[dtype] in "iu":
        return np.iinfo(dtype).max if primitive == "minimum" else np.iinfo(dtype).min
    bound = math.inf if primitive == "minimum" else -math.inf
    return complex(bound, bound) if KIND[dtype] == "c" else bound


def reduce(name: str, primitive: str, x: GPUArray, axis: Any, keepdims: bool) -> GPUArray:
    """The result has the accumulator's dtype. `name` is what errors call the function."""
    axes = as_axes(name, axis, x.ndim)
    shape = tuple(1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes)
    dtype = accumulator(x.dtype)
    neutral = identity(primitive, dtype)
    if primitive in ("minimum", "maximum") and any(x.shape[a] == 0 for a in axes):
        raise ValueError(f"{name} has no value over an empty axis, and the array has shape {x.shape}")
    if not x.size:
        return full(shape, neutral, dtype=dtype, device=x.device)
    words = stored_words(np.array(neutral, dtype))
    node, inner = astype(x, dtype, copy=False)._read(), 1
    # Each run of neighbouring reduced axes is one reduction, innermost first, so that reads stay in memory order.
    lengths = [(a in axes, length) for a, length in enumerate(x.shape) if length > 1]
    for is_reduced, run in itertools.groupby(reversed(lengths), lambda pair: pair[0]):
        length = math.prod(length for _, length in run)
        while is_reduced and length > 1:
            reduction = Reduction(primitive, words, node.size // (length * inner), length, inner)
            length = reduction.parts
            node = Node(REDUCE, dtype, reduction.outer * length * inner, (node,), reduction)
        inner *= length
    return GPUArray._of(node, shape, x.device)

"""`vmap`: which axes are mapped, and where they go in the result."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import permuted
from gpuarray.core.primitives import views
from gpuarray.transforms.arrays import as_array, snapshot
from gpuarray.transforms.batching.trace import batched
from gpuarray.transforms.tracing import check_callable
from gpuarray.transforms.trees import leaves, matched, with_leaves


def _axis(what: str, axis: Any, x: GPUArray) -> int:
    if not -x.ndim <= operator.index(axis) < x.ndim:
        raise ValueError(f"vmap got {what}={axis} for an array of shape {x._shape}")
    return operator.index(axis) % x.ndim


def _own(x: Any) -> Any:
    return snapshot(x) if isinstance(x, GPUArray) else x


def _to_front(x: GPUArray, axis: Any) -> GPUArray:
    at = _axis("in_axes", axis, x)
    return permuted(x, [at, *range(at), *range(at + 1, x.ndim)])


def _from_front(x: GPUArray, axis: Any) -> GPUArray:
    if axis is None or not (at := _axis("out_axes", axis, x)):
        return x
    return views.copy(permuted(x, [*range(1, at + 1), 0, *range(at + 1, x.ndim)]))


def vmap(
    fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """A function that applies `fun` along an axis of its arguments, in batched kernels, and stacks the results.

    `in_axes` is that axis, or None for an argument that all examples share, or a tuple of those with one for each
    argument, which may follow its structure. Keywords are mapped along their first axis. `out_axes` is where the axis
    goes in each result. `axis_size` is needed only if no argument is mapped. `fun` gets copies of the arrays.
    """
    check_callable("vmap", fun)

    @functools.wraps(fun)
    def mapped(*arguments: Any, **keywords: Any) -> Any:
        tree = arguments, keywords
        axes = matched("in_axes of vmap", arguments, in_axes, spreads=True) + [0] * len(leaves(keywords))
        pairs = [*zip(leaves(tree), axes, strict=True)]
        batches = [_to_front(as_array("vmap", x), axis) for x, axis in pairs if axis is not None]
        sizes = {len(x) for x in batches} | (set() if axis_size is None else {operator.index(axis_size)})
        if len(sizes) != 1 or min(sizes) < 0:
            found = f"lengths {sorted(sizes)}" if sizes else "no mapped argument, and no axis_size"
            raise ValueError(f"vmap needs one length for the mapped axes, and got {found}")

        def of_examples(examples: list[GPUArray]) -> Any:
            remaining = iter(examples)
            given, named = with_leaves(tree, [_own(x) if axis is None else next(remaining) for x, axis in pairs])
            return fun(*given, **named)

        def places(results: Any) -> list[Any]:
            return matched("out_axes of vmap", results, out_axes, spreads=True)

        results = batched("vmap", sizes.pop(), of_examples, batches, finish=lambda y: [at is None for at in places(y)])
        return with_leaves(results, map(_from_front, leaves(results), places(results)))

    return mapped

"""Whole matrices of derivatives: one mode or the other, batched over a basis."""

import functools
import itertools
from typing import Any

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import permuted, reshaped
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND
from gpuarray.transforms.arrays import as_result, sliced
from gpuarray.transforms.batching.trace import batched
from gpuarray.transforms.derivatives.functions import (
    Function,
    Positions,
    as_inputs,
    check_output,
    forward_mode,
    of_arguments,
    reverse_mode,
)
from gpuarray.transforms.tracing import check_callable
from gpuarray.transforms.trees import leaves, tree_map, with_leaves


def _on_basis(name: str, linear: Function, like: Any) -> list[Any]:
    """For each array in `like`, the results of `linear` for each of its elements in turn, along its axes in front."""
    arrays = leaves(like)
    *starts, size = itertools.accumulate([x.size for x in arrays], initial=0)
    basis = []
    for x, start in zip(arrays, starts, strict=True):
        row, column = (sources.coordinates((size, x.size), axis, x._device) for axis in (0, 1))
        basis.append(reshaped(cast(row == column + start, x.dtype), (size, *x._shape)))
    found = batched(name, size, lambda directions: linear(with_leaves(like, directions)), basis, is_one_example=True)

    def block(x: GPUArray, start: int, rows: GPUArray) -> GPUArray:
        return as_result(reshaped(sliced(rows, 0, start, x.size), x._shape + rows._shape[1:]))

    return [tree_map(functools.partial(block, x, start), found) for x, start in zip(arrays, starts, strict=True)]


def _by_rows(name: str, function: Function, inputs: Any, has_aux: bool, holomorphic: bool) -> tuple[Any, Any]:
    results, pull, aux = reverse_mode(name, function, inputs, has_aux, True)
    for y in leaves(results):
        check_output(name, y, holomorphic)
    return with_leaves(results, _on_basis(name, pull, results)), aux


def jacobian(
    fun: Function, argnums: Positions = 0, has_aux: bool = False, holomorphic: bool = False, allow_int: bool = False
) -> Function:
    """A function that gives the Jacobian of `fun`, in reverse mode. The arguments are those of `grad`.

    It has the structure of the result, with that of the arguments in each place. A block has the result's axes first.
    """
    check_callable("jacobian", fun)

    @functools.wraps(fun)
    def matrix(*arguments: Any, **keywords: Any) -> Any:
        function, chosen = of_arguments("jacobian", fun, argnums, arguments, keywords)
        inputs = as_inputs("jacobian", chosen, holomorphic, allow_int)
        found = _by_rows("jacobian", function, inputs, has_aux, holomorphic)
        return found if has_aux else found[0]

    return matrix


def hessian(fun: Function, argnums: Positions = 0, has_aux: bool = False, holomorphic: bool = False) -> Function:
    """A function that gives the Jacobian of the Jacobian of `fun`, in forward mode over reverse."""
    check_callable("hessian", fun)

    @functools.wraps(fun)
    def matrix(*arguments: Any, **keywords: Any) -> Any:
        function, chosen = of_arguments("hessian", fun, argnums, arguments, keywords)
        inputs, extras = as_inputs("hessian", chosen, holomorphic, False), []
        if not holomorphic and any(KIND[x.dtype] == "c" for x in leaves(inputs)):
            raise TypeError("hessian takes complex arguments only with holomorphic=True: otherwise use jvp of grad")

        def column(direction: Any) -> Any:
            first = functools.partial(_by_rows, "hessian", function, has_aux=has_aux, holomorphic=holomorphic)
            _, tangents, aux = forward_mode("hessian", first, inputs, direction, True)
            extras.append(aux)
            return tangents

        columns = _on_basis("hessian", column, inputs)
        ranks = [x.ndim for x in leaves(inputs)]
        blocks = [
            with_leaves(
                inputs,
                [as_result(permuted(x, [*range(n, x.ndim), *range(n)])) for x, n in zip(row, ranks, strict=True)],
            )
            for row in zip(*map(leaves, columns), strict=True)
        ]
        found = with_leaves(columns[0], blocks) if columns else inputs
        return (found, extras[0]) if has_aux else found

    return matrix

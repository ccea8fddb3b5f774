"""The singular value decomposition."""

from typing import Any, NamedTuple

from gpuarray.api.creation.basic import zeros
from gpuarray.api.linalg.stacks import as_matrices, as_stack, restored
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import real
from gpuarray.core.primitives.linalg import singular
from gpuarray.core.primitives.linalg.stacks import adjoint, grid, identities, where
from gpuarray.graph.dtypes import real_part


class SVDResult(NamedTuple):
    """Left vectors as columns, descending values, and the adjoints of right vectors as rows."""

    U: GPUArray
    S: GPUArray
    Vh: GPUArray


def from_lower(stack: GPUArray) -> GPUArray:
    """The Hermitian matrices that have these lower triangles."""
    row, column = grid(stack.shape[1], stack.shape[2], stack)
    return where(row > column, stack, where(row == column, real(stack), adjoint(stack)))


def values_of(name: str, stack: GPUArray) -> GPUArray:
    """The singular values of a stack that may be empty."""
    if stack.size:
        return singular.svdvals(stack, name)
    return zeros((len(stack), min(stack.shape[1:])), dtype=real_part(stack.dtype), device=stack.device)


def factors_of(name: str, stack: GPUArray, full: bool = False) -> tuple[GPUArray, GPUArray, GPUArray]:
    """U, the values and V, of a stack that may be empty."""
    if stack.size:
        return singular.svd(stack, full, name)
    batch, *sides = stack.shape
    left, right = (identities(batch, side, side if full else min(sides), stack) for side in sides)
    return left, values_of(name, stack), right


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """`a = U @ diag(S) @ Vh`, or without `compute_uv` only S. If `hermitian`, only the lower triangles are read.

    Without `full_matrices`, U and Vh have only the vectors that go with a value.
    """
    x = as_matrices("svd", a, square=bool(hermitian))
    stack = from_lower(as_stack(x)) if hermitian else as_stack(x)
    if not compute_uv:
        return restored(values_of("svd", stack), x, is_real=True)
    left, values, right = factors_of("svd", stack, bool(full_matrices))
    return SVDResult(restored(left, x), restored(values, x, is_real=True), restored(adjoint(right), x))


def svdvals(x: Any, /) -> GPUArray:
    """The descending singular values of each matrix."""
    x = as_matrices("svdvals", x)
    return restored(values_of("svdvals", as_stack(x)), x, is_real=True)

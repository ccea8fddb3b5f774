"""The primitives of the singular value decomposition.

A matrix is made tall, and then square by QR. Only the right vectors of the square are found by iteration. Both factors
then come out of Householder reflections, so they are orthonormal at any rank: V from the QR of those vectors, and U
from the QR of their images. As the values descend, the second triangle is diagonal but for rounding.
"""

from gpuarray.compiler.kernels.linalg import jacobi
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import real
from gpuarray.core.primitive import bind, primitive
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import compute
from gpuarray.core.primitives.linalg import hermitian, stacks
from gpuarray.core.primitives.linalg.orthogonal import Reflections
from gpuarray.core.primitives.linalg.spans import view_of
from gpuarray.core.primitives.linalg.stacks import HEADROOM, adjoint, padded, spec, where


class _Decomposition:
    """Finds the values at once, and the vectors on request."""

    def __init__(self, name: str, stack: GPUArray) -> None:
        self._is_wide = stack.shape[1] < stack.shape[2]
        largest = stacks.largest_exponents(stack, (1, 2))
        shifts = largest - HEADROOM
        tall = stacks.scaled(adjoint(stack) if self._is_wide else stack, -shifts)
        batch, self._rows, order = tall.shape
        self._reflections = Reflections(tall) if self._rows > order else None
        self._square = square = (
            tall if self._reflections is None else views.copy(self._reflections.triangle, (batch, order, order))
        )
        if order <= jacobi.MAX_ORDER:
            found = view_of(jacobi.orthogonal_rows(square._read(), batch, order), (batch, order + 1, order), stack)
            values, directions = real(found[:, order]), adjoint(found[:, :order])
        else:
            # The eigenpairs of [[0, A^H], [A, 0]] are the singular values, with either sign, and [v, u].
            values, vectors = hermitian.eigenpairs(padded(square, (2 * order, 2 * order), top=order), skipped=order)
            zero = sources.constant(values.dtype.type(0), (), values.device)
            values, directions = compute("maximum", values.dtype, values[:, ::-1], zero), vectors[:, :order, ::-1]
        values, self._directions = stacks.converged(name, largest, values, directions)
        self.values = stacks.scaled(values, shifts[:, 0])

    def vectors(self, full: bool) -> tuple[GPUArray, GPUArray]:
        """U and V."""
        order = self._square.shape[1]
        right = Reflections(self._directions).basis(order)
        images = Reflections(self._square @ right)
        left = images.basis(order)
        right = where(real(stacks.diagonal(images.triangle))[:, None] < 0, -right, right)
        if self._reflections is not None:
            if full:
                row, column = stacks.grid(self._rows, self._rows, left)
                left = where((row >= order) & (row == column), 1, padded(left, (self._rows, self._rows)))
            left = self._reflections.times(left)
        return (right, left) if self._is_wide else (left, right)


def _values_rule(stack: GPUArray, name: str) -> Spec:
    return spec(stack, len(stack), min(stack.shape[1:]), is_real=True)


@primitive(_values_rule)
def _svdvals(stack: GPUArray, name: str) -> GPUArray:
    return _Decomposition(name, stack).values


def svdvals(stack: GPUArray, name: str) -> GPUArray:
    """The descending singular values. `name` is what errors call the function."""
    return bind(_svdvals, stack, name)


def _rule(stack: GPUArray, full: bool, name: str) -> list[Spec]:
    batch, *sides = stack.shape
    left, right = (spec(stack, batch, side, side if full else min(sides)) for side in sides)
    return [left, _values_rule(stack, name), right]


@primitive(_rule)
def _svd(stack: GPUArray, full: bool, name: str) -> tuple[GPUArray, GPUArray, GPUArray]:
    found = _Decomposition(name, stack)
    left, right = found.vectors(full)
    return left, found.values, right


def svd(stack: GPUArray, full: bool, name: str) -> tuple[GPUArray, GPUArray, GPUArray]:
    """U, the values and V, whose columns are the vectors: all of them if `full`, or those that go with a value."""
    return bind(_svd, stack, full, name)


def _inverse_rule(stack: GPUArray, *others: GPUArray | None) -> Spec:
    like = stack.mT if others[-1] is None else others[-1]
    return spec(like, len(stack), stack.shape[2], like.shape[2])


@primitive(_inverse_rule)
def _pseudoinverse(
    stack: GPUArray, left: GPUArray, values: GPUArray, right: GPUArray, kept: GPUArray, targets: GPUArray | None
) -> GPUArray:
    if targets is None:
        return (right * where(kept, 1 / values, 0)[:, None]) @ adjoint(left)
    return right @ where(kept[:, :, None], adjoint(left) @ targets / values[:, :, None], 0)


def pseudoinverse(
    stack: GPUArray, left: GPUArray, values: GPUArray, right: GPUArray, kept: GPUArray, targets: GPUArray | None = None
) -> GPUArray:
    """From a stack's `svd`, with only the values that are `kept`; or its product with `targets`.

    It is a primitive because it has a derivative where values are equal, and the vectors have none.
    """
    return bind(_pseudoinverse, stack, left, values, right, kept, targets)

"""The primitive of Hermitian eigenpairs: Jacobi's method for small matrices, and otherwise divide and conquer."""

from gpuarray.compiler.kernels.linalg import jacobi, secular, triangular, tridiagonal
from gpuarray.compiler.kernels.linalg.kernels import Span, idle_threads
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import real
from gpuarray.core.primitive import bind, primitive
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.linalg import stacks
from gpuarray.core.primitives.linalg.spans import holding, span_of, view_of
from gpuarray.core.primitives.linalg.stacks import HEADROOM, adjoint, padded, spec, where
from gpuarray.core.primitives.reductions import fold

#: The most rows of the pieces that a tridiagonal matrix is cut into.
_LEAF = 32
#: The reflections that are applied at once.
_GROUP = 128
#: Above every eigenvalue of a tridiagonal matrix whose elements are below 2.
_PADDING = 8


@primitive(lambda stack, name: [spec(stack, *stack.shape[:2], is_real=True), spec(stack, *stack.shape)])
def _eigh(stack: GPUArray, name: str) -> tuple[GPUArray, GPUArray]:
    row, column = stacks.grid(stack.shape[1], stack.shape[2], stack)
    largest = stacks.largest_exponents(where(column <= row, stack, 0), (1, 2))
    values, vectors = stacks.converged(name, largest, *eigenpairs(stacks.scaled(stack, HEADROOM - largest)))
    return stacks.scaled(values, largest[:, 0] - HEADROOM), vectors


def eigh(stack: GPUArray, name: str) -> tuple[GPUArray, GPUArray]:
    """Ascending values and their vectors, from the lower triangles. `name` is what errors call the function."""
    return bind(_eigh, stack, name)


def eigenpairs(stack: GPUArray, skipped: int = 0) -> tuple[GPUArray, GPUArray]:
    """Of a scaled stack: ascending values and their vectors, less the first `skipped`."""
    batch, order, _ = stack.shape
    if order <= jacobi.MAX_ORDER:
        found = view_of(jacobi.eigenpairs(stack._read(), batch, order), (batch, order + 1, order), stack)
        return real(found[:, order, skipped:]), found[:, :order, skipped:]
    row, column = stacks.grid(order, order, stack)
    whole = where(row > column, stack, where(row == column, real(stack), adjoint(stack)))
    work = padded(whole, (tridiagonal.MATRIX + order, order), top=tridiagonal.MATRIX)
    work = holding(tridiagonal.reduce(work._read(), batch, order), work)
    values, vectors = _divide_and_conquer(
        real(work[:, tridiagonal.DIAGONAL]), real(work[:, tridiagonal.OFF_DIAGONAL, :-1])
    )
    reflectors = stacks.upper(work[:, tridiagonal.VECTORS : -2], strictly=True)
    vectors = cast(vectors[:, :, skipped:], stack.dtype)
    return values[:, skipped:], _reflected(reflectors, work[:, tridiagonal.TAUS, :-1], vectors)


def _divide_and_conquer(diagonal: GPUArray, off_diagonal: GPUArray) -> tuple[GPUArray, GPUArray]:
    """The matrix is padded to equal pieces, so that all the merges of a level make one batch."""
    batch, order = diagonal.shape
    pieces = 1 << ((order - 1) // _LEAF).bit_length()
    size = -(-order // pieces)
    total = pieces * size
    own = stacks.exponents(diagonal)
    shifts = compute("maximum", own.dtype, own, stacks.exponents(padded(off_diagonal, (order,))))
    shifts = fold(shifts, "maximum", (1,), True)
    diagonal, off_diagonal = (padded(stacks.scaled(part, -shifts), (total,)) for part in (diagonal, off_diagonal))
    position = sources.coordinates((total,), 0, diagonal.device)
    cuts = where(position % size == size - 1, abs(off_diagonal), 0)
    diagonal = where(position < order, diagonal - cuts - padded(cuts[:, :-1], (total,), top=1), _PADDING)
    row, column = stacks.grid(size, size, diagonal)
    on, below = (views.copy(part, (batch * pieces, 1, size)) for part in (diagonal, off_diagonal))
    leaves = where(row == column, on, where(row == column + 1, below, 0))
    vector_span = jacobi.eigenpairs(leaves._read(), batch * pieces, size)
    value_span, couplings = vector_span.at(size, 0), off_diagonal._read()
    while pieces > 1:
        halves = view_of(vector_span, (batch * pieces, size, size), diagonal)
        pieces, size = pieces // 2, size * 2
        coupling_span = Span(couplings, size, 0, offset=size // 2 - 1)
        value_span, mixing = secular.merge(value_span, vector_span, coupling_span, batch * pieces, size)
        merged = halves @ GPUArray._of(mixing, (*halves.shape[:2], size), diagonal.device)
        vector_span = Span.dense(merged._read(), size, size)
    values = stacks.scaled(view_of(value_span, (batch, 1, order), diagonal)[:, 0], shifts)
    return values, view_of(vector_span, (batch, order, order), diagonal)


def _reflected(reflectors: GPUArray, taus: GPUArray, vectors: GPUArray) -> GPUArray:
    """Multiply by the reflections whose vectors are the rows of `reflectors`.

    A group of them is `I - Y T Y^H`, where `(I + diag(tau) triu(Y^H Y, 1)) T = diag(tau)`.
    """
    batch, count, order = reflectors.shape
    groups = -(-count // _GROUP)
    size = -(-count // groups)
    columns = views.copy(padded(reflectors, (groups * size, order)), (batch * groups, size, order)).mT
    weighted = views.copy(padded(taus, (groups * size,)), (batch * groups, size, 1)) * adjoint(columns)
    products, (row, column) = weighted @ columns, stacks.grid(size, 2 * size, vectors)
    ones = cast((column == row) | (column == row + size), vectors.dtype)
    system = where(column > row, padded(products, (size, 2 * size)), 0) + ones
    solved = triangular.solve_upper(span_of(system), *system.shape, idle_threads(system.device._engine.traits))
    inverse = view_of(solved.at(0, size), products.shape, products)
    left, right = (views.copy(factor, (batch, groups, size, order)) for factor in (columns.mT, inverse @ weighted))
    for group in reversed(range(groups)):
        vectors = vectors - left[:, group].mT @ (right[:, group] @ vectors)
    return vectors

"""The derivatives of the factorisations, on stacks of matrices. Most state only the forward map."""

from typing import Any

import numpy as np

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import conjugate, real
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.concatenate import concatenate
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.linalg import elimination, singular
from gpuarray.core.primitives.linalg.stacks import adjoint, diagonal, grid, padded, where
from gpuarray.core.primitives.reductions import fold
from gpuarray.graph.dtypes import KIND, real_part
from gpuarray.graph.layout import Layout
from gpuarray.transforms.arrays import apply, chain, snapshot
from gpuarray.transforms.derivatives.linear import Linear, Optionals, derivative, total


def _lower_half(x: GPUArray) -> GPUArray:
    """The lower triangle, with half the diagonal."""
    row, column = grid(x._shape[1], x._shape[2], x)
    return where(row > column, x, where(row == column, 0.5 * x, 0))


def _hermitian(x: GPUArray) -> GPUArray:
    """The Hermitian matrix that the lower triangle stands for."""
    half = _lower_half(x)
    return half + adjoint(half)


def _over_gaps(x: GPUArray, values: GPUArray) -> GPUArray:
    """`x[i, j] / (values[j] - values[i])`, and zero on the diagonal."""
    row, column = grid(x._shape[1], x._shape[2], x)
    return chain(cast(where(row == column, 0, 1 / (values[:, None] - values[:, :, None])), x.dtype), x)


def _over(x: GPUArray, values: GPUArray) -> GPUArray:
    return chain(cast(1 / values, x.dtype), x)


def _with_complement(basis: GPUArray, tangent: GPUArray) -> GPUArray:
    """The tangent of an orthonormal basis, from that of its first columns. The others turn as little as they can."""
    count = tangent._shape[2]
    if count == basis._shape[2]:
        return tangent
    return concatenate([tangent, -basis[:, :, :count] @ (adjoint(tangent) @ basis[:, :, count:])], 2)


@derivative("solve")
def _solve(traced: list[bool], results: list[GPUArray], stack: GPUArray, right: GPUArray) -> Linear:
    a, x = snapshot(stack), snapshot(results[0])

    def forward(of_a: GPUArray | None, of_right: GPUArray | None) -> Optionals:
        residual = total([of_right, None if of_a is None else -(of_a @ x)])
        assert residual is not None
        return [elimination.solve(a, residual)[0], None]

    def backward(g: GPUArray, _: None) -> Optionals:
        of_right = elimination.solve(a.mT, g)[0]
        return [-(of_right @ x.mT) if traced[0] else None, of_right]

    return Linear(forward, backward)


@derivative("inverse")
def _inverse(traced: list[bool], results: list[GPUArray], stack: GPUArray) -> Linear:
    y = snapshot(results[0])
    return Linear(lambda t: [-(y @ t @ y), None], lambda g, _: [-(y.mT @ g @ y.mT)])


def _cofactors(determinants: GPUArray, stack: GPUArray) -> GPUArray:
    return determinants[:, None, None] * elimination.inverse(stack)[0].mT


@derivative("determinant")
def _determinant(traced: list[bool], results: list[GPUArray], stack: GPUArray) -> Linear:
    slope = _cofactors(results[0], stack)
    # Plain products, so that the logarithm of a singular matrix's determinant gets NaN and not zero.
    return Linear(lambda t: [fold(slope * t, "add", (1, 2), False), None], lambda g, _: [slope * g[:, None, None]])


@derivative("det")
def _det(traced: list[bool], y: GPUArray, stack: GPUArray) -> Linear:
    """A singular matrix has cofactors but no inverse. It is moved by a few roundings, in no special direction."""
    dtype = real_part(stack.dtype)
    largest = fold(compute("abs", dtype, views.detach(stack)), "maximum", (1, 2), True)
    places = cast(sources.positions(Layout.dense(stack._shape[1:], 1), stack._device), dtype)
    noise = 4 * float(np.finfo(dtype).eps) * where(largest == 0, 1, largest) * apply("sin", places * places)
    moved = where(y[:, None, None] == 0, stack + noise, stack)
    slope = _cofactors(elimination.det(moved), moved)
    return Linear(lambda t: [fold(slope * t, "add", (1, 2), False)], lambda g: [chain(slope, g[:, None, None])])


@derivative("cholesky")
def _cholesky(traced: list[bool], results: list[GPUArray], stack: GPUArray, upper: bool) -> Linear:
    def lower(x: GPUArray) -> GPUArray:
        return x.mT if upper else x

    factor = lower(snapshot(results[0]))
    inverse = elimination.inverse(factor)[0]
    return Linear(lambda t: [lower(factor @ _lower_half(inverse @ _hermitian(lower(t)) @ adjoint(inverse))), None])


@derivative("eigh")
def _eigh(traced: list[bool], results: list[GPUArray], stack: GPUArray, name: str) -> Linear:
    values, vectors = map(snapshot, results)

    def forward(t: GPUArray) -> Optionals:
        mixed = adjoint(vectors) @ _hermitian(t) @ vectors
        return [real(diagonal(mixed)), vectors @ _over_gaps(mixed, values)]

    return Linear(forward)


@derivative("qr")
def _qr(traced: list[bool], results: list[GPUArray], stack: GPUArray, inner: int) -> Linear:
    order, shape = min(stack._shape[1:]), results[1]._shape
    basis = snapshot(results[0])
    q, r = basis[:, :, :order], snapshot(results[1])[:, :order]
    inverse = elimination.inverse(r[:, :, :order])[0]

    def forward(t: GPUArray) -> Optionals:
        moved = t[:, :, :order] @ inverse
        inside = adjoint(q) @ moved
        half = _lower_half(inside)
        turn = half - adjoint(half)
        row, column = grid(order, shape[2], t)
        of_r = where(column >= row, adjoint(q) @ t - turn @ r, 0)
        return [_with_complement(basis, q @ (turn - inside) + moved), padded(of_r, shape[1:])]

    return Linear(forward)


@derivative("svdvals")
def _svdvals(traced: list[bool], y: GPUArray, stack: GPUArray, name: str) -> Linear:
    u, _, v = singular.svd(stack, False, name)
    return Linear(lambda t: [real(fold(conjugate(u) * (t @ v), "add", (1,), False))])


@derivative("svd")
def _svd(traced: list[bool], results: list[GPUArray], stack: GPUArray, full: bool, name: str) -> Linear:
    left, values, right = map(snapshot, results)
    order = values._shape[1]
    u, v = left[:, :, :order], right[:, :, :order]

    def of_vectors(basis: GPUArray, own: GPUArray, turn: GPUArray, moved: GPUArray, inside: GPUArray) -> GPUArray:
        tangent = own @ turn
        if own._shape[1] > order:
            tangent = tangent + _over(moved - own @ inside, values[:, None])
        return _with_complement(basis, tangent)

    def forward(t: GPUArray) -> Optionals:
        moved = t @ v
        mixed = adjoint(u) @ moved
        # Both sets of vectors turn alike by the Hermitian part, and against each other by the rest.
        alike = _over_gaps(0.5 * (mixed + adjoint(mixed)), values)
        rest = 0.5 * (mixed - adjoint(mixed))
        if KIND[t.dtype] != "c":  # the diagonal is zero, but on the way back a value of zero would make it inf - inf
            row, column = grid(order, order, t)
            rest = where(row == column, 0, rest)
        against = _over(rest, values[:, None] + values[:, :, None])
        of_u = of_vectors(left, u, alike + against, moved, mixed)
        return [of_u, real(diagonal(mixed)), of_vectors(right, v, alike - against, adjoint(t) @ u, adjoint(mixed))]

    return Linear(forward)


@derivative("pseudoinverse")
def _pseudoinverse(traced: list[bool], y: GPUArray, stack: GPUArray, *arguments: Any) -> Linear:
    """All of it is put down to the stack and the targets, since the factors follow from the stack."""
    u, values, v, kept, targets = [None if x is None else snapshot(x) for x in arguments]
    assert u is not None and values is not None and v is not None and kept is not None
    w = where(kept, 1 / values, 0)
    (s_i, s_j), (w_i, w_j), (kept_i, kept_j) = [(x[:, :, None], x[:, None]) for x in (values, w, kept)]
    alike = where(kept_i == kept_j, -w_i * w_j, (w_j - w_i) / (s_j - s_i))
    against = where(kept_i | kept_j, (w_i + w_j) / (s_i + s_j), 0)

    def applied(rows: GPUArray) -> GPUArray:
        return rows if targets is None else rows @ targets

    def of_stack(t: GPUArray) -> GPUArray:
        moved = t @ v
        mixed = adjoint(u) @ moved
        inside = 0.5 * (alike * (mixed + adjoint(mixed)) - against * (mixed - adjoint(mixed)))
        found = v @ (inside @ applied(adjoint(u)) + w_i * w_i * applied(adjoint(moved - u @ mixed)))
        return found + (adjoint(t) @ u - v @ adjoint(mixed)) @ (w_i * w_i * applied(adjoint(u)))

    def forward(t: GPUArray | None, *others: GPUArray | None) -> Optionals:
        of_targets = None if targets is None or others[-1] is None else v @ (w_i * (adjoint(u) @ others[-1]))
        return [total([None if t is None else of_stack(t), of_targets])]

    return Linear(forward)

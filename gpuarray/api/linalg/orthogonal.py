"""QR factorisation."""

from typing import Any, NamedTuple

from gpuarray.api.creation.basic import zeros
from gpuarray.api.elementwise.arithmetic import conj, copysign
from gpuarray.api.linalg.norms import vector_norm
from gpuarray.api.linalg.stacks import as_matrices, as_stack, restored
from gpuarray.api.statistics import basic as statistics
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import real
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.linalg import orthogonal
from gpuarray.core.primitives.linalg.stacks import adjoint, identities, where


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: GPUArray
    R: GPUArray


def qr(a: Any, mode: str = "reduced") -> Any:
    """`a = Q @ R` by Householder reflections. Q is orthonormal at any rank, and square if `mode` is "complete".

    The mode "r" gives only R, and "raw" the transpose of LAPACK's packed factors, and the reflections' scales.
    """
    x = as_matrices("qr", a)
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f'qr takes the mode "reduced", "complete", "r" or "raw", not {mode!r}')
    stack = as_stack(x)
    if mode == "raw":
        packed, taus = _packed(stack)
        return restored(packed.mT, x), restored(taus, x)
    batch, rows, columns = stack.shape
    inner = rows if mode == "complete" else min(rows, columns)
    if stack.size:
        q, r = orthogonal.qr(stack, inner)
    else:
        q, r = identities(batch, rows, inner, stack), identities(batch, inner, columns, stack)
    return restored(r, x) if mode == "r" else QRResult(restored(q, x), restored(r, x))


def _packed(work: GPUArray) -> tuple[GPUArray, GPUArray]:
    """R above the vectors of one reflection a column. The primitive's reflections form a tree, so it will not do."""
    batch, rows, columns = work.shape
    taus = zeros((batch, min(rows, columns)), dtype=work.dtype, device=work.device)
    row, column = sources.coordinates((rows, 1), 0, work.device), sources.coordinates((columns,), 0, work.device)
    for step in range(taus.shape[1]):
        head, line = work[:, step : step + 1, step : step + 1], where(row >= step, work[:, :, step : step + 1], 0)
        needed = statistics.any(line != where(row == step, real(head), 0), axis=1, keepdims=True)
        beta = where(needed, -copysign(vector_norm(line, axis=1, keepdims=True), real(head)), real(head))
        tau = where(needed, (beta - head) / beta, 0)
        vector = where(row == step, 1, where(needed, line / (head - beta), 0))
        reflected = work - vector * (conj(tau) * (adjoint(vector) @ work))
        finished = where(row == step, beta, vector)
        work = where((row < step) | (column < step), work, where(column == step, finished, reflected))
        taus[:, step] = tau[:, 0, 0]
    return work, with_errors_of(taus, work)

"""The primitive of QR factorisation."""

from gpuarray.compiler.kernels.linalg import householder
from gpuarray.compiler.kernels.linalg.kernels import strip_width
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import real
from gpuarray.core.primitive import bind, primitive
from gpuarray.core.primitives.linalg import stacks
from gpuarray.core.primitives.linalg.spans import holding, span_of, view_of
from gpuarray.core.primitives.linalg.stacks import HEADROOM, scaled, spec
from gpuarray.graph import dtypes


class Reflections:
    """The QR factorisation of a scaled stack that is not empty. Q stays a sequence of reflections until it is used."""

    def __init__(self, stack: GPUArray) -> None:
        self._batch, self._rows, columns = batch, rows, _ = stack.shape
        steps = min(rows, columns)
        width, work = strip_width(steps, stack.dtype), span_of(stack)
        self._levels: list[tuple[int, householder.Level]] = []
        for start in range(0, steps, width):
            for level in householder.factor(
                work.at(start, start), batch, rows - start, min(width, columns - start), width
            ):
                self._levels.append((start, level))
                if columns > width:
                    node = level.apply(work.at(start, start), batch, rows - start, columns - start, adjoint=True)
                    work = work.on(node)
        self.triangle = view_of(work if columns > width else level.triangles, (batch, steps, columns), stack)
        if columns > width:
            self.triangle = stacks.upper(self.triangle)
            if dtypes.KIND[stack.dtype] == "c":
                row, column = stacks.grid(steps, columns, stack)
                self.triangle = stacks.where(row == column, real(self.triangle), self.triangle)

    def basis(self, columns: int) -> GPUArray:
        """The first columns of Q."""
        return self.times(stacks.identities(self._batch, self._rows, columns, self.triangle), is_identity=True)

    def times(self, top: GPUArray, is_identity: bool = False) -> GPUArray:
        """Q times matrices whose missing rows are zero."""
        whole = stacks.padded(top, (self._rows, top.shape[2]))
        target, columns = span_of(whole), top.shape[2]
        for start, level in reversed(self._levels):
            skipped = start if is_identity else 0
            node = level.apply(
                target.at(start, skipped), self._batch, self._rows - start, columns - skipped, adjoint=False
            )
            target = target.on(node)
        return holding(node, whole)


@primitive(lambda stack, inner: [spec(stack, *stack.shape[:2], inner), spec(stack, len(stack), inner, stack.shape[2])])
def _qr(stack: GPUArray, inner: int) -> tuple[GPUArray, GPUArray]:
    shifts = stacks.largest_exponents(stack, 1) - HEADROOM
    reflections = Reflections(scaled(stack, -shifts))
    return reflections.basis(inner), stacks.padded(scaled(reflections.triangle, shifts), (inner, stack.shape[2]))


def qr(stack: GPUArray, inner: int) -> tuple[GPUArray, GPUArray]:
    """Q, with `inner` columns, and R. `inner` is the number of rows, or the shorter side."""
    return bind(_qr, stack, inner)

"""The primitives of Cholesky and LU factorisation.

Those that can fail also give a 0-d flag in the matrices' dtype, which is not zero if any of them has failed.
"""

from numpy.linalg import LinAlgError

from gpuarray.compiler.kernels.linalg import cholesky as cholesky_kernels
from gpuarray.compiler.kernels.linalg import systems
from gpuarray.compiler.kernels.linalg.kernels import Span
from gpuarray.core import execution
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import real
from gpuarray.core.primitive import bind, primitive, thread
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.checks import checked
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.linalg import stacks
from gpuarray.core.primitives.linalg.spans import holding, source_of, view_of
from gpuarray.core.primitives.linalg.stacks import exponents, scaled, spec
from gpuarray.core.primitives.reductions import fold
from gpuarray.graph import dtypes
from gpuarray.graph.layout import Layout

#: A product of this many mantissas cannot overflow.
_FACTORS = 64


def unless_flagged(result: GPUArray, flag: GPUArray, message: str) -> GPUArray:
    """Wait for a flag, and raise LinAlgError now if it is set: callers catch that to try something else.

    A transform cannot wait, so under one the error is raised when the result is read.
    """
    if thread.interpreters:
        return checked(result, flag != 0, LinAlgError, message)
    execution.evaluate(result.device, [result._root._node, flag._root._node])
    if sources.download(flag):
        raise LinAlgError(message)
    return result


def _flag(span: Span, like: GPUArray) -> GPUArray:
    return GPUArray._of(span.base, (span.base.size,), like.device)._view(Layout((), (), span.offset))


@primitive(lambda stack, upper: [spec(stack, *stack.shape), spec(stack)])
def _cholesky(stack: GPUArray, upper: bool) -> tuple[GPUArray, GPUArray]:
    batch, order, _ = stack.shape
    source, layout = source_of(stack), Span.dense(None, order, order)
    if upper:  # the transpose of a Hermitian matrix is its conjugate
        source, layout = source.transposed(), layout.transposed()
    factor, flag = cholesky_kernels.factor(source, layout, batch, order)
    return holding(factor, stack), _flag(flag, stack)


def cholesky(stack: GPUArray, upper: bool) -> tuple[GPUArray, GPUArray]:
    """The triangular factors, from that triangle of each matrix, and the flag."""
    return bind(_cholesky, stack, upper)


def _solved(stack: GPUArray, right: GPUArray | None) -> tuple[GPUArray, GPUArray]:
    like, sides = (stack, None) if right is None else (right, source_of(right))
    solution, flag = systems.eliminate(stack.device._engine.traits, source_of(stack), sides, *like.shape).solved()
    return holding(solution, like), _flag(flag, stack)


@primitive(lambda stack, right: [spec(right, *right.shape), spec(stack)])
def _solve(stack: GPUArray, right: GPUArray) -> tuple[GPUArray, GPUArray]:
    return _solved(stack, right)


def solve(stack: GPUArray, right: GPUArray) -> tuple[GPUArray, GPUArray]:
    """The solutions for a stack of right-hand sides in the same dtype, and the flag."""
    return bind(_solve, stack, right)


@primitive(lambda stack: [spec(stack, *stack.shape), spec(stack)])
def _inverse(stack: GPUArray) -> tuple[GPUArray, GPUArray]:
    return _solved(stack, None)


def inverse(stack: GPUArray) -> tuple[GPUArray, GPUArray]:
    """The inverses, and the flag. That of a singular matrix holds infinity or NaN."""
    return bind(_inverse, stack)


@primitive(lambda stack: [spec(stack, len(stack)), Spec((len(stack),), dtypes.int32, stack.device)])
def _determinant(stack: GPUArray) -> tuple[GPUArray, GPUArray]:
    batch, order, _ = stack.shape
    system = systems.eliminate(stack.device._engine.traits, source_of(stack), None, batch, order, 0)
    lifts = view_of(system.lifts, (batch, order, 1), stack)
    work = view_of(system.work, (batch, order + 1, order), stack)
    factors = stacks.diagonal(work)
    power = fold(cast(real(work[:, order] - lifts[:, :, 0]), dtypes.int32), "add", (1,), False)
    while True:
        own = exponents(factors)
        factors, power = scaled(factors, -own), power + fold(own, "add", (1,), False)
        if factors.shape[1] <= _FACTORS:
            return fold(factors, "multiply", (1,), False) + 0, power  # the sum turns -0 into 0
        groups = -(-factors.shape[1] // _FACTORS)
        whole = stacks.padded(factors, (groups * _FACTORS,), fill=1)
        factors = fold(views.copy(whole, (batch, groups, _FACTORS)), "multiply", (2,), False)


def determinant(stack: GPUArray) -> tuple[GPUArray, GPUArray]:
    """The determinants, as moderate numbers and int32 powers of two."""
    return bind(_determinant, stack)


@primitive(lambda stack: spec(stack, len(stack)))
def _det(stack: GPUArray) -> GPUArray:
    return scaled(*_determinant.lower(stack))


def det(stack: GPUArray) -> GPUArray:
    """The determinants as plain numbers. Unlike `determinant`, this has a derivative at singular matrices."""
    return bind(_det, stack)

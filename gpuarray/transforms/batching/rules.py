"""How each primitive is applied to a whole batch.

A rule is called as `rule(primitive, *arguments)`, with an `Operand` for each array, at least one of which is a batch.
It gives what the primitive would, with the batch's axis in front of each result that is not `Shared`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import broadcast_to, reshaped
from gpuarray.core.primitive import PRIMITIVES, Primitive, bind
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.accumulate import scatter_fold
from gpuarray.core.primitives.attention.formula import Operands
from gpuarray.core.primitives.attention.primitive import attention, swapped
from gpuarray.core.primitives.linalg.stacks import where
from gpuarray.graph import limits
from gpuarray.graph.dtypes import KIND, DType, uint32
from gpuarray.graph.layout import Layout, Shape
from gpuarray.transforms.arrays import is_nan, zeros
from gpuarray.transforms.functional import updated

Rule = TypeVar("Rule", bound=Callable[..., Any])


class Operand(NamedTuple):
    array: GPUArray
    is_batch: bool
    #: The number of examples.
    examples: int

    @property
    def shape(self) -> Shape:
        """Of one example."""
        return self.array._shape[self.is_batch :]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def whole(self) -> GPUArray:
        """With the batch's axis, even if it is shared."""
        return broadcast_to(self.array, (self.examples, *self.shape))

    def aligned(self, rank: int) -> GPUArray:
        """So that it broadcasts against a batch whose examples have this rank."""
        missing = (1,) * (rank - len(self.shape))
        return reshaped(self.array, (self.examples, *missing, *self.shape)) if self.is_batch else self.array


class Shared(NamedTuple):
    """A result that is the same for all examples."""

    array: GPUArray


def batching(*names: str) -> Callable[[Rule], Rule]:
    """Makes the decorated function the rule of these primitives."""

    def register(rule: Rule) -> Rule:
        for name in names:
            PRIMITIVES[name].batching = rule
        return rule

    return register


def elementwise(primitive: Primitive[GPUArray], *arguments: Any) -> GPUArray:
    *operands, dtype, fast = arguments
    rank = max([len(x.shape) for x in operands])
    return bind(primitive, *[x.aligned(rank) for x in operands], dtype, fast)


@batching("cast", "detach", "from_front", "sort_order", "sort_words", "find_ranks")
def _unchanged(primitive: Primitive[Any], *arguments: Any) -> Any:
    return bind(primitive, *[x.whole() if type(x) is Operand else x for x in arguments])


@batching("copy")
def _copy(primitive: Primitive[GPUArray], x: Operand, shape: Shape) -> GPUArray:
    return views.copy(x.array, (x.examples, *shape))


@batching("known")
def _known(primitive: Primitive[GPUArray], x: Operand, *parameters: Any) -> Shared:
    return Shared(bind(primitive, x.array, *parameters))


@batching("check")
def _check(primitive: Primitive[GPUArray], x: Operand, failed: Operand, *parameters: Any) -> GPUArray | Shared:
    result = bind(primitive, x.array, failed.array.any() if failed.is_batch else failed.array, *parameters)
    return result if x.is_batch else Shared(result)


@batching("inherit")
def _inherit(primitive: Primitive[GPUArray], *operands: Operand) -> GPUArray | Shared:
    result = bind(primitive, *[x.array for x in operands])
    return result if operands[0].is_batch else Shared(result)


@batching("concatenate")
def _concatenate(primitive: Primitive[GPUArray], *arguments: Any) -> GPUArray:
    *pieces, axis = arguments
    return bind(primitive, *[piece.whole() for piece in pieces], axis + 1)


@batching("roll")
def _roll(primitive: Primitive[GPUArray], x: Operand, shifts: tuple[int | None, ...]) -> GPUArray:
    return bind(primitive, x.array, (None, *shifts))


@batching("updated")
def _updated(primitive: Primitive[GPUArray], base: Operand, values: Operand, layout: Layout) -> GPUArray:
    shape, strides, offset = layout
    whole = Layout((base.examples, *shape), (base.size, *strides), offset)
    return updated(base.whole(), values.aligned(len(shape)), whole)


@batching("fold")
def _fold(primitive: Primitive[GPUArray], x: Operand, op: str, axes: tuple[int, ...], keepdims: bool) -> GPUArray:
    return bind(primitive, x.array, op, tuple([axis + 1 for axis in axes]), keepdims)


@batching("scan")
def _scan(primitive: Primitive[GPUArray], x: Operand, op: str, axis: int, dtype: DType) -> GPUArray:
    return bind(primitive, x.array, op, axis + 1, dtype)


@batching("fft", "rfft", "irfft")
def _fourier(primitive: Primitive[GPUArray], x: Operand, axis: int, *parameters: Any) -> GPUArray:
    return bind(primitive, x.array, axis + 1, *parameters)


@batching("product")
def _product(primitive: Primitive[GPUArray], a: Operand, b: Operand, shape: Shape, dtype: DType) -> GPUArray:
    if not a.is_batch and b.shape[-2] == 1:  # a matrix times vectors: as rows on the left, they make one product
        a, b = b, a
    return views.copy(a.array @ b.array.mT, (a.examples, *shape))


def _starts(examples: int, step: int, rank: int, like: GPUArray) -> GPUArray:
    """Where each example begins in a flat batch, for positions of this rank."""
    limits.check_fits(uint32, examples * step)
    return sources.positions(Layout((examples, *[1] * rank), (step, *[0] * rank)), like._device)


def _moved(places: Operand, count: int) -> GPUArray:
    """Places among `count` for each example, as places among those of all. One that is outside stays so."""
    own = places.array
    return where(own < count, own + _starts(places.examples, count, len(places.shape), own), tables.NOWHERE)


@batching("gather")
def _gather(primitive: Primitive[GPUArray], x: Operand, flat: Operand, row: int) -> GPUArray:
    if not x.is_batch:
        return tables.gather(x.array, flat.array, row)
    return tables.gather(x.array, flat.array + _starts(x.examples, x.size, len(flat.shape), x.array), row)


@batching("scatter")
def _scatter(primitive: Primitive[GPUArray], x: Operand, flat: Operand, values: Operand) -> GPUArray:
    return tables.scatter(x.whole(), _moved(flat, x.size), values.aligned(len(flat.shape)))


def _merged(x: GPUArray) -> GPUArray:
    return reshaped(x, (x._shape[0] * x._shape[1], *x._shape[2:]))


@batching("scatter_fold")
def _scatter_fold(primitive: Primitive[GPUArray], x: Operand, keys: Operand, values: Operand, op: str) -> GPUArray:
    found = scatter_fold(op, _merged(x.whole()), _merged(_moved(keys, x.shape[0])), _merged(values.whole()))
    return views.copy(found, (x.examples, *x.shape))


@batching("attention")
def _attention(primitive: Primitive[GPUArray], *arguments: Any) -> GPUArray:
    queries, scoring = arguments[0], arguments[-1]

    def merged(x: Operand) -> GPUArray:
        return _merged(broadcast_to(x.array, (x.examples, queries.shape[0], *x.shape[1:])))

    found = swapped(attention(Operands(*[x and merged(x) for x in arguments[:-1]]), scoring))
    return views.copy(found, (queries.examples, queries.shape[0], *found._shape[1:]))


def _precedes(a: GPUArray, b: GPUArray) -> GPUArray:
    return (a < b) | (is_nan(b) & ~is_nan(a)) if KIND[a.dtype] in "fc" else a < b


@batching("search")
def _search(primitive: Primitive[GPUArray], ordered: Operand, values: Operand, side: str) -> GPUArray:
    if not ordered.is_batch:
        return tables.search(ordered.array, values.array, side)
    length, wanted = ordered.size, values.whole()
    starts = _starts(ordered.examples, length, len(values.shape), wanted)
    found = zeros(Spec(wanted._shape, uint32, wanted._device))
    for bit in reversed(range(length.bit_length())):
        further = found + (1 << bit)
        met = tables.gather(ordered.array, starts + where(further <= length, further - 1, 0))
        is_behind = _precedes(met, wanted) if side == "left" else ~_precedes(wanted, met)
        found = where((further <= length) & is_behind, further, found)
    return found


@batching("cholesky", "det", "determinant", "inverse", "qr", "solve")
@batching("eig", "eigh", "eigvals", "pseudoinverse", "svd", "svdvals")
def _factorisation(primitive: Primitive[Any], first: Operand, *others: Any) -> Any:
    """These take stacks already. Their 0-d flags tell of all the examples."""
    if primitive.name == "solve" and not first.is_batch:  # factor once, with the examples side by side
        (batch, order, columns), examples = others[0].shape, first.examples
        right = others[0].array.transpose(1, 2, 0, 3)
        solution, flag = bind(primitive, first.array, reshaped(right, (batch, order, examples * columns)))
        return reshaped(solution, right._shape).transpose(2, 0, 1, 3), Shared(flag)

    def split(y: GPUArray) -> GPUArray | Shared:
        return views.copy(y, (first.examples, first.shape[0], *y._shape[1:])) if y._shape else Shared(y)

    found = bind(primitive, *[_merged(x.whole()) if type(x) is Operand else x for x in (first, *others)])
    return tuple(map(split, found)) if isinstance(found, tuple) else split(found)

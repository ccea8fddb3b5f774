"""Selection: what a few places of a stable sort of the last axis would hold, without the sort."""

from gpuarray.api.elementwise.logic import where
from gpuarray.api.manipulation.views import broadcast_to
from gpuarray.api.sorting.basic import Word, key_words, reordered
from gpuarray.api.statistics.scans import cumsum
from gpuarray.core.array import GPUArray
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.sort import SHORT_ROW, rank_indices, sort_order
from gpuarray.graph.dtypes import KIND, uint32

#: A rank reads 32-bit keys five times, and a sort reads or writes as many words 40 times.
_MAX_RANKS = 7
#: Up to this many elements, a sort takes a few dispatches, and is over before the dozen or more of a selection.
_FEW = 1 << 18


def is_worth_selecting(x: GPUArray, ranks: int, axis: int = -1) -> bool:
    """Whether finding so many ranks is less work than sorting. One kernel sorts short rows, and one pass booleans."""
    return x.size > _FEW and x.shape[axis] > SHORT_ROW and 0 < ranks <= _MAX_RANKS and KIND[x.dtype] not in "bc"


def _found(words: list[Word], ranks: GPUArray) -> GPUArray:
    ranks = broadcast_to(cast(ranks, uint32), (*words[0].keys.shape[:-1], ranks.shape[-1]))
    return rank_indices(ranks, *words[::-1])


def _sides(words: list[Word], index: GPUArray) -> tuple[GPUArray, GPUArray]:
    """Whether each element is not before that at its row's `index`, and whether it is behind it."""
    shape = words[0].keys.shape
    own = cast(sources.coordinates(shape, len(shape) - 1, index.device), uint32)
    is_behind = own > index
    for keys, _ in words:
        pivot = reordered(keys, index, len(shape) - 1)
        is_behind = where(keys == pivot, is_behind, keys > pivot)
    return is_behind | (own == index), is_behind


def values_at(x: GPUArray, ranks: GPUArray) -> GPUArray:
    """`take_along_axis(sort(x), ranks, -1)`."""
    return reordered(x, _found(key_words(x), ranks), x.ndim - 1)


def partitioning_indices(x: GPUArray, ranks: GPUArray) -> GPUArray:
    """The uint32 indices that put the elements of a vector of ranks in place. Those between keep their order."""
    words = key_words(x)
    pivots = _found(words, ranks)
    sides = [cast(side, uint32) for at in range(ranks.size) for side in _sides(words, pivots[..., at : at + 1])]
    return sort_order(sum(sides[1:], sides[0]), range(len(sides).bit_length()))


def first_indices(x: GPUArray, count: int, descending: bool) -> GPUArray:
    """The uint32 indices of the `count` elements that sort first, in the order in which they stand in `x`."""
    words = [Word(~keys if descending else keys, bits) for keys, bits in key_words(x)]
    last = _found(words, sources.known(x, uint32.type(count - 1), (1,)))
    taken = cumsum(~_sides(words, last)[1], dtype=uint32)
    # Each row has exactly `count`, so the result's nth element is where the running count over all rows passes n.
    numbers = cast(sources.coordinates((x.size // x.shape[-1] * count,), 0, x.device), uint32)
    return views.copy(tables.search(taken, numbers, "right") % x.shape[-1], (*x.shape[:-1], count))

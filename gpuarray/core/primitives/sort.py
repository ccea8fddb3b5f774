"""The primitives under sorts and selection. Most give the order of rows of uint32 keys, to gather values by."""

from gpuarray.compiler.kernels.sort.kernel import INDEX_WORD, STATE_WORDS, TILE
from gpuarray.compiler.schedule.steps.selection import Selection
from gpuarray.compiler.schedule.steps.sort import Sort
from gpuarray.core import routines
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import bind, primitive
from gpuarray.graph.dtypes import uint32

#: One kernel sorts rows up to this length.
SHORT_ROW = TILE


@primitive(lambda keys, *_: Spec(keys.shape, uint32, keys.device))
def _sort_order(keys: GPUArray, indices: GPUArray | None, lowest_bit: int, stop_bit: int) -> GPUArray:
    inputs = [keys._read()] if indices is None else [keys._read(), indices._read()]
    plan = Sort(keys._shape[-1], range(lowest_bit, stop_bit))
    return routines.routine(plan, inputs, uint32, keys._shape, keys._device)


def sort_order(keys: GPUArray, bits: range, indices: GPUArray | None = None) -> GPUArray:
    """The uint32 indices that stably sort the last axis of `keys`, or the given `indices` in that order.

    The keys are not empty, and order as the range `bits` of their bits does.
    """
    return bind(_sort_order, keys, indices, bits.start, bits.stop)


@primitive(lambda x, *_: Spec(x.shape, x.dtype, x.device))
def _sort_words(x: GPUArray, descending: bool) -> GPUArray:
    return routines.routine(Sort(x._shape[-1], range(32), True, descending), [x._read()], x.dtype, x._shape, x._device)


def sort_words(x: GPUArray, descending: bool) -> GPUArray:
    """The last axis of an array of 32-bit numbers, which is not empty, stably sorted. No indices travel with them."""
    return bind(_sort_words, x, descending)


@primitive(lambda ranks, *_: Spec((*ranks.shape, STATE_WORDS), uint32, ranks.device))
def _find_ranks(ranks: GPUArray, high: GPUArray, low: GPUArray, high_bits: range, low_bits: range) -> GPUArray:
    plan, inputs = Selection(high._shape[-1], high_bits, low_bits), [high._read(), low._read(), ranks._read()]
    return routines.routine(plan, inputs, uint32, (*ranks._shape, STATE_WORDS), ranks._device)


def rank_indices(ranks: GPUArray, high: tuple[GPUArray, range], low: tuple[GPUArray, range] | None = None) -> GPUArray:
    """The uint32 indices that a stable sort of the last axis would put at uint32 `ranks`, which have the other axes.

    A key has one or two words, each with the range of its bits that counts. No array is empty.
    """
    low = low or (high[0], range(0))
    return bind(_find_ranks, ranks, high[0], low[0], high[1], low[1])[..., INDEX_WORD]

"""Lowers an accumulating scatter to folds by atomics, with the elementwise work that puts numbers into their form."""

from gpuarray.compiler.math.commuting import FROM_FIXED, FROM_ORDINAL, fixed_words
from gpuarray.graph import dtypes
from gpuarray.graph import node as graph
from gpuarray.graph.dtypes import KIND, DType, float32, uint32, uint64
from gpuarray.graph.layout import Layout
from gpuarray.graph.node import SCATTER, Node, cast
from gpuarray.graph.reductions import Fold
from gpuarray.runtime.traits import Traits

#: Totals beside the array are cleared and read in full. Past this many, and this many for each value, a sort wins.
_FEW_TOTALS, _TOTALS_PER_VALUE = 1 << 20, 4
#: A sort of the keys of wide rows moves less memory than fixed point. That repays its launches from this many values
#: and totals on.
_WIDE_ROW, _MANY = 16, 1 << 23


def folded(op: str, x: Node, keys: Node, values: Node, fast: bool, traits: Traits) -> Node | None:
    """`scatter_fold`, where `x` has the dtype of the values. None if atomics cannot do it, or would be slower."""
    dtype, columns = values.dtype, values.size // keys.size
    if op == "multiply" or KIND[dtype] == "c" or x.nbytes > traits.page_bytes:
        return None
    is_added = KIND[dtype] != "f" or (fast and dtype == float32 and traits.float_atomics)
    if is_added if op == "add" else op == "maximum" and dtype == uint32:
        return _fold(op, x, columns, _positions(keys, columns, x.size), values)
    if x.size > max(_FEW_TOTALS, _TOTALS_PER_VALUE * values.size):
        return None
    if op != "add":
        return _extreme(op, x, columns, _positions(keys, columns, x.size), values)
    if (columns >= _WIDE_ROW and values.size + x.size >= _MANY) or 4 * fixed_words(dtype) * x.size > traits.page_bytes:
        return None
    return _in_fixed_point(x, columns, _positions(keys, columns, x.size), values)


def _positions(keys: Node, columns: int, size: int) -> Node:
    """Of each value. A key past the last row gives positions past the end."""
    if columns == 1:
        return keys
    shape, rows = (keys.size, columns), _apply("minimum", uint32, keys, _number(size // columns, keys.size))
    starts = _apply("multiply", uint32, rows, _number(columns, keys.size))
    across = graph.view(graph.indices(columns), Layout(shape, (0, 1)))
    return _apply("add", uint32, graph.view(starts, Layout(shape, (1, 0))), across)


def _in_fixed_point(x: Node, columns: int, positions: Node, values: Node) -> Node:
    """One pass finds the scale of each total, and another adds."""
    size, width = x.size, fixed_words(x.dtype)
    scales = _fold("maximum", _number(0, size), columns, positions, _apply("fixed scale", uint32, values))
    totals = _fold("fixed", _number(0, width * size), columns, positions, values, graph.gather(scales, positions))
    planes = [graph.view(totals, Layout((size,), (1,), word * size)) for word in range(width)]
    return _apply("add", x.dtype, x, _apply(FROM_FIXED[x.dtype], x.dtype, scales, *planes))


def _extreme(op: str, x: Node, columns: int, positions: Node, values: Node) -> Node:
    """The greatest ordinal, of values that are turned round for a minimum. Long ones take a pass for each word."""
    dtype = x.dtype

    def turned(numbers: Node) -> Node:
        reversal = "negative" if KIND[dtype] == "f" else "bitwise_invert"
        return numbers if op == "maximum" else _apply(reversal, dtype, numbers)

    def greatest(words: Node) -> Node:
        return _fold("maximum", _number(0, x.size), columns, positions, words)

    if dtype.itemsize == 4:
        found = greatest(_apply("ordinal", uint32, turned(values)))
    else:
        ordinals = _apply("ordinal", uint64, turned(values))
        high = cast(_apply("bitwise_right_shift", uint64, ordinals, graph.integer(32, uint64, values.size)), uint32)
        tops = greatest(high)
        is_top = _apply("equal", dtypes.bool, high, graph.gather(tops, positions))
        low = greatest(_apply("where", uint32, is_top, cast(ordinals, uint32), _number(0, values.size)))
        raised = _apply("bitwise_left_shift", uint64, cast(tops, uint64), graph.integer(32, uint64, x.size))
        found = _apply("bitwise_or", uint64, raised, cast(low, uint64))
    return _apply(op, dtype, x, turned(_apply(FROM_ORDINAL[dtype], dtype, found)))


def _fold(op: str, base: Node, columns: int, *operands: Node) -> Node:
    return Node(SCATTER, base.dtype, base.size, (base, *operands), Fold(op, columns))


def _apply(op: str, dtype: DType, *operands: Node) -> Node:
    return Node(op, dtype, operands[0].size, operands)


def _number(value: int, size: int) -> Node:
    return graph.integer(value, uint32, size)

"""Reading and writing parts of arrays."""

import operator
from typing import Any

from gpuarray.api.arguments import check_broadcasts_to
from gpuarray.api.creation import asarray
from gpuarray.array import GPUArray, Operand
from gpuarray.graph.layout import Layout


def select(layout: Layout, key: tuple[Any, ...]) -> Layout:
    """Basic indexing: integers, slices, None and one ellipsis."""
    indexed = sum(part is not None and part is not ... for part in key)
    ellipses = sum(part is ... for part in key)
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")
    if indexed > len(layout.shape):
        raise IndexError(f"{indexed} indices are too many for an array of shape {layout.shape}")
    axes: list[tuple[int, int]] = []
    offset, axis = layout.offset, 0
    for part in key if ellipses else (*key, ...):
        if part is None:
            axes.append((1, 0))
        elif part is ...:
            end = axis + len(layout.shape) - indexed
            axes += zip(layout.shape[axis:end], layout.strides[axis:end], strict=True)
            axis = end
        else:
            length, stride = layout.shape[axis], layout.strides[axis]
            if isinstance(part, slice):
                chosen = range(length)[part]
                axes.append((len(chosen), chosen.step * stride if len(chosen) > 1 else 0))
                offset += chosen.start * stride if chosen else 0
            else:
                offset += _position(part, length, axis) * stride
            axis += 1
    return Layout(tuple([length for length, _ in axes]), tuple([stride for _, stride in axes]), offset)


def _position(part: Any, length: int, axis: int) -> int:
    try:
        index = operator.index(part)
    except TypeError:
        raise IndexError(f"a {type(part).__name__} is not an index") from None
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for axis {axis}, of length {length}")
    return index % length


def get_item(x: GPUArray, key: Any) -> GPUArray:
    key = key if isinstance(key, tuple) else (key,)
    result = x._view(select(x._strided, key))
    return result if result.ndim or any(part is ... for part in key) else result._snapshot()


def set_item(x: GPUArray, key: Any, value: Operand) -> None:
    target = x._view(select(x._strided, key if isinstance(key, tuple) else (key,)))
    value = asarray(value, dtype=x.dtype, device=x.device)
    check_broadcasts_to("assignment", value.shape, target.shape)
    assert target.size == x._root.size and target._strided.is_contiguous()
    x._root._hold(value._read(target.shape))

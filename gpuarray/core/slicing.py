"""Basic indexing, by integers, slices, None and an ellipsis, which is arithmetic on a layout."""

from typing import Any

import numpy as np

from gpuarray.graph.layout import Layout, Shape

_layout = tuple.__new__
_NUMPY_INTEGERS = {np.dtype(code).type for code in np.typecodes["AllInteger"]}


def sliced(layout: Layout, key: Any) -> Layout | None:
    """The part that a key selects. None unless the key is basic and valid, so errors are left to the general parser."""
    lengths, steps, offset = layout
    shape: Shape = ()
    strides: tuple[int, ...] = ()
    axis, rank, has_ellipsis = 0, len(lengths), False
    for part in key if type(key) is tuple else (key,):
        if type(part) is slice and axis < rank:
            try:
                start, stop, step = part.indices(lengths[axis])
            except TypeError:
                return None
            stride = steps[axis]
            if step == 1 and (count := stop - start) > 1:
                offset += start * stride
            else:
                count = len(range(start, stop, step))
                offset += start * stride if count else 0
                stride = stride * step if count > 1 else 0
            shape += (count,)
            strides += (stride,)
            axis += 1
        elif type(part) is int and axis < rank and -(count := lengths[axis]) <= part < count:
            offset += part % count * steps[axis]
            axis += 1
        elif part is None:
            shape += (1,)
            strides += (0,)
        elif part is ... and not has_ellipsis:
            has_ellipsis, skipped = True, rank - _others(key)
            if skipped < 0:
                return None
            shape += lengths[axis : axis + skipped]
            strides += steps[axis : axis + skipped]
            axis += skipped
        elif type(part) in _NUMPY_INTEGERS:  # as a loop over `np.arange` gives
            return sliced(layout, (*map(_plain, key),) if type(key) is tuple else int(key))
        else:
            return None
    if axis < rank:
        shape += lengths[axis:]
        strides += steps[axis:]
    return _layout(Layout, (shape, strides, offset))


def _plain(part: Any) -> Any:
    return int(part) if type(part) in _NUMPY_INTEGERS else part


def _others(key: Any) -> int:
    """How many axes the parts beside an ellipsis take."""
    return len([part for part in key if part is not None]) - 1 if type(key) is tuple else 0

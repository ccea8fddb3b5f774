"""Reads an index as NumPy does, into a view and the index arrays that pick from it."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuarray.core import host
from gpuarray.core.array import GPUArray
from gpuarray.graph.dtypes import KIND
from gpuarray.graph.dtypes import bool as boolean
from gpuarray.graph.layout import Layout, Shape


class Pick(NamedTuple):
    """An integer array for one axis of the view, or a mask for as many as it has."""

    axis: int
    array: GPUArray | NDArray[Any]

    @property
    def is_mask(self) -> bool:
        return bool(self.array.dtype == bool)


class Key(NamedTuple):
    #: The result of the basic parts. It keeps whole the axes that `picks` index.
    layout: Layout
    picks: list[Pick]
    #: Where the picked axes go in the result: in their place if the picks are neighbours, and otherwise first.
    destination: int
    #: Whether NumPy would give a scalar.
    is_element: bool


def parse(layout: Layout, key: Any) -> Key:
    if _picks_in_front(key, layout.shape):  # the commonest, in a tenth of the time
        return Key(layout, [Pick(0, key)], 0, False)
    if type(key) is tuple and 0 < len(key) <= len(layout.shape) and all(map(_is_integer_array, key)):
        return Key(layout, [*map(Pick, range(len(key)), key)], 0, False)
    parts = [_normalised(part) for part in (key if isinstance(key, tuple) else (key,))]
    ellipses = sum([part is ... for part in parts])
    indexed = sum([_axes_taken(part) for part in parts])
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")
    if indexed > len(layout.shape):
        raise IndexError(f"{indexed} indices are too many for an array of shape {layout.shape}")
    source = list(zip(layout.shape, layout.strides, strict=True))
    axes: list[tuple[int, int]] = []
    picks: list[Pick] = []
    picking: list[tuple[int, int]] = []  # among arrays, NumPy counts an integer as one
    offset, axis = layout.offset, 0
    for number, part in enumerate(parts if ellipses else [*parts, ...]):
        taken = len(source) - indexed if part is ... else _axes_taken(part)
        if isinstance(part, slice):
            chosen, stride = range(source[axis][0])[part], source[axis][1]
            axes.append((len(chosen), chosen.step * stride if len(chosen) > 1 else 0))
            offset += chosen.start * stride if chosen else 0
        elif isinstance(part, int):
            picking.append((number, len(axes)))
            check_range(part, part, source[axis][0])
            offset += part % source[axis][0] * source[axis][1]
        elif part is None or part is ...:
            axes += [(1, 0)] if part is None else source[axis : axis + taken]
        else:
            if part.dtype == bool and not _mask_fits(part.shape, layout.shape[axis : axis + taken]):
                raise IndexError(f"a mask of shape {part.shape} does not fit axis {axis} of shape {layout.shape}")
            picking.append((number, len(axes)))
            picks.append(Pick(len(axes), part if taken else part[None]))
            axes += source[axis : axis + taken] or [(1, 0)]
        axis += taken
    destination = picking[0][1] if picks and picking[-1][0] - picking[0][0] < len(picking) else 0
    view = Layout(tuple([length for length, _ in axes]), tuple([stride for _, stride in axes]), offset)
    return Key(view, picks, destination, not axes and not ellipses)


def _is_integer_array(part: Any) -> bool:
    return isinstance(part, GPUArray) and KIND[part._dtype] in "iu"


def _picks_in_front(key: Any, shape: Shape) -> bool:
    if type(key) is GPUArray and key._dtype is boolean:
        return bool(key._shape) and key._shape == shape[: len(key._shape)]
    return bool(shape) and _is_integer_array(key)


def check_range(lowest: int, highest: int, length: int) -> None:
    for index in (lowest, highest):
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of range for an axis of length {length}")


def _mask_fits(mask: Shape, axes: Shape) -> bool:
    """The standard and NumPy let an empty axis of a mask stand for any length."""
    return all(own in (length, 0) for own, length in zip(mask, axes, strict=True))


def _axes_taken(part: Any) -> int:
    if part is None or part is ...:
        return 0
    return 1 if isinstance(part, int | slice) or part.dtype != bool else int(part.ndim)


def _normalised(part: Any) -> Any:
    if part is None or part is ... or type(part) in (int, slice):
        return part
    if isinstance(part, bool | np.bool_ | list | tuple | range):
        part = np.asarray(part) if np.size(part) else np.asarray(part, np.int64)
    elif not hasattr(part, "__index__"):
        part = host.unwrapped(part)
    if isinstance(part, GPUArray | np.ndarray):
        if (KIND[part.dtype] if isinstance(part, GPUArray) else part.dtype.kind) not in "biu":
            raise IndexError(f"an index array holds integers or booleans, not {part.dtype}")
        return part
    try:
        return operator.index(part)
    except TypeError:
        raise IndexError(f"a {type(part).__name__} is not an index") from None

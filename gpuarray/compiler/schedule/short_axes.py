"""Finds short axes in layouts. Nodes are flat, so only the strides of their views tell of their axes."""

import math
from typing import NamedTuple

from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Inset, Layout

#: The longest short axis: that over the elements of 4 x 4 matrices.
MAX_COMPONENTS = 16
#: Each count of components is another kernel, which fewer elements in each would not repay.
FEWEST_ELEMENTS = 1 << 12
#: A broadcast to this many elements, and this many times those of its source, repays a launch that copies that.
_WORTH_A_COPY, _MANY_TIMES = 1 << 22, 16


class Split(NamedTuple):
    """The middle axis of elements that are seen as (outer, length, inner)."""

    length: int
    inner: int

    def layout(self, size: int, number: int) -> Layout:
        """Where a component lies among `size` elements."""
        period = self.length * self.inner
        return Layout((size // period, self.inner), (period, 1), number * self.inner).collapsed()

    def suits(self, dtype: DType) -> bool:
        """Whether a kernel can write its components. Narrow elements must come in whole units."""
        return bool(dtype.itemsize >= 4 or self.inner == 1 or not self.inner % 4)

    def of_inset(self, inset: Inset, number: int) -> Inset | None:
        """A component of it, unless the axis has margins."""
        (lengths, strides, offset), shape, starts = inset
        for axis, unit in enumerate(Layout.dense(shape).strides):
            if unit == self.inner and not any(own[axis] % self.length for own in (lengths, shape, starts)):
                lengths, shape, starts = (
                    (*own[:axis], own[axis] // self.length, *own[axis + 1 :]) for own in (lengths, shape, starts)
                )
                wider = (*strides[:axis], strides[axis] * self.length, *strides[axis + 1 :])
                return Inset(Layout(lengths, wider, offset + number * strides[axis]), shape, starts)
        return None


class Component(NamedTuple):
    split: Split
    number: int
    #: Where some elements lie in it.
    within: Layout


def is_short_axis(length: int, size: int) -> bool:
    return bool(2 <= length <= MAX_COMPONENTS and size >= length * FEWEST_ELEMENTS)


def component_of(layout: Layout, size: int, is_exact: bool, along: Split | None = None) -> Component | None:
    """The component of `size` elements that a layout stays in. If it `is_exact`, it must take all of that."""
    shape, strides, offset = layout
    moving = [(length, stride) for length, stride in zip(shape, strides, strict=True) if stride and length > 1]
    moving.sort(key=lambda axis: abs(axis[1]))
    taken, span, low = math.prod([length for length, _ in moving]), 1, offset
    for at, (length, stride) in enumerate([*moving, (1, size)]):
        # The axes so far cover `span` positions from `low` on. A gap between that and the next stride is a short axis.
        count = abs(stride) // span
        split = along or Split(count, abs(stride) // max(count, 1))
        period = split.length * split.inner
        is_even = is_short_axis(split.length, size) and not any([size % period, *[s % period for _, s in moving[at:]]])
        if is_even and low % split.inner + span <= split.inner and not (is_exact and taken * split.length != size):
            own = tuple([step // split.length if abs(step) >= period else step for step in strides])
            start = offset // period * split.inner + offset % split.inner
            return Component(split, low % period // split.inner, Layout(shape, own, start))
        span, low = span + abs(stride) * (length - 1), low + min(stride, 0) * (length - 1)
    return None


def split_of_view(view: Layout | Inset, source: Split | None) -> Split | None:
    """A short axis along which a view repeats its source, or else the view's form of a short axis of the source."""
    layout = view.whole if isinstance(view, Inset) else view
    repeated = [(n, inner) for n, stride, inner in _axes(layout.collapsed()) if not stride]
    inherited = [(n, inner) for n, stride, inner in _axes(layout) if (n, abs(stride)) == source]
    for length, inner in (*repeated[::-1], *inherited):
        if is_short_axis(length, layout.size):
            # With a few elements behind it, as a small matrix's rows have, each of those is a component.
            return Split(length * inner, 1) if is_short_axis(length * inner, layout.size) else Split(length, inner)
    return None


def _axes(layout: Layout) -> list[tuple[int, int, int]]:
    """The length of each, its stride, and the indices that one step along it spans."""
    return [*zip(layout.shape, layout.strides, Layout.dense(layout.shape).strides, strict=True)]


def in_planes(layout: Layout, size: int) -> tuple[Layout, Layout] | None:
    """For a large broadcast of one component of a few points, as in `a[:, None] - b`, whose loads would be strided:
    the view that puts the points' components in planes, and the layout into that, whose loads are wide."""
    *_, length = (1, *layout.collapsed().shape)
    *_, step = (1, *layout.collapsed().strides)
    if not 1 < step <= MAX_COMPONENTS < length or layout.size < max(_WORTH_A_COPY, _MANY_TIMES * size):
        return None
    if size % step or any(stride % step for n, stride in zip(layout.shape, layout.strides, strict=True) if n > 1):
        return None
    strides, offset = tuple([stride // step for stride in layout.strides]), layout.offset
    planes = Layout((step, size // step), (1, step))
    return planes, Layout(layout.shape, strides, offset % step * (size // step) + offset // step)


def split_by(layouts: tuple[Layout, ...], size: int) -> tuple[Split, list[int]] | None:
    """If these are all the components along one axis, in any order: that axis, and the number of each."""
    first = component_of(layouts[0], size, True)
    if first is None or first.split.length != len(layouts):
        return None
    components = [first.split.layout(size, number) for number in range(len(layouts))]
    if not all(component in layouts for component in components):
        return None
    return first.split, [components.index(layout) for layout in layouts]

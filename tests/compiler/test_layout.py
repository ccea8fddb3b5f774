"""Layouts against the positions that they stand for. No device is used."""

import hypothesis.extra.numpy as nps
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuarray.graph.layout import Layout, extend


def positions(layout):
    return np.array([layout.offset + np.dot(at, layout.strides) for at in np.ndindex(layout.shape)], int)


def layout_of(view, base):
    return Layout(view.shape, tuple(stride // 8 for stride in view.strides), (view.ctypes.data - base.ctypes.data) // 8)


@st.composite
def shapes_of(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0])))
        size //= shape[-1]
    return (*shape, size)


@st.composite
def views(draw, size):
    base = np.arange(size, dtype=np.int64)
    view = base.reshape(draw(shapes_of(size)))
    view = view.transpose(draw(st.permutations(range(view.ndim))))
    sliced = view[draw(nps.basic_indices(view.shape, min_dims=1))]
    view = sliced if sliced.size and draw(st.booleans()) else view
    return layout_of(np.broadcast_to(view, (*draw(st.sampled_from([(), (2,)])), *view.shape)), base)


@settings(max_examples=400)
@given(st.data())
def test_paths_compose(data):
    inner = data.draw(views(72))
    outer = data.draw(views(inner.size))
    found = np.arange(outer.size)
    for layout in extend(extend((), outer, inner.size), inner, 72):
        found = positions(layout)[found] if layout.shape else np.full_like(found, layout.offset)
    np.testing.assert_array_equal(found, positions(inner)[positions(outer)])


@settings(max_examples=400)
@given(st.data())
def test_a_reshape_is_a_view_just_when_numpys_is(data):
    layout = data.draw(views(72))
    shape = data.draw(shapes_of(layout.size))
    base = np.arange(72, dtype=np.int64)
    view = np.lib.stride_tricks.as_strided(base[layout.offset :], layout.shape, [8 * n for n in layout.strides])
    reshaped = layout.reshaped(shape)
    assert (reshaped is not None) == np.shares_memory(view.reshape(shape), base)
    if reshaped is not None:
        np.testing.assert_array_equal(positions(reshaped), positions(layout))


@given(st.data())
def test_reach_holds_every_position(data):
    layout = data.draw(views(72))
    start = data.draw(st.integers(0, layout.size - 1))
    stop = data.draw(st.integers(start + 1, layout.size))
    low, high = layout.reach(start, stop)
    assert 0 <= low <= positions(layout)[start:stop].min() <= positions(layout)[start:stop].max() < high <= 72

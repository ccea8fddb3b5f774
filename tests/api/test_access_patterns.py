"""Each way in which a kernel reaches its inputs, against NumPy. Integers make every order of summation exact."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, counting, random_bits

import gpuarray as xp


def pair(shape, dtype=xp.int32):
    host = random_bits(dtype, int(np.prod(shape))).reshape(shape)
    return host, xp.asarray(host)


def operations(*arrays):
    return [kernel.operations for kernel in xp.explain(*arrays).kernels]


@pytest.mark.parametrize("dtype", [xp.uint8, xp.int16, xp.int32, xp.int64], ids=str)
def test_runs_start_at_any_position(dtype):
    host, x = pair((9, 23), dtype)
    for start in range(5):
        assert_same(x[1:, start : start + 17] + x[:-1, 2:19], host[1:, start : start + 17] + host[:-1, 2:19])
        assert_same(xp.max(x[:, start:], axis=1), host[:, start:].max(axis=1))
        assert_same(xp.max(x[:, start:], axis=0), host[:, start:].max(axis=0))


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 1), (1, 2), None])
@pytest.mark.parametrize("shape", [(5, 7, 3), (3, 40, 8), (2, 700, 5)], ids=str)
def test_reductions_of_broadcasts(shape, axis):
    host, x = pair(shape)

    def program(m, x):
        terms = x * x[:, :1] + x[:1] * x[..., :1] + x[::-1, ::-1] + x[0, :, 0][:, None]
        return m.sum(terms, axis=axis, dtype=xp.int32)

    assert_same(program(xp, x), program(np, host))


@pytest.mark.parametrize(
    ("shape", "axes", "dtype"),
    [
        ((260, 300), (1, 0), xp.float32),
        ((257, 301), (1, 0), xp.float32),
        ((257, 301), (1, 0), xp.uint8),
        ((260, 300), (1, 0), xp.float16),
        ((257, 260), (1, 0), xp.complex128),
        ((3, 33, 17, 41), (0, 3, 2, 1), xp.float32),
    ],
)
def test_transposed_reads_go_through_workgroup_memory(shape, axes, dtype):
    host, x = pair(shape, dtype)
    keep, moved = pair(host.transpose(axes).shape, xp.bool), host.transpose(axes)
    got = xp.where(keep[1], xp.permute_dims(x, axes), xp.permute_dims(x[..., ::-1], axes))
    assert operations(got) == [("transpose", "where")]
    assert_same(got, np.where(keep[0], moved, host[..., ::-1].transpose(axes)))


def test_a_stencil_step_is_one_kernel_and_copies_nothing(monkeypatch):
    def step(u):
        u[1:-1, 1:-1] += u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]

    host, x = pair((31, 42))
    monkeypatch.setitem(vars(x.device._engine), "duplicate", None)
    with counting() as change:
        for _ in range(10):
            step(x), step(host)
        assert_same(x, host)
    assert change.dispatches == 10


@given(st.data())
def test_assignment_to_large_boxes(data):
    shape = data.draw(st.lists(st.integers(6, 12), min_size=1, max_size=3))
    margins = st.tuples(st.integers(0, 1), st.integers(0, 1))
    box = tuple(slice(start, length - stop) for length in shape for start, stop in [data.draw(margins)])
    flips = tuple(slice(None, None, data.draw(st.sampled_from([1, -1]))) for _ in shape)
    host, x = pair(shape)
    for array in (x, host):
        array[box] = array[flips][box] * 3 + array[box][:1]
        array[box] -= array[box][flips]
    assert_same(x[flips], host[flips])


def test_cheap_work_is_repeated_rather_than_stored():
    host, x = pair((50, 3))

    def forces(m, x):
        offsets = x[None] - x[:, None]
        return m.sum(offsets * m.max(offsets, axis=-1, keepdims=True)[::-1], axis=1, dtype=xp.int32)

    got = forces(xp, x)
    assert [kernel.outputs for kernel in xp.explain(got).kernels] == [("int32[2500]",), ("int32[150]",)]
    assert_same(got, forces(np, host))


def test_a_reduction_that_only_feeds_its_consumer_is_not_stored():
    _, x = pair((50, 3))
    assert [len(kernel.outputs) for kernel in xp.explain(xp.max(x, axis=1) + 1).kernels] == [1]
    held = xp.max(x, axis=1)
    assert [len(kernel.outputs) for kernel in xp.explain(held + 1).kernels] == [2]


def test_parts_of_one_result_are_computed_where_they_are_read():
    host, x = pair((9, 20))

    def gated(x):
        hidden = x * x[0] + 1
        return hidden[:, :10] * hidden[:, 10:]

    got = gated(x)
    assert len(operations(got)) == 1
    assert_same(got, gated(host))

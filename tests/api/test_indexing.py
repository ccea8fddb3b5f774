"""Reading and writing through every kind of index, against NumPy."""

import hypothesis.extra.numpy as nps
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ALL_DTYPES, assert_same, counting, each_dtype, random_bits

import gpuarray as xp

CUBE = np.arange(4 * 5 * 6, dtype=np.int32).reshape(4, 5, 6)
ROWS, ALL = np.array([3, -1, 0]), slice(None)
KEYS = [
    (ROWS,),
    (ALL, ROWS),
    (ROWS, ROWS),
    (ROWS[:, None], ALL, ROWS),
    (1, ALL, ROWS),
    (ALL, 1, ROWS),
    (..., ROWS.astype(np.int8)),
    (None, ROWS, None, ROWS),
    (slice(None, None, -1), np.array(2)),
    (np.zeros(0, np.int64),),
    (CUBE % 3 == 0,),
    (CUBE[..., 0] % 4 == 2,),
    (ALL, CUBE[0] > 20),
    (np.array([True, False, True, True]), 2, ROWS),
    (np.array(True),),
    (ALL, np.array(False)),
]


def on_device(key):
    return tuple(xp.asarray(part) if isinstance(part, np.ndarray) else part for part in key)


def as_lists(key):
    return tuple(part.tolist() if isinstance(part, np.ndarray) else part for part in key)


@given(st.data())
def test_basic_indices_read_and_write_through(data):
    host, x = CUBE.copy(), xp.asarray(CUBE)
    first = data.draw(nps.basic_indices(host.shape, min_dims=1, allow_newaxis=True))
    second = data.draw(nps.basic_indices(host[first].shape, allow_newaxis=True))
    assert_same(x[first][second], host[first][second])
    values = -np.arange(np.size(host[first][second]), dtype=np.int32).reshape(np.shape(host[first][second]))
    x[first][second], host[first][second] = xp.asarray(values), values
    assert_same(x, host)


@pytest.mark.parametrize("convert", [tuple, on_device, as_lists])
@pytest.mark.parametrize("key", KEYS)
def test_arrays_and_masks(key, convert):
    host, x = CUBE.copy()[::-1], xp.asarray(CUBE)[::-1]
    assert_same(x[convert(key)], host[key])
    for value in (-np.arange(host[key].size, dtype=np.int32).reshape(host[key].shape), 7):
        x[convert(key)], host[key] = value, value
        assert_same(x, host)


@pytest.mark.parametrize("convert", [np.asarray, xp.asarray])
@pytest.mark.parametrize("shape", [(0,), (0, 0), (4, 0), (0, 5), (0, 5, 0)])
def test_an_empty_axis_of_a_mask_fits_any_length(shape, convert):
    x, mask = xp.asarray(CUBE), np.zeros(shape, bool)
    assert_same(x[convert(mask)], CUBE[mask])
    x[convert(mask)] = 7
    x[convert(mask)] = xp.asarray(CUBE[mask])
    assert_same(x, CUBE)
    with pytest.raises(IndexError, match="does not fit"):
        x[convert(np.zeros((0, 3), bool))]


@each_dtype(ALL_DTYPES)
def test_writes_leave_their_neighbours_alone(dtype):
    host, values = random_bits(dtype, 1001), random_bits(dtype, 333, 1)
    x = xp.asarray(host)
    x[2::3], host[2::3] = xp.asarray(values), values
    assert_same(x, host)
    assert_same(x[[5, 1000, 0]], host[[5, 1000, 0]])


@pytest.mark.parametrize("convert", [np.asarray, xp.asarray])
def test_the_last_of_repeated_indices_wins(convert):
    indices = np.random.default_rng(0).integers(0, 50, 5000)
    host, x = np.zeros(50, np.int64), xp.zeros(50, dtype=xp.int64)
    x[convert(indices)], host[indices] = xp.asarray(np.arange(5000)), np.arange(5000)
    assert_same(x, host)


def test_an_element_is_a_snapshot_and_a_slice_a_view():
    x = xp.asarray([1, 2, 3])
    element, zero_d_view, tail, doubled = x[1], x[1, ...], x[1:], x * 2
    tail += 10
    assert [int(element), int(zero_d_view)] == [2, 12]
    assert_same(x, [1, 12, 13])
    assert_same(doubled, [2, 4, 6])


def test_overlapping_assignment_reads_first():
    for size in (10, 100_000):
        host = np.arange(size, dtype=np.int32)
        x = xp.asarray(host)
        for array in (x, host):
            array[1:] = array[:-1]
            array[::-1] = array
            array[1:4] += array[:3]
        assert_same(x, host)


def test_small_writes_reuse_the_buffer():
    host = np.arange(1 << 20, dtype=np.float32)
    x = xp.asarray(host)
    buffer = x._node.storage.pages
    for array in (x, host):
        array[5] = 1
        array[[7, 9]] += 2
        array[10:20] *= array[30:40]
        array[0], array[1] = array[1], array[0]
    xp.evaluate(x)
    assert x._node.storage.pages is buffer
    assert_same(x, host)


def test_a_write_keeps_earlier_results():
    x = xp.asarray(np.ones(1 << 16, np.float32))
    doubled, copy = x * 2, xp.asarray(x, copy=True)
    x[3] = 9
    assert [float(x[3]), float(doubled[3]), float(copy[3])] == [9, 2, 1]


def test_a_masked_scalar_fuses_and_does_not_wait():
    x = xp.asarray(CUBE)
    with counting() as change:
        x[x % 2 == 1] = -1
        x[x[:, 0, 0] > 40] = 0
    assert (change.dispatches, change.bytes_downloaded) == (0, 0)
    assert_same(x, np.where(CUBE >= 60, 0, np.where(CUBE % 2, -1, CUBE)))


@pytest.mark.parametrize("key", [4, -5, (0, 0, 0, 0), [0, 4], np.array([-5]), 1.5, np.array([0.0]), (..., ...), [True]])
def test_bad_host_indices_raise_at_the_call(key):
    with pytest.raises(IndexError):
        xp.asarray(CUBE)[key]


@pytest.mark.parametrize("bad", [3, -4, 2**32])
def test_bad_device_indices_raise_by_the_read(bad):
    x, indices = xp.asarray([1.0, 2, 3]), xp.asarray([0, bad])
    with counting() as change:
        derived = xp.sum(x[indices] + 1)
        xp.evaluate(derived)
    assert change.bytes_downloaded == 0
    for _ in range(2):
        with pytest.raises(IndexError, match="out of range"):
            float(derived)
    x[indices] = 9
    with pytest.raises(IndexError, match="out of range"):
        np.asarray(x)
    assert_same(x, np.float32([1, 2, 3]))


def test_pending_checks_stay_few():
    x, indices = xp.asarray([1, 2, 0]), xp.asarray([2, 0, 1])
    for _ in range(99):
        x = x[indices]
    assert len(x._node.checks) <= 33
    assert_same(x, [1, 2, 0])


def test_bad_assignments():
    with pytest.raises(ValueError, match="cannot broadcast"):
        xp.zeros(4)[:2] = xp.zeros(3)
    with pytest.raises(ValueError, match="broadcast view"):
        xp.broadcast_to(xp.zeros(3), (2, 3))[0, 0] = 1


@pytest.mark.parametrize("convert", [np.asarray, xp.asarray])
def test_take(convert):
    x, order = xp.asarray(CUBE), np.random.default_rng(0).integers(-5, 5, (4, 2, 1))
    assert_same(xp.take(x, convert(ROWS), axis=-2), np.take(CUBE, ROWS, axis=-2))
    assert_same(xp.take(x, convert(ROWS)), np.take(CUBE, ROWS))
    assert_same(xp.take_along_axis(x, convert(order), axis=1), np.take_along_axis(CUBE, order, axis=1))


def test_the_last_of_many_repeated_indices_is_found_without_a_sort():
    indices, values = np.random.default_rng(0).integers(-200, 200, 9000), np.arange(9000, dtype=np.int32)
    x, want = xp.zeros(250, dtype=xp.int32), np.zeros(250, np.int32)
    x[220:20:-1][xp.asarray(indices)], want[220:20:-1][indices] = xp.asarray(values), values
    assert not any({"merge sort", "move keys"} & {*kernel.operations} for kernel in xp.explain(x).kernels)
    assert_same(x, want)

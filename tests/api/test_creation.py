"""Creation functions give NumPy's values, and only `asarray` uploads."""

import array
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import ALL_DTYPES, COMPLEXES, FLOATS, INTEGERS, assert_same, counting, each_dtype, random_bits

import gpuarray as xp
from gpuarray.ops.checking.rounding import round_once

finite = st.floats(-1e39, 1e39) | st.floats(-4, 4) | st.floats(-1e-37, 1e-37) | st.integers(-99, 99).map(float)


@each_dtype(INTEGERS)
def test_arange_of_integers_is_exact(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for bounds in [(5,), (0,), (3, 4), (low, high, high // 7), (high, low, -(high // 5)), (high - 9, high + 1), (9, 2)]:
        assert_same(xp.arange(*bounds, dtype=dtype), np.array(range(*bounds), dtype))


@each_dtype([xp.float16, xp.bfloat16, xp.float32, xp.float64])
@given(start=finite, step=finite.filter(bool), count=st.integers(0, 300))
@example(start=-0.0, step=0.1, count=30)
@example(start=-3e38, step=1e37, count=60)
@example(start=-1.0, step=0.1, count=21)
def test_arange_is_float64_rounded_once(dtype, start, step, count):
    stop = start + count * step
    assert_same(xp.arange(start, stop, step, dtype=dtype), round_once(np.arange(start, stop, step), dtype))


@each_dtype(FLOATS)
@given(start=finite, stop=finite, num=st.integers(0, 300), endpoint=st.booleans())
@example(start=-1.0, stop=1.0, num=99, endpoint=True)
@example(start=-3.4e38, stop=3.4e38, num=7, endpoint=True)
@example(start=0.0, stop=1e-43, num=200, endpoint=False)
@example(start=1 + 2**-11 - 2**-40, stop=1 + 2**-11 + 2**-40, num=9, endpoint=False)
def test_linspace_is_float64_rounded_once(dtype, start, stop, num, endpoint):
    got = np.asarray(xp.linspace(start, stop, num, dtype=dtype, endpoint=endpoint))
    want = np.linspace(start, stop, num, endpoint=endpoint)
    if dtype == xp.float64 and abs(stop - start) < 1e-320:  # NumPy's step underflows, and it takes another route
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-323)
    else:
        assert_same(got, round_once(want, dtype))


@each_dtype([xp.int16, xp.int64, xp.uint64])
def test_linspace_of_integers_rounds_down(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for ends in [(0, 10), (max(low, -7.5), 3.25), (low, high * 0.99), (1e-30, 0)]:
        assert_same(xp.linspace(*ends, 37, dtype=dtype), np.linspace(*ends, 37, dtype=dtype))


@each_dtype(COMPLEXES)
def test_complex_ranges(dtype):
    assert_same(xp.linspace(1 - 2j, 0.3 + 5j, 23, dtype=dtype), np.linspace(1 - 2j, 0.3 + 5j, 23).astype(dtype))
    assert_same(xp.linspace(0, 1, 7, dtype=dtype), np.linspace(0, 1, 7).astype(dtype))
    assert_same(xp.arange(0.5, 3, dtype=dtype), np.arange(0.5, 3).astype(dtype))


@each_dtype([xp.float32, xp.float64])
def test_linspace_between_the_extremes_does_not_overflow(dtype):
    most = float(np.finfo(dtype).max)
    np.testing.assert_allclose(xp.linspace(-most, most, 5, dtype=dtype), np.linspace(-1, 1, 5) * most, rtol=1e-7)


def test_indices_past_float32_precision():
    far = np.arange(2**31 + 5, 2**31 + 1005)
    step = (7.3 + 1.1) / (3 * 2**30 - 1)
    with xp.fast_math():
        got = xp.linspace(-1.1, 7.3, 3 * 2**30)[far[0] : far[-1] + 1]
    assert_same(got, (far * step - 1.1).astype(np.float32))
    assert_same(xp.arange(2**25, dtype=xp.float32)[-9:], np.arange(2**25 - 9, 2**25).astype(np.float32))
    assert_same(xp.arange(0.0, 2**32, 1.5)[far[0] : far[-1] + 1], (far * 1.5).astype(np.float32))


def test_range_defaults_and_odd_arguments():
    assert_same(xp.arange(xp.asarray(4)), np.arange(4))
    assert_same(xp.arange(np.float64(2.5)), np.float32([0, 1, 2]))
    assert_same(xp.arange(0, 1, math.inf), np.float32([0]))
    assert_same(xp.arange(-3, 3, 1.5, dtype=xp.int32), np.arange(-3, 3, 1.5, dtype=np.int32))
    assert_same(xp.arange(2, dtype=xp.bool), np.array([False, True]))
    assert_same(xp.linspace(1, math.inf, 3)[1:], np.float32([math.inf, math.inf]))
    assert xp.linspace(0, 1j, 2).dtype == xp.complex64


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.arange(0, 1, 0), ValueError, "step"),
        (lambda: xp.arange(math.inf), ValueError, "cannot count"),
        (lambda: xp.arange(math.nan), ValueError, "cannot count"),
        (lambda: xp.arange(2**40), ValueError, "limit"),
        (lambda: xp.arange("3"), TypeError, "real numbers"),
        (lambda: xp.arange(2**63 - 2, 2**63 + 2), OverflowError, "int"),
        (lambda: xp.arange(200, 300, dtype=xp.int8), OverflowError, "int8"),
        (lambda: xp.linspace(0, 1, -1), ValueError, "-1"),
        (lambda: xp.linspace(0, 1, 2.0), TypeError, "integer"),
        (lambda: xp.linspace(0, 1j, 2, dtype=xp.float32), TypeError, "float32"),
        (lambda: xp.eye(-1), ValueError, "negative"),
        (lambda: xp.tril(xp.asarray(1)), ValueError, "0-d"),
        (lambda: xp.meshgrid(xp.ones(2), indexing="yx"), ValueError, "indexing"),
        (lambda: xp.asarray([[1, 2], [3]]), ValueError, "ragged"),
        (lambda: xp.asarray([xp.ones(2), xp.ones(3)]), ValueError, "ragged"),
        (lambda: xp.asarray(["1"]), TypeError, "strings"),
        (lambda: xp.asarray([xp.ones(()), None]), TypeError, "objects"),
        (lambda: xp.asarray({1: 2}), TypeError, "objects"),
        (lambda: xp.asarray([Fraction(1, 2)]), TypeError, "pass a dtype"),
        (lambda: xp.asarray([-1, 2**63]), OverflowError, "no integer dtype"),
        (lambda: xp.asarray(np.ma.masked_array([1, 2], [0, 1])), TypeError, "mask"),
        (lambda: xp.asarray([np.ma.masked_array([1, 2], [0, 1])]), TypeError, "mask"),
        (lambda: xp.asarray(np.ones(2), copy=False), ValueError, "copy"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_list_that_holds_itself():
    endless = []
    endless += [endless, endless]
    with pytest.raises(ValueError, match="nested deeper"):
        xp.asarray(endless)


@pytest.mark.parametrize("k", [0, 1, -2, 4, -5, 2**40, -(2**40)])
@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (1, 1), (0, 2)])
def test_diagonals_and_triangles(shape, k):
    near = max(min(k, 9), -9)
    assert_same(xp.eye(*shape, k=k), np.eye(*shape, k=near, dtype=np.float32))
    host = random_bits(xp.float32, 2 * math.prod(shape)).reshape(2, *shape)
    assert_same(xp.tril(xp.asarray(host), k=k), np.tril(host, near))
    assert_same(xp.triu(xp.asarray(host), k=k), np.triu(host, near))


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("count", range(4))
def test_meshgrid(count, indexing):
    vectors = [np.arange(2 + number, dtype=np.int32) for number in range(count)]
    grids = xp.meshgrid(*map(xp.asarray, vectors), indexing=indexing)
    assert isinstance(grids, tuple)
    for got, want in zip(grids, np.meshgrid(*vectors, indexing=indexing), strict=True):
        got[0] = want[0] = 9
        assert_same(got, want)


def test_creation_fuses_and_uploads_nothing():
    with counting() as change:
        x, y = xp.meshgrid(xp.linspace(0, 1, 8), xp.arange(8))
        np.asarray(xp.tril(x) + xp.eye(8) * y + xp.full((8, 8), 2.0))
    assert (change.bytes_uploaded, change.dispatches) == (0, 1)


@each_dtype(ALL_DTYPES)
def test_asarray_takes_any_memory_layout(dtype):
    host = random_bits(dtype, 60).reshape(3, 4, 5)
    frozen = np.broadcast_to(host[0], host.shape)
    unaligned = np.frombuffer(b"\0" + host.tobytes(), dtype, offset=1)
    for given_array in (host[::-1, 1:, ::2], np.asfortranarray(host), frozen, unaligned, host[0, 0, 0, ...], host[:0]):
        assert_same(xp.asarray(given_array), given_array.copy())
    if dtype.isbuiltin == 1:
        assert_same(xp.asarray(host.byteswap().view(dtype.newbyteorder())), host)


def test_asarray_takes_buffers_and_never_aliases():
    for source in (np.int16([1, 2, 3]), array.array("h", [1, 2, 3]), bytearray([1, 2, 3])):
        want = np.array(source)
        x = xp.asarray(memoryview(source))
        source[0] = 7
        np.asarray(x)[1] = 7
        assert_same(x, want)


def test_asarray_stacks_device_arrays_on_the_device():
    x = xp.asarray(np.int8([1, 2]))
    with counting() as change:
        nested, mixed = xp.asarray([[x, x * 2], (x[::-1], x)]), xp.asarray([[x[0], 0.5], [3, 4]])
    assert change.bytes_downloaded == 0
    assert_same(nested, np.int8([[[1, 2], [2, 4]], [[2, 1], [1, 2]]]))
    assert_same(mixed, np.float32([[1, 0.5], [3, 4]]))
    assert_same(xp.asarray([x], dtype=xp.float16), np.float16([[1, 2]]))

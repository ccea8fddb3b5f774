"""Reductions: values at every kind of shape, accuracy, and what fuses with them."""

import math

import numpy as np
import pytest
from support import ALL_DTYPES, FLOATS, assert_same, counting, each_dtype

import gpuarray as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPES = [
    (),
    (1,),
    (3,),
    (70_001,),
    (1001, 3),
    (3, 40_003),
    (40_003, 3),
    (257, 130),
    (5, 7, 9),
    (2, 9000, 6),
    (3, 1, 2, 5),
]


def axes_of(shape):
    rank = len(shape)
    return [None, (), *range(rank), *([(0, rank - 1), (-1, -2)] if rank > 1 else [])]


def small_integers(shape, dtype, seed=0):
    values = np.random.default_rng(seed).integers(0 if dtype.kind in "ub" else -2, 3, shape)
    return np.asarray(values * (1 + 1j) if dtype.kind == "c" else values).astype(dtype)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", ["sum", "max", "count_nonzero"])
def test_every_shape_and_axis(name, shape):
    host = np.asarray(np.random.default_rng(0).integers(-99, 99, shape), np.float32)
    x = xp.asarray(host)
    for axis in axes_of(shape):
        for keepdims in (False, True):
            want = getattr(np, name)(host, axis=axis, keepdims=keepdims)
            assert_same(getattr(xp, name)(x, axis=axis, keepdims=keepdims), want)


@each_dtype(ALL_DTYPES)
def test_every_dtype(dtype):
    host = small_integers((7, 5), dtype)
    x, wide = xp.asarray(host), host.astype(np.float32) if dtype in FLOATS[:4] else host
    for axis, name in enumerate(["sum", "prod", "min", "max", "any", "all", "argmax", "argmin"], dtype.itemsize // 2):
        got, want = getattr(xp, name)(x, axis=axis % 2), getattr(np, name)(wide, axis=axis % 2)
        if want.dtype == wide.dtype:
            want = want.astype(dtype)
        assert got.dtype == want.dtype, name
        np.testing.assert_array_equal(np.asarray(got), want, name)


@each_dtype([xp.float16, xp.float32, xp.float64])
@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_nan_wins_and_ties_go_to_the_first(name, dtype):
    least = np.finfo(dtype).smallest_subnormal
    rows = [
        [1, np.nan, 3, np.nan],
        [2, 5, 5, 2],
        [-np.inf] * 4,
        [np.inf] * 4,
        [least, 2 * least, -least, 0],
        [0, -0.0, 0, 0],
    ]
    host = np.array(rows, dtype)
    np.testing.assert_array_equal(
        np.asarray(getattr(xp, name)(xp.asarray(host), axis=1)), getattr(np, name)(host, axis=1)
    )


def test_argmax_of_a_long_array():
    host = np.zeros((300, 400), np.float32)
    host[[250, 299], [7, 399]] = 1
    assert_same(xp.argmax(xp.asarray(host), keepdims=True), [[250 * 400 + 7]])


@pytest.mark.parametrize(("shape", "axis"), [((3_000_001,), 0), ((1_000_001, 3), 0), ((2, 1_000_001), 1)])
def test_long_sums_do_not_drift(shape, axis):
    total = np.asarray(xp.sum(xp.asarray(np.full(shape, 0.7, np.float32)), axis=axis))
    np.testing.assert_allclose(total, float(np.float32(0.7)) * shape[axis], rtol=1e-6)


def test_narrow_floats_accumulate_in_float32():
    assert_same(xp.sum(xp.ones(4096, dtype=xp.float16)), np.float16(4096))
    assert_same(xp.mean(xp.full(4096, 60000, dtype=xp.float16)), np.float16(60000))


def test_variance_survives_a_large_mean():
    host = (np.random.default_rng(0).standard_normal((4, 5000)) + 1e4).astype(np.float32)
    x, exact = xp.asarray(host), host.astype(np.float64)
    np.testing.assert_allclose(np.asarray(xp.var(x, axis=1, correction=1)), exact.var(axis=1, ddof=1), rtol=1e-5)
    np.testing.assert_allclose(np.asarray(xp.std(x)), exact.std(), rtol=1e-5)


def test_integers_average_in_float32_and_sum_in_64_bits():
    x = xp.asarray([2**31 - 1] * 3, dtype=xp.int32)
    assert_same(xp.sum(x), np.int64(3 * (2**31 - 1)))
    assert_same(xp.sum(x, dtype=xp.int8), np.int8(-3))
    assert_same(xp.mean(xp.asarray([1, 2])), np.float32(1.5))


def test_empty_axes():
    x = xp.zeros((0, 3))
    assert_same(xp.sum(x, axis=0), np.zeros(3, np.float32))
    assert_same(xp.prod(x), np.float32(1))
    assert_same(xp.max(x, axis=1), np.zeros(0, np.float32))
    assert bool(xp.all(x)) and not bool(xp.any(x)) and math.isnan(float(xp.mean(x)))
    for function in (xp.max, xp.argmin):
        with pytest.raises(ValueError, match="empty axis"):
            function(x, axis=0)


def test_bad_axes():
    with pytest.raises(ValueError, match="axis 2 is out of bounds"):
        xp.sum(xp.zeros((2, 2)), axis=2)
    with pytest.raises(ValueError, match="twice"):
        xp.sum(xp.zeros((2, 2)), axis=(1, -1))


@pytest.mark.parametrize("axis", [0, 1])
def test_producers_and_consumers_fuse(axis):
    a, b = small_integers((60, 60), xp.float32), small_integers(60, xp.float32, 1)
    x, y = xp.asarray(a), xp.asarray(b)
    result = xp.astype(xp.sqrt(xp.sum((x - y) ** 2, axis=axis)) + y, xp.float16)
    with counting() as change:
        assert_same(result, (np.sqrt(np.sum((a - b) ** 2, axis=axis)) + b).astype(np.float16))
    assert change.dispatches == 1


def test_a_reduction_runs_once():
    total = xp.sum(xp.asarray(np.ones(100_000, np.float32)))
    assert float(total + 1) == 100_001
    assert not xp.explain(total).kernels


def test_a_reduced_broadcast_is_never_stored():
    points = small_integers((300, 3), xp.float32)
    x = xp.asarray(points)
    result = xp.sum((x[:, None] - x) ** 2, axis=-1)
    assert [kernel.outputs for kernel in xp.explain(result).kernels] == [("float32[90000]",)]
    assert_same(result, np.sum((points[:, None] - points) ** 2, axis=-1))


def test_sums_are_reproducible():
    x = xp.asarray(np.random.default_rng(0).standard_normal(200_001, np.float32))
    assert len({float(xp.sum(x)) for _ in range(5)}) == 1


def test_long_loops_in_a_reduction_run_to_their_end():
    """Software drivers stop a thread's loops after 65,535 turns in all."""
    large, small = np.full(32768, 1.2345e300), np.full(32768, 3.3e-300)
    x, y = xp.asarray(large), xp.asarray(small)
    assert_same(xp.max(sum((x * k) % y for k in (2, 3, 5))), np.max(sum((large * k) % small for k in (2, 3, 5))))
    exponents = np.full(32768, 2**62 + 1)
    y, bases = xp.asarray(exponents), range(3, 23, 2)
    assert_same(xp.sum(sum(k**y for k in bases)), np.sum(sum(k**exponents for k in bases)))

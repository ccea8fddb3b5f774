"""Running sums and products, and differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ALL_DTYPES, COMPLEXES, FLOATS, INTEGERS, assert_same, counting, each_dtype, random_bits

import gpuarray as xp

# Around one run and one tile, lines that cross tiles, lines that end with them, and three levels of tiles.
SHAPES = [(2,), (9,), (2047,), (2048,), (2049,), (70001,), (3001, 3), (3, 3001), (700, 16), (5, 2048), (3, 4096)]
SHAPES += [(130, 70), (5, 333, 7), (2, 4500, 33), (1, 5, 1), (2048 * 2048 + 5,), (3, 1_500_001)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sums_along_every_axis(shape):
    host = random_bits(xp.int32, int(np.prod(shape))).reshape(shape)
    x = xp.asarray(host)
    for axis in range(len(shape)):
        assert_same(xp.cumulative_sum(x, axis=axis, dtype=xp.int32), np.cumsum(host, axis, np.int32))


@given(st.integers(1, 40), st.integers(0, 700), st.integers(1, 40), st.booleans())
def test_any_shape(outer, length, inner, include_initial):
    host = random_bits(xp.int32, outer * length * inner).reshape(outer, length, inner)
    options = {"axis": 1, "dtype": xp.int32, "include_initial": include_initial}
    assert_same(xp.cumulative_sum(xp.asarray(host), **options), np.cumulative_sum(host, **options))


@each_dtype([xp.bool, *INTEGERS])
def test_integers_widen_and_wrap(dtype):
    host = random_bits(dtype, 2500)
    assert_same(xp.cumulative_sum(xp.asarray(host)), np.cumsum(host))
    odd = host | dtype.type(1)
    assert_same(xp.cumulative_prod(xp.asarray(odd[:99])), np.cumprod(odd[:99]))


@each_dtype(FLOATS + COMPLEXES)
def test_floats_are_accumulated_in_at_least_32_bits(dtype):
    generator = np.random.default_rng(0)
    units = np.array([1, -1, 1j, -1j] if dtype in COMPLEXES else [1.0, -1.0])
    exact = generator.choice(units, (2, 2500))
    x = xp.asarray(exact.astype(dtype))
    assert_same(xp.cumulative_sum(x, axis=1), (np.cumsum(exact, 1)).astype(dtype))
    products = xp.cumulative_prod(x, axis=1)
    assert products.dtype == dtype
    np.testing.assert_array_equal(np.asarray(products).astype(exact.dtype), np.cumprod(exact, 1))


@each_dtype([xp.int8, xp.int64, xp.float32, *COMPLEXES])
def test_products_down_columns(dtype):
    host = np.random.default_rng(1).choice([1, -1], (301, 37)).astype(dtype)
    host[::50] *= 2
    np.testing.assert_array_equal(xp.cumulative_prod(xp.asarray(host), axis=0), np.cumprod(host, 0))


def test_terms_are_cast_before_they_are_added():
    host = np.array([1.75, 100.5, 100.5, -0.5, 0], np.float32)
    for dtype in (xp.int8, xp.int32, xp.bool):
        assert_same(xp.cumulative_sum(xp.asarray(host), dtype=dtype), np.cumsum(host.astype(dtype), dtype=dtype))
    with pytest.raises(TypeError, match="real part"):
        xp.cumulative_sum(xp.asarray([1j]), dtype=xp.float32)


def test_long_sums_are_accurate_and_repeatable():
    host = np.random.default_rng(2).random(1_000_003, np.float32)
    first, second = (np.asarray(xp.cumulative_sum(xp.asarray(host))) for _ in range(2))
    np.testing.assert_allclose(first, np.cumsum(host, dtype=np.float64), rtol=4e-7)
    assert_same(first, second)


@each_dtype([xp.float32, xp.complex64])
def test_products_are_accurate(dtype):
    steps = np.random.default_rng(3).normal(0, 0.3, (2, 5000))
    host = np.exp(steps[0] + 1j * steps[1] if dtype in COMPLEXES else steps[0]).astype(dtype)
    np.testing.assert_allclose(xp.cumulative_prod(xp.asarray(host)), np.cumprod(host.astype(complex)), rtol=3e-5)


def test_special_values_stay_on_their_line():
    host = np.ones((5, 1501), np.float32)
    host[0, 700], host[1, 3], host[1, 1400], host[2], host[3, 9] = np.nan, np.inf, -np.inf, -0.0, 0
    with np.errstate(invalid="ignore"):
        assert_same(xp.cumulative_sum(xp.asarray(host), axis=1), np.cumsum(host, 1))
        assert_same(xp.cumulative_prod(xp.asarray(host), axis=1), np.cumprod(host, 1))


@each_dtype([xp.float32, xp.float64])
def test_products_overflow_only_where_the_result_does(dtype):
    info = np.finfo(dtype)
    growing = np.full(5000, 2.0**30, dtype)
    cases = [np.arange(5000), np.full(5000, 0.5), growing, [info.smallest_subnormal, *growing[:40]]]
    for case in cases:
        host = np.array(case, dtype)
        with np.errstate(over="ignore", under="ignore"):
            assert_same(xp.cumulative_prod(xp.asarray(host)), np.cumprod(host))


@pytest.mark.parametrize("shape", [(), (0,), (1,), (5,), (0, 3), (3, 0), (3, 4)], ids=str)
@pytest.mark.parametrize("include_initial", [False, True])
def test_small_and_empty(shape, include_initial):
    host = np.full(shape, 2, np.float32)
    for name in ("cumulative_sum", "cumulative_prod"):
        for axis in range(-len(shape), 0) if len(shape) > 1 else [None]:
            options = {"axis": axis, "include_initial": include_initial}
            assert_same(getattr(xp, name)(xp.asarray(host), **options), getattr(np, name)(host, **options))


def test_views_and_lazy_operands():
    host = np.arange(60, dtype=np.float32).reshape(6, 10)
    assert_same(xp.cumulative_sum(xp.asarray(host)[::-1, 1::2] + 1, axis=0), np.cumsum(host[::-1, 1::2] + 1, 0))
    assert_same(xp.cumulative_sum(xp.ones(7)), np.arange(1, 8, dtype=np.float32))


def test_a_new_length_compiles_nothing_and_a_short_scan_is_one_kernel():
    xp.evaluate(xp.cumulative_sum(xp.asarray(np.ones(5000, np.int32))))
    with counting() as change:
        xp.evaluate(xp.cumulative_sum(xp.asarray(np.ones(123, np.int32))))
    assert (change.compilations, change.dispatches) == (0, 1)


@pytest.mark.parametrize("shape", [(37, 2500), (11, 2501), (9000, 3), (5, 16_380)], ids=str)
def test_rows_of_a_few_tiles_take_one_kernel(shape):
    host = random_bits(xp.int32, shape[0] * shape[1]).reshape(shape)
    result = xp.astype(xp.cumulative_sum(xp.asarray(host) + 1, axis=1, dtype=xp.int32), xp.int8)
    assert len(xp.explain(result).kernels) == 1
    assert_same(result, np.cumsum(host + 1, 1, np.int32).astype(np.int8))


@each_dtype(ALL_DTYPES)
def test_diff(dtype):
    host = np.random.default_rng(4).integers(0, 5, 99).astype(dtype)
    assert_same(xp.diff(xp.asarray(host)), np.diff(host))


@pytest.mark.parametrize("n", [0, 1, 3, 9, 10**9])
@pytest.mark.parametrize("axis", [0, -1])
def test_diff_of_any_order_with_edges(n, axis):
    host = random_bits(xp.int32, 20).reshape(4, 5)
    x, steps = xp.asarray(host), min(n, 20)
    assert_same(xp.diff(x, n=n, axis=axis), np.diff(host, steps, axis))
    joined = np.concatenate([np.full_like(host.take([0], axis), 7, np.int64), host, host], axis)
    assert_same(xp.diff(x, n=n, axis=axis, prepend=7, append=x), np.diff(joined, steps, axis))


def test_results_are_copies():
    x = xp.asarray([5])
    results = [xp.cumulative_sum(x), xp.diff(x, n=0)]
    x[0] = 1
    assert [int(result[0]) for result in results] == [5, 5]


def test_errors():
    x = xp.ones((2, 3))
    with pytest.raises(ValueError, match="cumulative_sum needs an axis"):
        xp.cumulative_sum(x)
    with pytest.raises(IndexError, match="cumulative_prod"):
        xp.cumulative_prod(x, axis=2)
    with pytest.raises(ValueError, match="n=-1"):
        xp.diff(x, n=-1)
    with pytest.raises(ValueError, match="diff cannot join"):
        xp.diff(x, prepend=xp.ones((3, 1)))
    with pytest.raises(ValueError, match="diff"):
        xp.diff(x[0, 0])


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "axis"),
    [
        ("maximum", xp.float32, (3, 20_000), 1),
        ("minimum", xp.float64, (300, 5), 0),
        ("maximum", xp.int8, (7, 50), 1),
    ],
    ids=str,
)
def test_running_extremes_are_scans(name, dtype, shape, axis):
    host = (np.random.default_rng(0).standard_normal(shape) * 30).astype(dtype)
    if host.dtype.kind == "f":
        host[0], host[1, shape[1] // 2] = host[0] * 1e-42, np.nan
    got = getattr(xp, name).accumulate(xp.asarray(host), axis)
    assert xp.explain(got).kernels[-1].operations.count(f"scan {name}") == 1
    assert_same(got, getattr(np, name).accumulate(host, axis))

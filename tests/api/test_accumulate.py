"""The accumulating scatters under `ufunc.at`, `bincount` and the histograms."""

import math

import numpy as np
import pytest
from support import assert_same, counting, each_dtype, edge_values, new_device, random_bits

import gpuarray as xp
from gpuarray.core import atomics
from gpuarray.core.primitives.accumulate import scatter_fold, tally


def skewed_keys(size, count):
    """Runs of every length, and some keys that name no row."""
    keys = (np.random.default_rng(size).random(size) ** 4 * (count + 2)).astype(np.uint32)
    keys[3::50] = 2**32 - 1
    return keys


def check(op, x, keys, values):
    want, inside = x.astype(values.dtype), keys < len(x)
    with np.errstate(invalid="ignore"):
        getattr(np, op).at(want, keys[inside], values[inside])
    assert_same(scatter_fold(op, *map(xp.asarray, (x, keys, values))), want.astype(x.dtype))


@pytest.mark.parametrize("count", [0, 1, 3, 129, 4096, 4097, 70_000])
@pytest.mark.parametrize("size", [0, 1, 7, 40_003])
def test_tally(size, count):
    keys = skewed_keys(size, count)
    assert_same(tally(xp.asarray(keys), count), np.bincount(keys[keys < count], minlength=count).astype(np.uint32))


@pytest.fixture(params=["atomics", "sort"])
def either_way(request, monkeypatch):
    if request.param == "sort":
        monkeypatch.setattr(atomics, "folded", lambda *_: None)


@pytest.mark.parametrize("shape", [(1,), (16,), (300, 3), (50_000,), (900, 2, 2), (0,), (4, 0)], ids=str)
@pytest.mark.parametrize("size", [0, 1, 15, 16, 17, 9001])
def test_every_row_is_added_once(size, shape, either_way):
    generator = np.random.default_rng(1)
    x, values = (generator.integers(-99, 99, (rows, *shape[1:])).astype(np.float32) for rows in (shape[0], size))
    check("add", x, skewed_keys(size, shape[0]), values)


@pytest.mark.parametrize(
    ("op", "dtype", "working"),
    [("maximum", "f2", "f4"), ("minimum", "i8", "i8"), ("add", "c16", "c16"), ("add", "u1", "u4")],
)
def test_other_operations_and_dtypes(op, dtype, working):
    values = np.random.default_rng(2).integers(0, 250, 700).astype(working)
    check(op, np.full(40, 100, dtype), skewed_keys(700, 40), values)


def test_rows_keep_to_themselves(either_way):
    values, x = np.ones(600, np.float32), np.float32([0, 0, 0, -0.0, 1e-45])
    values[[199, 400]] = np.nan, np.inf
    check("add", x, np.arange(600, dtype=np.uint32) // 200, values)


def test_sums_are_accurate_and_the_same_on_every_run(either_way):
    keys, weights = np.arange(300_000) % 2, np.full(300_000, 0.1, np.float32)
    first, second = (np.asarray(xp.bincount(xp.asarray(keys), xp.asarray(weights))) for _ in range(2))
    assert_same(first, second)
    np.testing.assert_allclose(first, np.bincount(keys, weights), rtol=1e-6)


@pytest.mark.parametrize("count", [5, 20_000])
def test_long_integers_carry(count):
    check("add", random_bits(xp.int64, count, 1), skewed_keys(5000, count), random_bits(xp.int64, 5000))


@pytest.mark.parametrize(("op", "dtype"), [("minimum", "f4"), ("maximum", "f8"), ("maximum", "i4"), ("minimum", "u4")])
def test_extremes_of_all_pairs_of_edge_values(op, dtype):
    edges = edge_values(np.dtype(dtype))
    edges = edges[(edges != 0) | ~np.signbit(edges)]
    pairs = np.stack(np.meshgrid(edges, edges), axis=-1).reshape(-1)
    check(op, np.resize(edges[:-1], pairs.size // 2 + 99), np.arange(pairs.size, dtype=np.uint32) // 2, pairs)


@each_dtype([xp.float32, xp.float64])
def test_a_sum_of_two_floats_is_ieees(dtype):
    edges = edge_values(dtype)
    pairs = np.stack(np.meshgrid(edges, edges), axis=-1).reshape(-1)
    with np.errstate(over="ignore"):
        check("add", np.full(pairs.size // 2 + 2, -0.0, dtype), np.arange(pairs.size, dtype=np.uint32) // 2, pairs)


@each_dtype([xp.float32, xp.float64])
def test_each_sum_is_rounded_once_at_its_own_scale(dtype):
    generator, info = np.random.default_rng(3), np.finfo(dtype)
    keys = generator.integers(0, 2000, 30_000).astype(np.uint32)
    exponents = generator.integers(info.minexp, info.maxexp - 9, 2000)[keys] - generator.integers(0, 30, keys.size)
    values = np.ldexp(generator.standard_normal(keys.size), exponents).astype(dtype)
    want = np.array([math.fsum(values[keys == key].tolist()) for key in range(2000)], dtype)
    assert_same(scatter_fold("add", xp.zeros(2000, dtype=dtype), xp.asarray(keys), xp.asarray(values)), want)


def test_common_keys_among_many():
    generator = np.random.default_rng(7)
    keys, values = generator.zipf(1.3, 20_001).astype(np.uint32), generator.integers(-99, 99, 20_001)
    for op in ("add", "maximum"):
        check(op, np.ones(30_000, np.float32), keys, values.astype(np.float32))


def test_many_tiny_terms_count_beside_a_large_one():
    weights = np.full(2**18 + 1, 2.0**-40, np.float32)
    weights[77] = 1
    assert float(xp.bincount(xp.zeros(weights.size, dtype=xp.int32), xp.asarray(weights))[0]) == 1 + 2.0**-22


@pytest.mark.parametrize("shape", [(7,), (3000, 5)], ids=str)
def test_fast_math_adds_floats_in_one_pass(shape):
    keys, values = skewed_keys(9001, shape[0]), np.random.default_rng(4).integers(-99, 99, (9001, *shape[1:]))
    x, values = np.ones(shape, np.float32), values.astype(np.float32)
    with xp.fast_math():
        check("add", x, keys, values)
        total = scatter_fold("add", *map(xp.asarray, (x, keys, values)))
    assert len(xp.explain(total).kernels) == 1 or not total.device._engine.traits.float_atomics


def test_keys_and_values_are_computed_in_the_scatter():
    host = np.random.default_rng(5).integers(-999, 999, 5000).astype(np.int32)
    x, totals, want = xp.asarray(host), xp.asarray(np.ones(10, np.int32)), np.ones(10, np.int32)
    xp.add.at(totals, x * 3 % 10, x * x + 1)
    np.add.at(want, host * 3 % 10, host * host + 1)
    assert len(xp.explain(totals).kernels) == 1
    assert_same(totals, want)


@pytest.mark.parametrize("key", ["[:, i]", "[i[:, None], i]", "[2, i]", "[[1, 1, 0]]", "[::-2, None, 3]", "[i > 1]"])
def test_any_index_takes_one_scatter(key):
    want, picks = np.ones((6, 5), np.int32), np.array([0, 4, 4, -1, 2, 0])
    x = xp.asarray(want)
    xp.subtract.at(x, eval(f"s{key}", {"s": np.s_, "i": xp.asarray(picks)}), 3)
    np.subtract.at(want, eval(f"s{key}", {"s": np.s_, "i": picks}), 3)
    assert sum("scatter add" in kernel.operations for kernel in xp.explain(x).kernels) == 1
    assert_same(x, want)


def test_operands_may_read_the_array():
    host = np.random.default_rng(6).integers(0, 9000, 9000)
    x = xp.asarray(host)
    for _ in range(12):
        xp.add.at(x, x[::-1] % 9000, x)
        np.add.at(host, host[::-1] % 9000, host.copy())
        xp.evaluate(x)
    assert_same(x, host)


def test_a_checked_update_works_in_place_and_a_bad_one_changes_nothing():
    device, want = new_device(), np.zeros(100_000, np.int32)
    x = xp.asarray(want, device=device)
    xp.add.at(x, xp.asarray([5, -1, 5], device=device), 2)
    xp.evaluate(x)
    assert device._engine.pool.peak_bytes_in_use < 2 * x.nbytes
    xp.add.at(x, xp.asarray([5, 100_000], device=device), 2)
    with pytest.raises(IndexError):
        np.asarray(x)
    want[[5, -1]] = 4, 2
    assert_same(x, want)


def test_counting_takes_one_kernel_and_no_size_compiles_another():
    def evaluated(size, bins):
        x = xp.asarray(np.linspace(0, 1, size, dtype=np.float32))
        counts = xp.histogram(x, bins, (0, 1))[0]
        kernels = xp.explain(counts).kernels
        xp.evaluate(counts)
        return kernels

    assert len(evaluated(5000, 100)) <= 3  # the zeros, the count and its cast
    with counting() as change:
        evaluated(7000, 300)
    assert change.compilations == 0


@pytest.mark.parametrize("is_constant", [True, False])
def test_sorted_rows_take_one_pass_and_a_bad_index_changes_nothing(monkeypatch, is_constant):
    monkeypatch.setattr(atomics, "folded", lambda *_: None)
    want = np.full((9, 8), 2, np.float32) if is_constant else np.arange(72, dtype=np.float32).reshape(9, 8)
    keys, values = skewed_keys(300, 7).astype(np.int32), np.arange(2400, dtype=np.float32).reshape(300, 8)
    good, bad = (xp.full((9, 8), 2.0) if is_constant else xp.asarray(want) for _ in range(2))
    xp.add.at(bad, xp.asarray(keys + 4), xp.asarray(values))
    with pytest.raises(IndexError):
        np.asarray(bad)
    assert_same(bad, want)
    xp.add.at(good, xp.asarray(keys), xp.asarray(values))
    assert [kernel.operations for kernel in xp.explain(good).kernels if "float32[72]" in kernel.outputs] == [
        ("add ranges",)
    ]
    np.add.at(want, keys, values)
    assert_same(good, want)


def test_fast_math_keeps_the_edges_of_a_histogram():
    x = np.random.default_rng(0).standard_normal(1000, np.float32)
    with xp.fast_math():
        edges = xp.histogram(xp.asarray(x), 255)[1]
    assert_same(edges, np.histogram(x, 255)[1])

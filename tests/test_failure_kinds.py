"""Kinds of failure seen in comparable array libraries. "(NumPy rule)" marks what the standard leaves open."""

import math

import numpy as np

import gpuarray as xp

INF, NAN = math.inf, math.nan


def _same(x, want):
    got, want = np.asarray(x), np.asarray(want)
    assert got.shape == want.shape, (got.shape, want.shape)
    if not np.array_equal(got, want):  # cheap check first: some arrays are big
        np.testing.assert_array_equal(got, want)  # counts NaN as equal to NaN


def _close(x, want, rtol=1e-5, atol=0.0):
    got, want = np.asarray(x), np.asarray(want)
    assert got.shape == want.shape, (got.shape, want.shape)
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)


# Element-wise arithmetic


def test_tanh_large_input():
    """tanh levels off at +-1 where exp of the same input would overflow."""
    x = xp.asarray([15.0, 46.0, 95.0, 7e3, 2e38, INF], dtype=xp.float32)
    _close(xp.tanh(x), np.ones(6))
    _close(xp.tanh(-x), -np.ones(6))


def test_isnan_inside_fused_kernel():
    """NaN is detected whether it was loaded or arose in the same expression."""
    x = xp.asarray([6.0, NAN, INF, -2.5, NAN], dtype=xp.float32)
    _same(xp.where(xp.isnan(x), xp.full_like(x, -1.0), x), [6, -1, INF, -2.5, -1])
    _same(x != x, [False, True, False, False, True])
    _same(xp.isnan(x - x), [False, True, True, False, True])


def test_sin_cos_large_argument():
    """sin and cos stay accurate far outside [-pi, pi]."""
    host = np.array([900.25, -54321.5, 3e6, 7e8, -4e12, 6e33], dtype=np.float32)
    x = xp.asarray(host)
    _close(xp.sin(x), [math.sin(v) for v in host.tolist()], atol=1e-5)
    _close(xp.cos(x), [math.cos(v) for v in host.tolist()], atol=1e-5)


def test_integer_remainder_negative():
    """Integer % and // follow Python for every combination of signs."""
    tops = [-1, -11, 11, -11, -616, -2_000_000_011, 0]
    bottoms = [7, 3, -3, -3, 56, 1000, -5]
    for dtype in (xp.int32, xp.int64):
        a, b = xp.asarray(tops, dtype=dtype), xp.asarray(bottoms, dtype=dtype)
        _same(a % b, [p % q for p, q in zip(tops, bottoms, strict=True)])
        _same(a // b, [p // q for p, q in zip(tops, bottoms, strict=True)])


def test_infinite_scalar():
    """An infinite Python scalar works as an operand and as a fill value."""
    x = xp.asarray([0.25, -8.0, 3.0], dtype=xp.float32)
    _same(x * INF, [INF, -INF, INF])
    masked = xp.where(x > 0, xp.full_like(x, -INF), x)
    _same(masked, [-INF, -8.0, -INF])
    _same(xp.exp(masked) == 0, [True, False, True])


def test_fused_float16_cast_rounds():
    """A cast through float16 in mid-expression really rounds and overflows."""
    x = xp.asarray([2049.0, 2051.0, 1.0003, 9e4], dtype=xp.float32)
    back = xp.astype(xp.astype(x, xp.float16), xp.float32)
    _same(back + 1.0, [2049.0, 2053.0, 2.0, INF])


# Reductions, scans and sorting


def test_long_float32_sum():
    """Summing millions of float32 values does not drift like a running total."""
    host = np.full(3_000_001, 0.7, dtype=np.float32)
    x = xp.asarray(host)
    _close(xp.sum(x), float(host[0]) * host.size)
    _close(xp.mean(x), float(host[0]))


def test_sort_with_nan():
    """Sorting orders all the numbers and puts NaN after infinity (NumPy rule)."""
    numbers = [-INF, *range(-2500, 2500), INF]
    want = np.array([*numbers, NAN, -NAN, NAN], dtype=np.float32)
    shuffled = np.random.default_rng(0).permutation(want)
    x = xp.asarray(shuffled)
    _same(xp.sort(x), want)
    _same(shuffled[np.asarray(xp.argsort(x))], want)


# WebGPU limits


def test_many_input_buffers():
    """One expression may read more arrays than a shader can bind."""
    rows = np.arange(40 * 300, dtype=np.float32).reshape(40, 300)
    parts = [xp.asarray(row, copy=True) for row in rows]
    _same(sum(parts[1:], parts[0]), rows.sum(axis=0))
    _same(xp.concat(parts), rows.ravel())


def test_array_above_default_binding_size():
    """An array over 128 MiB can be read and written from end to end."""
    edge = 2**25  # float32 elements in 128 MiB
    host = np.zeros(edge + 1000, dtype=np.float32)
    host[[0, edge - 1, edge, -1]] = [1.0, 2.0, 4.0, 8.0]
    x = xp.asarray(host)
    del host
    x *= 3.0
    _same(x[edge - 2 : edge + 2], [0.0, 6.0, 12.0, 0.0])
    _same(xp.sum(x), 45.0)


def test_empty_arrays():
    """Zero-size arrays can be produced, broadcast, reduced and multiplied."""
    x = xp.asarray([2.0, 5.0, 9.0], dtype=xp.float32)
    _same(xp.nonzero(x > 100)[0], [])
    nothing = x[x > 100]
    _same(xp.exp(nothing) * x[:1], [])
    _same(xp.sum(nothing), 0.0)
    _same(xp.concat([nothing, x]), [2.0, 5.0, 9.0])
    _same(xp.reshape(nothing, (3, 0)) @ xp.reshape(nothing, (0, 2)), np.zeros((3, 2)))


# Views and mutation


def test_in_place_overlap():
    """An in-place update reads overlapping views as they were before it (NumPy rule)."""
    host = np.arange(301 * 301, dtype=np.int32).reshape(301, 301)
    m = xp.asarray(host, copy=True)
    m -= m.T
    _same(m, host - host.T)
    v = xp.asarray(host.ravel(), copy=True)
    v[1:] += v[:-1]
    _same(v, np.maximum(2 * host.ravel() - 1, 0))


def test_result_made_before_write():
    """A result keeps the values its input had when the expression was written."""
    for read_source_first in (False, True):
        x = xp.asarray([3, 5, 7, 9], dtype=xp.int32)
        doubled, total = x * 2, xp.sum(x)
        tail = x[2:]
        tail[...] = -1  # reaches x through the view (NumPy rule)
        checks = [(doubled, [6, 10, 14, 18]), (total, 24), (x, [3, 5, -1, -1])]
        for array, want in checks[::-1] if read_source_first else checks:
            _same(array, want)


# Long-running programs


def test_deep_graph():
    """Thousands of chained, unread operations can be evaluated or thrown away."""

    def chain():
        x = xp.asarray([0, 1, 2], dtype=xp.int32)
        for _ in range(1500):
            x = (x * 5 + 1) % 1009
        return x

    chain()  # dropped without being read
    want = [0, 1, 2]
    for _ in range(1500):
        want = [(v * 5 + 1) % 1009 for v in want]
    _same(chain(), want)

"""`ulp_distance` and `assert_within_ulp`."""

import numpy as np
import pytest
from numpy import inf, nan
from support import COMPLEXES, FLOATS, INTEGERS, each_dtype, random_bits

import gpuarray as xp
from gpuarray.testing import assert_within_ulp, ulp_distance

pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_distance_counts_the_values_between(dtype):
    a, b = (random_bits(dtype, 2000, seed) for seed in (1, 2))
    finite = np.isfinite(a) & np.isfinite(b)
    a, b, sign = a[finite], b[finite], 1 << (8 * dtype.itemsize - 1)
    ranks = [[sign - code if code & sign else code for code in x.view(f"u{dtype.itemsize}").tolist()] for x in (a, b)]
    assert ulp_distance(a, b).tolist() == [float(abs(m - n)) for m, n in zip(*ranks, strict=True)]


@each_dtype(FLOATS)
def test_neighbours_are_one_apart(dtype):
    info = xp.finfo(dtype)
    x = np.array([0, info.smallest_subnormal, info.smallest_normal, 1, -1, info.max], dtype)
    below = xp.asarray(np.nextafter(x, np.array(info.min, dtype)))
    assert_within_ulp(below, x, 1)
    assert_within_ulp(x, below, 1)
    with pytest.raises(AssertionError, match="6 of 6"):
        assert_within_ulp(below, xp.asarray(x), 0.99)


@pytest.mark.parametrize(
    ("actual", "expected", "distance"),
    [
        *[(0.0, -0.0, 0), (nan, nan, 0), (inf, inf, 0), (inf, 1e39, 0), (1, 1 + 2.0**-25, 0.25), (0, 2.0**-150, 0.5)],
        *[(nan, 1, inf), (1, nan, inf), (inf, -inf, inf), (inf, nan, inf), (inf, 3e38, inf), (3e38, inf, inf)],
    ],
)
def test_special_values_and_precise_references(actual, expected, distance):
    assert ulp_distance(np.float32(actual), expected) == distance


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_distances_do_not_wrap(dtype):
    info = np.iinfo(dtype)
    distance = ulp_distance(np.array([info.min, info.max], dtype), np.array([info.max, info.max - 1], dtype))
    assert distance.tolist() == [float(info.max - info.min), 1]


def test_booleans():
    assert ulp_distance(xp.asarray([True, False]), [True, True]).tolist() == [0, 1]


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_distances_are_normwise(dtype):
    eps = float(np.finfo(dtype).eps)
    actual = np.array([complex(1 + 3 * eps, 4 * eps), complex(inf, nan), complex(1, nan)], dtype)
    assert ulp_distance(actual, np.array([1, complex(inf, nan), 1], dtype)).tolist() == [5, 0, inf]


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_rank_zero_and_empty(shape):
    assert ulp_distance(xp.ones(shape), np.ones(shape)).shape == shape
    assert_within_ulp(xp.ones(shape), np.ones(shape), 0)


def test_the_message_shows_the_worst_first():
    expected = np.ones((2, 3), np.float16)
    actual = expected + np.array([[0, 5, 0], [4, 0, 9]], np.float16) / 1024
    with pytest.raises(AssertionError, match="2 of 6 float16 values are more than 4 ULP off") as caught:
        assert_within_ulp(xp.asarray(actual), expected)
    rows = [line.split() for line in str(caught.value).splitlines()[-2:]]
    assert rows == [["[1,", "2]", "1.0087890625", "1.0", "9"], ["[0,", "1]", "1.0048828125", "1.0", "5"]]


def test_bad_arguments():
    with pytest.raises(AssertionError, match="shape"):
        assert_within_ulp(np.ones(2), np.ones(1))
    with pytest.raises(ValueError, match="shape"):
        ulp_distance(np.ones(2), np.ones(1))
    with pytest.raises(TypeError, match="cannot be compared"):
        assert_within_ulp(np.ones(2, int), np.ones(2))
    with pytest.raises(ValueError, match="max_ulp"):
        assert_within_ulp(1.0, 2.0, nan)

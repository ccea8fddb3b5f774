"""xp.special against references of higher precision, and its special cases against SciPy."""

import mpmath
import numpy as np
import pytest
import references
import samples
import scipy.special
from support import FLOATS, assert_same, each_dtype, edge_values

import gpuarray as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BOUNDS = {"erf": 2, "erfc": 2.5, "ndtr": 2.5, "expit": 2, "logit": 1, "gammaln": 2, "xlogy": 2.5}
WIDE = [xp.float32, xp.float64]


def check(name, *hosts, bound=None):
    got = np.asarray(getattr(xp.special, name)(*map(xp.asarray, hosts)))
    assert got.dtype == hosts[0].dtype
    errors = references.errors(name, got, *hosts)
    at = errors.argmax()
    assert errors[at] <= (bound or BOUNDS[name]), f"{name}{tuple(x[at] for x in hosts)} gave {got[at]!r}"


def neighbours(centres, dtype, reach):
    codes = np.asarray(centres, dtype).view(f"i{dtype.itemsize}")
    return (codes[:, None] + np.arange(-reach, reach + 1, dtype=codes.dtype)).view(dtype).ravel()


@each_dtype([xp.bfloat16, xp.float16, *WIDE])
@pytest.mark.parametrize("name", xp.special.__all__)
def test_whole_range(name, dtype):
    check(name, *samples.real_operands(name, dtype, 2**11 if dtype == xp.float64 else 2**16))


@each_dtype(FLOATS)
def test_special_cases_are_scipys(dtype):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan]).astype(dtype)
    array = xp.asarray(x)
    results = {name: getattr(xp.special, name)(array) for name in BOUNDS if name != "xlogy"}
    xp.evaluate(*results.values())
    for name, result in results.items():
        assert_same(result, getattr(scipy.special, name)(x.astype(np.float64)).astype(dtype), x)


@each_dtype(WIDE)
@pytest.mark.parametrize(
    ("name", "operands", "results"),
    [
        ("logit", [0.5, 1, -1, 1.5], [0, np.inf, np.nan, np.nan]),
        ("gammaln", [1, 2, -1, -2, -23, -24, -1e30], [0, 0, *[np.inf] * 5]),
        ("erf", [6, -6, 1e30], [1, -1, 1]),
        ("erfc", [-6, 28, 1e30], [2, 0, 0]),
        ("ndtr", [9, -39, -1e30], [1, 0, 0]),
        ("expit", [40, 1e30, -750, -1e30], [1, 1, 0, 0]),
    ],
)
def test_exact_values(name, operands, results, dtype):
    assert_same(getattr(xp.special, name)(xp.asarray(operands, dtype=dtype)), np.array(results, dtype))


@each_dtype(WIDE)
def test_xlogy_is_zero_for_a_zero_factor(dtype):
    y = edge_values(dtype)
    for zero in (0.0, -0.0):
        assert_same(xp.special.xlogy(zero, xp.asarray(y)), np.where(np.isnan(y), y, 0), y)


@each_dtype(WIDE)
@pytest.mark.parametrize("name", ["erf", "erfc", "ndtr", "expit"])
def test_subnormal_results(name, dtype):
    references.require_long_double(dtype)
    info = np.finfo(dtype)
    sizes = np.geomspace(np.longdouble(info.smallest_subnormal) / 4, info.smallest_normal * 1024, 1000)
    logs = np.log(sizes).astype(np.float64)
    quantiles = scipy.special.ndtri_exp(logs)
    operands = {"erf": sizes, "erfc": -quantiles / np.sqrt(2), "ndtr": quantiles, "expit": logs}
    check(name, operands[name].astype(dtype))


@each_dtype(WIDE)
@pytest.mark.parametrize(
    ("name", "seams"),
    [("erf", [1, -1, 4, 6]), ("logit", [2.0**-60, 0.25, 0.5, 1]), ("gammaln", [-24, -0.5, 0.5, 1, 1.5, 2, 2.5])],
)
def test_around_zeros_and_changes_of_formula(name, seams, dtype):
    check(name, neighbours(seams, dtype, 64))


@each_dtype(WIDE)
def test_gammaln_at_its_negative_zeros(dtype):
    with mpmath.workprec(200):
        starts = [-2.457] + [-n + side / mpmath.factorial(n) for n in range(3, 20) for side in (1, -1)]
        zeros = [mpmath.findroot(lambda x: abs(mpmath.rgamma(x)) - 1, (x, x + mpmath.mpf(2) ** -90)) for x in starts]
    check("gammaln", neighbours([float(zero) for zero in zeros], dtype, 32), bound=4)


@each_dtype(WIDE)
def test_gammaln_overflows_only_where_it_must(dtype):
    top = mpmath.mpf(float(np.finfo(dtype).max))
    edge = top * mpmath.findroot(lambda share: mpmath.loggamma(share * top) / top - 1, (0.001, 0.02), solver="anderson")
    check("gammaln", neighbours([float(edge)], dtype, 16))


@pytest.mark.parametrize("name", ["erf", "erfc", "ndtr", "expit", "logit", "gammaln"])
def test_a_rare_neighbour_changes_no_result(name):
    """An operand that the quick code cannot handle sends its whole thread through the careful code."""
    x = samples.ordinary(np.random.default_rng(1), xp.float32, 4096)
    function, mixed = getattr(xp.special, name), x.copy()
    mixed[::4] = {"erfc": 9.5, "ndtr": -13.5, "expit": -100}.get(name, 1e-42)
    others = np.arange(x.size) % 4 > 0
    assert_same(np.asarray(function(xp.asarray(mixed)))[others], np.asarray(function(xp.asarray(x)))[others])


def test_integers_become_float32_and_complex_numbers_are_refused():
    assert_same(xp.special.gammaln(xp.asarray([1, 2])), np.zeros(2, np.float32))
    with pytest.raises(TypeError, match="erf does not take complex64"):
        xp.special.erf(xp.asarray([1j]))


def test_the_measure_of_error_notices_each_kind_of_fault():
    got = np.array([1 + 2**-22, 2**-148, -0.0, np.inf, np.finfo(np.float32).max, np.nan, 1, np.inf], np.float32)
    want = np.array([1, 2**-150, 0, 1e38, 1e39, 1, np.nan, 1e39])
    np.testing.assert_array_equal(references.ulp_errors(got, want), [2, 1.5, *[np.inf] * 5, 0])

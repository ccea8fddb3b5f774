"""Complex functions: exact ones against NumPy, the others against long double and the standard's special cases."""

import numpy as np
import pytest
import references
import samples
from numpy import inf, nan, pi
from samples import join
from support import COMPLEXES, assert_same, each_dtype, edge_values, operand_pairs

import gpuarray as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

#: Normwise, in eps.
BOUND = 4
#: For each part alone, in ULP.
PART_BOUND = 8
UNARY = "sqrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()  # noqa: SIM905


def run(name, *hosts):
    return np.asarray(getattr(xp, name)(*map(xp.asarray, hosts)))


def grid(values, dtype):
    values = np.asarray(values, np.finfo(dtype).dtype)
    return join(np.repeat(values, values.size), np.tile(values, values.size))


def all_pairs(z):
    return np.repeat(z, z.size), np.tile(z, z.size)


def assert_at_most(errors, bound, got, *hosts):
    at = errors.argmax()
    assert errors[at] <= bound, f"{[x[at] for x in hosts]} gave {got[at]!r}"


def assert_parts_close(got, want, *hosts):
    """Also compares NaN, infinities and the signs of zeros."""
    for part in (np.real, np.imag):
        assert_at_most(references.ulp_errors(part(got), part(want)), PART_BOUND, got, *hosts)


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("names", ["add subtract", "equal not_equal less less_equal greater minimum maximum"])
def test_exact_binary(names, dtype):
    a, b = operand_pairs(np.finfo(dtype).dtype, 1024)
    special = all_pairs(grid([0.0, -0.0, 1, -1, np.finfo(dtype).smallest_subnormal, inf, -inf, nan], dtype))
    hosts = np.concatenate([join(a, b), join(a, a), special[0]]), np.concatenate([join(b, a), join(a, b), special[1]])
    arrays = [xp.asarray(host) for host in hosts]
    results = {name: getattr(xp, name)(*arrays) for name in names.split()}
    xp.evaluate(*results.values())
    for name, result in results.items():
        assert_same(result, getattr(np, name)(*hosts), *hosts)


@each_dtype(COMPLEXES)
def test_exact_unary(dtype):
    z = grid(edge_values(np.finfo(dtype).dtype), dtype)
    array = xp.asarray(z)
    names = ["negative", "conj", "real", "imag", "round", "isnan", "isinf", "isfinite"]
    results = {name: getattr(xp, name)(array) for name in names}
    xp.evaluate(*results.values())
    for name, result in results.items():
        assert_same(result, getattr(np, name)(z), z)


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("name", [*UNARY, "abs", "sign", "multiply", "divide", "pow"])
def test_normwise_bound(name, dtype):
    hosts = samples.complex_operands(name, dtype, 2**13)
    got = run(name, *hosts)
    assert_at_most(references.errors(name, got, *hosts), BOUND, got, *hosts)


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("name", [name for name in UNARY if name not in ("expm1", "log1p")])
def test_each_part_is_accurate(name, dtype):
    """The grid has both sides of every branch cut, subnormal parts, and parts whose squares overflow."""
    edges = grid(edge_values(np.finfo(dtype).dtype), dtype)
    z = np.concatenate([edges[np.isfinite(edges)], *samples.complex_operands(name, dtype, 2**13)])
    assert_parts_close(run(name, z), references.exact(name, z), z)


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("name", ["expm1", "log1p"])
def test_each_part_is_accurate_near_zero(name, dtype):
    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.smallest_subnormal), 0.5, 40)
    z = grid([0, *sizes, *-sizes], dtype)
    z = z[abs(2 * abs(z.real) - z.imag**2) >= abs(z.real)]  # elsewhere the real part may cancel
    assert_parts_close(run(name, z), references.exact(name, z), z)


#: The standard's special cases, as operand parts and result parts. A string is a size whose sign is unspecified.
#: Each also holds for the conjugates, and for the negated operand of a function that is odd or even.
UNDEFINED = [(2, nan, nan, nan), (nan, 2, nan, nan), (nan, nan, nan, nan)]
LOG = [(2, inf, inf, pi / 2), (-inf, 2, inf, pi), (inf, 2, inf, 0), (-inf, inf, inf, 3 * pi / 4)]
LOG += [(inf, inf, inf, pi / 4), (inf, nan, inf, nan), (-inf, nan, inf, nan), (nan, inf, inf, nan)]
GROWING = [(2, inf, nan, nan), (inf, 0, inf, 0), (inf, 2, -inf, inf), (inf, inf, "inf", nan), (inf, nan, "inf", nan)]
SPECIAL_CASES = {
    "sqrt": [
        *[(0, 0, 0, 0), (-0.0, 0, 0, 0), (-inf, 2, 0, inf), (inf, 2, inf, 0), (-inf, nan, nan, "inf")],
        *[(inf, nan, inf, nan), *[(x, inf, inf, inf) for x in (0, -2, inf, -inf, nan)]],
    ],
    "exp": [
        *[*GROWING, (0, 0, 1, 0), (-0.0, 0, 1, 0), (-inf, 2, -0.0, 0), (-inf, inf, "0", "0"), (-inf, nan, "0", "0")],
        *[(nan, 0, nan, 0), (-1e30, inf, nan, nan), (1e30, nan, nan, nan)],
    ],
    "expm1": [
        *[*GROWING, (0, 0, 0, 0), (-0.0, 0, 0, 0), (-inf, 2, -1, 0), (-inf, inf, -1, "0"), (-inf, nan, -1, "0")],
        *[(nan, 0, nan, 0), (0, inf, nan, nan)],
    ],
    "log": [*LOG, (-0.0, 0, -inf, pi), (0, 0, -inf, 0), (1, nan, nan, nan), (1, inf, inf, pi / 2)],
    "log1p": [*LOG, (-1, 0, -inf, 0)],
    "sinh": [*GROWING, (0, 0, 0, 0), (0, inf, "0", nan), (0, nan, "0", nan), (nan, 0, nan, 0)],
    "cosh": [*GROWING, (0, 0, 1, 0), (0, inf, nan, "0"), (0, nan, nan, "0"), (inf, nan, inf, nan), (nan, 0, nan, "0")],
    "tanh": [
        *[(0, 0, 0, 0), (2, inf, nan, nan), (0, inf, 0, nan), (0, nan, 0, nan), (inf, 1, 1, 0), (inf, 2, 1, 0)],
        *[(inf, inf, 1, "0"), (inf, nan, 1, "0"), (nan, 0, nan, 0)],
    ],
    "acos": [
        *[(0, 0, pi / 2, -0.0), (-0.0, 0, pi / 2, -0.0), (0, nan, pi / 2, nan), (2, inf, pi / 2, -inf)],
        *[(-inf, 2, pi, -inf), (inf, 2, 0, -inf), (-inf, inf, 3 * pi / 4, -inf), (inf, inf, pi / 4, -inf)],
        *[(inf, nan, nan, "inf"), (-inf, nan, nan, "inf"), (nan, inf, nan, -inf), (nan, 0, nan, nan)],
    ],
    "acosh": [*LOG, (0, 0, 0, pi / 2), (-0.0, 0, 0, pi / 2), (0, nan, nan, str(pi / 2)), (0, inf, inf, pi / 2)],
    "asinh": [
        *[(0, 0, 0, 0), (2, inf, inf, pi / 2), (inf, 2, inf, 0), (inf, inf, inf, pi / 4), (nan, 0, nan, 0)],
        *[(nan, inf, "inf", nan), (inf, nan, inf, nan), (0, nan, nan, nan)],
    ],
    "atanh": [
        *[(0, 0, 0, 0), (0, nan, 0, nan), (1, 0, inf, 0), (2, inf, 0, pi / 2), (inf, 2, 0, pi / 2)],
        *[(inf, inf, 0, pi / 2), (inf, nan, 0, nan), (nan, inf, "0", pi / 2), (nan, 0, nan, nan)],
    ],
}
PARITY = {"sinh": -1, "cosh": 1, "tanh": -1, "asinh": -1, "atanh": -1}


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("name", SPECIAL_CASES)
def test_special_cases(name, dtype):
    rows = UNDEFINED + SPECIAL_CASES[name]
    table = np.array([[float(entry) for entry in row] for row in rows], np.finfo(dtype).dtype)
    unsigned = np.array([[isinstance(entry, str) for entry in row[2:]] for row in rows])
    symmetries = [(1, 1, 1, 1), (1, -1, 1, -1)]
    if name in PARITY:
        symmetries.append((-1, -1, PARITY[name], PARITY[name]))
    for signs in symmetries:
        cases = table * np.array(signs, table.dtype)
        z = join(cases[:, 0], cases[:, 1])
        got, want = run(name, z).view(table.dtype).reshape(-1, 2), cases[:, 2:]
        assert_same(np.where(unsigned, abs(got), got), np.where(unsigned, abs(want), want), np.repeat(z, 2))


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("name", ["sin", "cos", "tan", "asin", "atan"])
def test_circular_special_cases_follow_the_hyperbolic_ones(name, dtype):
    z = grid([0.0, -0.0, 1, -2, inf, -inf, nan], dtype)
    turned = run(f"{name}h", join(-z.imag, z.real))
    want = turned if name == "cos" else join(turned.imag, -turned.real)
    assert_same(run(name, z), want, z)


@each_dtype(COMPLEXES)
def test_special_cases_of_abs_and_sign(dtype):
    z = grid(edge_values(np.finfo(dtype).dtype), dtype)
    z = z[~np.isfinite(z) | (z.real == 0) | (z.imag == 0)]
    assert_same(run("abs", z), np.hypot(z.real, z.imag), z)
    assert_same(run("sign", z), np.where(np.isnan(z), complex(nan, nan), np.sign(z)), z)


@each_dtype(COMPLEXES)
@pytest.mark.parametrize("name", ["multiply", "divide"])
def test_zeros_infinities_and_nan_in_arithmetic_are_numpys(name, dtype):
    z, w = all_pairs(grid([0.0, -0.0, 2, -2, inf, -inf, nan], dtype))
    assert_same(run(name, z, w), getattr(np, name)(z, w), z, w)


@each_dtype(COMPLEXES)
def test_each_part_of_a_quotient_is_accurate(dtype):
    references.require_long_double(dtype)
    info = np.finfo(dtype)
    sizes = [3 * info.smallest_subnormal, -info.smallest_normal, 0.7 * info.eps, -1.3, info.max**0.5, info.max / 1.1]
    z, w = all_pairs(grid(sizes, dtype))
    a, b, c, d = (part.astype(np.longdouble) for part in (z.real, z.imag, w.real, w.imag))
    want, got = join(a * c + b * d, b * c - a * d) / (c * c + d * d), run("divide", z, w)
    regular = (want.real != 0) & (want.imag != 0)
    assert_parts_close(got[regular], want[regular], z[regular], w[regular])


@each_dtype(COMPLEXES)
def test_exact_results_are_met(dtype):
    z, w = all_pairs(grid([-7, -3, 1, 2, 5, 49], dtype))
    np.testing.assert_array_equal(run("divide", z * w, w), z)
    np.testing.assert_array_equal(run("sqrt", z * z), np.where(z.real < 0, -z, z))
    np.testing.assert_array_equal(run("log2", np.array([8, 2**-140], dtype)), [3, -140])
    np.testing.assert_array_equal(run("log10", np.array([1000, 1e10], dtype)), [3, 10])


@each_dtype(COMPLEXES)
def test_whole_powers_multiply(dtype):
    z = grid([-3, -1, 0, 1, 2], dtype)
    for exponent in range(11):
        np.testing.assert_array_equal(run("pow", z, np.full_like(z, exponent)), z**exponent)
    info = np.finfo(dtype)
    # The positive power of the last overflows.
    z = np.array([1j, 1 + 1j, 2.0 ** (info.maxexp // 2 + 2)], dtype)
    want = np.array([1j, -(1 + 1j) / 2**50, 2.0 ** -(info.maxexp + 4)], dtype)
    np.testing.assert_array_equal(run("pow", z, np.array([-99, -99, -2], dtype)), want)


@each_dtype(COMPLEXES)
def test_powers_of_zero_and_to_zero(dtype):
    z, w = all_pairs(grid([0.0, -0.0, 0.5, -2, inf, nan], dtype))
    z, w = (x[(z == 0) | (w == 0)] for x in (z, w))
    assert_same(run("pow", z, w), np.power(z, w), z, w)


@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "tanh", "asin"])
def test_a_rare_neighbour_changes_no_result(name):
    """An operand that the quick code cannot handle sends its whole thread through the careful code."""
    (z,) = samples.complex_operands(name, xp.complex64, 4096)
    mixed = z.copy()
    mixed[::2] = 1e-42 + 1e-42j
    assert_same(run(name, mixed)[1::2], run(name, z)[1::2], z[1::2])

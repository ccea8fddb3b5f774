"""The real transcendental functions: accuracy over the whole range, special cases and exact results."""

import math

import ml_dtypes
import mpmath
import numpy as np
import pytest
from support import assert_same, each_dtype, edge_values, random_bits

import gpuarray as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

WIDE = [xp.float32, xp.float64]
#: In ULP. The contract allows 4, but operators that compose these functions rely on less.
UNARY_BOUNDS = {
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "log2", "log10", "asin", "acos"], 1.25),
    **dict.fromkeys(["sinh", "cosh", "asinh", "acosh", "atanh"], 1.25),
    **dict.fromkeys(["sin", "cos", "atan", "tanh"], 1.5),
    "tan": 2,
}
BINARY_BOUNDS = {"atan2": 1.5, "hypot": 0.51, "pow": 1, "logaddexp": 4}
BOUNDS = UNARY_BOUNDS | BINARY_BOUNDS
MPMATH = {
    "log2": lambda x: mpmath.log(x, 2),
    "pow": mpmath.power,
    "logaddexp": lambda a, b: max(a, b) + mpmath.log1p(mpmath.exp(-abs(a - b))),
}


def compute(name, *hosts):
    return np.asarray(getattr(xp, name)(*map(xp.asarray, hosts)))


def reference(name, *hosts):
    """The true values as a float64, and what that leaves over as a fraction of it."""
    values = getattr(np, name)(*(host.astype(np.float64) for host in hosts))
    rests = np.zeros_like(values)
    if hosts[0].dtype == xp.float64:
        function = MPMATH.get(name) or getattr(mpmath, name)
        regular = np.all([np.isfinite(host) & (host != 0) for host in hosts], axis=0) & np.isfinite(values)
        with mpmath.workprec(160):
            for at in np.flatnonzero(regular):
                true = function(*(mpmath.mpf(float(host[at])) for host in hosts))
                values[at] = nearest = float(true)
                rests[at] = true / nearest - 1 if nearest else 0
    return values, rests


def ulp_errors(name, *hosts):
    """A wrong infinity, NaN or sign counts as infinitely far."""
    info, got = ml_dtypes.finfo(hosts[0].dtype), compute(name, *hosts).astype(np.float64)
    values, rests = reference(name, *hosts)
    rounded = values.astype(info.dtype).astype(np.float64)
    exponents = np.frexp(np.maximum(abs(values), float(info.smallest_normal)))[1] - 1 - info.nmant
    errors = abs(np.ldexp(got - values, -exponents) - np.ldexp(values, -exponents) * rests)
    errors = np.where(np.isfinite(rounded), errors, np.where(got == rounded, 0, np.inf))
    errors[np.isnan(got) | (np.signbit(got) != np.signbit(rounded))] = np.inf
    errors[np.isnan(got) & np.isnan(rounded)] = 0
    return errors


def assert_accurate(name, *hosts, bound=None):
    errors = ulp_errors(name, *hosts)
    excess = errors - (BOUNDS[name] if bound is None else bound)
    worst = excess.argmax()
    assert excess[worst] <= 0, f"{name}{tuple(host[worst] for host in hosts)} is {errors[worst]:.2f} ULP off"


def sample_count(dtype):
    """Fewer for float64, whose reference is slow."""
    return 400 if dtype == xp.float64 else 1 << 15


def log_of_max(dtype):
    return math.log(ml_dtypes.finfo(dtype).max)


def samples(dtype, seed=0):
    """Any bits, ordinary numbers, all sizes about 0 and 1, and the ends of the range of exp."""
    generator, count, top = np.random.default_rng(seed), sample_count(dtype), log_of_max(dtype)
    signs = generator.choice([-1, 1], count)
    groups = [
        random_bits(dtype, count, seed),
        generator.uniform(-1, 1, count),
        generator.uniform(-5, 5, count),
        generator.uniform(-top, top, count),
        signs * 2 ** generator.uniform(-60, 60, count),
        signs + generator.standard_normal(count) * 2 ** generator.uniform(-55, 0, count),
        signs * (top + generator.uniform(-3, 1, count)),
        -top * generator.uniform(0.95, 1.2, count),
    ]
    return generator.permutation(np.concatenate([group.astype(dtype) for group in groups]))


def all_pairs(values):
    return np.repeat(values, values.size), np.tile(values, values.size)


def operands(name, dtype):
    edges = edge_values(dtype)
    sides = all_pairs(edges) if name in BINARY_BOUNDS else [edges]
    return [np.concatenate([side, samples(dtype, seed)]) for seed, side in enumerate(sides)]


@each_dtype(WIDE)
@pytest.mark.parametrize("name", BOUNDS)
def test_accuracy(name, dtype):
    assert_accurate(name, *operands(name, dtype))


@each_dtype([xp.float16, xp.bfloat16])
@pytest.mark.parametrize("name", BOUNDS)
def test_every_16_bit_value(name, dtype):
    """The float32 result is rounded again, which adds little to half an ULP."""
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    partners = [np.random.default_rng(0).permutation(every)] if name in BINARY_BOUNDS else []
    assert_accurate(name, every, *partners, bound=0.501)


@each_dtype(WIDE)
@pytest.mark.parametrize("name", BOUNDS)
def test_a_neighbour_on_the_careful_path_changes_nothing(name, dtype):
    """The root of the largest number sends its thread, with all that the kernel computes, down the careful path."""
    hosts = operands(name, dtype)
    # Like values share a thread, so that most threads stay quick when left alone.
    order = np.lexsort([np.frexp(host)[1] for host in hosts])
    hosts = [host[order] for host in hosts]
    results = []
    for radicand in (1, np.finfo(dtype).max):
        roots = xp.sqrt(xp.asarray(np.resize(np.array([1, radicand], dtype), order.size)))
        result = xp.where(roots > 0, getattr(xp, name)(*map(xp.asarray, hosts)), roots)
        may_redo = ["redo" in kernel.source for kernel in xp.explain(result).kernels]
        has_quick_path = dtype == xp.float32 or result.device._engine.traits.float64
        assert may_redo == [True] if has_quick_path else not any(may_redo)
        results.append(np.asarray(result))
    assert_same(*results, *hosts)


INF, NAN, PI = math.inf, math.nan, math.pi
SPECIAL_INPUTS = [0.0, -0.0, INF, -INF, NAN]
UNARY_SPECIAL_CASES = {
    "exp": [1, 1, INF, 0, NAN],
    "expm1": [0, -0.0, INF, -1, NAN],
    **{name: [-INF, -INF, INF, NAN, NAN] for name in ("log", "log2", "log10")},
    "log1p": [0, -0.0, INF, NAN, NAN],
    **{name: [0, -0.0, NAN, NAN, NAN] for name in ("sin", "tan", "asin", "atanh")},
    "cos": [1, 1, NAN, NAN, NAN],
    "acos": [PI / 2, PI / 2, NAN, NAN, NAN],
    "atan": [0, -0.0, PI / 2, -PI / 2, NAN],
    **{name: [0, -0.0, INF, -INF, NAN] for name in ("sinh", "asinh")},
    "cosh": [1, 1, INF, INF, NAN],
    "tanh": [0, -0.0, 1, -1, NAN],
    "acosh": [NAN, NAN, INF, NAN, NAN],
}
#: The operands, then the result.
OTHER_SPECIAL_CASES = {
    **{name: [(1, 0), (-1, NAN)] for name in ("log", "log2", "log10")},
    "log1p": [(-1, -INF), (-1.5, NAN)],
    "asin": [(1, PI / 2), (-1, -PI / 2), (1.5, NAN)],
    "acos": [(1, 0), (-1, PI), (-1.5, NAN)],
    "atan": [(1, PI / 4), (-1, -PI / 4)],
    "acosh": [(1, 0), (0.5, NAN), (-2, NAN)],
    "atanh": [(1, INF), (-1, -INF), (1.5, NAN)],
    "atan2": [
        *[(0, 0, 0), (-0.0, 0, -0.0), (0, -0.0, PI), (-0.0, -0.0, -PI), (0, -1, PI), (-0.0, 1, -0.0)],
        *[(1, 0, PI / 2), (-1, -0.0, -PI / 2), (1, INF, 0), (-1, -INF, -PI), (INF, -1, PI / 2)],
        *[(INF, INF, PI / 4), (-INF, -INF, -3 * PI / 4), (NAN, 0, NAN), (INF, NAN, NAN)],
    ],
    "hypot": [(INF, NAN, INF), (NAN, -INF, INF), (NAN, 0, NAN), (-0.0, -0.0, 0), (-3, 0, 3), (-5, 12, 13)],
    "pow": [
        *[(NAN, 0, 1), (NAN, -0.0, 1), (1, NAN, 1), (1, INF, 1), (-1, INF, 1), (-1, -INF, 1), (2, NAN, NAN)],
        *[(2, INF, INF), (-2, -INF, 0), (-0.5, INF, 0), (0.5, -INF, INF), (-2, 0.5, NAN), (-2, 3, -8), (-2, -2, 0.25)],
        *[(INF, 0.5, INF), (INF, -1, 0), (-INF, 3, -INF), (-INF, 0.5, INF), (-INF, -3, -0.0), (-INF, -2, 0)],
        *[(0, 3, 0), (0, -3, INF), (-0.0, 3, -0.0), (-0.0, 0.5, 0), (-0.0, -3, -INF), (-0.0, -2, INF)],
    ],
    "logaddexp": [(INF, INF, INF), (INF, -INF, INF), (-INF, -INF, -INF), (-INF, 2, 2), (NAN, INF, NAN), (1, NAN, NAN)],
}


@each_dtype(WIDE)
@pytest.mark.parametrize("name", BOUNDS)
def test_special_cases(name, dtype):
    rows = list(zip(SPECIAL_INPUTS, UNARY_SPECIAL_CASES[name], strict=True)) if name in UNARY_BOUNDS else []
    *hosts, want = np.array(rows + OTHER_SPECIAL_CASES.get(name, []), dtype).T.copy()
    assert_same(compute(name, *hosts), want, *hosts)


@each_dtype(WIDE)
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_next_to_multiples_of_a_right_angle(name, dtype):
    """The continued fraction of 2**e / (pi/2) gives the floats of each exponent that come nearest to one."""
    info, angles = np.finfo(dtype), []
    with mpmath.workprec(info.maxexp + 300):
        for exponent in {
            *range(-info.nmant, 0),
            *np.linspace(0, info.maxexp - info.nmant - 1, 100, dtype=int).tolist(),
        }:
            rest, previous, best = mpmath.frac(mpmath.ldexp(2 / mpmath.pi, exponent)), 0, 1
            while (following := int(1 / rest) * best + previous) < 2 ** (info.nmant + 1):
                rest, previous, best = mpmath.frac(1 / rest), best, following
            angles += [math.ldexp(best, exponent), -math.ldexp(previous, exponent)]
    multiples = np.random.default_rng(0).integers(1, 1 << 18, sample_count(dtype)) * (PI / 2)
    assert_accurate(name, np.concatenate([angles, multiples]).astype(dtype))


@each_dtype(WIDE)
def test_powers_over_the_whole_range_of_results(dtype):
    generator, count, top = np.random.default_rng(0), sample_count(dtype), log_of_max(dtype)
    near_one = 1 + generator.standard_normal(count) * 2 ** generator.uniform(-50, -3, count)
    bases = np.concatenate([generator.uniform(0.5, 2, count), near_one, abs(random_bits(dtype, count))]).astype(dtype)
    exponents = (generator.uniform(-1.2 * top, 1.01 * top, bases.size) / np.log(bases)).astype(dtype)
    assert_accurate("pow", bases, exponents)
    assert_accurate("pow", -bases, np.round(exponents))


@each_dtype(WIDE)
def test_representable_results_are_exact(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    twos, exponents = np.ldexp(dtype.type(1), exponents), exponents.astype(dtype)
    assert_same(compute("log2", twos), exponents, twos)
    assert_same(compute("pow", np.full_like(twos, 2), exponents), twos, exponents)
    tens, exponents = np.array([(10**n, n) for n in range(23) if 5**n < 2 ** (info.nmant + 1)], dtype).T.copy()
    assert_same(compute("log10", tens), exponents, tens)
    assert_same(compute("pow", np.full_like(tens, 10), exponents), tens, exponents)
    rows = [(b, n, b**n) for b in range(-99, 100) for n in range(40) if abs(b**n) < 2 ** (info.nmant + 1)]
    bases, exponents, powers = np.array(rows, dtype).T.copy()
    assert_same(compute("pow", bases, exponents), powers, bases, exponents)
    x = random_bits(dtype, 1 << 16)
    assert_same(compute("pow", x, np.ones_like(x)), x, x)


@each_dtype(WIDE)
@pytest.mark.parametrize("name", ["hypot", "atan2", "logaddexp"])
def test_operands_of_like_size(name, dtype):
    x = samples(dtype)
    assert_accurate(name, x, (x * np.random.default_rng(1).uniform(-2, 2, x.size)).astype(dtype))


@each_dtype(WIDE)
def test_logaddexp_of_probabilities_that_sum_to_nearly_one(dtype):
    """Past the cancellation that twice the precision can absorb, the stated absolute bound takes over."""
    generator, count, info = np.random.default_rng(0), 4 * sample_count(dtype), np.finfo(dtype)
    log_p = -math.log(2) - generator.random(count) ** 4 * log_of_max(dtype) * 1.15
    offsets = generator.standard_normal(count) * 2 ** generator.uniform(-info.nmant - 8, 0, count)
    top, bottom = np.log1p(-np.exp(log_p)).astype(dtype), (log_p + offsets).astype(dtype)
    values, _ = reference("logaddexp", top, bottom)
    cancellation = np.nan_to_num(abs(top.astype(np.float64) / values))
    assert_accurate("logaddexp", top, bottom, bound=4 * np.maximum(1, 2 * cancellation * float(info.eps)))


@each_dtype([xp.float32, xp.float64])
@pytest.mark.parametrize("name", ["logaddexp", "hypot", "atan2", "pow", "remainder", "divide", "subtract"])
def test_one_array_as_both_operands(name, dtype):
    host, function = edge_values(dtype), getattr(xp, name)
    x = xp.asarray(host)
    assert_same(function(x, x), function(x, xp.asarray(host)), host)

"""The judge is judged: its references against mpmath, and its bounds against right and slightly wrong results."""

import decimal
import itertools
from decimal import Decimal

import mpmath
import numpy as np
import pytest
from numpy import inf, nan
from support import ALL_DTYPES

import gpuarray as xp
from gpuarray.testing.oracle import MODEL, dtypes, precise, precise_complex
from gpuarray.testing.oracle.precise_complex import Point

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REFERENCES = {
    "pow": mpmath.power,
    "log2": lambda x: mpmath.log(x, 2),
    "logaddexp": lambda x, y: max(x, y) + mpmath.log1p(mpmath.exp(-abs(x - y))),
    "ndtr": mpmath.ncdf,
    "expit": mpmath.sigmoid,
    "logit": lambda x: mpmath.log(x / (1 - x)),
    "gammaln": lambda x: mpmath.loggamma(x).real,
    "xlogy": lambda x, y: x * mpmath.log(y),
    "multiply": lambda z, w: z * w,
    "divide": lambda z, w: z / w,
    "square": lambda z: z * z,
    "reciprocal": lambda z: 1 / z,
}
BINARY = {"atan2", "hypot", "pow", "logaddexp", "xlogy", "multiply", "divide"}
SIZES = [5e-324, 3e-19, 1e-5, 0.3, 0.5 + 2**-53, 1 - 2**-53, 1 + 2**-52, np.pi / 2, 2.4570247382208006, 4.9, 5.1, 26.5]


def assert_precise(got, want, operands):
    assert abs(got - want) <= abs(want) * mpmath.mpf(10) ** -28, operands


@pytest.mark.parametrize("name", precise.FUNCTIONS)
def test_real_references(name):
    sizes = SIZES + [1.7e308, 6381956970095103 * 2.0**797] * (name in ("sin", "cos", "tan", "atan", "log", "asinh"))
    reference, checked = REFERENCES.get(name) or getattr(mpmath, name), 0
    with decimal.localcontext(precise.CONTEXT), mpmath.workprec(300):
        for operands in itertools.product(sizes + [-size for size in sizes], repeat=1 + (name in BINARY)):
            want = reference(*map(mpmath.mpf, operands))
            if isinstance(want, mpmath.mpf) and 1e-323 < abs(want) < 1e308:
                assert_precise(mpmath.mpf(str(precise.FUNCTIONS[name](*map(Decimal, operands)))), want, operands)
                checked += 1
    assert checked >= 5


@pytest.mark.parametrize("name", precise_complex.FUNCTIONS)
def test_complex_references(name):
    parts = [-2.5, 0.3] if name in BINARY else [-30.0, -1.0, -1e-30, 1e-25, 0.3, 1 + 2**-52]
    points = list(itertools.starmap(complex, itertools.product(parts, repeat=2)))
    with decimal.localcontext(precise.CONTEXT), mpmath.workprec(400):
        for operands in itertools.product(points, repeat=1 + (name in BINARY)):
            want = (REFERENCES.get(name) or getattr(mpmath, name))(*map(mpmath.mpc, operands))
            got = precise_complex.FUNCTIONS[name](*map(Point.of, operands))
            assert_precise(mpmath.mpc(*map(str, got)), want, operands)


def test_promotion_agrees_with_the_library():
    for first, second in itertools.product(ALL_DTYPES, [*ALL_DTYPES, True, 1, 1.0, 1j]):
        operands = np.empty(0, first), np.empty(0, second) if isinstance(second, np.dtype) else second
        if {first.kind, getattr(second, "kind", "")} == {"i", "u"} and xp.uint64 in (first, second):
            with pytest.raises(TypeError):
                dtypes.result_type(*operands)
        else:
            assert dtypes.result_type(*operands) == xp.result_type(first, second), (first, second)


def accepts(expectation, values):
    return expectation.complaint(np.array(values, expectation.dtype).reshape(expectation.shape)) is None


def single(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("dtype", [xp.bfloat16, xp.float16, xp.float32, xp.float64], ids=str)
def test_four_ulp_pass_and_five_do_not(dtype):
    expectation, step = MODEL.hypot(np.array([3], dtype), 4), 4 * xp.finfo(dtype).eps
    assert [accepts(expectation, 5 + n * step) for n in (-5, -4, 4, 5)] == [False, True, True, False]


@pytest.mark.parametrize(
    ("expectation", "right", "wrong"),
    [
        (lambda: MODEL.sin(single(-0.0)), [-0.0], [0.0, -1e-45, nan]),
        (lambda: MODEL.exp(single(100)), [inf], [3.4e38, -inf, nan]),
        (lambda: MODEL.exp(single(-100)), [3.8e-44], [0.0]),
        (lambda: MODEL.exp(np.array([10], xp.float8_e4m3fn)), [nan], [448]),
        (lambda: MODEL.log(single(-1)), [nan], [0.0, -inf]),
        (lambda: MODEL.pow(single(-inf), single(0.5)), [inf], [nan]),
        (lambda: MODEL.pow(single(-inf), 0.5), [nan], [inf]),
        (lambda: MODEL.multiply(single(1e-30), 1e-10), [1e-40], [0.0]),
        (lambda: MODEL.add(single(-0.0), -0.0), [-0.0], [0.0]),
        (lambda: MODEL.minimum(single(0.0), -0.0), [0.0, -0.0], [1e-45]),
        (lambda: MODEL.minimum(single(0.0), 0.0), [0.0], [-0.0]),
        (lambda: MODEL.max(single(-0.0, -1)), [-0.0], [0.0]),
        (lambda: MODEL.sqrt(np.array([complex(-4, -0.0)], xp.complex64)), [-2j, 9e-7 - 2j], [2j, 1e-6 - 2j, nan]),
        (lambda: MODEL.sum(single(1, 2**-24, 2**-24)), [1, 1 + 2**-23], [1 + 2**-21, inf]),
        (lambda: MODEL.sum(single(1e-40, 1e-40)), [0, 2e-40], [1e-36]),
        (lambda: MODEL.sum(single(3e38, 3e38, -3e38)), [3e38, inf], [0]),
        (lambda: MODEL.sum(single(inf, 1)), [inf], [nan, -inf, 3e38]),
        (lambda: MODEL.sum(np.ones(4097, xp.float16)), [4096], [2048, 4100]),
        (lambda: MODEL.prod(single(3, 5)), [15], [15.00001, inf]),
        (lambda: MODEL.var(single(4096, 4097, 4098), correction=1), [1], [0, 1.0001]),
        (lambda: MODEL.matmul(single([1, 2]), single([3], [4])), [11], [11.00002, nan]),
    ],
)
def test_what_is_accepted(expectation, right, wrong):
    assert [accepts(expectation(), value) for value in right + wrong] == [True] * len(right) + [False] * len(wrong)


def test_a_pairwise_sum_passes_and_a_running_one_does_not():
    host = np.full(20_000, 0.1, np.float32)
    assert accepts(MODEL.sum(host), np.sum(host))
    assert not accepts(MODEL.sum(host), np.cumsum(host)[-1])

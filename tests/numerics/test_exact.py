"""The functions that owe NumPy's very bits, in every real dtype."""

import ml_dtypes
import numpy as np
import pytest
from support import ALL_DTYPES, COMPLEXES, FLOATS, INTEGERS, assert_same, each_dtype, operand_pairs

import gpuarray as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COMPARISONS = "equal not_equal less less_equal greater greater_equal minimum maximum"
LOGIC = "logical_and logical_or logical_xor"
BITWISE = "bitwise_and bitwise_or bitwise_xor"


def check(names, *hosts):
    """Evaluates the functions together, which compiles one kernel for them all."""
    arrays = [xp.asarray(host) for host in hosts]
    results = {name: getattr(xp, name)(*arrays) for name in names.split()}
    xp.evaluate(*results.values())
    for name, result in results.items():
        try:
            assert_same(result, getattr(np, name)(*hosts), *hosts)
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None


@each_dtype(FLOATS)
@pytest.mark.parametrize("names", ["add subtract", "multiply", "divide", COMPARISONS, "copysign"])
def test_binary_floats(names, dtype):
    check(names, *operand_pairs(dtype))


@each_dtype(FLOATS)
def test_nextafter(dtype):
    a, b = operand_pairs(dtype)
    # Between zeros the standard asks for the second, as NumPy gives in all but float16.
    assert_same(xp.nextafter(xp.asarray(a), xp.asarray(b)), np.where(a == b, b, np.nextafter(a, b)), a, b)


@each_dtype(FLOATS)
def test_float_remainder_and_floor_divide(dtype):
    hosts = operand_pairs(dtype)
    a, b = map(xp.asarray, hosts)
    results = a % b, a // b
    xp.evaluate(*results)
    wide = [host.astype(np.float32) if dtype.itemsize < 4 else host for host in hosts]
    for result, function in zip(results, (np.remainder, np.floor_divide), strict=True):
        assert_same(result, function(*wide).astype(dtype), *hosts)


@each_dtype(FLOATS)
@pytest.mark.parametrize(
    "names", ["sqrt", "square reciprocal", "abs negative floor ceil trunc isnan isinf isfinite signbit logical_not"]
)
def test_unary_floats(names, dtype):
    check(names, np.concatenate(operand_pairs(dtype)))


@each_dtype(FLOATS)
def test_round_and_sign(dtype):
    host = np.concatenate(operand_pairs(dtype))
    x, wide = xp.asarray(host), host.astype(np.float64)
    assert_same(xp.round(x), np.rint(wide).astype(dtype), host)
    assert_same(xp.sign(x), np.sign(wide).astype(dtype), host)


@each_dtype([xp.float32, xp.float64])
def test_quotients_and_roots_next_to_a_tie(dtype):
    """Significands near all ones and near one are where refined estimates round the wrong way."""
    steps = np.arange(128) * np.finfo(dtype).eps
    near = np.concatenate([1 + steps, 2 - steps, 1.5 + steps, 4 - 2 * steps]).astype(dtype)
    check("divide", np.repeat(near, near.size), np.tile(near, near.size))
    check("sqrt", near)


def test_the_root_of_every_float32_significand():
    check("sqrt", np.arange(0x3F800000, 0x40800000, dtype=np.uint32).view(np.float32))


def test_the_hardest_float32_quotients_of_every_odd_divisor():
    """A quotient is nearest a tie when the dividend, shifted up, is 1 away from a multiple of the divisor."""
    divisors, dividends = np.arange(2**23 + 1, 2**24, 2, dtype=np.int32), np.int32(1)
    for shift in range(1, 26):
        dividends = (dividends + (dividends & 1) * divisors) >> 1
        if shift >= 24:
            for hard in (dividends, divisors - dividends):
                whole = np.where(hard + divisors < 2**24, hard + divisors, hard)
                check("divide", whole.astype(np.float32), divisors.astype(np.float32))
    check("reciprocal", np.arange(2**23, 2**24, dtype=np.float32))


@each_dtype(INTEGERS)
def test_integers(dtype):
    a, b = operand_pairs(dtype)
    check(f"add subtract multiply {COMPARISONS} {BITWISE} bitwise_left_shift bitwise_right_shift", a, b)
    check("floor_divide remainder", a, b)
    check("pow", a, np.maximum(b, 0))
    check("abs negative sign square bitwise_invert floor round isnan isfinite", a)


def test_negative_integer_powers():
    assert_same(xp.asarray([1, -1, -1, 2, -7]) ** xp.asarray([-5, -2, -3, -1, -2]), [1, 1, -1, 0, 0])
    with pytest.raises(ValueError, match="negative power"):
        xp.asarray([2]) ** -1


def test_booleans():
    check(f"add multiply {COMPARISONS} {LOGIC} {BITWISE}", *operand_pairs(xp.bool))
    check("logical_not bitwise_invert abs", operand_pairs(xp.bool)[0])


def saturated(host, dtype):
    limits = np.iinfo(dtype)
    whole = [0 if x != x else min(max(x, limits.min), limits.max) for x in host.astype(np.float64).tolist()]
    return np.array([int(x) for x in whole], dtype)


def rounded_once(host, dtype):
    """Through float64 rounded to odd, and then in integers, so that no library's double rounding is the reference."""
    wide = host.astype(np.float64)
    if host.dtype in INTEGERS:
        excess = [max(abs(n).bit_length() - 53, 0) for n in host.tolist()]
        odd = [(abs(n) >> e | bool(abs(n) % 2**e)) << e for n, e in zip(host.tolist(), excess, strict=True)]
        wide = np.copysign(np.array(odd, np.float64), wide)
    info = ml_dtypes.finfo(dtype)
    spacing = np.maximum(np.ldexp(float(info.eps), np.frexp(wide)[1] - 1), float(info.smallest_subnormal))
    return (np.rint(wide / spacing) * spacing).astype(dtype)


@each_dtype([xp.bool, *INTEGERS, *FLOATS], "source")
def test_casts(source):
    host = np.concatenate(operand_pairs(source, 512))
    if source.itemsize >= 4 and source != xp.uint32:
        # Just past a tie of each narrower float, by less than float32 or float64 can see.
        ties = [2**60 + 2 ** (60 - bits) + step for bits in (3, 4, 8, 11, 24, 53) for step in (0, 1, 256)]
        ties = np.array(ties) / 2**60 if source in FLOATS else np.array(ties) >> (64 - 8 * source.itemsize) | 1
        host = np.concatenate([host, ties.astype(source)])
    x = xp.asarray(host)
    results = [xp.astype(x, target) for target in ALL_DTYPES]
    xp.evaluate(*results)
    for result in results:
        target = result.dtype
        if source in FLOATS and target in INTEGERS:
            want = saturated(host, target)
        elif target in FLOATS and target.itemsize < 4:
            want = rounded_once(host, target)
        else:
            want = (host.astype(np.float32) if source in FLOATS[:4] else host).astype(target)
        assert_same(result, want, host)


@each_dtype(COMPLEXES, "source")
def test_complex_casts(source):
    host = np.stack(operand_pairs(xp.finfo(source).dtype, 512), axis=1).view(source)[:, 0]
    for target in [xp.bool, *COMPLEXES]:
        assert_same(xp.astype(xp.asarray(host), target), host.astype(target), host)
    with pytest.raises(TypeError, match="real part"):
        xp.astype(xp.asarray(host), xp.float32)


CHAINS = {
    "cancellation": lambda m, a, b: (a + b) - a,
    "no contraction": lambda m, a, b: a * b + a * a - b,
    "no folding": lambda m, a, b: (a - a) + (b + -b),
    "no folding of equal results": lambda m, a, b: (a * a - a * a) + (abs(b) - abs(b)),
    "no folding of products": lambda m, a, b: b * 0.0 + a / a,
    "no reciprocal": lambda m, a, b: a / 3 / b * 3,
    "sums then product": lambda m, a, b: (a + b - 1 + 1) * (a - b) * b,
    "self comparison": lambda m, a, b: m.where((a == a) & (b <= b) & ~(a < b), a, -b),
    "select is not min": lambda m, a, b: m.where(a < b, a, b) * 0.5,
    "root": lambda m, a, b: m.sqrt(a * a + b * b) / m.abs(a - b),
    "through half": lambda m, a, b: m.astype(m.astype(a, m.float16), a.dtype) + b,
}


@each_dtype([xp.float16, xp.float32, xp.float64])
@pytest.mark.parametrize("chain", CHAINS)
def test_fused_chains_round_every_step(chain, dtype):
    hosts = operand_pairs(dtype)
    result = CHAINS[chain](xp, *map(xp.asarray, hosts))
    assert len(xp.explain(result).kernels) == 1
    assert_same(result, CHAINS[chain](np, *hosts), *hosts)


@pytest.mark.parametrize("scalar", [0.0, -0.0, 1.0, 1e-42, 1e-30, 3e38, 1e39, np.inf, np.nan])
def test_scalars_are_as_exact_as_arrays(scalar):
    host = operand_pairs(xp.float32, 512)[0]
    x, same = xp.asarray(host), np.float32(scalar)
    results = x * scalar, x + scalar, scalar / x, x > scalar
    xp.evaluate(*results)
    for result, want in zip(results, (host * same, host + same, same / host, host > same), strict=True):
        assert_same(result, want, host)

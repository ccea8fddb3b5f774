"""Ufuncs, their methods and the other elementwise functions. Each line runs with `np` as NumPy and as gpuarray."""

import inspect
import math
import pickle
import random

import mpmath
import numpy as np
import pytest
from support import assert_same, edge_values

import gpuarray as xp

T = 1_700_000_000  # a time stamp: exact in int64, not in float32
ARRAYS = {
    "x": np.float32([[1.5, -2, 3, 0.25], [4, 0.5, -6, 8], [-1, 2, 5, 7]]),
    "v": np.float32([2.5, -1, 0, 7]),
    "e": np.float32([np.nan, np.inf, -np.inf, -0.0]),
    "i": np.int32([12, -18, 0, 7]),
    "t": np.int64([T + 1, T + 60, -T, T]),
    "u": np.uint64([2**63 + 5, 1, 2**64 - 1, T]),
    "b": np.uint8([200, 100, 3, 0]),
    "z": np.complex64([1 + 2j, -3j, 4, 0]),
    "m": np.array([True, False, True, True]),
}
#: These always run. A line that starts with "+" needs `--sweep`.
CASES = """
    t > 1.7e9, t == 1.7e9, T + 0.5 < t, t <= T + 0.5, t != 0.5, b >= 99.5, m > 0.5, t < np.inf, b < -1
    u < t, t < u, u == t, u >= i
    t > v + T, np.equal(t, [T + 1.0, 0, 0, 0]), v + T == numpy.int64(T + 1), np.less(1.0, 1 + 1e-12)
    np.isclose(t, v * 0 + T, 0, 0.5), np.array_equal(t[:1], [float(T)]), np.array_equal(u, t), np.array_equal(v, "v")
    + np.isclose(e, e), np.isclose(e, np.inf), np.isclose(t, T + 0.25, 0, 1), np.allclose(e, e, equal_nan=True)
    + np.isclose(1e-50, 2e-50, atol=0), np.isclose(v, [2.5, 0, 0, 7], [0, 1, 0, 0]), np.array_equiv(x, v)
    np.sqrt(4.0), np.add([1, 2], 3), np.maximum(range(4), [v, v]), np.isfinite(1e300), np.where(True, 1, [2, 3])
    np.frexp(v), np.ldexp(v, i), np.spacing(v), np.modf(v)
    np.gcd(i, 30), np.lcm(i, 4), np.bitwise_count(i)
    + np.gcd(t, t[::-1]), np.lcm(b, b[::-1]), np.bitwise_count(u), np.bitwise_count(t), np.fmod(i, -5), np.divmod(i, 5)
    + np.frexp(e), np.spacing(e), np.ldexp(v, t), np.ldexp(1.0, 3), np.heaviside(t, 0.5), np.heaviside(e, v)
    + np.i0(x), np.sinc(x / 7), np.angle(z, True), np.angle(v), np.exp2(i), np.cbrt(x), np.float_power(t, 2)
    r = np.add(v, 1, x[0]); np.multiply(x, 2, out=x, where=m); r, x
    np.add(b, b, dtype=np.int32), np.add(b, 300, dtype="i2"), np.multiply(v, 2, out=i, casting="unsafe")
    + np.divmod(v, 2, x[0], x[1]); np.logical_not(m, out=m, where=m); np.add(1, 2, out=(i,)); x, m, i
    + np.add(i, i, signature="ff->f"), np.abs(z, dtype="f8"), np.add(i, [0.1], dtype="f8"), np.ldexp(b, 2, dtype="f4")
    np.subtract.reduce(x), np.divide.reduce(x, 1), np.maximum.reduce(x, None), np.gcd.reduce(i)
    + np.subtract.reduce(x, 1, initial=3, where=m), np.power.reduce(v[:1]), np.fmax.reduce(x, 1, initial=0, where=m)
    + np.bitwise_and.reduce(b[:0]), np.lcm.reduce(i, initial=5, where=m), np.logical_xor.reduce(x, None, None, None, 1)
    + np.subtract.accumulate(x, 1), np.divide.accumulate(x), np.not_equal.accumulate(m), np.minimum.accumulate(x, -1)
    np.add.reduceat(x, [0, 3, 1, 1], 1)
    + np.add.reduceat(b, [0, 2]), np.maximum.reduceat(x, np.asarray([0, 2])), np.subtract.reduceat(v, [0, 3, 1])
    + np.add.reduceat(np.arange(1000), [0, 7, 500, 13, 14, 999]), np.add.reduceat(v, np.zeros(0, int))
    np.multiply.outer(b, 2), np.subtract.outer(v, x), np.add.outer([1, 2], 3), np.less.outer(T + 0.5, t)
    np.add.at(t, [0, 0, 1], 1.5); t
    + np.add.at(t, [0, 0], v[:2]); np.maximum.at(t, [1, 1], [1.0, 2.0]); np.add.at(b, [0, 0], 300); t, b
    + np.divide.at(v, [0, 0, 3], [2, 4, 7]); np.negative.at(i, [0, 0, 1]); np.subtract.at(x.T, ([0, 0], 1), 2); v, i, x
    + h = np.asarray([-6e4], dtype="f2"); np.add.at(h, [0, 0], 6e4); np.logical_xor.at(m, [0, 0, 1], 2); h, m
    np.imag(z)[:2] = 0; np.real(z)[3] = 5; z
    s = np.real(z[0]); s += 1; w = np.where(m[0], v[0], v[1]); alias = w; w += 1; z, alias, np.imag(v)
    np.clip(v, a_min=0, a_max=3), np.clip(b, -5, 150), np.clip(5, v, None), np.clip(v, 0, 1, out=v, where=m)
    + np.round(x, 1), np.around(t, -2), np.round(z / 3, 2), np.fix(v), np.isposinf(e), np.isneginf(i), np.iscomplex(z)
    + np.nan_to_num(e, False, 1, neginf=v); e, np.real_if_close(z), np.real_if_close(z[2:]), np.isreal(v)
    + np.matvec(x, v), np.vecmat(z, x.T), np.vecdot(x, x, axis=0, keepdims=True), np.matmul(x, v, out=v[:3])
    + np.matmul(x, x, axes=[(1, 0), (0, 1), (1, 0)]), np.vecdot(x, x, axes=[0, 0]), np.matmul(b, b, dtype="i4")
    np.vectorize(lambda p, q: p - q if p > q else max(p, 0) + math.sqrt(abs(q)))(x, v)
    + np.vectorize(lambda p: (p * p > 100, (p > 0) + (p > 5)), "?i")(b), np.vectorize(lambda p: 1)(v)
    + np.vectorize(lambda p: 0.5 + 2**p)(i), np.vectorize(lambda p: p if np.sqrt(4) < p else -p)(v)
"""


def run(line, namespace):
    """Statements may come before the last semicolon."""
    *statements, last = line.split(";")
    names = {name: namespace.asarray(array.copy()) for name, array in ARRAYS.items()}
    names.update(np=namespace, numpy=np, math=math, T=T)
    with np.errstate(all="ignore"):
        exec(";".join(statements), names)
        return eval(last, names)


def leaves(result):
    return [leaf for one in result for leaf in leaves(one)] if isinstance(result, tuple) else [result]


@pytest.fixture(params=[xp.float32, xp.float64], ids=str)
def default(request):
    previous = xp.asarray(1.0).dtype
    xp.set_default_dtype(request.param)
    yield request.param
    xp.set_default_dtype(previous)


@pytest.mark.parametrize("line", [line.strip() for line in CASES.strip().splitlines()])
def test_as_numpy(line, default, request):
    if line[0] == "+" and not request.config.getoption("--sweep"):
        pytest.skip("needs --sweep")
    if not hasattr(np, "matvec") and "matvec" in line:
        pytest.skip("needs NumPy 2.2")
    with xp.transfer_guard():
        results = leaves(run(line.lstrip("+ "), xp))
    xp.evaluate(*[one for one in results if isinstance(one, xp.GPUArray)])
    for got, want in zip(results, leaves(run(line.lstrip("+ "), np)), strict=True):
        if isinstance(want, bool):
            assert got is want
            continue
        assert isinstance(got, xp.GPUArray) and got.shape == want.shape
        assert got.dtype == want.dtype or (default == xp.float32 and got.dtype.kind == want.dtype.kind in "fc")
        if want.dtype.kind in "biu":
            assert_same(got, want)
        else:
            np.testing.assert_allclose(got, want, rtol=2e-6)


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("np.add(v)", TypeError, "2 to 3 positional"),
        ("np.sqrt(v, v, out=v)", TypeError, "both by position"),
        ("np.sqrt(v, output=v)", TypeError, "output"),
        ("np.add(v, i, casting='no')", TypeError, "cannot cast"),
        ("np.add(v, v, casting='any')", ValueError, "casting"),
        ("np.add(v, 1, out=v, where=x > 0)", ValueError, "broadcast"),
        ("np.ldexp(v, v)", TypeError, "integer exponent"),
        ("np.sqrt.reduce(v)", ValueError, "two operands"),
        ("np.subtract.reduce(x, None)", ValueError, "one axis"),
        ("np.subtract.reduce(v[:0])", ValueError, "no identity"),
        ("np.add.reduceat(v, [4])", IndexError, "outside"),
        ("np.add.at(v, [0])", ValueError, "second operand"),
        ("np.where(m, v)", ValueError, "both"),
        ("np.imag(v)[0] = 1; v", ValueError, "read-only"),
        ("np.isnan(i[np.asarray([1, 9])]).tolist()", IndexError, "out of"),
        ("(b[np.asarray([1, 9])] < 300).tolist()", IndexError, "out of"),
        ("np.vectorize(lambda p: float(p))(v)", TypeError, "on the host"),
        ("np.vectorize(lambda p: p + x)(v)", TypeError, "it uses x"),
    ],
)
def test_errors(line, error, message):
    with pytest.raises(error, match=message):
        run(line, xp)


def test_a_bad_index_of_at_raises_once():
    x = xp.zeros(4)
    with pytest.raises(IndexError):
        xp.add.at(x, xp.asarray([1, 9]), 1)
        x.tolist()
    assert x.tolist() == [0, 0, 0, 0]


def test_vectorize_refuses_what_may_differ_between_calls():
    calls = []

    def halve(p):
        while p > 1:
            p = p / 2
        return p

    for function in (lambda p: p + random.random(), lambda p: calls.append(p) or p, halve):
        with pytest.raises(TypeError, match="vectorize cannot"):
            xp.vectorize(function)(xp.ones(2))
    assert not calls


def test_ufuncs_are_objects():
    assert isinstance(xp.sin, xp.ufunc) and xp.absolute is xp.abs and repr(xp.pow) == "<ufunc 'power'>"
    assert list(inspect.signature(xp.add).parameters)[:4] == ["x1", "x2", "out", "where"]
    assert "ff->f" in xp.add.types
    for function in (xp.abs, xp.matmul, xp.degrees, xp.special.erf):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_bound_of_another_integer_dtype_does_not_wrap():
    x, bound = xp.asarray([1, 2], dtype=xp.int8), xp.asarray([300, 0])
    assert xp.clip(x, bound).tolist() == [127, 2] and np.clip(x, bound, None).tolist() == [300, 2]
    assert x.clip(bound).tolist() == x.clip(min=bound).tolist() == [300, 2]


@pytest.mark.parametrize("dtype", [xp.float16, xp.float32, xp.float64], ids=str)
def test_exponents_have_numpys_bits(dtype, request):
    if dtype != xp.float32 and not request.config.getoption("--sweep"):
        pytest.skip("needs --sweep")
    host = edge_values(dtype)
    x, counts = xp.asarray(host), np.int32([[-5000], [-140], [-20], [3], [200]])
    with np.errstate(all="ignore"):
        wanted = *np.frexp(host), np.spacing(host), np.ldexp(host, counts)
    wanted[1][~np.isfinite(host)] = 0  # C leaves it open, and Windows gives -1
    for got, want in zip((*xp.frexp(x), xp.spacing(x), xp.ldexp(x, counts)), wanted, strict=True):
        assert_same(got, want, np.broadcast_to(host, want.shape))


@pytest.mark.parametrize(("dtype", "largest"), [(xp.float32, 91.5), (xp.float64, 713.5)], ids=str)
def test_i0_is_within_4_ulp(dtype, largest, request):
    if dtype != xp.float32 and not request.config.getoption("--sweep"):
        pytest.skip("needs --sweep")
    host = np.concatenate([np.linspace(-25, 25, 301), np.linspace(25, largest, 40), [1e-40, 1e-4]]).astype(dtype)
    with mpmath.workprec(80):
        exact = np.array([float(mpmath.besseli(0, float(number))) for number in host]).astype(dtype)
    np.testing.assert_array_max_ulp(np.asarray(xp.i0(host)), exact, 4)
    assert_same(xp.i0(np.array([np.nan, -np.inf, 800], dtype)), np.array([np.nan, np.inf, np.inf], dtype))

"""Every operator stays within its documented bound, over all floats."""

import importlib

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.array_api import make_strategies_namespace

from gpuarray.ops import from_onnx
from gpuarray.ops.checking.rounding import DTYPES
from tests.ops.bounds import assert_within_bound
from tests.ops.support import NAMESPACES, apply, arity, every_variant, namespaces_for


def sweep(dtype, count):
    """Edge values, random bit patterns, and dense samples of where activations bend and where their tails vanish."""
    rng = np.random.default_rng(0)
    limits = np.finfo(dtype)
    edges = np.array([0, limits.smallest_subnormal, limits.smallest_normal, 0.5, 1, 3, 20, limits.max, np.inf, np.nan])
    underflow = -1.1 * np.log(float(limits.smallest_subnormal))
    dense = [rng.uniform(-reach, reach, count) for reach in (1, 4, 12, np.sqrt(2 * underflow), underflow)]
    small = rng.normal(size=count) * 2.0 ** rng.integers(-30, 0, count)
    patterns = np.frombuffer(rng.bytes(count * limits.bits // 8), dtype)
    return np.concatenate([np.concatenate([edges, -edges, small, *dense]).astype(dtype), patterns])


def check(namespace, op, attributes, x):
    inputs = [x, np.random.default_rng(1).permutation(x)][: arity(op)]
    assert_within_bound(op, inputs, attributes, apply(namespace, op, inputs, attributes))


def every_value(dtype):
    size = DTYPES[dtype].itemsize
    return np.arange(256**size, dtype=f"u{size}").view(DTYPES[dtype])


@pytest.mark.parametrize("namespace", NAMESPACES)
@every_variant
@given(data=st.data())
def test_any_float32_array(namespace, op, attributes, data):
    xp = importlib.import_module(namespace)
    xps = make_strategies_namespace(xp)
    shape = data.draw(xps.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3))
    any_float = {"allow_nan": True, "allow_infinity": True, "allow_subnormal": True}
    inputs = [data.draw(xps.arrays(xp.float32, shape, elements=any_float)) for _ in range(arity(op))]
    got = from_onnx(op)(*inputs, **attributes)
    assert_within_bound(op, [np.asarray(x) for x in inputs], attributes, np.asarray(got))


@pytest.mark.parametrize("namespace", NAMESPACES)
@pytest.mark.parametrize("op", ["LeakyRelu", "Swish", "SwiGLU"])
@given(alpha=st.floats(-100, 100))
def test_any_alpha(namespace, op, alpha):
    check(namespace, op, {"alpha": alpha}, sweep("float32", 100))


@pytest.mark.parametrize("namespace", NAMESPACES)
@pytest.mark.parametrize(("dtype", "count"), [("float32", 20_000), ("float64", 4_000)])
@every_variant
def test_dense_sweep(namespace, dtype, count, op, attributes):
    check(namespace, op, attributes, sweep(dtype, count))


@pytest.mark.parametrize("namespace", namespaces_for("float16"))
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@every_variant
def test_every_16_bit_value(namespace, dtype, op, attributes):
    check(namespace, op, attributes, every_value(dtype))


@pytest.mark.parametrize("namespace", namespaces_for("float8_e5m2"))
@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("op", ["Exp", "LeakyRelu", "Mish", "Sign", "SwiGLU"])
def test_every_8_bit_value(namespace, dtype, op):
    check(namespace, op, {}, every_value(dtype))


def exact_gelu_tanh(x):
    return x / (1 + mp.exp(-2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


@pytest.mark.parametrize("namespace", NAMESPACES)
@pytest.mark.parametrize(
    ("op", "attributes", "definition"),
    [
        ("Erf", {}, mp.erf),
        ("Gelu", {}, lambda x: x * mp.ncdf(x)),
        ("Gelu", {"approximate": "tanh"}, exact_gelu_tanh),
        ("Mish", {}, lambda x: x * mp.tanh(mp.log1p(mp.exp(x)))),
        ("Sigmoid", {}, lambda x: 1 / (1 + mp.exp(-x))),
        ("Softplus", {}, lambda x: mp.log1p(mp.exp(x))),
        ("Swish", {}, lambda x: x / (1 + mp.exp(-x))),
    ],
)
def test_float64_against_arbitrary_precision(namespace, op, attributes, definition):
    x = sweep("float64", 150)
    x = x[np.abs(x) < 1000]
    with mp.workdps(40):
        exact = np.array([float(definition(mp.mpf(value))) for value in x.tolist()])
    assert_within_bound(op, [x], attributes, apply(namespace, op, [x], attributes), exact)


def test_the_bound_rejects_a_formula_that_cancels():
    x = np.linspace(-12, 0, 100, dtype=np.float32)
    with pytest.raises(AssertionError, match="out of bounds"):
        assert_within_bound("Mish", [x], {}, x * np.tanh(np.log(1 + np.exp(x))))

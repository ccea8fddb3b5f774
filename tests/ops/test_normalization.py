"""Softmax and the normalizations stay within their documented bounds, and refuse what ONNX does."""

import numpy as np
import pytest

import gpuarray
from gpuarray import ops
from gpuarray.ops.checking.oracle import expected_outputs
from gpuarray.ops.checking.rounding import DTYPES
from tests.ops.bounds import ulp
from tests.ops.support import NAMESPACES, NORMALIZATIONS, apply, apply_all, arity, namespaces_for

every_namespace = pytest.mark.parametrize("namespace", NAMESPACES)
every_operator = pytest.mark.parametrize("op", NORMALIZATIONS)


def error_scale(op, inputs, axis, y):
    """The column of docs/operators.md that multiplies `16 * u`."""
    x, *factors = (each.astype(np.float64) for each in inputs)
    if op == "Softmax":
        return y * (1 + np.abs(x - x.max(axis, keepdims=True)))
    if op == "LogSoftmax":
        return np.abs(y) * (1 - np.log(np.clip(np.abs(y), 1e-300, 1)))
    if op == "RMSNormalization":
        return np.abs(y)
    axes = tuple(range(axis % x.ndim, x.ndim))
    size = (np.abs(x) + np.abs(x).mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)
    return size * np.abs(factors[0]) + np.abs(y)


@every_operator
@pytest.mark.parametrize(
    ("dtype", "namespace"),
    [(dtype, namespace) for dtype in ("bfloat16", "float32", "float64") for namespace in namespaces_for(dtype)],
)
def test_error_bound(op, dtype, namespace):
    rng = np.random.default_rng(0)
    for shape, axis, centre, spread in [((5, 3001), -1, 0, 1), ((7, 33), 1, 1e4, 30), ((3, 9, 11), 1, 0, 1e-3)]:
        inputs = [rng.normal(centre, spread, shape), rng.normal(size=shape[axis:]), rng.normal(size=shape[-1])]
        inputs = [x.astype(DTYPES[dtype]) for x in inputs[: arity(op)]]
        got, want = apply_all(namespace, op, inputs, {"axis": axis}), expected_outputs(op, inputs, {"axis": axis})
        assert [(y.dtype, y.shape) for y in got] == [(y.dtype, y.shape) for y in want]
        y, u = want[0].astype(np.float64), np.finfo(np.promote_types(DTYPES[dtype], np.float32)).eps / 2
        allowed = 16 * u * error_scale(op, inputs, axis, y) + ulp(y, DTYPES[dtype])
        assert np.all(np.abs(got[0].astype(np.float64) - y) <= allowed)
        for statistic, exact in zip(got[1:], want[1:], strict=True):
            np.testing.assert_allclose(statistic, exact, rtol=1e-5, atol=1e-6 * spread)


@every_namespace
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_softmax_of_extremes(namespace, op):
    x = np.float32([[0, -np.inf], [3e38, 3e38], [0, -1e4], [np.nan, 1], [np.inf, 1], [-np.inf, -np.inf]])
    logarithms = np.array([[0, -np.inf], [np.log(0.5)] * 2, [0, -1e4], *[[np.nan] * 2] * 3])
    for got in (apply(namespace, op, [x]), expected_outputs(op, [x], {})[0]):
        np.testing.assert_allclose(got, np.exp(logarithms) if op == "Softmax" else logarithms, rtol=2e-7)


@every_namespace
@every_operator
@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty(namespace, op, shape):
    inputs = [np.ones(shape, np.float32)] * arity(op)
    assert apply(namespace, op, inputs).shape == expected_outputs(op, inputs, {})[0].shape == shape


@every_namespace
def test_the_bias_is_optional(namespace):
    x = np.float32([[1, 3], [5, 5]])
    got = apply(namespace, "LayerNormalization", [x, np.float32([2, 3])], {"epsilon": 3.0})
    np.testing.assert_array_equal(got, [[-1, 1.5], [0, 0]])


def test_a_float64_stash_holds_squares_that_overflow_float32():
    x = np.float32([3e30, -3e30])
    np.testing.assert_array_equal(
        ops.rms_normalization(x, np.ones_like(x), stash_type=11), np.float32([1, -1]), strict=True
    )


@every_operator
def test_three_kernels_at_most(op):
    outputs = ops.from_onnx(op)(*[gpuarray.asarray(np.ones((8, 64), np.float32)) for _ in range(arity(op))])
    assert len(gpuarray.explain(outputs[0] if isinstance(outputs, tuple) else outputs).kernels) <= 3


@every_namespace
@every_operator
def test_bad_arguments(namespace, op):
    inputs = [np.ones((2, 3), np.float32)] * arity(op)
    with pytest.raises(ValueError, match=f"{op}: axis 2 is out of range"):
        apply(namespace, op, inputs, {"axis": 2})
    with pytest.raises(TypeError, match="axis must be an integer"):
        apply(namespace, op, inputs, {"axis": 1.0})
    if len(inputs) > 1:
        with pytest.raises(ValueError, match="does not broadcast"):
            apply(namespace, op, [inputs[0][:1], *inputs[1:]])
        with pytest.raises(ValueError, match="stash_type"):
            apply(namespace, op, inputs, {"stash_type": 7})

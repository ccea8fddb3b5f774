"""The error bounds of docs/operators.md, as an assertion."""

import inspect
import math

import ml_dtypes
import numpy as np

from gpuarray.ops.checking.oracle import ORACLES, expected_outputs

ULPS = {
    **dict.fromkeys(["LeakyRelu", "PRelu", "Relu", "Shrink", "Sign", "ThresholdedRelu"], 0),
    **dict.fromkeys(["HardSigmoid", "Softsign"], 1),
    "HardSwish": 3,
    **dict.fromkeys(["Erf", "Exp", "Log", "Sigmoid", "Sin", "Softplus", "Tanh"], 4),
    **dict.fromkeys(["Celu", "Elu", "Selu", "Swish"], 5),
    "Mish": 6,
    "Gelu": 8,
}
GATES = {"SwiGLU": "Swish", "GeGLU": "Gelu"}


def ulp(values, dtype):
    limits = ml_dtypes.finfo(dtype)
    magnitude = np.maximum(np.abs(values.astype(np.float64)), float(limits.smallest_normal))
    return np.ldexp(float(limits.eps), np.frexp(magnitude)[1] - 1)


def attribute(op, attributes, key):
    return float(np.float32(attributes.get(key, inspect.signature(ORACLES[op]).parameters[key].default)))


def extra_error(op, x, y, attributes, working):
    """What rounded or subnormal intermediates add to the bound in ULP."""
    limits = np.finfo(working)
    u, tiny, normal = float(limits.eps) / 2, float(limits.smallest_subnormal), float(limits.smallest_normal)

    def floor(factor_is_subnormal):
        return np.where(factor_is_subnormal, np.abs(x) * (2 * tiny), 0)

    def through_sigmoid(t, roundings):
        sensitivity = np.nan_to_num(np.abs(t) * ORACLES["Sigmoid"](-t))
        return np.abs(y) * (sensitivity * roundings * u) + floor(t < math.log(normal))

    match op:
        case "Mish":
            return floor(x < math.log(normal))
        case "Swish":
            alpha = attribute(op, attributes, "alpha")
            return through_sigmoid(alpha * x, roundings=0 if abs(math.frexp(alpha)[0]) == 0.5 else 1)
        case "Gelu" if attributes.get("approximate") == "tanh":
            return through_sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3), roundings=5)
        case "Gelu":
            return 2 * floor(np.abs(y) < normal * np.abs(x))
        case "HardSigmoid":
            product = np.abs(attribute(op, attributes, "alpha") * x)
            return u * np.minimum(product, 1 + abs(attribute(op, attributes, "beta")))
        case "Selu":
            gamma = abs(attribute(op, attributes, "gamma"))
            return np.where(np.abs(y) < gamma * normal, gamma * tiny, 0)
        case "Celu":
            alpha = attribute(op, attributes, "alpha")
            return np.where(np.abs(x) < alpha * normal, alpha * tiny, 0)
    return 0


def bound(op, inputs, attributes, expected):
    """The documented absolute error, for each element."""
    dtype = expected.dtype
    working = np.promote_types(dtype, np.float32)
    if op in GATES:
        a = inputs[0] if op == "SwiGLU" else inputs[0].astype(working)
        (gate,) = expected_outputs(GATES[op], [a], attributes)
        return bound(GATES[op], [a], attributes, gate) * np.abs(inputs[1].astype(np.float64)) + ulp(expected, dtype)
    ulps = ULPS[op] if dtype == working else 1
    extra = extra_error(op, inputs[0].astype(np.float64), expected.astype(np.float64), attributes, working)
    return ulps * ulp(expected, dtype) + extra


def oracle_error(op, inputs, attributes, expected):
    """For float64 results the oracle errs as much as the operator does, and Gelu's also rounds x / sqrt(2)."""
    error = bound(op, inputs, attributes, expected)
    if op in ("Gelu", "GeGLU") and attributes.get("approximate") != "tanh":
        error = error + 2 * np.clip(inputs[0], -40, 0) ** 2 * ulp(expected, np.float64)
    return error


def assert_within_bound(op, inputs, attributes, got, exact=None):
    """Compares with the oracle, or with correctly rounded values `exact`. Infinities and NaN must match."""
    expected = expected_outputs(op, inputs, attributes)[0] if exact is None else exact
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    with np.errstate(all="ignore"):
        allowed = bound(op, inputs, attributes, expected)
        if exact is None and got.dtype == np.float64:
            allowed = allowed + oracle_error(op, inputs, attributes, expected)
        close = np.abs(got.astype(np.float64) - expected.astype(np.float64)) <= allowed
        good = (close & np.isfinite(got) & np.isfinite(expected)) | (got == expected)
        bad = ~(good | (np.isnan(got) & np.isnan(expected)))
    assert not bad.any(), (
        f"{op} {attributes}: {bad.sum()} of {bad.size} values are out of bounds; {[x[bad][:4] for x in inputs]} "
        f"give {got[bad][:4].tolist()}, expected {expected[bad][:4].tolist()}"
    )

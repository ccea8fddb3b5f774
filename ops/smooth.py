"""Curved activations, arranged so that their tails neither overflow nor cancel."""

import math
from typing import Annotated, TypeAlias

from . import special
from .definition import onnx_operator
from .dtypes import Array, namespace_of
from .piecewise import at_most

# From here on tanh(softplus(x)) rounds to 1 even in float64, and exp(2 * x) still fits in float32.
_MISH_SATURATION = 20.0
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR
Approximation: TypeAlias = Annotated[str, ("none", "tanh")]


@onnx_operator("Sigmoid", since=6)
def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    return special.expit(x)


@onnx_operator("Swish", since=24)
def swish(x: Array, alpha: float = 1.0) -> Array:
    """`x * sigmoid(alpha * x)`."""
    return special.scaled_expit(x, alpha * x)


@onnx_operator("Softplus", since=1)
def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`."""
    xp = namespace_of(x)
    negative = x < 0
    return xp.where(negative, 0, x) + xp.log1p(xp.exp(xp.where(negative, x, -x)))


@onnx_operator("Softsign", since=1)
def softsign(x: Array) -> Array:
    """`x / (1 + abs(x))`."""
    return x / (1 + namespace_of(x).abs(x))


@onnx_operator("Mish", since=18)
def mish(x: Array) -> Array:
    """`x * tanh(softplus(x))`."""
    xp = namespace_of(x)
    # tanh(log(u)) = (u*u - 1) / (u*u + 1), and for u = 1 + e the numerator is e * (e + 2): no cancellation.
    e = xp.exp(at_most(x, _MISH_SATURATION))
    numerator = e * (e + 2)
    return x * (numerator / (numerator + 2))


@onnx_operator("Gelu", since=20)
def gelu(x: Array, approximate: Approximation = "none") -> Array:
    """`x` times the normal distribution function of `x`, or with `approximate="tanh"` ONNX's estimate of it."""
    if approximate == "none":
        return x * special.ndtr(x)
    # (1 + tanh(u)) / 2 = sigmoid(2 * u), which keeps the negative tail.
    return special.scaled_expit(x, x * (_GELU_LINEAR + _GELU_CUBIC * (x * x)))


@onnx_operator("Elu", since=6)
def elu(x: Array, alpha: float = 1.0) -> Array:
    """`alpha * (exp(x) - 1)` below zero, otherwise `x`."""
    xp = namespace_of(x)
    return xp.where(x < 0, alpha * xp.expm1(x), x)


@onnx_operator("Selu", since=6)
def selu(x: Array, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Array:
    """`gamma * elu(x, alpha)`."""
    return gamma * elu(x, alpha)


@onnx_operator("Celu", since=12)
def celu(x: Array, alpha: float = 1.0) -> Array:
    """`alpha * (exp(x / alpha) - 1)` below zero, otherwise `x`."""
    xp = namespace_of(x)
    return xp.where(x < 0, alpha * xp.expm1(x / alpha), x)

"""Operators that are one mathematical function of the namespace."""

from array_api_compat import array_namespace

from . import special
from .definition import onnx_operator
from .dtypes import FLOATS, INTEGERS, Array


@onnx_operator("Exp")
def exp(x: Array) -> Array:
    """`e ** x`."""
    return array_namespace(x).exp(x)


@onnx_operator("Log")
def log(x: Array) -> Array:
    """The natural logarithm."""
    return array_namespace(x).log(x)


@onnx_operator("Sin")
def sin(x: Array) -> Array:
    """The sine of `x` radians."""
    return array_namespace(x).sin(x)


@onnx_operator("Tanh")
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return array_namespace(x).tanh(x)


@onnx_operator("Erf")
def erf(x: Array) -> Array:
    """The error function."""
    return special.erf(x)


@onnx_operator("Sign", dtypes=FLOATS + INTEGERS)
def sign(x: Array) -> Array:
    """-1, 0 or 1 by the sign of `x`, a float or an integer. NaN stays NaN."""
    return array_namespace(x).sign(x)

"""Gated linear units: an activation of one tensor times another of the same shape."""

from . import special
from .definition import onnx_operator
from .dtypes import Array, rounded_like, widened
from .smooth import Approximation, gelu


@onnx_operator("SwiGLU", since=28, widen=False)
def swiglu(a: Array, b: Array, alpha: float = 1.0) -> Array:
    """`swish(a, alpha) * b`. As in ONNX, the gate is rounded to the inputs' dtype before the product."""
    _require_equal_shapes("SwiGLU", a, b)
    wide = widened(a)
    gate = rounded_like(special.scaled_expit(wide, alpha * wide), a)
    return rounded_like(widened(gate) * widened(b), a)


@onnx_operator("GeGLU", since=29)
def geglu(a: Array, b: Array, approximate: Approximation = "none") -> Array:
    """`gelu(a, approximate) * b`. As in ONNX, narrow floats are rounded only once, after the product."""
    _require_equal_shapes("GeGLU", a, b)
    return gelu(a, approximate) * b


def _require_equal_shapes(name: str, a: Array, b: Array) -> None:
    if a.shape != b.shape:
        raise ValueError(f"{name} needs inputs of equal shape, got {tuple(a.shape)} and {tuple(b.shape)}")

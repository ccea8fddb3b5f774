"""Normalizations over channels, and ONNX Runtime's fusions of layer norms and Gelus with the sums before them."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from gpuarray.api.linalg.convolution import Slide

from .. import special
from ..arguments import checked_axes, checked_axis
from ..definition import onnx_operator
from ..dtypes import Array, namespace_of, rounded_like, widened
from ..normalization import StashType, layer_normalization, rms_normalization
from ..smooth import gelu
from .portable import along
from .windows import windows


@onnx_operator("BatchNormalization", since=14, widen=False, mixed=True)
def batch_normalization(
    x: Array,
    scale: Array,
    b: Array,
    input_mean: Array,
    input_var: Array,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Any:
    """`(x - mean) / sqrt(var + epsilon) * scale + b` for each channel.

    In training the statistics are those of `x`, and the running mean and variance follow as two more outputs.
    """
    xp, wide = namespace_of(x), widened(x)
    gain, shift, mean, variance = _by_channel("BatchNormalization", wide, scale, b, input_mean, input_var)
    if not training_mode:
        return rounded_like((wide - mean) * (gain / xp.sqrt(variance + epsilon)) + shift, x)
    own_mean, deviation, own_variance = _moments(wide, (0, *range(2, x.ndim)))
    running = [
        rounded_like(xp.reshape(old * momentum + new * (1 - momentum), (-1,)), input_mean)
        for old, new in ((mean, own_mean), (variance, own_variance))
    ]
    return rounded_like(deviation * (gain / xp.sqrt(own_variance + epsilon)) + shift, x), *running


@onnx_operator("BatchNormalization", since=7, widen=False, mixed=True)
def inferring_batch_normalization(
    x: Array,
    scale: Array,
    b: Array,
    mean: Array,
    var: Array,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    *,
    outputs: Annotated[int, (1, 2, 3)] = 1,
) -> Any:
    """Before opset 14, more outputs asked for training. With `spatial=0`, each pixel has statistics of its own."""
    xp, operands = namespace_of(x), [x, scale, b, mean, var]
    if not spatial:
        operands = [xp.reshape(x, (x.shape[0], math.prod(x.shape[1:]))), *[along(one, 0) for one in operands[1:]]]
    attributes: dict[str, Any] = {"epsilon": epsilon, "momentum": momentum, "training_mode": outputs > 1}
    results = batch_normalization(*operands, **attributes)
    if outputs == 1:
        return xp.reshape(results, x.shape)
    return tuple([xp.reshape(y, like.shape) for y, like in zip(results, (x, mean, var), strict=True)])


@onnx_operator("InstanceNormalization", since=6)
def instance_normalization(input: Array, scale: Array, b: Array, epsilon: float = 1e-5) -> Array:
    """Normalizes each channel of each image."""
    gain, shift = _by_channel("InstanceNormalization", input, scale, b)
    return _standardized(input, tuple(range(2, input.ndim)), epsilon) * gain + shift


@onnx_operator("GroupNormalization", since=21)
def group_normalization(
    x: Array, scale: Array, bias: Array, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Array:
    """Normalizes each group of channels of each image. `scale` and `bias` have a number for each channel."""
    xp = namespace_of(x)
    gain, shift = _by_channel("GroupNormalization", x, scale, bias)
    groups = xp.astype(_grouped(x, num_groups), xp.float64 if stash_type == 11 else x.dtype, copy=False)
    return xp.reshape(rounded_like(_standardized(groups, (2,), epsilon), x), x.shape) * gain + shift


@onnx_operator("GroupNormalization", since=18)
def group_scaled_normalization(x: Array, scale: Array, bias: Array, *, num_groups: int, epsilon: float = 1e-5) -> Array:
    """Before opset 21, `scale` and `bias` had a number for each group."""
    return namespace_of(x).reshape(instance_normalization(_grouped(x, num_groups), scale, bias, epsilon), x.shape)


@onnx_operator("MeanVarianceNormalization", since=9)
def mean_variance_normalization(x: Array, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9) -> Array:
    """`(x - mean) / (sqrt(variance) + epsilon)` over some axes, or over all if `axes` is empty."""
    _, deviation, variance = _moments(x, checked_axes("MeanVarianceNormalization", axes, x.ndim) or (*range(x.ndim),))
    return deviation / (namespace_of(x).sqrt(variance) + epsilon)


@onnx_operator("LpNormalization", since=1)
def lp_normalization(input: Array, axis: int = -1, p: Annotated[int, (1, 2)] = 2) -> Array:
    """`input` over its 1-norm or 2-norm along an axis. A line of zeros stays so."""
    xp, axis = namespace_of(input), checked_axis("LpNormalization", axis, input.ndim)
    if not input.shape[axis]:
        return input
    largest = xp.max(xp.abs(input), axis=axis, keepdims=True)
    scaled = input / xp.where((largest > 0) & xp.isfinite(largest), largest, 1)  # so that no square overflows
    total = xp.sum(xp.abs(scaled) if p == 1 else scaled * scaled, axis=axis, keepdims=True)
    total = xp.where(total == 0, 1, total)
    return scaled / (total if p == 1 else xp.sqrt(total))


@onnx_operator("LRN", since=1)
def lrn(x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Array:
    """`x / (bias + alpha * m) ** beta`, where `m` is the mean square of `size` neighbouring channels."""
    if size < 1 or x.ndim < 2:
        raise ValueError(f"LRN cannot take {size} channels of shape {tuple(x.shape)}")
    slides = [Slide(size, 1, 1, (size - 1) // 2, size // 2), *[Slide(1, 1, 1, 0, 0)] * (x.ndim - 2)]
    total = namespace_of(x).sum(windows(x * x, slides), axis=tuple(range(len(slides))))
    return x / (bias + alpha / size * total) ** beta


# ONNX Runtime keeps this one in the default domain.
@onnx_operator("SimplifiedLayerNormalization", since=1, widen=False, mixed=True)
def simplified_layer_normalization(
    x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, stash_type: StashType = 1, *, outputs: int = 1
) -> Any:
    """RMSNormalization. With `outputs=2`, also the inverse of the root mean square."""
    y = rms_normalization(x, scale, axis, epsilon, stash_type)
    return y if outputs < 2 else (y, _inverse_root_mean_square(x, axis, epsilon))


@onnx_operator("SkipLayerNormalization", since=1, domain="com.microsoft", widen=False)
def skip_layer_normalization(
    input: Array,
    skip: Array,
    gamma: Array,
    beta: Array | None = None,
    bias: Array | None = None,
    epsilon: float = 1e-12,
) -> tuple[Array, ...]:
    """The three outputs of LayerNormalization of `input + skip + bias` along the last axis, and then that sum."""
    total = _sum(input, skip, bias)
    return *layer_normalization(total, gamma, beta, epsilon=epsilon), total


@onnx_operator("SkipSimplifiedLayerNormalization", since=1, domain="com.microsoft", widen=False)
def skip_simplified_layer_normalization(
    input: Array, skip: Array, gamma: Array, bias: Array | None = None, epsilon: float = 1e-12
) -> tuple[Array, ...]:
    """As SkipLayerNormalization, with RMSNormalization and so a mean of 0."""
    total = _sum(input, skip, bias)
    inverse = _inverse_root_mean_square(total, -1, epsilon)
    return rms_normalization(total, gamma, epsilon=epsilon), namespace_of(input).zeros_like(inverse), inverse, total


@onnx_operator("Gelu", since=1, domain="com.microsoft")
def exact_gelu(x: Array) -> Array:
    """`gelu(x)`."""
    return gelu(x)


@onnx_operator("BiasGelu", since=1, domain="com.microsoft")
def bias_gelu(a: Array, b: Array) -> Array:
    """`gelu(a + b)`."""
    return gelu(a + b)


@onnx_operator("FastGelu", since=1, domain="com.microsoft")
def fast_gelu(x: Array, bias: Array | None = None) -> Array:
    """`gelu(x + bias, approximate="tanh")`."""
    return gelu(x if bias is None else x + bias, approximate="tanh")


@onnx_operator("QuickGelu", since=1, domain="com.microsoft")
def quick_gelu(x: Array, alpha: float = 1.702) -> Array:
    """`x * sigmoid(alpha * x)`."""
    return special.scaled_expit(x, alpha * x)


def _by_channel(name: str, x: Array, *vectors: Array) -> list[Array]:
    """In the dtype of `x`, and shaped to broadcast against it. A vector `x` has one channel."""
    channels = x.shape[1] if x.ndim > 1 else 1
    for vector in vectors:
        if tuple(vector.shape) != (channels,):
            raise ValueError(f"{name} needs a number for each channel of {tuple(x.shape)}, not {tuple(vector.shape)}")
    return [along(rounded_like(vector, x), x.ndim - 2) for vector in vectors]


def _grouped(x: Array, groups: int) -> Array:
    if x.ndim < 2 or groups < 1 or x.shape[1] % groups:
        raise ValueError(f"GroupNormalization cannot split the channels of {tuple(x.shape)} into {groups} groups")
    return namespace_of(x).reshape(x, (x.shape[0], groups, math.prod(x.shape[1:]) // groups))


def _mean(x: Array, axes: tuple[int, ...]) -> Array:
    return namespace_of(x).sum(x, axis=axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


def _moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The mean, the deviation from it, and the variance."""
    mean = _mean(x, axes)
    deviation = x - mean
    return mean, deviation, _mean(deviation * deviation, axes)


def _standardized(x: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    _, deviation, variance = _moments(x, axes)
    return deviation * (1 / namespace_of(x).sqrt(variance + epsilon))


def _inverse_root_mean_square(x: Array, axis: int, epsilon: float) -> Array:
    wide = widened(x)
    return 1 / namespace_of(x).sqrt(_mean(wide * wide, tuple(range(axis % x.ndim, x.ndim))) + epsilon)


def _sum(x: Array, skip: Array, bias: Array | None) -> Array:
    total = widened(x) + namespace_of(x).broadcast_to(widened(skip), x.shape)
    return rounded_like(total if bias is None else total + widened(bias), x)

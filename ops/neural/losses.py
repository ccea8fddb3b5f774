"""Losses of classifiers. Scores have shape (batch, classes, *rest), and labels (batch, *rest)."""

from typing import Annotated, Any, TypeAlias

from ..definition import onnx_operator
from ..dtypes import INDICES, Array, namespace_of
from ..normalization import log_softmax
from .portable import in_range, picked

Reduction: TypeAlias = Annotated[str, ("none", "sum", "mean")]


@onnx_operator("NegativeLogLikelihoodLoss", since=12, types={"target": INDICES})
def negative_log_likelihood_loss(
    input: Array,
    target: Array,
    weight: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> Array:
    """Minus the input at each target, times that class's weight. A mean is over the weights that count."""
    return _loss("NegativeLogLikelihoodLoss", input, target, weight, ignore_index, reduction)


@onnx_operator("SoftmaxCrossEntropyLoss", since=12, types={"labels": INDICES})
def softmax_cross_entropy_loss(
    scores: Array,
    labels: Array,
    weights: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
    outputs: int = 1,
) -> Any:
    """NegativeLogLikelihoodLoss of the LogSoftmax over the classes, which `outputs=2` adds."""
    logarithms = log_softmax(scores, axis=1) if scores.ndim > 1 else scores
    loss = _loss("SoftmaxCrossEntropyLoss", logarithms, labels, weights, ignore_index, reduction)
    return loss if outputs < 2 else (loss, logarithms)


def _loss(name: str, x: Array, labels: Array, weights: Array | None, ignored: int | None, reduction: str) -> Array:
    xp, shape = namespace_of(x), tuple(x.shape)
    if x.ndim < 2 or tuple(labels.shape) != (shape[0], *shape[2:]):
        raise ValueError(f"{name}: labels of shape {tuple(labels.shape)} do not suit scores of shape {shape}")
    if weights is not None and tuple(weights.shape) != shape[1:2]:
        raise ValueError(f"{name} needs a weight for each of {shape[1]} classes, not the shape {tuple(weights.shape)}")
    labels = xp.astype(labels, xp.int64, copy=False)
    counts = xp.ones_like(labels, dtype=xp.bool) if ignored is None else labels != ignored
    classes = in_range(name, x, xp.where(counts, labels, 0), shape[1])
    chosen = xp.take_along_axis(x, xp.astype(classes, xp.int64)[:, None, ...], axis=1)[:, 0, ...]
    factors = xp.astype(counts, x.dtype) if weights is None else xp.where(counts, picked(weights, classes), 0)
    losses = xp.where(counts, -chosen * factors, 0)
    return losses if reduction == "none" else xp.sum(losses) / (xp.sum(factors) if reduction == "mean" else 1)

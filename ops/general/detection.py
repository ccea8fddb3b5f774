"""Non-maximum suppression of boxes."""

from typing import Annotated

from ..arguments import scalar
from ..definition import onnx_operator
from ..dtypes import Array, converted, namespace_of
from ..piecewise import at_least

#: Of each class, this many boxes are judged together.
_BLOCK = 256


@onnx_operator("NonMaxSuppression", since=10, host=("max_output_boxes_per_class", "iou_threshold", "score_threshold"))
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    center_point_box: Annotated[int, (0, 1)] = 0,
) -> Array:
    """The batch, class and number of each box that overlaps no better one that is kept, from the best down."""
    name, xp = "NonMaxSuppression", namespace_of(boxes)
    if scores.ndim != 3 or tuple(boxes.shape) != (scores.shape[0], scores.shape[2], 4):
        raise ValueError(f"{name}: boxes of shape {tuple(boxes.shape)} do not suit scores of {tuple(scores.shape)}")
    limit, overlap, least = (
        None if x is None or not x.size else scalar(name, "each limit", x)
        for x in (max_output_boxes_per_class, iou_threshold, score_threshold)
    )
    if not 0 <= (overlap or 0) <= 1:
        raise ValueError(f"{name}: iou_threshold must be in [0, 1], not {overlap}")
    order = xp.argsort(-scores, axis=2, stable=True)
    ranked = xp.take_along_axis(scores, order, axis=2)
    is_candidate = ranked == ranked if least is None else ranked > least
    sides = [xp.take_along_axis(side[:, None, :], order, axis=2) for side in _sides(boxes, center_point_box)]
    is_kept, limit = is_candidate[..., :0], min(limit or 0, scores.shape[2])
    for start in range(0, scores.shape[2] if limit else 0, _BLOCK):
        own = slice(start, min(start + _BLOCK, scores.shape[2]))
        if not xp.any(is_candidate[..., start] & (xp.count_nonzero(is_kept, axis=2) < limit)):
            break
        is_left = is_candidate[..., own]
        if start:
            is_left = is_left & ~_is_hit(_overlaps(sides, own, slice(start), overlap or 0), is_kept)
        is_kept = xp.concat([is_kept, _survivors(_overlaps(sides, own, own, overlap or 0), is_left)], axis=2)
    is_kept = is_kept & (xp.cumulative_sum(converted(is_kept, "int32"), axis=2, dtype=xp.int32) <= limit)
    batch, label, rank = xp.nonzero(is_kept)
    return converted(xp.stack([batch, label, order[batch, label, rank]], axis=1), "int64")


def _sides(boxes: Array, is_centred: int) -> list[Array]:
    """The two low sides, then the two high ones."""
    xp, first, second = namespace_of(boxes), boxes[..., :2], boxes[..., 2:]
    if is_centred:
        return [*xp.unstack(first - second / 2, axis=2), *xp.unstack(first + second / 2, axis=2)]
    return [*xp.unstack(xp.minimum(first, second), axis=2), *xp.unstack(xp.maximum(first, second), axis=2)]


def _overlaps(sides: list[Array], rows: slice, columns: slice, threshold: float) -> Array:
    """Whether the intersection of each pair, over its union, is above the threshold. For empty boxes that is NaN."""
    xp, a, b = namespace_of(sides[0]), [x[..., rows, None] for x in sides], [x[..., None, columns] for x in sides]
    height, width = (at_least(xp.minimum(a[at + 2], b[at + 2]) - xp.maximum(a[at], b[at]), 0) for at in (0, 1))
    common, areas = height * width, [(x[2] - x[0]) * (x[3] - x[1]) for x in (a, b)]
    return common / (areas[0] + areas[1] - common) > threshold


def _is_hit(overlaps: Array, is_kept: Array) -> Array:
    return namespace_of(overlaps).any(overlaps & is_kept[..., None, :], axis=-1)


def _survivors(overlaps: Array, is_left: Array) -> Array:
    """A box's fate depends only on the better ones, so each round settles one more at least. Most need few rounds."""
    xp, is_kept = namespace_of(overlaps), is_left
    with_better = xp.tril(overlaps, k=-1)
    while True:
        is_kept, before = is_left & ~_is_hit(with_better, is_kept), is_kept
        if xp.all(is_kept == before):
            return is_kept

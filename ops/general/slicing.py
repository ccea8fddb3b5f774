"""Parts of a tensor, and margins around it."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from ..arguments import checked_axes, checked_axis, integers, lengths, scalar
from ..definition import onnx_operator
from ..dtypes import ALL_DTYPES, Array, namespace_of
from .creation import positions

PadMode: TypeAlias = Annotated[str, ("constant", "reflect", "edge", "wrap")]


def part(x: Array, axis: int, key: slice | int) -> Array:
    """`x[key]` along an axis that is counted from the front."""
    return x[(*[slice(None)] * axis, key, ...)]


@onnx_operator("Slice", since=10, dtypes=ALL_DTYPES, widen=False, host=("starts", "ends", "axes", "steps"))
def sliced(data: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    """`data[start:end:step]` along each of the axes."""
    firsts, lasts = integers("Slice", "starts", starts), integers("Slice", "ends", ends)
    chosen = checked_axes("Slice", range(len(firsts)) if axes is None else axes, data.ndim)
    strides = [1] * len(firsts) if steps is None else integers("Slice", "steps", steps)
    if not len(firsts) == len(lasts) == len(chosen) == len(strides) or 0 in strides:
        raise ValueError(
            f"Slice needs a start, an end and a step other than 0 for each axis, got {firsts}, {lasts} and {strides} "
            f"for the axes {list(chosen)}"
        )
    key = [slice(None)] * data.ndim
    for axis, start, end, step in zip(chosen, firsts, lasts, strides, strict=True):
        length = data.shape[axis]
        # Going backwards from before the front, ONNX starts at the first element, where Python takes nothing.
        picked = range(length)[max(start, -length) : end : step]
        stop = picked.stop if picked.stop >= 0 else None
        key[axis] = slice(picked.start, stop, max(min(step, length), -length)) if picked else slice(0, 0)
    return data[(*key, ...)]


@onnx_operator("Slice", since=1, dtypes=ALL_DTYPES, widen=False)
def sliced_by_attributes(
    data: Array, *, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int] | None = None
) -> Array:
    return sliced(data, starts, ends, axes)


@onnx_operator("Split", since=13, dtypes=ALL_DTYPES, widen=False, host=("split",))
def divided(
    input: Array,
    split: Array | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    outputs: int | None = None,
) -> tuple[Array, ...]:
    """Pieces of the lengths `split`, or else equal ones. With `num_outputs` the last may be shorter."""
    axis = checked_axis("Split", axis, input.ndim)
    length, count = input.shape[axis], outputs if num_outputs is None else num_outputs
    if split is not None and split.size:
        sizes = list(lengths("Split", "split", split))
    elif count is None or count < 1:
        raise ValueError("Split needs `split`, or else a positive `num_outputs` or `outputs`")
    else:
        sizes = [-(-length // count)] * count
        if num_outputs is not None:
            sizes = [max(min(size, length - at * size), 0) for at, size in enumerate(sizes)]
    if sum(sizes) != length or outputs not in (None, len(sizes)):
        raise ValueError(f"Split cannot cut a length of {length} into {outputs or len(sizes)} pieces of {sizes}")
    edges = itertools.accumulate(sizes, initial=0)
    return tuple(part(input, axis, slice(start, stop)) for start, stop in itertools.pairwise(edges))


@onnx_operator("Split", since=2, dtypes=ALL_DTYPES, widen=False)
def divided_by_attribute(
    input: Array, *, axis: int = 0, split: Sequence[int] | None = None, outputs: int | None = None
) -> tuple[Array, ...]:
    return divided(input, split, axis=axis, outputs=outputs)


@onnx_operator("Pad", since=11, dtypes=ALL_DTYPES, widen=False, host=("pads", "axes"))
def pad(
    data: Array, pads: Array, constant_value: Array | None = None, axes: Array | None = None, mode: PadMode = "constant"
) -> Array:
    """Margins of the widths `pads`: first all that go before their axes, then those behind. A negative one crops."""
    xp, widths = namespace_of(data), integers("Pad", "pads", pads)
    chosen = checked_axes("Pad", range(data.ndim) if axes is None else axes, data.ndim)
    if len(widths) != 2 * len(chosen):
        raise ValueError(f"Pad needs two widths for each of {len(chosen)} axes, got {widths}")
    margins = [(0, 0)] * data.ndim
    for axis, before, after in zip(chosen, widths, widths[len(chosen) :], strict=False):
        length = data.shape[axis]
        total = before + length + after
        if total < 0:
            raise ValueError(f"Pad: the widths {widths} crop more than the shape {tuple(data.shape)} has")
        if before < 0 or after < 0:
            start = min(max(-before, 0), length)
            data = part(data, axis, slice(start, max(length + min(after, 0), start)))
        before = min(max(before, 0), total)
        margins[axis] = (before, total - before - data.shape[axis])
    if not any(map(any, margins)):
        return data
    if mode != "constant":
        return _extended(data, margins, mode)
    is_given = constant_value is not None and 0 not in constant_value.shape
    return framed(data, margins, xp.reshape(constant_value, ()) if is_given else None)


@onnx_operator("Pad", since=2, dtypes=ALL_DTYPES, widen=False)
def pad_by_attributes(data: Array, *, pads: Sequence[int], mode: PadMode = "constant", value: float = 0.0) -> Array:
    xp = namespace_of(data)
    return pad(data, pads, xp.astype(xp.asarray(value, dtype=xp.float32), data.dtype), mode=mode)


def framed(x: Array, margins: Sequence[tuple[int, int]], value: Array | None = None) -> Array:
    """`x` with margins of one value, by default 0. Unlike a write into a filled array, a concatenation fuses."""
    xp = namespace_of(x)
    fill = xp.zeros((), dtype=x.dtype) if value is None else value
    for axis, pair in enumerate(margins):
        if any(pair):
            before, after = (
                [xp.broadcast_to(fill, (*x.shape[:axis], width, *x.shape[axis + 1 :]))] if width else []
                for width in pair
            )
            x = xp.concat([*before, x, *after], axis=axis)
    return x


def _extended(x: Array, margins: Sequence[tuple[int, int]], mode: Any) -> Array:
    xp = namespace_of(x)
    if any(any(pair) and not length for pair, length in zip(margins, x.shape, strict=True)):
        raise ValueError(f"Pad cannot extend an empty axis in the mode {mode!r}")
    if hasattr(xp, "pad"):
        return xp.pad(x, margins, mode=mode)
    for axis, pair in enumerate(margins):
        x = xp.take(x, xp.asarray(np.pad(np.arange(x.shape[axis]), pair, mode)), axis=axis)
    return x


@onnx_operator("CenterCropPad", since=18, dtypes=ALL_DTYPES, widen=False, host=("shape",))
def center_crop_pad(input_data: Array, shape: Array, *, axes: Sequence[int] | None = None) -> Array:
    """Crops or pads the axes to `shape`, about their centres. An odd element goes at the end."""
    chosen = checked_axes("CenterCropPad", range(input_data.ndim) if axes is None else axes, input_data.ndim)
    wanted = lengths("CenterCropPad", "shape", shape)
    if len(wanted) != len(chosen):
        raise ValueError(f"CenterCropPad needs a length for each of {len(chosen)} axes, got {list(wanted)}")
    changes = [length - input_data.shape[axis] for axis, length in zip(chosen, wanted, strict=True)]
    befores = [int(change / 2) for change in changes]
    afters = [change - before for change, before in zip(changes, befores, strict=True)]
    return pad(input_data, befores + afters, None, chosen)


@onnx_operator("Trilu", since=14, dtypes=ALL_DTYPES, widen=False, host=("k",))
def triangle(input: Array, k: Array | None = None, upper: int = 1) -> Array:
    """The elements from the diagonal `k` upwards or downwards, and zeros elsewhere."""
    if input.ndim < 2:
        raise ValueError(f"Trilu needs matrices, got the shape {tuple(input.shape)}")
    xp, (rows, columns) = namespace_of(input), input.shape[-2:]
    diagonal = 0 if k is None else max(min(scalar("Trilu", "k", k), columns), -rows)
    return (xp.triu if upper else xp.tril)(input, k=diagonal)


@onnx_operator("ReverseSequence", since=10, dtypes=ALL_DTYPES, widen=False, types={"sequence_lens": ("int64",)})
def reverse_sequence(input: Array, sequence_lens: Array, batch_axis: int = 1, time_axis: int = 0) -> Array:
    """Reverses the first `sequence_lens[i]` steps of each sequence `i`."""
    xp = namespace_of(input)
    if {batch_axis, time_axis} != {0, 1} or input.ndim < 2 or sequence_lens.shape != (input.shape[batch_axis],):
        raise ValueError(
            "ReverseSequence needs the batch and time axes to be 0 and 1, and a length for each sequence; "
            f"got the axes {batch_axis} and {time_axis}, and the shapes {input.shape} and {sequence_lens.shape}"
        )
    steps = positions(xp, input.shape[time_axis], time_axis, input.ndim)
    ends = xp.reshape(sequence_lens, tuple(n if axis == batch_axis else 1 for axis, n in enumerate(input.shape)))
    return xp.take_along_axis(input, xp.where(steps < ends, ends - 1 - steps, steps), axis=time_axis)

"""Choosing each element from one of several arrays."""

import functools
import operator
from typing import Any

from gpuarray.api.conventions import as_array, deliver, operands
from gpuarray.api.creation.basic import asarray, zeros, zeros_like
from gpuarray.api.elementwise.logic import where
from gpuarray.api.indexing.bounds import by_mode, integers
from gpuarray.api.indexing.taking import stepped
from gpuarray.api.sorting.operands import anywhere, device_of, is_sequence, unless, unrounded
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph import dtypes
from gpuarray.graph.layout import Layout
from gpuarray.runtime.device import Device


def _items(sequence: Any) -> list[Any]:
    """An array's slices are taken by index, as iterating over one may fetch it."""
    return [sequence[row] for row in range(len(sequence))] if isinstance(sequence, GPUArray) else list(sequence)


def _promoted(name: str, choices: list[Any], device: Device) -> list[GPUArray]:
    """A boolean array takes no part in promotion, and tells the device."""
    return operands(name, *choices, zeros((), dtype=dtypes.bool, device=device))[:-1]


def select(condlist: Any, choicelist: Any, default: Any = 0) -> GPUArray:
    """Each element from the first choice whose condition is true, or else from `default`. All of them broadcast."""
    conditions, choices = _items(condlist), _items(choicelist)
    if not conditions or len(conditions) != len(choices):
        raise ValueError(
            f"select needs at least one condition, and a choice for each: got {len(conditions)} and {len(choices)}"
        )
    device = device_of("select", *conditions, *choices, default)
    *choices, result = _promoted("select", [*choices, default], device)
    for number in reversed(range(len(choices))):
        condition = asarray(conditions[number], device=device)
        if condition.dtype != dtypes.bool:
            raise TypeError(f"select takes boolean conditions, and entry {number} has {condition.dtype}")
        result = where(condition, choices[number], result)
    return as_ndarray(result)


def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> GPUArray:
    """Each element from the choice that `a` numbers. `mode` may "wrap" or "clip" numbers that are out of range."""
    is_stacked = hasattr(choices, "shape")
    choices = choices if is_stacked else list(choices)
    count, device = len(choices), device_of("choose", a, *([choices] if is_stacked else choices))
    if not count:
        raise ValueError("choose needs at least one choice")
    numbers = by_mode("choose", integers("choose", a), count, mode)
    failed = mode == "raise" and anywhere((numbers < 0) | (numbers >= count))
    picks = asarray(numbers, device=device)
    if is_stacked:
        stack = asarray(choices, device=device)
        shape, strides, offset = stack._strided
        result = stepped(stack, Layout(shape[1:], strides[1:], offset), cast(picks, dtypes.uint32), strides[0])
    else:
        result, *others = _promoted("choose", choices, device)
        for number, choice in enumerate(others or [result], 1):  # one choice, too, is broadcast and copied
            result = where(picks == number, choice, result)
    result = unless(failed, result, "choose got an index that names no choice")
    return deliver(result if result.ndim else result[()], out)


def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> GPUArray:
    """Where each condition holds, its number, or its function of those elements. One more serves where none holds.

    A function gets just its own elements, so it waits for the device to count them. The result has the dtype of `x`.
    """
    x = as_array(x)
    is_single = not is_sequence(condlist)
    is_single = is_single or (x.ndim > 0 and len(condlist) > 0 and not unrounded(condlist[0]).ndim)
    masks = [
        asarray(one, dtype=dtypes.bool, device=x.device) for one in ([condlist] if is_single else _items(condlist))
    ]
    pieces = _items(funclist)
    if masks and len(pieces) == len(masks) + 1:
        masks.append(~functools.reduce(operator.or_, masks))
    elif len(pieces) != len(masks):
        count = len(masks)
        raise ValueError(f"piecewise takes {count} or {count + 1} functions for {count} conditions, not {len(pieces)}")
    result = zeros_like(x, order="C")
    for mask, piece in zip(masks, pieces, strict=True):
        if callable(piece):
            if not (values := x[mask]).size:
                continue
            piece = piece(values, *args, **kw)
        result[mask] = piece
        result = with_errors_of(result, *[one for one in (mask, piece) if isinstance(one, GPUArray)])
    return result

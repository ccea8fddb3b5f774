"""Checks of the arguments that many operators have: axes, lists of integers, choices."""

import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from .dtypes import ALL_DTYPES, ONNX_DTYPES


def checked_axis(name: str, axis: int, rank: int) -> int:
    """`axis`, counted from the front."""
    if isinstance(axis, bool) or not isinstance(axis, numbers.Integral):
        raise TypeError(f"{name}: axis must be an integer, not {type(axis).__name__}")
    if not -rank <= axis < rank:
        raise ValueError(f"{name}: axis {axis} is out of range for {rank} dimensions")
    return int(axis % rank)


def checked_axes(name: str, axes: Iterable[int], rank: int) -> tuple[int, ...]:
    """`axes`, counted from the front. None may come twice."""
    found = tuple(checked_axis(name, axis, rank) for axis in integers(name, "axes", axes))
    if len(set(found)) < len(found):
        raise ValueError(f"{name}: an axis is repeated in {list(found)}")
    return found


def integers(name: str, key: str, values: Any) -> list[int]:
    """A host input or an attribute as a flat list."""
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name}: {key} must hold integers, not {array.dtype}")
    found: list[int] = array.ravel().tolist()
    return found


def scalar(name: str, key: str, value: Any) -> Any:
    """A host input of one element as a Python number."""
    array = np.asarray(value)
    if array.size != 1:
        raise ValueError(f"{name}: {key} must have one element, not the shape {array.shape}")
    return array.item()


def lengths(name: str, key: str, values: Any) -> tuple[int, ...]:
    """A shape, or other integers that cannot be negative."""
    found = integers(name, key, values)
    if min(found, default=0) < 0:
        raise ValueError(f"{name}: {key} cannot be negative, got {found}")
    return tuple(found)


def named_dtype(name: str, key: str, code: int, allowed: Collection[str] = ALL_DTYPES) -> str:
    """The name of the dtype that an attribute gives by ONNX's code."""
    found = ONNX_DTYPES.get(code, "string" if code == 8 else None)
    if found is None:
        raise ValueError(f"{name}: {key}={code!r} is not the code of an ONNX data type")
    if found not in allowed:
        raise TypeError(f"{name} does not take {found} as {key}, but {', '.join(allowed)}")
    return found


def unsupported_values(choices: Mapping[str, Collection[Any]], attributes: Mapping[str, Any]) -> list[str]:
    """A complaint for each attribute that is not among its choices. The names of activations may be in any case."""
    found = []
    for key, allowed in choices.items():
        if key not in attributes:
            continue
        value = attributes[key]
        if key == "activations":
            wrong = [name for name in value or () if str(name).lower() not in [str(one).lower() for one in allowed]]
        else:
            wrong = [] if value in list(allowed) else [value]
        found += [f"{key} must be {_listed(allowed)}, not {one!r}" for one in wrong]
    return found


def _listed(choices: Collection[Any]) -> str:
    *others, last = map(repr, choices)
    return f"{', '.join(others)} or {last}" if others else last


def decoded(value: Any) -> Any:
    """An attribute with strings in place of bytes."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], bytes):
        return [decoded(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value

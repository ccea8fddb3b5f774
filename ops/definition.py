"""The `onnx_operator` decorator, which holds what all operators share, and the look-up by ONNX name."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, cast

import numpy as np

from .dtypes import FLOATS, NARROW_FLOATS, Array, dtype_name, namespace_of, rounded_like, widened

Formula = TypeVar("Formula", bound=Callable[..., Any])

DOMAIN_PREFIX = "ai.onnx."
OPERATORS: dict[str, Callable[..., Any]] = {}

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_FLOAT32_SMALLEST_NORMAL = 2.0**-126
_SUBNORMAL_SHIFT = 1.5 * 2.0**-97  # Its last bit is the smallest float32.
_VELTKAMP_FACTOR = 2.0**29 + 1  # Splits off the 29 bits that float32 lacks.
_NUMPY_BACKED = ("array_api_compat.numpy", "array_api_strict")


def from_onnx(name: str) -> Callable[..., Any]:
    """The function for an ONNX operator, such as "Mish" or "ai.onnx.Mish". Its keywords are ONNX's attribute names."""
    if not isinstance(name, str):
        raise TypeError(f"an operator's name is a string, not {type(name).__name__}")
    function = OPERATORS.get(name.removeprefix(DOMAIN_PREFIX))
    if function is None:
        raise ValueError(f"unknown operator {name!r}; the operators are {', '.join(sorted(OPERATORS))}")
    return function


def input_names(function: Callable[..., Any]) -> list[str]:
    """An operator's tensor parameters, in order. Every other parameter is an attribute."""
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.default is each.empty or each.default is None]


def onnx_operator(name: str, *, dtypes: tuple[str, ...] = FLOATS, widen: bool = True) -> Callable[[Formula], Formula]:
    """Registers a formula as the ONNX operator `name`.

    The formula gets inputs of one dtype out of `dtypes`, and float attributes rounded to float32. Narrow floats reach
    it as float32 and its result is rounded back, unless `widen` is false: then it does its own rounding.
    """

    def register(formula: Formula) -> Formula:
        signature = inspect.signature(formula)
        tensors, names = input_names(formula), list(signature.parameters)
        defaults = {key: each.default for key, each in signature.parameters.items() if each.default is not each.empty}
        required = [key for key in tensors if signature.parameters[key].default is not None]
        float_attributes = [key for key, each in signature.parameters.items() if isinstance(each.default, float)]

        @functools.wraps(formula)
        def operator(*args: Any, **kwargs: Any) -> Any:
            arguments = {**defaults, **dict(zip(names, args, strict=False)), **kwargs}
            is_repeated = kwargs and any(key not in names[len(args) :] for key in kwargs)
            if is_repeated or not len(args) <= len(names) == len(arguments):  # binding is slow: it only words the error
                try:
                    signature.bind(*args, **kwargs)
                except TypeError as error:
                    raise TypeError(f"{name}: {error}") from None
            for key in float_attributes:
                arguments[key] = _float_attribute(name, key, arguments[key])
            inputs = {key: arguments[key] for key in tensors if key in required or arguments[key] is not None}
            dtype = _common_dtype(name, inputs, dtypes)
            with _without_float_warnings(namespace_of(*inputs.values())):
                if not (widen and dtype in NARROW_FLOATS):
                    return formula(**arguments)
                arguments.update({key: widened(x) for key, x in inputs.items()})
                return rounded_like(formula(**arguments), inputs[tensors[0]])

        OPERATORS[name] = operator
        return cast(Formula, operator)

    return register


def _common_dtype(name: str, inputs: dict[str, Array], allowed: tuple[str, ...]) -> str:
    for key, x in inputs.items():
        if not hasattr(x, "dtype"):
            raise TypeError(f"{name}: {key} must be an array, not {type(x).__name__}")
    first, *others = [dtype_name(x) for x in inputs.values()]
    if others.count(first) < len(others):
        raise TypeError(f"{name} needs inputs of one dtype, got {' and '.join([first, *others])}")
    if first not in allowed:
        raise TypeError(f"{name} does not take {first}; it takes {', '.join(allowed)}")
    return first


def _float_attribute(name: str, key: str, value: object) -> float:
    """`value` rounded to float32, by arithmetic alone: torch.compile cannot trace the library calls that do it."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name}: {key} must be a real number, not {type(value).__name__}")
    number = float(value)
    if abs(number) >= _FLOAT32_OVERFLOW:
        return number * math.inf
    if abs(number) < _FLOAT32_SMALLEST_NORMAL:
        return (number + _SUBNORMAL_SHIFT) - _SUBNORMAL_SHIFT or 0.0 * number
    scaled = number * _VELTKAMP_FACTOR
    return scaled - (scaled - number)


def _without_float_warnings(xp: Any) -> AbstractContextManager[Any]:
    """ONNX has no floating-point exceptions, and `where` discards branches that overflow."""
    return np.errstate(all="ignore") if xp.__name__ in _NUMPY_BACKED else nullcontext()

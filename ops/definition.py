"""The `onnx_operator` decorator, which holds what all operators share: checks, conversions and registration.

A formula's signature says what the operator takes:

    @onnx_operator("Split", since=18, dtypes=ALL_DTYPES, widen=False, host=("split",))
    def split(input: Array, split: Array | None = None, *, axis: int = 0, outputs: int | None = None): ...

- Inputs are the positional parameters with no default or with None, and `*inputs`.
- Attributes are the others. One that is required, or is None by default, must be keyword-only.
- `mode: Annotated[str, choices]` lists the values that are supported. An input of the type None is not supported.
- Two keywords are no attributes. `outputs` is how many outputs are wanted. `xp` is the namespace for a result that is
  made from no input's values; the formula always gets one, by default that of the inputs, or else gpuarray.
"""

import functools
import importlib
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj

from .arguments import decoded, unsupported_values
from .carried import moved
from .dtypes import FLOATS, NARROW_FLOATS, NUMPY, Array, dtype_name, is_on_host, namespace_of, rounded_like, widened
from .registry import Operator, register

Formula = TypeVar("Formula", bound=Callable[..., Any])

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_FLOAT32_SMALLEST_NORMAL = 2.0**-126
_SUBNORMAL_SHIFT = 1.5 * 2.0**-97  # Its last bit is the smallest float32.
_VELTKAMP_FACTOR = 2.0**29 + 1  # Splits off the 29 bits that float32 lacks.
_NUMPY_BACKED = (NUMPY, "array_api_strict")


class _Preparation(NamedTuple):
    """What to do with inputs of certain types and dtypes, which have passed the checks."""

    xp: Any
    #: By position: to the host, to the device, to float32.
    conversions: tuple[tuple[int, Callable[[Any], Any]], ...]
    #: The position of the narrow input whose dtype the results are rounded to.
    narrow: int | None
    is_numpy: bool


def onnx_operator(
    name: str,
    *,
    since: int = 7,
    domain: str = "",
    dtypes: tuple[str, ...] = FLOATS,
    widen: bool = True,
    mixed: bool = False,
    types: Mapping[str, tuple[str, ...]] | None = None,
    host: tuple[str, ...] = (),
    hinted: tuple[str, ...] = (),
) -> Callable[[Formula], Formula]:
    """Registers a formula as the ONNX operator `name`, from the opset `since` up to that of its next version.

    - Inputs have dtypes out of `dtypes`, all the same unless they may be `mixed`. Narrow floats reach the formula as
      float32, and its float32 results are rounded back, unless `widen` is false.
    - Inputs in `types` have their own choice of dtypes, and are not widened: indices, masks, zero points.
    - Inputs in `host` reach it as NumPy arrays, whatever they were, and with any dtype unless they are in `types`.
    - Other NumPy arrays that stand beside another library's are moved to that library, unless they are `hinted`.
    - Float attributes are rounded to float32, and bytes are decoded.
    """
    own_types = types or {}

    def define(formula: Formula) -> Formula:
        signature = inspect.signature(formula)
        parameters = list(signature.parameters.values())
        tensors = [each.name for each in parameters if _is_input(each)]
        others = {each.name: each for each in parameters if not _is_input(each)}
        is_variadic = any(each.kind is each.VAR_POSITIONAL for each in parameters)
        count = len(tensors) - is_variadic
        required = sum(each.default is each.empty for each in parameters[:count])
        needed = {key for key, each in others.items() if each.default is each.empty}
        floats = {key for key, each in others.items() if each.annotation in (float, float | None)}
        defaults = {
            key: _float_attribute(name, key, others[key].default)
            for key in floats
            if key not in needed and others[key].default is not None
        }
        choices = {
            key: found[0] for key, each in others.items() if (found := getattr(each.annotation, "__metadata__", ()))
        }
        refused = [each.name for each in parameters if each.annotation is None]
        takes_namespace = "xp" in others
        needed.discard("xp")
        known: dict[tuple[Any, ...], _Preparation] = {}

        def complete(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
            """Every input in order, and the attributes by name. `signature.bind` is slow, so few calls use it."""
            is_usual = required <= len(args) and (is_variadic or len(args) <= count)
            if not (is_usual and all(key in others for key in kwargs) and all(key in kwargs for key in needed)):
                try:
                    kwargs = dict(
                        signature.bind(*args, **{"xp": None} | kwargs if takes_namespace else kwargs).arguments
                    )
                except TypeError as error:
                    raise TypeError(f"{name}: {error}") from None
                args = tuple([kwargs.pop(key, None) for key in tensors[:count]])
                args += kwargs.pop(tensors[-1], ()) if is_variadic else ()
            attributes = dict(defaults)
            for key, value in kwargs.items():
                if key in floats and not (value is None and others[key].default is None):
                    attributes[key] = _float_attribute(name, key, value)
                else:
                    attributes[key] = decoded(value)
            if choices and (complaints := unsupported_values(choices, attributes)):
                raise ValueError(f"{name}: {complaints[0]}")
            return args + (None,) * (count - len(args)), attributes

        def prepare(args: tuple[Any, ...]) -> _Preparation:
            given = [
                (at, tensors[min(at, len(tensors) - 1)], x)
                for at, x in enumerate(args)
                if x is not None or not required <= at < count
            ]
            if is_variadic and not given:
                raise TypeError(f"{name} needs at least one input")
            for _, key, x in given:
                if key in refused:
                    raise ValueError(f"{name}: the input {key} is not supported")
                if key not in host and not hasattr(x, "dtype"):
                    raise TypeError(f"{name}: {key} must be an array, not {type(x).__name__}")
                if key in own_types and hasattr(x, "dtype") and dtype_name(x) not in own_types[key]:
                    raise TypeError(f"{name} does not take {dtype_name(x)} as {key}, but {', '.join(own_types[key])}")
            main = [(at, x) for at, key, x in given if key not in host and key not in own_types]
            _check_dtypes(name, [dtype_name(x) for _, x in main], dtypes, mixed)
            xp = _namespace([x for _, key, x in given if key not in host] or [x for x in args if is_array_api_obj(x)])
            conversions: list[tuple[int, Callable[[Any], Any]]] = []
            for at, key, x in given:
                if key in host:
                    conversions.append((at, np.asarray))
                elif is_on_host(x) and namespace_of(x) is not xp and key not in hinted:
                    conversions.append((at, functools.partial(moved, xp)))
            narrow = [at for at, x in main if widen and dtype_name(x) in NARROW_FLOATS]
            conversions += [(at, widened) for at in narrow]
            rounded = narrow[0] if narrow and narrow[0] == main[0][0] else None
            return _Preparation(xp, tuple(conversions), rounded, xp.__name__ in _NUMPY_BACKED)

        def run(args: tuple[Any, ...], attributes: dict[str, Any], preparation: _Preparation) -> Any:
            inputs = list(args)
            for at, convert in preparation.conversions:
                inputs[at] = convert(inputs[at])
            if takes_namespace:
                xp = attributes.get("xp")
                attributes = {**attributes, "xp": preparation.xp if xp is None else _compatible(xp)}
            results = formula(*inputs, **attributes)
            return results if preparation.narrow is None else _rounded(results, args[preparation.narrow])

        @functools.wraps(formula)
        def operator(*args: Any, **kwargs: Any) -> Any:
            attributes = defaults
            if kwargs or needed or len(args) != count:
                args, attributes = complete(args, kwargs)
            key: tuple[Any, ...] = ()
            for x in args:
                key += (type(x), getattr(x, "dtype", None))
            preparation = known.get(key)
            if preparation is None:
                preparation = known[key] = prepare(args)
            if preparation.is_numpy:
                with np.errstate(all="ignore"):  # ONNX has no floating-point exceptions, and `where` discards overflows
                    return run(args, attributes, preparation)
            if preparation.conversions or takes_namespace:
                return run(args, attributes, preparation)
            return formula(*args, **attributes)

        register(
            Operator(
                name,
                domain,
                since,
                operator,
                inputs=tuple(tensors),
                is_variadic=is_variadic,
                attributes=frozenset(others) - {"outputs", "xp"},
                required_attributes=frozenset(needed) - {"outputs"},
                choices=choices,
                refused_inputs=frozenset(map(tensors.index, refused)),
                host_inputs=frozenset(map(tensors.index, host)),
                hinted_inputs=frozenset(map(tensors.index, hinted)),
                takes_outputs="outputs" in others,
                takes_namespace=takes_namespace,
            )
        )
        return cast(Formula, operator)

    return define


def _is_input(parameter: inspect.Parameter) -> bool:
    has_no_value = parameter.default is parameter.empty or parameter.default is None
    return has_no_value and parameter.kind is not parameter.KEYWORD_ONLY


def _namespace(arrays: list[Array]) -> Any:
    if not arrays:
        return importlib.import_module("gpuarray")
    return array_namespace(*[x for x in arrays if not is_on_host(x)] or arrays)


@functools.cache
def _compatible(xp: Any) -> Any:
    """array-api-compat's wrapper of a library, if it needs one."""
    return xp if xp.__name__ == "gpuarray" else array_namespace(xp.asarray(0))


def _rounded(results: Any, like: Array) -> Any:
    if isinstance(results, tuple):
        return tuple([_rounded(y, like) for y in results])
    return rounded_like(results, like) if results is not None and dtype_name(results) == "float32" else results


def _check_dtypes(name: str, found: list[str], allowed: tuple[str, ...], mixed: bool) -> None:
    if not mixed and len(set(found)) > 1:
        raise TypeError(f"{name} needs inputs of one dtype, got {' and '.join(found)}")
    for dtype in found:
        if dtype not in allowed:
            raise TypeError(f"{name} does not take {dtype}; it takes {', '.join(allowed)}")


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

"""What the keywords of a ufunc mean: `out`, `where`, `dtype`, `signature` and `casting`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuarray.api.conventions import check_cast, check_out
from gpuarray.api.creation.basic import asarray
from gpuarray.api.elementwise.operands import common_dtype, in_dtype
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.composites import converted
from gpuarray.core.dtypes import as_dtype, promote, promotes_as_numpy
from gpuarray.core.host import scalar_kind
from gpuarray.core.primitives.elementwise import compute
from gpuarray.core.shapes import check_broadcasts_to
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, RANK, DType
from gpuarray.runtime.device import Device

if TYPE_CHECKING:
    from gpuarray.api.elementwise.ufunc import ufunc

_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


def call(
    function: ufunc[Any],
    inputs: Sequence[Any],
    out: Any = None,
    *,
    where: Any = True,
    casting: str = "same_kind",
    order: str | None = "K",
    dtype: Any = None,
    subok: bool = True,
    signature: Any = None,
    computed_by: Callable[..., Any] | None = None,
) -> Any:
    """Neither `order` nor `subok` can change a value: results are row-major GPUArrays."""
    name = function.__name__
    if casting not in _CASTINGS:
        raise ValueError(f"{name} takes one of {', '.join(_CASTINGS)} as casting, not {casting!r}")
    if order is not None and str(order).upper() not in ("K", "C", "F", "A"):
        raise ValueError(f"{name} takes one of K, C, F and A as order, not {order!r}")
    targets = outputs(name, out, function.nout)
    device = next((one._device for one in (*inputs, *targets, where) if isinstance(one, GPUArray)), None)
    wanted, dtype = _dtypes(function, dtype, signature)
    inputs = [_converted(name, *pair, casting, device) for pair in zip(inputs, wanted, strict=True)]
    if not any(isinstance(one, GPUArray) for one in inputs):
        first = common_dtype(*inputs[: function._typed or None]) if all(map(scalar_kind, inputs)) else None
        inputs[0] = asarray(inputs[0], dtype=first if wanted[0] is None else wanted[0], device=device)
    results = (computed_by or function._function)(*inputs)
    results = list(results) if function.nout > 1 else [results]
    if casting in ("no", "equiv"):
        _check_unconverted(function, inputs, results[0].dtype, casting)
    if dtype is not None:
        check_cast(name, results[0].dtype, dtype, casting)
        results[0] = converted(results[0], dtype)
    # A copy, since the mask may be among the outputs.
    mask = None if where is True else asarray(where, dtype=dtypes.bool, device=results[0]._device, copy=True)
    for result, target in zip(results, targets, strict=True):
        if target is not None:
            check_cast(name, result.dtype, target.dtype, casting)
            check_broadcasts_to(name, result.shape, target.shape)
            check_broadcasts_to(name, () if mask is None else mask.shape, target.shape)
            if function.signature and result.ndim and result.shape != target.shape[-result.ndim :]:
                raise ValueError(f"out has shape {target.shape}, and the result of {name} has shape {result.shape}")
    results = [_delivered(*pair, mask) for pair in zip(results, targets, strict=True)]
    if out is Ellipsis:
        results = list(map(as_ndarray, results))
    return tuple(results) if function.nout > 1 else results[0]


@functools.cache
def _keyword_parameters(keywords: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(keywords).parameters.values())[2:]
    return [one.replace(annotation=one.empty) for one in parameters if one.name != "computed_by"]


def signature(count: int, keywords: Any) -> inspect.Signature:
    """Of a ufunc with `count` operands, whose other parameters are those of the method `keywords`."""
    names = ("x",) if count == 1 else [f"x{number + 1}" for number in range(count)]
    operands = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    return inspect.Signature(operands + _keyword_parameters(keywords.__func__))


def outputs(name: str, out: Any, count: int) -> tuple[Any, ...]:
    """`out` as `count` GPUArrays or Nones."""
    if out is None or out is Ellipsis:
        return (None,) * count
    if not isinstance(out, tuple) and count > 1:
        raise TypeError(f"{name} has {count} results, so it takes a tuple as out")
    targets = out if isinstance(out, tuple) else (out,)
    if len(targets) != count:
        raise ValueError(f"{name} takes a tuple of {count} as out, not of {len(targets)}")
    for target in targets:
        if target is not None:
            check_out(target)
    return targets


def _dtypes(function: ufunc[Any], dtype: Any, signature: Any) -> tuple[list[DType | None], DType | None]:
    """The dtypes that the caller wants for each operand, and for the first result."""
    given: Sequence[Any] = [None] * function.nin + [dtype]
    if signature is not None:
        if dtype is not None:
            raise TypeError(f"{function.__name__} takes dtype or signature, not both")
        given = signature.replace("->", "") if isinstance(signature, str) else signature
        if len(given) != function.nargs:
            raise ValueError(f"{function.__name__} needs {function.nargs} dtypes in its signature, not {signature!r}")
    *wanted, result = [None if one is None else as_dtype(one) for one in given[: function.nin + 1]]
    return [result if one is None and index < function._typed else one for index, one in enumerate(wanted)], result


def _converted(name: str, value: Any, dtype: DType | None, casting: str, device: Device | None) -> Any:
    if dtype is None or value is None:  # `clip` takes None for a bound
        return value
    kind = scalar_kind(value)
    is_strong = isinstance(value, np.generic) and promotes_as_numpy()
    if kind and not is_strong and RANK[kind] <= RANK[KIND[dtype]]:
        return value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, GPUArray):
        if not kind and not isinstance(value, np.ndarray) and not promotes_as_numpy():
            found = asarray(value, device=device)  # a sequence, whose floats must not pass through float32
            fits = RANK[KIND[found.dtype]] <= RANK[KIND[dtype]]
            value = asarray(value, dtype=dtype, device=device) if fits else found
        else:
            value = asarray(np.asarray(value) if kind else value, device=device)
    if name == "absolute" and KIND[value.dtype] == "c":
        dtype = promote(dtype, dtypes.complex64)
    check_cast(name, value.dtype, dtype, casting)
    return converted(value, dtype)


def _check_unconverted(function: ufunc[Any], inputs: Sequence[Any], result: DType, casting: str) -> None:
    if function.__name__.startswith("logical_"):  # the truth of a value needs no conversion
        return
    if function.__name__ == "ldexp" and isinstance(count := inputs[1], GPUArray | np.ndarray):
        check_cast("ldexp", count.dtype, promote(as_dtype(count.dtype), dtypes.int32), casting)
    arrays = [one for one in inputs[: function._typed or None] if isinstance(one, GPUArray | np.ndarray)]
    for array in arrays:
        loop = result if function._typed and function.__name__ != "absolute" else arrays[0].dtype
        check_cast(function.__name__, array.dtype, loop, casting)


def _delivered(result: GPUArray, target: GPUArray | None, mask: GPUArray | None) -> GPUArray:
    if target is None:
        if mask is None:
            return result
        return compute("where", result.dtype, mask, result, in_dtype(0, result.dtype, result._device))
    result = asarray(converted(result, target.dtype), device=target._device)
    target[...] = result if mask is None else compute("where", target.dtype, mask, result, target)
    return target

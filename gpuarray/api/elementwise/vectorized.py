"""`vectorize`. A function of numbers is traced; one with a signature is called for each subarray."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuarray.api.creation.basic import as_array, as_arrays, asarray, empty
from gpuarray.api.elementwise.branches import traced
from gpuarray.api.manipulation.views import broadcast_arrays, broadcast_to, reshape
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.composites import converted
from gpuarray.core.dtypes import DEFAULT, as_dtype, promote
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.shapes import broadcast
from gpuarray.graph.dtypes import KIND, DType, uint64
from gpuarray.graph.layout import Shape

#: For each argument or result, the names of its core axes.
Cores = list[list[str]]

_CORE = r"\((\w+(,\w+)*)?\)"
_SIGNATURE = re.compile(rf"{_CORE}(,{_CORE})*->{_CORE}(,{_CORE})*")


class vectorize:
    """A function of numbers, made one of arrays that broadcast. It is traced, so it fuses and never waits.

    It may use arithmetic, `if`, loops of fixed length, ufuncs, the like-named functions of `math`, and other such
    functions. Anything else is a TypeError. Without `otypes`, the dtype holds the results of every branch, where NumPy
    takes that of the first element's.

    With a `signature` such as "(n),(n)->()", a loop in Python calls the function on views of the core axes.
    """

    def __init__(
        self,
        pyfunc: Any = None,
        otypes: Any = None,
        doc: str | None = None,
        excluded: Any = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        if pyfunc is not None and not callable(pyfunc):
            raise TypeError(f"vectorize takes a function, not {type(pyfunc).__name__}: give its options by keyword")
        self.pyfunc, self.excluded, self.cache, self.signature = pyfunc, set(excluded or ()), cache, signature
        self.otypes, self._cores = _as_dtypes(otypes), None if signature is None else _parsed(signature)
        self.__doc__ = pyfunc.__doc__ if doc is None and pyfunc is not None else doc
        self.__name__ = getattr(pyfunc, "__name__", "vectorize")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.pyfunc is None:  # as a decorator with options
            (function,) = args
            return vectorize(function, self.otypes, self.__doc__, self.excluded, self.cache, self.signature)
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        like = next((value for value in given.values() if isinstance(value, GPUArray)), None)
        fixed = {key: value for key, value in given.items() if key in self.excluded}
        arrays = {key: as_array(value, like) for key, value in given.items() if key not in fixed}

        def call(pieces: list[GPUArray]) -> Any:
            values = fixed | dict(zip(arrays, pieces, strict=True))
            return self.pyfunc(*[values.pop(position) for position in range(len(args))], **values)

        otypes = _as_dtypes(self.otypes)
        if self._cores is None:
            results = _by_elements(self.pyfunc, len(args), fixed, arrays, otypes)
        else:
            results = _by_cores(call, as_arrays("vectorize", [*arrays.values()]), *self._cores, otypes)
        results = [as_ndarray(views.copy(x)) for x in results]
        return tuple(results) if len(results) > 1 else results[0]


def _as_dtypes(otypes: Any) -> list[DType] | None:
    return None if otypes is None else [as_dtype(one) for one in otypes]


def _check_count(otypes: list[DType], count: int) -> None:
    if len(otypes) != count:
        raise ValueError(f"vectorize got {len(otypes)} otypes for {count} results")


def _by_elements(
    function: Any, count: int, fixed: dict[Any, Any], arrays: dict[Any, GPUArray], otypes: list[DType] | None
) -> list[GPUArray]:
    like = (broadcast_arrays(*arrays.values()) or [as_array(0)])[0]
    # As in NumPy, the values are those for Python's numbers, and the dtypes those for the arrays' own.
    otypes = otypes or [as_array(one, like).dtype for one in traced(function, count, fixed, arrays)]
    results = traced(function, count, fixed, {key: _as_python(x) for key, x in arrays.items()})
    _check_count(otypes, len(results))
    pairs = zip(results, otypes, strict=True)
    return [broadcast_to(converted(as_array(one, like), dtype), like.shape) for one, dtype in pairs]


def _as_python(x: GPUArray) -> GPUArray:
    return x if x.dtype == uint64 else cast(x, promote(x.dtype, DEFAULT[KIND[x.dtype]]))


def _parsed(signature: str) -> tuple[Cores, Cores]:
    text = "".join(signature.split())
    if not _SIGNATURE.fullmatch(text):
        raise ValueError(f"vectorize takes a signature such as '(m,n),(n)->(m)', not {signature!r}")
    inputs, outputs = ([re.findall(r"\w+", core) for core in side.split("),")] for side in text.split("->"))
    return inputs, outputs


def _outer_shape(x: GPUArray, core: list[str], lengths: dict[str, int]) -> Shape:
    """The axes before the core. Those of the core must agree with `lengths`, which learns the new ones."""
    outer = x.ndim - len(core)
    if outer < 0:
        raise ValueError(f"vectorize got shape {x.shape}, which has too few axes for ({','.join(core)})")
    for name, length in zip(core, x.shape[outer:], strict=True):
        if lengths.setdefault(name, length) != length:
            raise ValueError(f"vectorize got both {lengths[name]} and {length} as the length of the core axis {name}")
    return x.shape[:outer]


def _by_cores(
    call: Callable[[list[GPUArray]], Any],
    arrays: list[GPUArray],
    inputs: Cores,
    outputs: Cores,
    otypes: list[DType] | None,
) -> list[GPUArray]:
    if len(arrays) != len(inputs):
        raise TypeError(f"vectorize got {len(arrays)} arrays for a signature that takes {len(inputs)}")
    lengths, pairs, device = dict[str, int](), list(zip(arrays, inputs, strict=True)), arrays[0].device
    outer = broadcast("vectorize", *[_outer_shape(x, core, lengths) for x, core in pairs])
    stacks = [broadcast_to(x, outer + x.shape[x.ndim - len(core) :]) for x, core in pairs]
    rows = []
    for index in np.ndindex(outer):
        returned = call([x[index] for x in stacks])
        results = returned if isinstance(returned, tuple) else (returned,)
        if len(results) != len(outputs):
            raise ValueError(f"vectorize got {len(results)} results for a signature that gives {len(outputs)}")
        rows.append([asarray(one, device=device, copy=True) for one in results])  # it may reuse a buffer
        for x, core in zip(rows[-1], outputs, strict=True):
            if _outer_shape(x, core, lengths):
                raise ValueError(f"vectorize got a result of shape {x.shape} for ({','.join(core)})")
    if not rows and (otypes is None or any(name not in lengths for core in outputs for name in core)):
        raise ValueError("vectorize has nothing to call its function on, so it needs otypes and every core length")
    otypes = otypes or [x.dtype for x in rows[0]]
    _check_count(otypes, len(outputs))
    shapes = [(*outer, *[lengths[name] for name in core]) for core in outputs]
    return [
        reshape(asarray([converted(row[at], dtype) for row in rows]), shape)
        if rows
        else empty(shape, dtype, device=device)
        for at, (shape, dtype) in enumerate(zip(shapes, otypes, strict=True))
    ]

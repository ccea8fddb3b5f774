"""The class of the elementwise functions, which gives each NumPy's keywords and methods."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from gpuarray.api.elementwise import keywords
from gpuarray.core.array import GPUArray
from gpuarray.core.masked import Masked, mapped
from gpuarray.core.operators import quick

Result = TypeVar("Result")

_ABSENT: Any = object()


def _no_shortcut(*operands: Any) -> None:
    return None


@functools.cache
def _methods() -> Any:
    """Imported late: the methods sum, sort and join, and those chapters are written with ufuncs."""
    return importlib.import_module("gpuarray.api.elementwise.methods")


class ufunc(Generic[Result]):
    """An elementwise function, with NumPy's `out`, `where`, `dtype` and `casting`, and its methods such as `reduce`.

    Its operands are arrays, numbers or nested sequences. Where `where` is false and there is no `out`, the result is 0.
    """

    __module__ = "gpuarray"

    #: The core dimensions of a generalized ufunc, such as `matmul`.
    signature: str | None = None

    def __init__(
        self,
        function: Callable[..., Result],
        name: str = "",
        *,
        op: str = "",
        nout: int = 1,
        identity: Any = None,
        associative: bool = False,
        typed: int | None = None,
    ) -> None:
        """`name` is NumPy's, and `op` the scalar operation that is all of `function` when nothing needs promoting.

        An `associative` one may combine its operands in any order. `dtype=` is for the first `typed`, by default all.
        """
        self.__name__ = self.__qualname__ = name or function.__name__
        self.__doc__ = function.__doc__
        parameters = inspect.signature(function).parameters.values()
        self.nin = sum(one.default is one.empty for one in parameters)
        self.nout, self.nargs, self.identity = nout, self.nin + nout, identity
        self._function, self._is_associative = function, associative
        self._typed = self.nin if typed is None else typed
        self._quick: Callable[..., Any] = quick(op, self.nin == 1) if op else _no_shortcut
        self.__signature__ = keywords.signature(self.nin, self._keywords)

    _keywords = keywords.call

    def __call__(self, x1: Any = _ABSENT, x2: Any = _ABSENT, /, *outs: Any, **options: Any) -> Result:
        result: Result
        if not options and not outs:
            if x2 is not _ABSENT:
                if self.nin == 2:
                    result = self._quick(x1, x2)
                    if result is None and (type(x1) is Masked or type(x2) is Masked):
                        result = self._on_selections(x1, x2)
                    return self._function(x1, x2) if result is None else result
            elif self.nin == 1 and x1 is not _ABSENT:
                result = self._quick(x1)
                if result is None and type(x1) is Masked:
                    result = self._on_selections(x1)
                return self._function(x1) if result is None else result
        given = [one for one in (x1, x2, *outs) if one is not _ABSENT]
        if not self.nin <= len(given) <= self.nargs:
            raise TypeError(f"{self.__name__} takes {self.nin} to {self.nargs} positional arguments, not {len(given)}")
        if len(given) > self.nin:
            if "out" in options:
                raise TypeError(f"{self.__name__} got out both by position and by keyword")
            options["out"] = (*given[self.nin :], *[None] * (self.nargs - len(given)))
        if len(options) == 1 and (written := self._quick_into(options.get("out"), given[: self.nin])) is not None:
            return written  # type: ignore[no-any-return]
        result = self._keywords(given[: self.nin], **options)
        return result

    def _quick_into(self, out: Any, inputs: list[Any]) -> Any:
        """`out`, once it holds a result that needs no conversion; otherwise None."""
        if type(out) is tuple and len(out) == 1:
            (out,) = out
        x = self._quick(*inputs) if type(out) is GPUArray else None
        if x is None or x._dtype is not out._dtype or x._shape != out._shape or x._device is not out._device:
            return None
        out[...] = x
        return out

    def _on_selections(self, *operands: Any) -> Any:
        return mapped(self, *operands) if self.nout == 1 and self.signature is None else None

    def __repr__(self) -> str:
        return f"<ufunc '{self.__name__}'>"

    def __reduce__(self) -> str:
        return self.__name__

    @property
    def types(self) -> list[str]:
        """The dtypes of NumPy's loops that there are here too, as in "ff->f"."""
        loops = getattr(getattr(np, self.__name__, None), "types", None) or [f"{t * self.nin}->{t}" for t in "fd"]
        return [loop for loop in loops if set(loop) <= set("?bBhHiIlLqQefdFD->")]

    @property
    def ntypes(self) -> int:
        return len(self.types)

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> GPUArray:
        """Combine the elements along axes. A function that is not associative takes one step for each."""
        result: GPUArray = _methods().reduce(self, array, axis, dtype, out, keepdims, initial, where)
        return result

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> GPUArray:
        """The running results of `reduce` along an axis."""
        result: GPUArray = _methods().accumulate(self, array, axis, dtype, out)
        return result

    def reduceat(self, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> GPUArray:
        """`reduce` from each index up to the next; where that is not larger, the element at the index."""
        result: GPUArray = _methods().reduceat(self, array, indices, axis, dtype, out)
        return result

    def outer(self, A: Any, B: Any, /, **options: Any) -> Result:
        """The function of each element of `A` with each of `B`."""
        result: Result = _methods().outer(self, A, B, options)
        return result

    def at(self, a: GPUArray, indices: Any, b: Any = None, /) -> None:
        """`a[indices] = f(a[indices], b)`, but an index that is repeated counts each time."""
        _methods().at(self, a, indices, b)


def universal(name: str = "", **traits: Any) -> Callable[[Callable[..., Result]], ufunc[Result]]:
    """Makes the decorated function a ufunc."""
    return lambda function: ufunc(function, name, **traits)

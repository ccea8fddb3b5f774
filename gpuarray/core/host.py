"""Turns Python and NumPy data into host arrays of a supported dtype."""

import itertools
import numbers
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuarray.core import rehearsal
from gpuarray.core.dtypes import DEFAULT, Promotable, as_dtype, promotes_as_numpy
from gpuarray.core.exports import Exports
from gpuarray.core.flat import Flat
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import DOUBLES, KIND, DType
from gpuarray.graph.limits import MAX_RANK


def scalar_kind(value: object) -> str | None:
    """The kind of a Python or NumPy number; None for anything else."""
    if isinstance(value, float):
        return "f"
    if isinstance(value, int):
        return "b" if isinstance(value, bool) else "i"
    if isinstance(value, np.generic):
        return KIND.get(value.dtype)
    return "c" if isinstance(value, complex) else None


def promotable(value: Any) -> Promotable:
    """What an array or a number brings to `promote_all`. NumPy's scalars are weak, unless the default is float64."""
    kind = scalar_kind(value)
    if kind is None or (isinstance(value, np.generic) and promotes_as_numpy()):
        return as_dtype(value.dtype)
    return kind


def scalar(value: Any, dtype: DType) -> NDArray[Any]:
    """A number as a 0-d array. Floats round, to infinity if need be; an integer that does not fit is an error."""
    if isinstance(value, np.generic):
        if value.dtype is dtype:
            return np.array(value)
        value = value.item()
    if isinstance(value, complex) and KIND[dtype] not in "bc":
        raise TypeError(f"the complex number {value} does not fit {dtype}")
    if dtype in dtypes.NARROW_FLOATS:
        value = float(value)
    if KIND[dtype] in "biu" or (type(value) in (int, float) and -256 <= value <= 256):  # these cannot overflow
        return np.array(value, dtype)
    with np.errstate(over="ignore"):
        return np.array(value, dtype)


#: The private subclasses that an array may have for a while, and what they count as.
PUBLIC_TYPES: dict[type, type] = {}


def leaf_types(data: Any) -> set[type]:
    """The types of what nested lists and tuples hold; of anything else, its own."""
    if not isinstance(data, list | tuple):
        return {PUBLIC_TYPES.get(type(data), type(data))}
    found: set[type] = set()
    level = [data]
    for _ in range(MAX_RANK):
        types = set(map(type, itertools.chain.from_iterable(level)))
        leaves = {one for one in types if not issubclass(one, list | tuple)}
        found |= {PUBLIC_TYPES.get(one, one) for one in leaves}
        if leaves == types:
            return found
        level = list({id(item): item for items in level for item in items if type(item) not in leaves}.values())
    raise ValueError(f"asarray got sequences nested deeper than the limit of {MAX_RANK}")


def unwrapped(data: Any) -> Any:
    """The array that an object with `__array__` stands for. It may give a GPUArray, which NumPy would refuse."""
    if not hasattr(type(data), "__array__") or isinstance(data, (np.ndarray, np.generic, Exports)):
        return data
    if type(data) is Flat:
        return data.copy()
    try:
        return np.asanyarray(data)
    except ValueError:
        if isinstance(inner := data.__array__(), Exports):
            return inner
        raise


def discard_imaginary(name: str, dtype: DType) -> None:
    """A cast of a complex array to a real dtype raises, as the standard asks. Under NumPy's rules it only warns."""
    if not promotes_as_numpy():
        raise TypeError(f"{name} cannot make {dtype} of complex numbers: take the real part first")
    rehearsal.refuse()
    warnings.warn(f"a cast to {dtype} discards the imaginary part", np.exceptions.ComplexWarning, stacklevel=3)


def not_numbers(data: Any) -> NDArray[Any] | None:
    """None, strings, dates or other objects that the device cannot hold, as NumPy's array. None for all else."""
    if data is None or isinstance(data, str | list | tuple):
        types = leaf_types(data)
        if any(issubclass(one, Exports) for one in types) or all(issubclass(one, numbers.Number) for one in types):
            return None
        data = np.asarray(data)
    return data if isinstance(data, np.ndarray) and data.dtype.kind in "OSUTMm" else None


def to_host_array(data: Any, dtype: DType | None, types: set[type]) -> NDArray[Any]:
    """Data with a dtype of its own keeps it; Python's numbers get the default of their kind. See `leaf_types`."""
    own = data.dtype if type(data) is np.ndarray or isinstance(data, np.generic) else None
    if own is not None and own in KIND and own is (as_dtype(own) if dtype is None else dtype):  # the usual case
        return np.asarray(data)
    if any(issubclass(one, np.ma.MaskedArray) for one in types):
        raise TypeError("asarray would lose the mask of a masked array: pass its `filled(value)` or its `data`")
    try:
        found = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"asarray needs sequences of equal length, and these are ragged: {error}") from None
    is_python = isinstance(data, int | float | complex | list | tuple | range) and not isinstance(data, np.generic)
    too_wide = "O" if promotes_as_numpy() else "fO"  # NumPy makes floats of -1 and 2**63
    if dtype is None and int in types and types <= {int, bool} and found.dtype.kind in too_wide:
        raise OverflowError("asarray got integers that no integer dtype holds: pass a floating dtype")
    if is_python and found.dtype == object and all(isinstance(item, numbers.Number) for item in found.flat):
        if dtype is None and not types <= {bool, int, float, complex}:
            raise TypeError("asarray has no default dtype for these number objects: pass a dtype")
        source = dtypes.complex128 if complex in types else dtypes.float64
    elif dtype is not None and found.dtype.kind in ("OSUT" if promotes_as_numpy() else "SUT"):
        return np.asarray(data, dtype)  # numbers as text or objects, as in `array(line.split(), float)`
    elif found.dtype.kind in "OSUT":
        what = "objects" if found.dtype == object else "strings"
        raise TypeError(f"asarray takes numbers, and this {type(data).__name__} holds {what}")
    else:
        source = as_dtype(found.dtype)
    if dtype is None:
        dtype = DEFAULT[KIND[source]] if is_python and source in DOUBLES and not _holds_doubles(data) else source
    if KIND[source] == "c" and KIND[dtype] not in "bc":
        if is_python:
            raise TypeError(f"asarray cannot make {dtype} of Python's complex numbers: take the real part first")
        discard_imaginary("asarray", dtype)
        found, source = found.real, dtypes.real_part(source)
    if KIND[dtype] in "iu" and is_python:
        return np.asarray(data, dtype)  # checks each number's range
    if KIND[dtype] in "iu" and KIND[source] == "f":
        return _saturated(found.astype(np.float64), dtype)
    with np.errstate(all="ignore"):
        # An unpickled array has a dtype of its own, which is equal to ours but would miss every shortcut.
        return found.astype(dtype, copy=False).view(dtype)


def _holds_doubles(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not set(map(type, data)) <= {bool, int, float, complex} and any(map(_holds_doubles, data))
    return getattr(data, "dtype", None) in DOUBLES


def _saturated(values: NDArray[np.float64], dtype: DType) -> NDArray[Any]:
    """The same rule as `astype`, where NumPy's result is undefined."""
    limits = np.iinfo(dtype)
    too_large = values >= float(limits.max + 1)
    inside = np.where(too_large | np.isnan(values), 0, np.maximum(values, limits.min)).astype(dtype)
    return np.where(too_large, dtype.type(limits.max), inside)

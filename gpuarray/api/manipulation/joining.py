"""Functions that build a new array from the elements of others: joined, repeated or rotated."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from gpuarray.api.arguments import as_axis, as_integers, as_shape
from gpuarray.api.conventions import check_cast, check_out, deliver
from gpuarray.api.creation.basic import as_array, as_arrays, asarray, astype
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.dtypes import as_dtype, promote_all
from gpuarray.core.primitives import concatenate as joins
from gpuarray.core.primitives import roll as rolls
from gpuarray.core.primitives import views
from gpuarray.graph import limits
from gpuarray.graph.dtypes import DOUBLES
from gpuarray.graph.layout import Layout


def concat(
    arrays: Iterable[Any], /, axis: int | None = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> GPUArray:
    """The arrays joined along an axis that they have; for None, their flattened elements."""
    given = as_sequence("concat", arrays)
    if out is not None:
        check_out(out)
        if dtype is not None:
            raise TypeError("concat takes `out` or `dtype`, but not both")
        dtype = out.dtype
    pieces = as_pieces("concat", given, dtype)
    dtype = promote_all(*{piece.dtype: None for piece in pieces}) if dtype is None else as_dtype(dtype)
    for piece in pieces:
        if piece.dtype is not dtype:
            check_cast("concat", piece.dtype, dtype, casting)
    if axis is None:
        pieces, axis = [views.copy(piece, (piece.size,)) for piece in pieces], 0
    first = pieces[0]._shape
    axis = as_axis("concat", axis, len(first))
    before, after = first[:axis], first[axis + 1 :]
    shapes = [piece._shape for piece in pieces]
    for shape in shapes:
        if shape != first and (len(shape) != len(first) or (shape[:axis], shape[axis + 1 :]) != (before, after)):
            raise ValueError(f"concat cannot join shapes {first} and {shape} along axis {axis}")
    as_shape((*before, sum([shape[axis] for shape in shapes]), *after))
    return deliver(joins.concatenate([astype(piece, dtype, copy=False) for piece in pieces], axis), out)


concatenate = concat


def stack(
    arrays: Iterable[Any], axis: int = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> GPUArray:
    """Arrays of one shape, joined along a new axis."""
    pieces = as_pieces("stack", as_sequence("stack", arrays), dtype)
    shape = pieces[0].shape
    axis = as_axis("stack", axis, len(shape) + 1)
    for piece in pieces:
        if piece.shape != shape:
            raise ValueError(f"stack needs arrays of one shape, and got {shape} and {piece.shape}")
    expanded = (*shape[:axis], 1, *shape[axis:])
    pieces = [views.copy(piece, expanded) for piece in pieces]
    if out is None and dtype is None and len({piece.dtype for piece in pieces}) == 1:
        as_shape((*shape[:axis], len(pieces), *shape[axis:]))
        return joins.concatenate(pieces, axis)
    return concat(pieces, axis, out, dtype=dtype, casting=casting)


def as_sequence(name: str, arrays: Iterable[Any]) -> list[Any]:
    given = list(arrays)
    if not given:
        raise ValueError(f"{name} needs at least one array")
    return given


def as_pieces(name: str, given: list[Any], dtype: Any) -> list[GPUArray]:
    """`as_arrays`, in which Python's floats keep their digits if the result is to have doubles."""
    if dtype is None or as_dtype(dtype) not in DOUBLES:
        return as_arrays(name, given)
    device = next((one.device for one in given if isinstance(one, GPUArray)), None)
    return as_arrays(name, [*given, asarray(0, dtype, device=device)])[:-1]


def tile(A: Any, reps: int | Sequence[int]) -> GPUArray:
    """`A` repeated as a whole, this many times along each of the last axes."""
    x, counts = as_array(A), as_integers(reps)
    if any(count < 0 for count in counts):
        raise ValueError(f"tile cannot repeat an array {counts} times")
    counts = (1,) * (x.ndim - len(counts)) + counts
    lengths, strides, offset = x._strided.broadcast((1,) * (len(counts) - x.ndim) + x.shape)
    shape = as_shape([count * length for count, length in zip(counts, lengths, strict=True)])
    split = tuple(itertools.chain(*zip(counts, lengths, strict=True)))
    repeated = Layout(split, tuple(step for stride in strides for step in (0, stride)), offset)
    return as_ndarray(views.copy(views.view(x, repeated), shape))


def roll(a: Any, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> GPUArray:
    """A copy whose elements have moved `shift` places along each axis, or in flat order, and wrapped around."""
    x = as_array(a)
    shape = (x.size,) if axis is None else x.shape
    shifts, axes = as_integers(shift), as_integers(0 if axis is None else axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"roll needs a shift for each axis, and got {shift} for {axis}")
    totals: dict[int, int] = {}
    for one, amount in itertools.product(axes, shifts) if len(shifts) != len(axes) else zip(axes, shifts, strict=True):
        moved = as_axis("roll", one, len(shape))
        totals[moved] = totals.get(moved, 0) + amount
    if x.size <= 1:
        return as_ndarray(views.copy(x))
    limits.check_fits(x.dtype, x.size)
    if axis is None:
        return views.copy(rolls.roll(views.copy(x, shape), (totals.get(0),)), x.shape)
    return rolls.roll(x, tuple(map(totals.get, range(x.ndim))))

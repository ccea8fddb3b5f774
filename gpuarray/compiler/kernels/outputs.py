"""The outputs of a kernel whose threads each produce a few neighbouring elements of one row."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from gpuarray.compiler.kernels.bindings import Buffer, ScatteredBuffer, Words
from gpuarray.compiler.wgsl.control import when
from gpuarray.compiler.wgsl.scalar import Value
from gpuarray.graph.dtypes import DType


def store_lanes(
    dtypes: Sequence[DType],
    slot: int,
    aligned: bool,
    first: Value,
    lanes: list[list[Words]],
    is_inside: Callable[[int], Value | None],
) -> None:
    """Store each lane's results from index `first` on. If rows are `aligned` to units, the lanes go at once."""
    if aligned:
        with _provided(is_inside(0)):
            for number, dtype in enumerate(dtypes):
                output = Buffer(f"output{slot + number}", slot + number, dtype, len(lanes), writable=True)
                output.store_unit(first // len(lanes), [lane[number] for lane in lanes])
        return
    for lane, results in enumerate(lanes):
        with _provided(is_inside(lane)):
            for number, dtype in enumerate(dtypes):
                ScatteredBuffer(f"output{slot + number}", slot + number, dtype).store(first + lane, results[number])


def _provided(condition: Value | None) -> AbstractContextManager[None]:
    return nullcontext() if condition is None else when(condition)

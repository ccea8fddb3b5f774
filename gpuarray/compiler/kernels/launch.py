"""What the compiler hands over to be run: steps, each a kernel with its arrays and its launches.

A launch is a grid of workgroups and a word for each of the kernel's parameters. `entry_point` is the kernel's side of
it: the `main` that tells each thread where it is in the grid.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from gpuarray.compiler.wgsl.interface import FIRST_WORKGROUP, parameter
from gpuarray.compiler.wgsl.scalar import Value, define
from gpuarray.compiler.wgsl.shader import current, emit
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph.node import Node
from gpuarray.runtime.kernel import Kernel

WORKGROUP_SIZE = 256
_MAX_GRID = 65535
#: Every kernel has this parameter, which is 0.
_ZERO = "zero"

#: A half-open range of positions in an array, which may overhang it.
Span: TypeAlias = tuple[int, int]
EVERYTHING: Span = (0, 1 << 32)


@dataclass(frozen=True)
class ConstantWord:
    """Stands in a launch for a word of a constant, so that a plan can be reused with other scalars."""

    node: Node
    index: int


class Launch(NamedTuple):
    """One dispatch."""

    #: The values of the kernel's parameters, in its order.
    words: list[Any]
    grid: tuple[int, int]

    @staticmethod
    def of(kernel: Kernel, arguments: Mapping[str, Any], grid: tuple[int, int]) -> "Launch":
        """Picks the kernel's parameters from `arguments`, which may hold more."""
        return Launch([0 if name == _ZERO else arguments[name] for name in kernel.parameters], grid)


class Step(NamedTuple):
    """One kernel, launched once or several times."""

    kernel: Kernel
    inputs: list[Node]
    outputs: list[Node]
    launches: list[Launch]
    operations: tuple[str, ...]
    #: The first output starts with the elements of its own first input, in the same buffer if nothing else needs them.
    overwrites: bool = False
    #: What a range of its workgroups touches of each input and output; None if any may touch anything. See `paging`.
    reach: Callable[[int, int], list[Span]] | None = None


def grid(workgroups: int) -> tuple[int, int]:
    """A near-exact cover of any number of workgroups within the limit of each dimension."""
    if workgroups <= _MAX_GRID:
        return workgroups, 1
    rows = -(-workgroups // _MAX_GRID)
    return -(-workgroups // rows), rows


def uniform_zero() -> str:
    """In `main`: a 0 that no compiler can see. Unlike the variable `zero`, WGSL knows it is the same in all threads."""
    # Old lavapipe compiles in the value of a uniform that alone steers a loop, which would remove every barrier.
    return f"{parameter(_ZERO).code} & workgroup_id.z"


@contextmanager
def entry_point(threads: int = WORKGROUP_SIZE, subgroups: bool = False) -> Iterator[tuple[Value, Value]]:
    """Trace `main`. Gives the number of the workgroup, and of the thread in it. `subgroups` declares their size."""
    shader = current()
    shader.parameters = {_ZERO: None, **shader.parameters}
    if subgroups:
        shader.features.add("subgroup")
    emit(f"zero = {uniform_zero()};")
    number = "workgroup_id.y * workgroups.x + workgroup_id.x"
    if shader.pages:
        number += f" + {parameter(FIRST_WORKGROUP).code}"
    yield define(U32, number), Value(U32, "thread")
    shader.declare(
        "main",
        f"@compute @workgroup_size({threads})\n"
        "fn main(\n"
        "    @builtin(workgroup_id) workgroup_id: vec3u,\n"
        "    @builtin(num_workgroups) workgroups: vec3u,\n"
        "    @builtin(local_invocation_index) thread: u32,\n"
        + "    @builtin(subgroup_size) subgroup_size: u32,\n" * subgroups
        + "    @builtin(subgroup_id) subgroup_id: u32,\n" * ("subgroup-matrix" in shader.features)
        + f") {{\n{shader.body.text()}}}",
    )

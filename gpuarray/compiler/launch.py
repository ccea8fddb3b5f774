"""What the compiler hands to the runtime: steps, each a shader with its buffers and parameters."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from gpuarray.compiler.bindings import Parameters
from gpuarray.compiler.scalar import Value, define
from gpuarray.compiler.shader import current, emit
from gpuarray.compiler.types import U32
from gpuarray.graph import reduction
from gpuarray.graph.node import Node

WORKGROUP_SIZE = reduction.WORKGROUP_SIZE
_MAX_GRID = 65535

#: The part of a buffer that a binding shows: its first byte and its length.
Window: TypeAlias = tuple[int, int]


class Launch(NamedTuple):
    """One dispatch."""

    words: list[int]
    grid: tuple[int, int]
    #: One for each input, then each output; None if all buffers are bound whole.
    windows: list[Window] | None = None


class Step(NamedTuple):
    """One kernel. It takes several launches only when an array is larger than a binding."""

    source: str
    inputs: list[Node]
    outputs: list[Node]
    launches: list[Launch]
    operations: tuple[str, ...]
    #: Every node that it computes, stored or not.
    members: Collection[Node] = ()
    #: The first output starts with the elements of its own first input, in the same buffer if nothing else needs them.
    overwrites: bool = False


def grid(workgroups: int) -> tuple[int, int]:
    """A near-exact cover of any number of workgroups within the limit of each dimension."""
    rows = -(-workgroups // _MAX_GRID)
    return -(-workgroups // rows), rows


@contextmanager
def entry_point(parameters: Parameters, threads: int = WORKGROUP_SIZE) -> Iterator[tuple[Value, Value]]:
    """Trace `main`. Gives the number of the workgroup, and of the thread in it."""
    shader = current()
    parameters.declare()
    # Old lavapipe compiles in the value of a uniform that alone steers a loop, which would remove every barrier.
    emit("zero = params.zero & workgroup_id.z;")
    yield define(U32, "workgroup_id.y * workgroups.x + workgroup_id.x"), Value(U32, "thread")
    shader.declare(
        "main",
        f"@compute @workgroup_size({threads})\n"
        "fn main(\n"
        "    @builtin(workgroup_id) workgroup_id: vec3u,\n"
        "    @builtin(num_workgroups) workgroups: vec3u,\n"
        "    @builtin(local_invocation_index) thread: u32,\n"
        f") {{\n{shader.body.text()}}}",
    )

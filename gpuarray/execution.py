"""Runs plans: the bridge between the compiler, which is pure, and the runtime."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuarray.compiler.fusion import unevaluated
from gpuarray.compiler.launch import Step
from gpuarray.compiler.planner import plan
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Shape
from gpuarray.graph.node import STORED, Node
from gpuarray.runtime.device import Device, Engine
from gpuarray.runtime.pool import Storage

#: Kernels index in 32 bits, and the last workgroups of a launch overshoot.
MAX_ELEMENTS = 2**32 - 2**24
#: `limit_backlog` is due whenever a node's depth is a multiple of this.
BACKLOG_INTERVAL = 8
_MAX_DEPTH = 256
_MAX_PINNED_BYTES = 256 << 20
_FREELY_PINNED_ARRAYS = 4


def check_fits(device: Device, dtype: DType, size: int, stored: bool = False) -> None:
    """Refuse what the device cannot compute, or cannot hold if it is `stored`."""
    traits = device._engine.traits
    if size > MAX_ELEMENTS:
        raise ValueError(f"an array of {size} elements is past the limit of {MAX_ELEMENTS}")
    if stored and size * dtype.itemsize > traits.max_buffer_bytes:
        raise ValueError(
            f"an array of {size * dtype.itemsize} bytes is past the limit of {traits.max_buffer_bytes} on {device}"
        )


def upload(device: Device, host: NDArray[Any]) -> Node:
    check_fits(device, host.dtype, host.size, stored=True)
    node = Node(STORED, host.dtype, host.size)
    if host.size:
        with device._engine as engine:
            node.settle(engine.upload(np.ascontiguousarray(host)))
            engine.counters.bytes_uploaded += host.nbytes
    return node


def download(device: Device, node: Node, start: int, shape: Shape) -> NDArray[Any]:
    """Evaluate `node`, and copy its elements from `start` on into a new array."""
    with device._engine as engine:
        evaluate(device, [node, *[check.failed for check in node.checks if check.failed]])
        verify(device, node)
        host = np.empty(shape, node.dtype)
        if host.size:
            assert node.storage is not None
            engine.download(node.storage, start * host.itemsize, host)
            engine.counters.bytes_downloaded += host.nbytes
    return host


def evaluate(device: Device, roots: list[Node], keep_held: bool = False) -> None:
    with device._engine as engine:
        steps = plan(roots, engine.traits, keep_held)[::-1]
        _check_limits(device, steps)
        while steps:
            _run(engine, steps.pop())  # a finished step lets go of its inputs, so later ones reuse their buffers


def _check_limits(device: Device, steps: list[Step]) -> None:
    limit = device._engine.traits.max_binding_bytes
    for step in steps:
        largest = max([node.nbytes for node in step.inputs + step.outputs])
        if largest <= limit:
            continue
        for node in step.outputs:
            check_fits(device, node.dtype, node.size, stored=True)
        if step.launches[0].windows is None:
            raise ValueError(
                f"on {device}, only elementwise work takes arrays of more than {limit} bytes, "
                f"and one here has {largest}: work on slices of it"
            )


def limit_backlog(device: Device, node: Node) -> None:
    """Evaluate an unread chain once it is very long, or keeps much memory alive that eager code would have freed."""
    if node.depth >= _MAX_DEPTH:
        evaluate(device, [node], keep_held=True)
    elif device._engine.pool.bytes_in_use > _MAX_PINNED_BYTES:
        with device._engine:
            sources = {source for waiting in unevaluated([node]) for source in waiting.inputs if source.op == STORED}
            pinned = [source.nbytes for source in sources if not source.is_held()]
            if len(pinned) > _FREELY_PINNED_ARRAYS and sum(pinned) > _MAX_PINNED_BYTES:
                evaluate(device, [node], keep_held=True)


def _run(engine: Engine, step: Step) -> None:
    results = [_overwritable(engine, step.outputs[0])] if step.overwrites else []
    results += [engine.pool.allocate(node.nbytes) for node in step.outputs[len(results) :]]
    buffers = [node.storage.buffer for node in step.inputs if node.storage] + [storage.buffer for storage in results]
    for words, grid, windows in step.launches:
        engine.batch.dispatch(step.source, buffers, len(results), words, grid, windows)
    for node in step.members:
        node.computed = True
    for node, storage in zip(step.outputs, results, strict=True):
        node.settle(storage)


def _overwritable(engine: Engine, node: Node) -> Storage:
    """Storage with the elements of the node's first input: its own, if this node is all that keeps it alive."""
    storage, base = node.inputs[0].storage, weakref.ref(node.inputs[0])
    assert storage is not None
    try:
        node.inputs = (Node(STORED, node.dtype, node.size).settle(storage), *node.inputs[1:])
    finally:
        if (needed := base()) is not None:
            node.inputs = (needed, *node.inputs[1:])
    return storage if needed is None else engine.duplicate(storage)


def verify(device: Device, node: Node) -> None:
    """Raise the error of any check that the node fails. This waits for the device."""
    with device._engine:
        for check in node.checks:
            if check.failed is not None:
                failed = download(device, check.failed, 0, ())
                if check.harmless or not failed:
                    check.failed = None
                if failed:
                    raise check.error(check.message)
        node.checks = ()

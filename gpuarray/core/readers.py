"""Evaluates the small results that would outlive a write to the array that they read, and so make it copy the array.

Those that the write itself waits for are left to the planner, which fuses them into its kernel or stores them first.
A write is never evaluated by its own statement, where its values would look as if they were wanted again. The next one
does that, so that each step of a loop is one graph.
"""

import threading
import weakref
from collections import deque
from typing import Any

from gpuarray.core import backlog, execution
from gpuarray.core.array import GPUArray
from gpuarray.graph.node import STORED, Node

#: Enough for the arrays that the body of a loop updates from one another.
_REMEMBERED_WRITES = 4


class _Thread(threading.local):
    def __init__(self) -> None:
        #: The last small writes, each with where it belongs.
        self.writes = deque[tuple[weakref.ref[Node], Any]](maxlen=_REMEMBERED_WRITES)


_thread = _Thread()


def _context(root: GPUArray) -> Any:
    """What `jit` records must not mix with older work."""
    recorder = execution.thread.recorder
    return root._device if recorder is None else (root._device, weakref.ref(recorder))


def hold(root: GPUArray, write: Node) -> None:
    """Give an array the result of a small write."""
    _thread.writes.append((weakref.ref(write), _context(root)))
    if root._readers and root._node.op is STORED:
        write.depth = 1  # its operands' depths are out of date, and the next such write evaluates it anyway
    root._hold(write)


def release(root: GPUArray, *operands: Node) -> None:
    """Prepare an array for a small write of these operands."""
    readers, device = root._readers, root._device
    if not readers or not (oldest := _oldest(readers)) or backlog.thread.is_paused or device._engine.is_busy():
        return
    others = _others(readers, operands, oldest)
    if root._node.op is not STORED:
        execution.evaluate(device, [root._node])
    if others:
        # A write to another array may be all that keeps them, and it takes a kernel in any case.
        context = _context(root)
        for write, own in list(_thread.writes):
            if own == context and _oldest([write]) > oldest and _oldest(others):
                execution.evaluate(device, backlog.alive([write]))
        if rest := backlog.alive(others):
            execution.evaluate(device, rest)


def _oldest(references: list[weakref.ref[Node]]) -> int:
    """The serial of the first node that is still to be evaluated, or 0."""
    for reference in references:
        if (node := reference()) is not None and node.op is not STORED:
            return node.serial
    return 0


def _others(readers: list[weakref.ref[Node]], operands: tuple[Node, ...], oldest: int) -> list[weakref.ref[Node]]:
    """The readers that the operands do not wait for."""
    seen, pending = set(operands), list(operands)
    for node in pending:
        if node.serial > oldest:
            for source in node.inputs:
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
    return [reader for reader in readers if (one := reader()) is not None and one not in seen]

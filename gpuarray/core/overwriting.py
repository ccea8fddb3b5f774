"""Gives a step that changes an array the storage to work in: the array's own, if nothing needs its old elements.

Nodes do not know their readers, so reference counts tell.
"""

from collections import Counter
from collections.abc import Callable
from sys import getrefcount
from typing import Any

from gpuarray.compiler.schedule.survey import unevaluated
from gpuarray.compiler.schedule.symbols import compiled
from gpuarray.graph.dtypes import uint32
from gpuarray.graph.node import COMPUTED, STORED, Node
from gpuarray.graph.reductions import Fold
from gpuarray.runtime.engine import Engine
from gpuarray.runtime.kernel import Kernel
from gpuarray.runtime.pool import Buffer, Storage

#: Generating a proof costs as much as about 100 walks, so it waits until a step has run this often.
_HOT = 8


def _references(node: Node) -> tuple[int, int]:
    """To its inputs as a tuple, and to the first of them, counted as `_dies_with` counts."""
    source = node.inputs[0]
    return getrefcount(node.inputs), getrefcount(source)


#: What `getrefcount` gives for a tuple that one node has, and for a node that only a variable refers to.
_OWN, _UNREAD = _references(Node(STORED, uint32, 0, (Node(STORED, uint32, 0),)))
_UNREAD -= 1


def _dies_with(node: Node, is_fused: bool) -> bool:
    """Whether settling the node frees its first input. If it `is_fused`, its unevaluated inputs may read that too."""
    base, dying = id(node.inputs[0]), [node]
    found: dict[int, int] = {}
    for reader in dying:
        for source in reader.inputs if getrefcount(reader.inputs) == _OWN else ():
            if (source.inputs and is_fused) or id(source) == base:
                if (references := getrefcount(source) - _UNREAD) > 1:
                    found[id(source)] = count = found.get(id(source), 0) + 1
                    if count != references:
                        continue
                if not source.inputs:
                    return True
                dying.append(source)
    return False


def overwritable(engine: Engine, node: Node, is_one_launch: bool) -> Storage:
    """Storage with the elements of the node's first input.

    Only a step that `is_one_launch` may destroy what it is computed from. If it is interrupted once that is recorded,
    the caller must settle the node, since it cannot be computed again.
    """
    storage = node.inputs[0].storage
    assert storage is not None
    can_start_again = is_one_launch or not isinstance(node.detail, Fold)
    return storage if can_start_again and _dies_with(node, is_one_launch) else engine.duplicate(storage)


def _proof(node: Node) -> Callable[[Node], bool]:
    """`_dies_with` in straight-line code, for graphs like that of this fused node. For others it may just say no.

    It follows the edges that lead to the first input, and finds that no node on the way has any other reference.
    """
    numbers = {node.inputs[0]: 0}
    for one in unevaluated([node]):
        if not numbers.keys().isdisjoint(one.inputs):
            numbers[one] = len(numbers)
    lines, edges = [], Counter[int]()
    for reader, own in reversed(numbers.items()):
        if own:
            lines.append(f"if len(n{own}.inputs) != {len(reader.inputs)}: return False")
            lines.append(f"if references(n{own}.inputs) != {_OWN}: return False")
        for at, source in enumerate(reader.inputs if own else ()):
            if (number := numbers.get(source)) is not None:
                edge = f"n{own}.inputs[{at}]"
                lines.append(f"if {edge} is not n{number}: return False" if edges[number] else f"n{number} = {edge}")
                edges[number] += 1
    lines.append("return " + " and ".join(f"references(n{n}) == {count + _UNREAD}" for n, count in edges.items()))
    return compiled(f"n{numbers[node]}", lines, {"references": getrefcount})


class Overwriter:
    """Records the one launch of a plan's step that turns the elements of a node's first input into its own."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._uses = kernel, 0
        self._proof: Callable[[Node], bool] | None = None

    def run(
        self, engine: Engine, node: Node, inputs: tuple[Buffer, ...], parameters: bytes, grid: tuple[int, int]
    ) -> None:
        """This settles the node."""
        storage: Any = node.inputs[0].storage
        if self._proof is None or not self._proof(node):
            self._uses += 1
            if self._uses == _HOT:
                self._proof = _proof(node)
            storage = overwritable(engine, node, True)
        batch = engine.batch
        recorded = batch.recorded
        try:
            batch.dispatch(self._kernel, (*inputs, storage.pages[0]), 1, parameters, grid)
            node.settle(storage).history = COMPUTED
        except BaseException:
            if batch.recorded > recorded:
                node.settle(storage)
            raise

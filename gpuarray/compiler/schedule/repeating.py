"""Weighs storing a value against computing it again in each place that reads it.

That depends on what else is stored, so it starts from the outputs of a first grouping, and asks which can go.
"""

from typing import NamedTuple

from gpuarray.compiler.schedule.costs import WORK
from gpuarray.compiler.schedule.groups import Place, bytes_read, node_weight
from gpuarray.graph.node import PRODUCT, REDUCE, SCAN, STORED, TABLE, VIEW, Node
from gpuarray.runtime.traits import Traits

#: No saving in traffic would repay more work than this for each element.
_MAX_WEIGHT = 96
#: Of repeated work, the share that does not hide behind the traffic of the kernels that do it.
_EXPOSED = 0.5


class _Source(NamedTuple):
    """How a node is computed from stored ones."""

    #: With the weight of each. A node that is reached along several ways counts once.
    steps: dict[Node, int]
    #: The bytes that are read of each.
    leaves: dict[Node, int]


class Repeating:
    def __init__(self, order: list[Node], stored: set[Node], traits: Traits) -> None:
        self._sources: dict[Node, _Source] = {}
        for node in order:
            if node.op in (REDUCE, PRODUCT, SCAN) or (node.stored_inputs and node.op != TABLE):
                continue
            source = _Source({node: node_weight(node, traits)}, {})
            for one in node.inputs:
                part = _Source({}, {one: one.nbytes}) if one.op == STORED or one in stored else self._sources.get(one)
                if part is None:
                    break
                source.steps.update(part.steps)
                for leaf, nbytes in part.leaves.items():
                    nbytes = min(nbytes, node.size * leaf.dtype.itemsize) if node.op == VIEW else nbytes
                    source.leaves[leaf] = max(nbytes, source.leaves.get(leaf, 0))
            else:
                if sum(source.steps.values()) <= _MAX_WEIGHT:
                    self._sources[node] = source

    def pays(self, node: Node, places: list[Place]) -> bool:
        source = self._sources.get(node)
        if source is None:
            return False
        reads = bytes_read(node, places)
        # A kernel often reads the same leaves anyway.
        groups = {group.number: group for group, _ in places}
        added = sum(
            nbytes * reads[number] / node.nbytes
            for number, group in groups.items()
            for leaf, nbytes in source.leaves.items()
            if not any((id(group), leaf, is_dense) in group.bindings for is_dense in (True, False))
        )
        repeats = sum(group.size * group.passes for group, _ in places) - node.size
        saved = sum(source.leaves.values()) + node.nbytes + sum(reads.values())
        return bool(added + WORK * _EXPOSED * sum(source.steps.values()) * repeats < saved)

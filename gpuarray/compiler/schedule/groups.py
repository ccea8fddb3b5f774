"""A group is the nodes that one kernel computes. `fusion` makes groups, and `steps` turns each into a kernel."""

from __future__ import annotations

from typing import TypeAlias

from gpuarray.compiler.kernels.expression import weight
from gpuarray.graph.layout import Layout, Path, extend
from gpuarray.graph.node import ROLL, STACK, TABLE, VIEW, Node
from gpuarray.runtime.traits import Traits

#: The path to a stored node that is read anywhere.
ANYWHERE: Path = (Layout((-1,), (0,)),)


class Group:
    """The nodes that one kernel computes for each of `size` indices. A feed shares its kernel's `bindings`."""

    def __init__(self, number: int, size: int, bindings: set[Binding] | None = None) -> None:
        self.number, self.is_feed = number, bindings is not None
        self.size = size
        self.outputs: list[Node] = []
        self.members: set[Node] = set()
        self.weight = self.iterations = 0
        #: The time that it takes for each index, in weights, and the bytes that the whole kernel moves.
        self.work = self.traffic = 0
        #: What the kernel reads and does not compute, so far, and what it writes.
        self.bindings = set() if bindings is None else bindings
        #: What is not elementwise. Only reductions of one shape come several at once.
        self.cores: list[Node] = []
        #: It computes, without storing it, something that may be asked for again.
        self.is_exposed = False
        #: The part of the same kernel that computes the operands of a reduction or scatter.
        self.feed: Group | None = None
        #: How often it is computed: a scan in levels reads its operand twice.
        self.passes = 1
        #: The reductions of its own rows that it computes first, in order.
        self.stages: list[Node] = []
        #: The paths through which such a reduction may be read: any, one, or none.
        self.row_paths: tuple[Path, ...] | None = None
        #: If it is part of a scatter's feed: the base, and the paths through which it reads that. None leads anywhere.
        self.base: Node | None = None
        self.base_paths: list[Path | None] = []
        #: The base, if it is read through the kernel's output.
        self.in_place: Node | None = None

    @property
    def core(self) -> Node | None:
        return self.cores[0] if self.cores else None

    @property
    def stored(self) -> list[Node]:
        """All that the kernel writes: a reduction may also store some of what it computes its terms from."""
        return self.outputs + ([] if self.feed is None else self.feed.outputs)

    @property
    def reductions(self) -> list[Node]:
        """Those whose results its members may use, in the order in which the kernel has them."""
        return self.stages + ([] if self.feed is None else self.feed.stages) + self.cores


Place: TypeAlias = tuple[Group, Path]
#: The id of the group that uses it, the node, and whether it is read densely (None if it is written).
Binding: TypeAlias = tuple[int, Node, bool | None]


def reads(node: Node, path: Path) -> list[tuple[Node, Path]]:
    """The inputs of a node that is read through `path`, each with the path that leads to it."""
    if node.op == VIEW:
        return [(node.inputs[0], extend(path, node.detail, node.inputs[0].size))]
    if node.op == TABLE:
        return [(node.inputs[0], ANYWHERE)]
    return [(source, path) for source in node.inputs]


def bytes_read(node: Node, places: list[Place]) -> dict[int, int]:
    """Of a stored node, by the number of the kernel. What a kernel reads again comes from its cache."""
    found: dict[int, int] = {}
    for group, _ in places:
        found[group.number] = min(found.get(group.number, 0) + group.size * node.dtype.itemsize, node.nbytes)
    return found


def node_weight(node: Node, traits: Traits) -> int:
    if node.op == VIEW:
        return 1 + len(node.detail.shape)
    if node.op == STACK:
        return 0
    if node.op == ROLL:  # that of its gather: a view for the positions, and a view and a test for each axis
        return (5 + len(node.detail[0])) * (1 + sum(map(len, node.detail[1])))
    return weight(node.op, node.inputs[-1].dtype, traits) if node.inputs else 0

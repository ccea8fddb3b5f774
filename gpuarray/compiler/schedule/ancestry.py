"""What each node would bring with it into a kernel: the fuser decides from results to sources, and must look ahead."""

from gpuarray.compiler.schedule.groups import node_weight
from gpuarray.compiler.schedule.reduction import Reduction
from gpuarray.graph.layout import Inset, extend
from gpuarray.graph.node import CONSTANT, INDEX, PRODUCT, REDUCE, ROUTINE, SCAN, SCATTER, STACK, TABLE, VIEW, Node
from gpuarray.runtime.traits import Traits

GENERATED = (CONSTANT, INDEX)
INDIRECT = (VIEW, TABLE)
#: The cores that elementwise work can follow in their kernels.
LEADING = (REDUCE, PRODUCT, SCAN)
CORES = (*LEADING, SCATTER, ROUTINE)
_BOX_OPERATIONS = (*GENERATED, VIEW, "subtract", "less", "bitwise_and")
#: Of all the work behind a node that is cheap to repeat.
_CHEAP_WEIGHT = 2
#: Of a chain that hides behind the memory traffic of any kind of kernel.
_LIGHT_WEIGHT = 16


class Ancestry:
    """It looks back as far as the nodes that are `wanted`, and so stored."""

    def __init__(self, order: list[Node], wanted: set[Node], traits: Traits) -> None:
        #: The weight of the heaviest chain of unstored nodes that ends at each node.
        self.chain: dict[Node, int] = {}
        #: The reductions that could be stages, also under the nodes that are computed from them elementwise.
        self.row_reductions: dict[Node, Reduction] = {}
        #: For nodes that are cheap to repeat, their weight and the stored bytes that they read.
        self.cheap: dict[Node, tuple[int, int]] = {}
        #: The comparisons of coordinates that tell a box from its margins, and what they are computed from.
        self.index_tests: set[Node] = set()
        #: The matrix products that need not be stored, and the nodes that are computed from them elementwise.
        self._products: set[Node] = set()
        #: What follows from a core of its size or along its rows, whose kernel could store it.
        self._led: set[Node] = set()
        for node in order:
            if node.op == REDUCE and node.detail.row_path is not None:
                self.row_reductions[node] = node.detail
            for source in node.inputs if _is_elementwise(node) else ():
                if source in self.row_reductions and source not in wanted:
                    self.row_reductions[node] = self.row_reductions[source]
            if node not in wanted and (node.op == PRODUCT or self.follows_a_product(node)):
                self._products.add(node)
            if node.op in LEADING or self._is_led(node):
                self._led.add(node)
            if node not in wanted and node.op not in LEADING:
                self._measure(node, node_weight(node, traits))

    def _measure(self, node: Node, own_weight: int) -> None:
        sources = set(node.inputs)
        self.chain[node] = own_weight + max([self.chain.get(source, 0) for source in sources], default=0)
        if node.op in _BOX_OPERATIONS and sources <= self.index_tests:
            self.index_tests.add(node)
        if all(source in self.cheap or source not in self.chain for source in sources):
            costs = [self.cheap.get(source, (0, source.nbytes)) for source in sources]
            weight = sum(weight for weight, _ in costs) + (node.op != VIEW and own_weight)
            traffic = sum(traffic for _, traffic in costs)
            if weight <= _CHEAP_WEIGHT and node.op != TABLE:
                self.cheap[node] = weight, min(traffic, node.nbytes) if node.op == VIEW else traffic

    def _is_led(self, node: Node) -> bool:
        if node.op == VIEW and (reduction := self.row_reductions.get(node.inputs[0])):
            return extend((), node.detail, node.inputs[0].size) == reduction.row_path
        return _is_elementwise(node) and not self._led.isdisjoint(node.inputs)

    def is_light_and_alone(self, node: Node) -> bool:
        """Whether its kernel would do nothing but a little elementwise work."""
        return node not in self._led and all(self.chain.get(source, 0) <= _LIGHT_WEIGHT for source in node.inputs)

    def follows_a_product(self, node: Node) -> bool:
        return _is_elementwise(node) and not self._products.isdisjoint(node.inputs)

    def is_padding(self, node: Node) -> bool:
        """Whether it frames a stored array with a constant. A stencil can then test its own taps."""
        if node.op != "where":
            return False
        test, inside, outside = node.inputs
        is_inset = inside.op == VIEW and isinstance(inside.detail, Inset) and inside.inputs[0] not in self.chain
        return is_inset and outside.op == CONSTANT and test in self.index_tests


def _is_elementwise(node: Node) -> bool:
    return node.op not in (*INDIRECT, *CORES, STACK)

"""Stand-ins for the base of a view that has another dtype than the array it shows, such as `z.imag`."""

from gpuarray.core.array import GPUArray
from gpuarray.graph.bits import reinterpreted
from gpuarray.graph.dtypes import DType, real_part, uint8
from gpuarray.graph.dtypes import bool as boolean
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.node import Node, cast, indices, scatter, view


class Lens(GPUArray):
    """A flat array with no elements of its own. Reading converts those of `owner`, and writing converts back."""

    __slots__ = ("owner", "settings")

    #: The arguments behind `owner` that make the same lens.
    settings: tuple[object, ...]

    def __init__(self, owner: GPUArray, dtype: DType, shape: Shape) -> None:
        self.owner, self._dtype, self._shape, self._device = owner, dtype, shape, owner._device
        self._base = self._layout = self._readers = None
        self._flags = 0

    def _from_owner(self, node: Node) -> Node:
        raise NotImplementedError

    def _to_owner(self, node: Node, old: Node) -> Node:
        raise NotImplementedError

    @property
    def _node(self) -> Node:  # type: ignore[override]
        return self._from_owner(self.owner._node)

    def _hold(self, node: Node) -> None:
        self.owner._hold(self._to_owner(node, self.owner._node))


class Part(Lens):
    """The real or the imaginary parts of a complex array."""

    __slots__ = ("name",)

    def __init__(self, owner: GPUArray, name: str) -> None:
        super().__init__(owner, real_part(owner.dtype), owner.shape)
        self.name, self.settings = name, (name,)

    def _from_owner(self, node: Node) -> Node:
        return Node(self.name, self._dtype, node.size, (node,))

    def _to_owner(self, node: Node, old: Node) -> Node:
        parts = [node if name == self.name else Node(name, self._dtype, old.size, (old,)) for name in ("real", "imag")]
        return Node("from_parts", old.dtype, old.size, tuple(parts))


class Bits(Lens):
    """The bytes of an array as another dtype, from its element `skipped` on. A few may be left over at the end."""

    __slots__ = ("_shown", "skipped")

    def __init__(self, owner: GPUArray, dtype: DType, skipped: int) -> None:
        size = (owner.size - skipped) * owner.dtype.itemsize // dtype.itemsize
        super().__init__(owner, dtype, (size,))
        self.skipped, self.settings = skipped, (dtype, skipped)
        self._shown = Layout((size * dtype.itemsize // owner.dtype.itemsize,), (1,), skipped)

    def _from_owner(self, node: Node) -> Node:
        return reinterpreted(view(node, self._shown), self._dtype)

    def _to_owner(self, node: Node, old: Node) -> Node:
        if self._dtype == boolean:  # any byte but 0 is true, and those that are not written must stay as they are
            before = reinterpreted(view(old, self._shown), uint8)
            is_same = Node("equal", boolean, node.size, (node, cast(before, boolean)))
            node = Node("where", uint8, node.size, (is_same, before, cast(node, uint8)))
        new = reinterpreted(node, old.dtype)
        return new if new.size == old.size else scatter(old, view(indices(old.size), self._shown), new)


def in_bytes(x: GPUArray) -> tuple[GPUArray, Layout]:
    """The array that holds the elements of `x`, and where they start among its bytes."""
    root, (shape, strides, offset) = x._root, x._strided
    scale, start = x.dtype.itemsize, 0
    while isinstance(root, Lens):
        if isinstance(root, Part):
            scale, start = 2 * scale, 2 * start + root.dtype.itemsize * (root.name == "imag")
        elif isinstance(root, Bits):
            start += root.skipped * root.owner.dtype.itemsize
        root = root.owner
    return root, Layout(shape, tuple([stride * scale for stride in strides]), start + offset * scale)

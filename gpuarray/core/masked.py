"""`x[mask]` before anything has needed its length, which only the device knows.

Elementwise work on such a selection is recorded for all the elements. Assigned through the same mask, as in
`x[mask] = f(x[mask])`, it is a `where`, and nothing waits. Nor does its sum or mean. Any other use settles it: the mask
is counted, the work moves to the selected elements, and the object becomes a plain GPUArray.
"""

import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import gpuarray.core.operators  # noqa: F401  (the operators that `Masked` wraps)
from gpuarray.core import backlog, execution, host
from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import is_watched
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.node import CONSTANT, INDEX, STORED, TABLE, VIEW, Node, constant, gather, indices, view
from gpuarray.runtime.device import Device

#: Gives the uint32 places of the true values of a boolean array, in row-major order. It waits for the device,
#: unless it is given those of the false ones.
Finder: TypeAlias = Callable[[GPUArray, GPUArray | None], GPUArray]

#: Each keeps whole arrays alive, however little it selects.
_MAX_WAITING = 6
_MAX_OPERATIONS = 64
#: Of the pairs of nodes that are compared to tell that two masks are the same.
_MAX_COMPARED = 32
#: A selection of one element in this many is evaluated when memory grows, to free what it reads.
_SPARSE = 64
_NUMBERS = (bool, int, float, complex, np.number, np.bool_)

#: The selections that are not settled, by their ids, oldest first.
waiting: dict[int, weakref.ref[GPUArray]] = {}
#: The last mask that was counted, and its places.
_counted: dict[weakref.ref[Node], GPUArray] = {}


class _Recipe(NamedTuple):
    mask: Node
    #: The values for every element of the mask, true or not.
    values: Node
    #: Of the mask, and of what each of its elements selects.
    shape: Shape
    row: Shape
    #: The serials of the nodes that were selected from.
    sources: frozenset[int]
    operations: int
    find: Finder

    def whole(self, device: Device) -> GPUArray:
        return GPUArray._of(self.values, self.shape + self.row, device)


def _settling(name: str) -> Any:
    """An attribute that a selection has only once it is settled."""
    slot = vars(GPUArray)[name]
    return property(lambda x: slot.__get__(_settled(x)), lambda x, value: slot.__set__(_settled(x), value))


class Masked(GPUArray):
    """It can change its class only because it adds no slot."""

    __slots__ = ()

    _recipe: _Recipe = vars(GPUArray)["_readers"]
    _base, _layout, _node, _readers, _shape = map(_settling, ("_base", "_layout", "_node", "_readers", "_shape"))


host.PUBLIC_TYPES[Masked] = GPUArray


def places(mask: GPUArray, find: Finder) -> GPUArray:
    """What `find` gives, which must not be written. Arrays that are indexed by a mask or its opposite wait once."""
    if is_watched() or mask._layout is not None:
        return find(mask, None)
    key = weakref.ref(mask._node, lambda dead: _counted.pop(dead, None))
    found = _counted.get(key)
    if found is None:
        opposites = mask._node.inputs if mask._node.op == "bitwise_invert" else ()
        others = _counted.get(weakref.ref(opposites[0])) if opposites else None
        del opposites
        _counted.clear()
        found = find(mask, others)
        execution.evaluate(found._device, [found._node])  # or it would keep the mask alive
        _counted[key] = found
    return found


def select(x: GPUArray, mask: GPUArray, find: Finder) -> GPUArray | None:
    """`x[mask]` for a mask of the leading axes of `x`. None if that cannot be put off."""
    if is_watched() or x._root._node.checks or mask._root._node.checks:
        return None
    values, row = x._read(), x._shape[mask.ndim :]
    return _selection(_Recipe(mask._read(), values, mask._shape, row, frozenset([values.serial]), 0, find), x)


def _selection(recipe: _Recipe, like: GPUArray) -> GPUArray:
    selection: Any = object.__new__(Masked)
    selection._recipe, selection._device, selection._flags = recipe, like._device, 0
    selection._dtype = recipe.values.dtype
    key = id(selection)
    waiting[key] = weakref.ref(selection, lambda _: waiting.pop(key, None))
    if len(waiting) > _MAX_WAITING:
        settle_all(_MAX_WAITING)
    return selection  # type: ignore[no-any-return]


def settle_all(spared: int = 0) -> None:
    """All but the newest few."""
    for reference in [*waiting.copy().values()][: -spared or None]:
        _settled(reference())


def _recipe_of(x: Any) -> _Recipe | None:
    recipe = vars(Masked)["_recipe"].__get__(x) if type(x) is Masked else None
    return recipe if type(recipe) is _Recipe else None  # another thread may just have settled it


def _settled(x: Any) -> Any:
    if type(x) is not Masked:
        return x
    with x._device._engine.lock:
        if (recipe := _recipe_of(x)) is not None:
            found = places(GPUArray._of(recipe.mask, recipe.shape, x._device), recipe.find)._node
            # The others by this mask too, or each might have to count it again.
            for other in [x, *[reference() for reference in waiting.copy().values()]]:
                if (own := _recipe_of(other)) is not None and own.mask is recipe.mask:
                    _settle(other, own, found)
    return x


def _settle(x: Any, recipe: _Recipe, found: Node) -> None:
    positions = _in_rows(found, math.prod(recipe.row))
    node = _taken(recipe.values, positions, recipe.sources, x._device._engine.traits.page_bytes, {})
    for name, value in (("_node", node), ("_shape", (found.size, *recipe.row)), ("_base", None), ("_layout", None)):
        vars(GPUArray)[name].__set__(x, value)
    x._recipe, x.__class__ = None, GPUArray
    waiting.pop(id(x), None)
    if recipe.values.size >= backlog.LARGE and node.size * _SPARSE <= recipe.values.size:
        backlog.note_summary(x._device, weakref.ref(node))


def _in_rows(rows: Node, length: int) -> Node:
    """The places of all the elements of some rows."""
    if length == 1:
        return rows
    shape = rows.size, length
    return _affine(view(rows, Layout(shape, (1, 0))), length, view(indices(length), Layout(shape, (0, 1))))


def _affine(places: Node, factor: int, addend: Node) -> Node:
    product = Node("multiply", places.dtype, places.size, (places, constant(np.uint32(factor % 2**32), places.size)))
    return Node("add", places.dtype, places.size, (product, addend))


def _taken(node: Node, found: Node, sources: frozenset[int], page_bytes: int, done: dict[Node, Node]) -> Node:
    """The elements at some places. The work since the selection is done on those alone."""
    if node not in done:
        repeated = Layout((found.size,), (0,))
        if node.op is CONSTANT:
            done[node] = view(node, repeated)
        elif node.op is VIEW and isinstance(node.detail, Layout) and not any(node.detail.strides):
            done[node] = view(node.inputs[0], repeated._replace(offset=node.detail.offset))
        elif node.op is VIEW and _is_a_line_at_hand(node, page_bytes):
            _, (stride,), start = node.detail.collapsed()
            done[node] = gather(node.inputs[0], _affine(found, stride, constant(np.uint32(start), found.size)))
        elif node.serial in sources or not _is_elementwise(node):
            done[node] = gather(node, found)
        else:
            inputs = tuple([_taken(source, found, sources, page_bytes, done) for source in node.inputs])
            done[node] = Node(node.op, node.dtype, found.size, inputs, None, node.fast)
    return done[node]


def _is_a_line_at_hand(view: Node, page_bytes: int) -> bool:
    """Whether a gather can read it in its base, as it can a column, so that it need not be copied first."""
    (base,) = view.inputs
    return base.op is STORED and base.nbytes <= page_bytes and len(view.detail.collapsed().shape) == 1


def _is_elementwise(node: Node) -> bool:
    if node.detail is not None or not node.inputs or node.stored_inputs:
        return False
    return all(source.op is not TABLE for source in node.inputs)


def _is_same(first: Node, second: Node) -> bool:
    """Whether two nodes surely have the same elements, as those of `x > 0` written twice do."""
    pairs = [(first, second)]
    for a, b in pairs:
        if a is not b:
            is_plain = a.op in (CONSTANT, INDEX, VIEW) or (a.op is not STORED and _is_elementwise(a))
            if not is_plain or len(pairs) > _MAX_COMPARED or _outline(a) != _outline(b):
                return False
            pairs += zip(a.inputs, b.inputs, strict=True)
    return True


def _outline(node: Node) -> tuple[Any, ...]:
    return node.op, node.dtype, node.size, node.fast, len(node.inputs), type(node.detail), node.detail


def _fits(recipe: _Recipe, x: GPUArray, mask: Node, like: GPUArray, shape: Shape, row: Shape) -> bool:
    if x._device is not like._device or (recipe.shape, recipe.row) != (shape, row):
        return False
    with x._device._engine.lock:  # another thread's evaluation would take the inputs from these nodes
        return _is_same(recipe.mask, mask)


def spread(x: Any, mask: GPUArray, row: Shape) -> GPUArray | None:
    """An array that has the rows of `x` where the mask is true, if it selected them and they have that shape."""
    recipe = _recipe_of(x)
    if recipe is None or is_watched() or not _fits(recipe, x, mask._read(), mask, mask._shape, row):
        return None
    return recipe.whole(x._device)


def unselected(x: Any) -> tuple[GPUArray, GPUArray] | None:
    """If `x` is not settled: an array that has its elements where a mask is true, and the mask."""
    recipe = _recipe_of(x)
    if recipe is None or is_watched():
        return None
    return recipe.whole(x._device), GPUArray._of(recipe.mask, recipe.shape + (1,) * len(recipe.row), x._device)


def mapped(function: Callable[..., Any], *operands: Any) -> GPUArray | None:
    """An elementwise function of numbers and of selections by one mask. None if there are other operands."""
    recipe = _mapped(function, operands)
    return None if recipe is None else _selection(recipe, next(x for x in operands if isinstance(x, GPUArray)))


def _mapped(function: Callable[..., Any], operands: tuple[Any, ...]) -> _Recipe | None:
    recipes = [*map(_recipe_of, operands)]
    first, like = next(((own, x) for own, x in zip(recipes, operands, strict=True) if own), (None, None))
    if first is None or like is None or is_watched():
        return None
    arguments, sources, operations = list[Any](), first.sources, 1
    for x, recipe in zip(operands, recipes, strict=True):
        if recipe is not None and _fits(recipe, x, first.mask, like, first.shape, first.row):
            arguments.append(recipe.whole(x._device))
            sources, operations = sources | recipe.sources, operations + recipe.operations
        elif isinstance(x, _NUMBERS) or (type(x) is GPUArray and not x._shape and x._device is like._device):
            arguments.append(x)
        else:
            return None
    result = function(*arguments) if operations <= _MAX_OPERATIONS else None
    # An error that only the device can see might come from an element that is not selected.
    if type(result) is not GPUArray or result._shape != first.shape + first.row or result._root._node.checks:
        return None
    return first._replace(values=result._read(), sources=sources, operations=operations)


def _operator(name: str) -> Callable[..., Any]:
    plain = getattr(GPUArray, name)

    def method(*operands: Any) -> Any:
        result = mapped(plain, *operands)
        return plain(*map(_settled, operands)) if result is None else result

    return method


def _in_place(name: str) -> Callable[..., Any]:
    plain = getattr(GPUArray, name)

    def method(self: Any, other: Any, /) -> Any:
        with self._device._engine.lock:
            if _recipe_of(self) and not self._flags and (recipe := _mapped(plain, (self, other))) is not None:
                self._recipe = recipe
                return self
        return plain(_settled(self), _settled(other))

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"):
    setattr(Masked, f"__{_name}__", _operator(f"__{_name}__"))
    setattr(Masked, f"__r{_name}__", _operator(f"__r{_name}__"))
    setattr(Masked, f"__i{_name}__", _in_place(f"__i{_name}__"))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "invert"):
    setattr(Masked, f"__{_name}__", _operator(f"__{_name}__"))

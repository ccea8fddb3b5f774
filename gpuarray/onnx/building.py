"""Turns graphs into blocks. It inlines functions, folds small constants and merges nodes that repeat another."""

import math
from collections import ChainMap
from collections.abc import Hashable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto

from gpuarray.onnx import containers, control, nodes, packed
from gpuarray.onnx.attention import with_attention
from gpuarray.onnx.loading import DTYPES, UnsupportedModelError, read_sparse_tensor, read_tensor, type_name
from gpuarray.onnx.placement import ARITHMETIC, Application, is_small
from gpuarray.onnx.program import ABSENT, METADATA, SMALL, UNWANTED, Action, Block, Constants, Frame, Step
from gpuarray.onnx.signature import unsupported_types
from gpuarray.ops.dtypes import DTYPE_ATTRIBUTES
from gpuarray.ops.registry import LATEST_OPSET, find_operator, plain_domain

#: The operators that are not functions of arrays, each with the positions of the inputs that the host needs.
STRUCTURAL: dict[str, tuple[Action, tuple[int, ...]]] = {
    "ConcatFromSequence": (containers.concat_from_sequence, ()),
    "Identity": (containers.identity, ()),
    "If": (control.run_if, (0,)),
    "Loop": (control.run_loop, (0, 1)),
    "Optional": (containers.identity, ()),
    "OptionalGetElement": (containers.optional_get_element, ()),
    "OptionalHasElement": (containers.optional_has_element, ()),
    "Scan": (control.run_scan, ()),
    "SequenceAt": (containers.sequence_at, (1,)),
    "SequenceConstruct": (containers.sequence_construct, ()),
    "SequenceEmpty": (containers.sequence_construct, ()),
    "SequenceErase": (containers.sequence_erase, (1,)),
    "SequenceInsert": (containers.sequence_insert, (2,)),
    "SequenceLength": (containers.sequence_length, ()),
    "SequenceMap": (control.run_sequence_map, ()),
    "SplitToSequence": (containers.split_to_sequence, (1,)),
}
_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}
#: Functions may call each other this deep, and come to this many nodes: a small file can hold an endless model.
_MAX_DEPTH, _MAX_NODES = 64, 1 << 21


@dataclass
class Scope:
    """A graph while it is built."""

    opsets: dict[str, int]
    names: MutableMapping[str, int] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    #: The outputs of the nodes so far, by their operators, attributes and inputs.
    seen: dict[Hashable, tuple[int, ...]] = field(default_factory=dict)
    depth: int = 0

    def slot(self, name: str) -> int:
        if name and name not in self.names:
            raise ValueError(f"the model reads the value {name!r}, which nothing in it defines")
        return self.names[name] if name else ABSENT


class Builder:
    """Of one model. What it cannot run is noted, so that `finish` reports all of that at once."""

    def __init__(self, functions: Iterable[FunctionProto] = (), path: Path | None = None) -> None:
        self.constants = Constants()
        self._functions = {(plain_domain(each.domain), each.name, each.overload): each for each in functions}
        self._path, self._node_count = path, 0
        self._small: dict[Hashable, int] = {}
        #: Read only by `finish`, one at a time, so that the host never holds them all.
        self._weights: dict[int, TensorProto] = {}
        self._lacking: dict[str, set[str]] = {"operators": set(), "dtypes": set()}

    def add_graph(self, graph: GraphProto, scope: Scope) -> tuple[list[int], list[int]]:
        """Gives the slots of its inputs and outputs. An input that has an initializer starts out as that."""
        for info in (*graph.input, *graph.output):
            self._lacking["dtypes"].update(unsupported_types(info.type))
        initial = {tensor.name: self._tensor(tensor, scope) for tensor in graph.initializer}
        initial |= {sparse.values.name: self._tensor(sparse, scope) for sparse in graph.sparse_initializer}
        scope.names.update(initial)
        scope.names.update({info.name: self.constants.new_slot() for info in graph.input if info.name not in initial})
        inputs = [scope.slot(info.name) for info in graph.input if info.name not in initial]
        for node in nodes.in_order(graph.node):
            self._add_node(node, scope)
        return inputs, [scope.slot(info.name) for info in graph.output]

    def finish(self) -> None:
        """Uploads the weights."""
        if lacks := [f"the {kind} {', '.join(sorted(names))}" for kind, names in self._lacking.items() if names]:
            raise UnsupportedModelError(f"the model uses what gpuarray does not support: {'; '.join(lacks)}")
        while self._weights:
            slot, tensor = self._weights.popitem()
            self.constants.upload(slot, read_tensor(tensor, self._path))

    def inline(self, function: FunctionProto, node: NodeProto, scope: Scope, outer: Iterable[str] = ()) -> list[int]:
        """Adds the body of a function that `node` calls, and gives the slots of its outputs."""
        if scope.depth >= _MAX_DEPTH:
            raise ValueError(f"the function {function.name!r} calls itself, or lies more than {_MAX_DEPTH} calls deep")
        names = {name: scope.slot(name) for name in outer} | dict.fromkeys(function.input, ABSENT)
        names.update(zip(function.input, map(scope.slot, node.input), strict=False))
        inner = Scope(
            scope.opsets | nodes.opsets_of(function.opset_import), names, scope.steps, scope.seen, scope.depth + 1
        )
        given = {each.name: each for each in (*function.attribute_proto, *node.attribute)}
        for each in nodes.in_order([nodes.with_attributes(each, given) for each in function.node]):
            self._add_node(each, inner)
        return [names.get(name, ABSENT) for name in function.output]

    def _add_node(self, node: NodeProto, scope: Scope) -> None:
        self._node_count += 1
        if self._node_count > _MAX_NODES:
            raise ValueError(f"the model has more than {_MAX_NODES} nodes, once its functions are inlined")
        outputs = self._outputs(node, scope)
        if any(node.output[len(outputs) :]):
            raise ValueError(f"{node.op_type} node {node.name!r} has {len(node.output)} outputs, not {len(outputs)}")
        scope.names.update((name, slot) for name, slot in zip(node.output, outputs, strict=False) if name)

    def _outputs(self, node: NodeProto, scope: Scope) -> Sequence[int]:
        domain, name = plain_domain(node.domain), node.op_type
        if function := self._functions.get((domain, name, node.overload)):
            return self.inline(function, node, scope)
        inputs = tuple(map(scope.slot, node.input))
        if not domain and name == "Constant" and len(node.attribute) == 1:
            return [self._constant(node.attribute[0], scope)]
        if not domain and name == "Identity" and inputs:
            return inputs
        opset = scope.opsets.get(domain)
        if opset is None:
            raise ValueError(f"the model uses {name} of the domain {domain or 'ai.onnx'}, but imports no opset of it")
        try:
            operator = find_operator(name, opset, domain)
        except ValueError:
            return self._without_operator(node, inputs, opset, scope)
        attributes = self._attributes(node, scope)
        if complaints := operator.unsupported(attributes, [slot != ABSENT for slot in inputs], len(node.output)):
            self._lacking["operators"].update(f"{name} ({complaint})" for complaint in complaints)
            return self._new_outputs(node)
        action = Application(operator, attributes, len(node.output))
        step = Step(name, node.name or "".join(node.output[:1]), action, inputs, (), attributes, operator.host_inputs)
        if domain or name not in ARITHMETIC | METADATA:
            return self._add_step(step, node, scope)
        key = name, opset, inputs, repr(attributes), tuple(map(bool, node.output))
        if key not in scope.seen:
            scope.seen[key] = self._folded(step, action, len(node.output)) or self._add_step(step, node, scope)
        return scope.seen[key]

    def _without_operator(self, node: NodeProto, inputs: tuple[int, ...], opset: int, scope: Scope) -> Sequence[int]:
        """For a node that `gpuarray.ops` does not have."""
        domain, name = plain_domain(node.domain), node.op_type
        schema = nodes.find_schema(node, opset) if domain or opset <= LATEST_OPSET else None
        label = node.name or "".join(node.output[:1])
        if schema is not None and (body := nodes.fixed_body(schema, opset)) and name not in STRUCTURAL:
            return self.inline(body, node, scope)
        attributes = self._attributes(node, scope)
        if schema is not None and not domain and name in STRUCTURAL:
            missing = [key for key, each in schema.attributes.items() if each.required and key not in attributes]
            if missing or not schema.min_input <= len(inputs) <= schema.max_input:
                raise ValueError(f"{name} node {label!r} lacks {', '.join(missing) or 'the right number of inputs'}")
            action, on_host = (control.run_batched_scan, (0,)) if (name, opset) == ("Scan", 8) else STRUCTURAL[name]
            blocks = [each.block for each in attributes.values() if isinstance(each, control.Subgraph)]
            captured = tuple({slot for block in blocks for slot in block.captured})
            step = Step(name, label, action, inputs, (), attributes, frozenset(on_host), captured)
            return self._add_step(step, node, scope)
        if schema is not None and schema.has_context_dependent_function:
            outer = [*nodes.captured_names(node)]
            action = _Expansion(schema, node, outer, scope.opsets, self._functions.values())
            return self._add_step(Step(name, label, action, (*inputs, *map(scope.slot, outer)), ()), node, scope)
        is_known = not domain and onnx.defs.has(name) and not 7 <= opset <= LATEST_OPSET
        self._lacking["operators"].add(f"{domain}.{name}" if domain else name + f" of opset {opset}" * is_known)
        return self._new_outputs(node)

    def _new_outputs(self, node: NodeProto) -> tuple[int, ...]:
        return tuple([self.constants.new_slot() if name else UNWANTED for name in node.output])

    def _add_step(self, step: Step, node: NodeProto, scope: Scope) -> tuple[int, ...]:
        scope.steps.append(replace(step, outputs=self._new_outputs(node)))
        return scope.steps[-1].outputs

    def _folded(self, step: Step, action: Application, count: int) -> tuple[int, ...]:
        """The slots of its results, if it is arithmetic on small constants."""
        values = [self.constants.values[slot] for slot in step.inputs]
        if not all(
            is_small(x) and (x is not None or slot == ABSENT) for x, slot in zip(values, step.inputs, strict=True)
        ):
            return ()
        try:
            return tuple(map(self._array, action.on_host(values)[:count]))
        except (ValueError, TypeError, IndexError):
            return ()  # It may lie in a branch that is never taken. If not, it fails again, and says where.

    def _attributes(self, node: NodeProto, scope: Scope) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        for each in node.attribute:
            value = onnx.helper.get_attribute_value(each)
            if isinstance(value, GraphProto):
                inner = Scope(scope.opsets, ChainMap({}, scope.names), depth=scope.depth)
                inputs, outputs = self.add_graph(value, inner)
                block = Block(with_attention(inner.steps, outputs), inputs, outputs)
                value = control.Subgraph(block, [_copy(y.type) for y in value.output])
            elif isinstance(value, TensorProto) and self._has_dtype(value.data_type):
                value = read_tensor(value, self._path)
            elif each.name in DTYPE_ATTRIBUTES and each.type == AttributeProto.INT and value not in (0, *packed.BITS):
                self._has_dtype(value)
            attributes[each.name] = value
        return attributes

    def _has_dtype(self, code: int) -> bool:
        if code not in DTYPES:
            self._lacking["dtypes"].add(type_name(code))
        return code in DTYPES

    def _constant(self, attribute: AttributeProto, scope: Scope) -> int:
        value = onnx.helper.get_attribute_value(attribute)
        if attribute.name in _CONSTANT_DTYPES:
            return self._array(np.asarray(value, _CONSTANT_DTYPES[attribute.name]))
        is_tensor = isinstance(value, TensorProto | onnx.SparseTensorProto)
        return self._tensor(value if is_tensor else TensorProto(data_type=TensorProto.STRING), scope)

    def _tensor(self, tensor: TensorProto | onnx.SparseTensorProto, scope: Scope) -> int:
        if isinstance(tensor, TensorProto) and tensor.data_type in packed.BITS:
            data, slot = self._tensor(packed.as_bytes(tensor), scope), self.constants.new_slot()
            attributes = {"shape": tuple(tensor.dims), "dtype": tensor.data_type}
            scope.steps.append(Step("Constant", tensor.name, packed.unpack, (data,), (slot,), attributes))
            return slot
        if not self._has_dtype(tensor.data_type if isinstance(tensor, TensorProto) else tensor.values.data_type):
            return self.constants.new_slot()
        if isinstance(tensor, onnx.SparseTensorProto):
            return self._array(read_sparse_tensor(tensor, self._path))
        if math.prod(tensor.dims) <= SMALL:
            return self._array(read_tensor(tensor, self._path))
        slot = self.constants.new_slot()
        self._weights[slot] = tensor
        return slot

    def _array(self, array: Any) -> int:
        """Equal constants share a slot, so that the nodes that read them are seen to repeat."""
        if not is_small(array):
            return self.constants.new_slot(array)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._small:
            self._small[key] = self.constants.new_slot(array)
        return self._small[key]


def _copy(message: Any) -> Any:
    """A part of a model keeps all of it alive, weights included. A copy does not."""
    return type(message).FromString(message.SerializeToString())


class _Expansion:
    """The action of a node that ONNX defines by other operators, in a way that depends on its inputs' types."""

    def __init__(
        self, schema: Any, node: NodeProto, outer: list[str], opsets: dict[str, int], functions: Iterable[FunctionProto]
    ) -> None:
        self._schema, self._node, self._outer, self._opsets = schema, _copy(node), outer, opsets
        self._functions = [*map(_copy, functions)] if any(each.HasField("g") for each in node.attribute) else []
        self._built: dict[Hashable, tuple[Constants, Block]] = {}

    def __call__(self, frame: Frame, step: Step, inputs: list[Any]) -> Sequence[Any]:
        types = tuple([x if x is None else (x.dtype, x.ndim) for x in inputs[: len(self._node.input)]])
        if types not in self._built:
            self._built[types] = self._build(types)
        constants, block = self._built[types]
        return block.run(Frame(constants, frame.feeds), inputs)

    def _build(self, types: tuple[Any, ...]) -> tuple[Constants, Block]:
        helper, node, builder = onnx.helper, self._node, Builder(self._functions)
        declared = [
            helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(one[0]), [None] * one[1])
            if one
            else onnx.TypeProto()
            for one in types
        ]
        body = nodes.typed_body(self._schema, self._opsets[plain_domain(node.domain)], node, declared)
        names = [*node.input, *self._outer]
        inputs = [builder.constants.new_slot() for _ in names]
        scope = Scope(self._opsets, dict(zip(names, inputs, strict=True)))
        outputs = builder.inline(body, node, scope, self._outer)
        builder.finish()
        return builder.constants, Block(scope.steps, inputs, outputs[: len(node.output)])

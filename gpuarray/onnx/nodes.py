"""Questions about nodes as protobuf has them: what they read, their order, and the functions that define them."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto

from gpuarray.ops.registry import plain_domain


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {plain_domain(each.domain): each.version for each in imports}


def captured_names(node: NodeProto) -> Iterator[str]:
    """What its subgraphs read from outside themselves."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            graph = attribute.g
            own = {"", *[x.name for x in graph.input], *[x.name for x in graph.initializer]}
            own.update(name for inner in graph.node for name in inner.output)
            read = [name for inner in graph.node for name in (*inner.input, *captured_names(inner))]
            yield from (name for name in dict.fromkeys([*read, *[y.name for y in graph.output]]) if name not in own)


def in_order(nodes: Sequence[NodeProto]) -> Sequence[NodeProto]:
    """In topological order. The standard asks for that, but ONNX Runtime does not, so some models lack it."""
    makers = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    sources = [{makers[name] for name in (*node.input, *captured_names(node)) if name in makers} for node in nodes]
    if all(max(earlier, default=-1) < at for at, earlier in enumerate(sources)):
        return nodes
    try:
        return [nodes[at] for at in graphlib.TopologicalSorter(dict(enumerate(sources))).static_order()]
    except graphlib.CycleError as error:
        raise ValueError(f"the graph has a cycle through the value {nodes[error.args[1][0]].output[0]!r}") from None


def with_attributes(node: NodeProto, given: Mapping[str, AttributeProto]) -> NodeProto:
    """A node of a function's body, with the caller's attributes for those that refer to them."""
    if not any(each.ref_attr_name or each.HasField("g") for each in node.attribute):
        return node
    result = NodeProto()
    result.CopyFrom(node)
    del result.attribute[:]
    for attribute in node.attribute:
        source = given.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if source is not None:
            copy = result.attribute.add()
            copy.CopyFrom(source)
            copy.name = attribute.name
            if source is attribute and attribute.HasField("g"):
                del copy.g.node[:]
                copy.g.node.extend(with_attributes(inner, given) for inner in attribute.g.node)
    return result


def find_schema(node: NodeProto, opset: int) -> Any:
    """None if the operator is not ONNX's in that opset."""
    domain = plain_domain(node.domain)
    if not 0 < opset < 2**31 or not onnx.defs.has(node.op_type, opset, domain):
        return None
    return onnx.defs.get_schema(node.op_type, opset, domain)


def fixed_body(schema: Any, opset: int) -> FunctionProto | None:
    """ONNX's definition of an operator by others, if it has one that holds for all attributes and dtypes."""
    if not schema.function_opset_versions:
        return None
    body = FunctionProto.FromString(
        schema.get_function_with_opset_version(_version(schema.function_opset_versions, opset))
    )
    return _with_defaults(body, schema)


def typed_body(schema: Any, opset: int, node: NodeProto, types: list[onnx.TypeProto]) -> FunctionProto:
    """ONNX's definition of a node by other operators, for inputs of these types."""
    text = schema.get_context_dependent_function_with_opset_version(
        _version(schema.context_dependent_function_opset_versions, opset),
        node.SerializeToString(),
        [one.SerializeToString() for one in types],
    )
    if not text:
        raise ValueError("ONNX does not define it for these attributes and inputs")
    return _with_defaults(FunctionProto.FromString(text), schema)


def _version(versions: list[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _with_defaults(body: FunctionProto, schema: Any) -> FunctionProto:
    body.attribute_proto.extend(each.default_value for each in schema.attributes.values() if each.default_value.name)
    return body

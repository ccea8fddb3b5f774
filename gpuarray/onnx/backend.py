"""ONNX's backend interface, which `onnx.backend.test.BackendTest` takes. Every device name means gpuarray's default."""

from collections.abc import Mapping
from itertools import starmap
from typing import Any

import onnx
from onnx.backend.base import BackendRep, namedtupledict

from gpuarray.onnx.loading import UnsupportedModelError
from gpuarray.onnx.session import InferenceSession
from gpuarray.ops.registry import LATEST_OPSET, plain_domain

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._outputs: Any = namedtupledict("Outputs", [y.name for y in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The inputs go in order or by name, and so do the outputs."""
        if not isinstance(inputs, Mapping):
            names = [x.name for x in self._session.get_inputs()]
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(names):
                raise ValueError(f"the model has {len(names)} inputs, but got {len(values)}")
            inputs = dict(zip(names, values, strict=False))
        outputs: tuple[Any, ...] = self._outputs(*self._session.run(None, inputs))
        return outputs


def supports_device(device: str) -> bool:
    """Only "CPU", which is where the inputs and outputs are. So a test suite runs each case once."""
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
    """Whether gpuarray has all the model's operators and dtypes."""
    try:
        InferenceSession(model)
    except UnsupportedModelError:
        return False
    return True


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Loads a model, to `run` it many times."""
    return _Prepared(InferenceSession(model))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    """Loads a model and runs it once."""
    return prepare(model).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
) -> tuple[Any, ...]:
    """Runs one node, in the opset `opset_version` or the newest."""
    feeds = inputs if isinstance(inputs, Mapping) else dict(zip(filter(None, node.input), inputs, strict=True))
    declare = onnx.helper.make_empty_tensor_value_info
    types = [
        onnx.helper.make_tensor_sequence_value_info(name, 0, None) if isinstance(x, list) else declare(name)
        for name, x in feeds.items()
    ]
    graph = onnx.helper.make_graph([node], node.op_type, types, [*map(declare, filter(None, node.output))])
    opset = kwargs.get("opset_version", 1 if plain_domain(node.domain) else LATEST_OPSET)
    opsets = {"": LATEST_OPSET, plain_domain(node.domain): opset}
    return run_model(
        onnx.helper.make_model(graph, opset_imports=[*starmap(onnx.helper.make_opsetid, opsets.items())]), feeds
    )

"""InferenceSession: loads a model, checks what it is fed, and runs it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import gpuarray as xp
from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import thread
from gpuarray.onnx.attention import with_attention
from gpuarray.onnx.building import Builder, Scope
from gpuarray.onnx.caches import Caches
from gpuarray.onnx.loading import Source, read_model
from gpuarray.onnx.nodes import opsets_of
from gpuarray.onnx.program import Block
from gpuarray.onnx.projections import with_joined_products
from gpuarray.onnx.running import Runner
from gpuarray.onnx.signature import NodeArg, Parameter, describe
from gpuarray.onnx.values import leaves, mapped
from gpuarray.transforms.jit.trust import Sealed


class InferenceSession(Sealed):
    """An ONNX model, given as a path, bytes or a ModelProto, with its weights on the default device.

    The other arguments are ONNX Runtime's, so that code written for it runs. They have no effect.
    """

    def __init__(
        self, path_or_bytes: Source, sess_options: Any = None, providers: Any = None, provider_options: Any = None
    ) -> None:
        model, path = read_model(path_or_bytes)
        graph, builder, scope = model.graph, Builder(model.functions, path), Scope(opsets_of(model.opset_import))
        inputs, outputs = builder.add_graph(graph, scope)
        builder.finish()
        declared = [info for info in graph.input if scope.names[info.name] in inputs]
        self._constants, self._inputs = builder.constants, inputs
        self._steps = with_joined_products(scope.steps, outputs, builder.constants)
        self._outputs = {info.name: slot for info, slot in zip(graph.output, outputs, strict=True)}
        self._parameters = {info.name: Parameter(info.name, info.type) for info in declared}
        self._input_descriptions = [*map(describe, declared)]
        self._output_descriptions = [*map(describe, graph.output)]
        self._runners: dict[tuple[str, ...], Runner] = {}
        self._caches = Caches()

    def get_inputs(self) -> list[NodeArg]:
        """The name, type and shape of each input that must be fed."""
        return self._input_descriptions.copy()

    def get_outputs(self) -> list[NodeArg]:
        """The name, type and shape of each output."""
        return self._output_descriptions.copy()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The named outputs, or all. They are GPUArrays if any input is one, and otherwise NumPy arrays."""
        runner, given = self._runner(output_names), self._checked(input_feed)
        if any(isinstance(x, GPUArray) for x in leaves(given)):
            return mapped(_on_device, self._run_lazily(runner, given))
        results = runner.run(given)
        xp.evaluate(*[y for y in leaves(results) if isinstance(y, GPUArray)])
        return mapped(_on_host, results)

    def _run_lazily(self, runner: Runner, given: list[Any]) -> list[Any]:
        if thread.interpreters:  # a transform must see every operation, and caches are written in place
            return runner.run(given)
        is_fed_back = runner.may_append and any(map(self._caches.was_returned, given))
        results = runner.run_growing(given, self._caches) if is_fed_back else runner.run(given)
        if runner.may_append:
            self._caches.note_returned(results)
        return results

    def _runner(self, output_names: Sequence[str] | None) -> Runner:
        if isinstance(output_names, str | Mapping):
            raise TypeError("run takes a list of output names, or None for all, and then the inputs")
        names = tuple(output_names or [output.name for output in self._output_descriptions])
        if names not in self._runners:
            if unknown := [name for name in names if name not in self._outputs]:
                raise ValueError(f"the model has no output {unknown[0]!r}; its outputs are {', '.join(self._outputs)}")
            outputs = [self._outputs[name] for name in names]
            block = Block(with_attention(self._steps, outputs), self._inputs, outputs)
            self._runners[names] = Runner(block, self._constants)
        return self._runners[names]

    def _checked(self, input_feed: Mapping[str, Any]) -> list[Any]:
        parameters = self._parameters
        if not isinstance(input_feed, Mapping):
            raise TypeError(f"run takes the inputs as a dict by name, not as {type(input_feed).__name__}")
        if input_feed.keys() != parameters.keys():
            if unknown := [name for name in input_feed if name not in parameters]:
                raise ValueError(f"the model has no input {unknown[0]!r}; its inputs are {', '.join(parameters)}")
            if missing := [name for name, one in parameters.items() if name not in input_feed and not one.is_optional]:
                raise ValueError(f"these inputs are missing: {', '.join(missing)}")
        return [parameter.checked(input_feed.get(name)) for name, parameter in parameters.items()]


def _on_device(y: Any) -> GPUArray:
    return y if isinstance(y, GPUArray) else xp.asarray(y)


def _on_host(y: Any) -> Any:
    return xp.asnumpy(y) if isinstance(y, GPUArray) else np.array(y)

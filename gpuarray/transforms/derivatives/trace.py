"""The interpreter under both modes: it runs each primitive, and asks its rule for the derivative there."""

from collections.abc import Callable, Sequence
from typing import Any

from gpuarray.core.array import READ_ONLY, GPUArray
from gpuarray.core.primitive import Primitive, bind, interpreting
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import Elementwise
from gpuarray.graph.dtypes import KIND
from gpuarray.transforms.arrays import snapshot, spec_of, zeros
from gpuarray.transforms.derivatives import rules
from gpuarray.transforms.derivatives.linear import Deferred, Linear
from gpuarray.transforms.functional import functional
from gpuarray.transforms.tracing import Custom, Interceptor, State, Trace, bind_custom
from gpuarray.transforms.trees import tree_map


def is_differentiable(x: GPUArray) -> bool:
    return KIND[x.dtype] in "fc"


def operands_of(arguments: Sequence[Any]) -> list[GPUArray]:
    """They come first, but None may stand for some that are left out."""
    return [x for x in arguments if isinstance(x, GPUArray)]


def as_bases(result: Any) -> list[GPUArray]:
    """The results of a primitive, none of them a view."""
    return [x if x._base is None else views.copy(x) for x in (result if isinstance(result, tuple) else (result,))]


def linearized(
    name: str, primitive: Primitive[Any], arguments: Sequence[Any], traced: list[bool], results: list[GPUArray]
) -> Linear | Deferred | None:
    rule = rules.of_operation(primitive.op) if type(primitive) is Elementwise else primitive.derivative
    if rule is None:
        what = f"the kernel {primitive.name}" if primitive.name.startswith("wgsl(") else primitive.name
        raise TypeError(
            f"{name} has no derivative for {what}: give it one with custom_vjp, or pass its operands through "
            "stop_gradient"
        )
    linear: Linear | Deferred | None = rule(traced, results[0] if len(results) == 1 else results, *arguments)
    return linear


class Differentiation(Trace[State]):
    #: The function has made a constant of a traced value, as `float(x)` does.
    has_detached = False

    def released(self, x: GPUArray) -> GPUArray:
        """A copy of a traced array that outlives the trace. Enclosing transforms go on following it."""
        return views.copy(x)

    def record(
        self, linear: Linear | Deferred, operands: Sequence[GPUArray], results: list[GPUArray]
    ) -> Sequence[State | None]:
        """The states of the results, from those of the operands."""
        raise NotImplementedError

    def derive(
        self, primitive: Primitive[Any], arguments: tuple[Any, ...], traced: list[bool], results: list[GPUArray]
    ) -> Sequence[State | None]:
        """The states of the results of a primitive that does not write."""
        if not any(traced) or not is_differentiable(results[0]) or 0 in results[0]._shape:
            return [None] * len(results)
        linear = linearized(self.name, primitive, arguments, traced, results)
        return [None] * len(results) if linear is None else self.record(linear, operands_of(arguments), results)

    def process_traced(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if primitive.name == "download":
            raise TypeError(
                f"{self.name} cannot follow an array to the host, where np.asarray, asnumpy, get, tolist, pickle, "
                "DLPack or another device would take it. Keep the work on the device, give it a custom_vjp, or copy "
                "stop_gradient(x)"
            )
        self.has_detached |= primitive.name == "detach"
        result = bind(primitive, *arguments)
        results = [arguments[0]._root] if primitive.writes else as_bases(result)
        form, own = functional(primitive, arguments)
        traced = [self.state(x if x._base is None else x._base) is not None for x in operands_of(own)]
        for base, state in zip(results, self.derive(form, own, traced, results), strict=True):
            # An array that was only written may be the caller's, and then keeps its values as a constant.
            self.set_state(base, state if base is results[0] or is_differentiable(base) else None, not primitive.writes)
        return result if primitive.writes else tuple(results) if isinstance(result, tuple) else results[0]

    def process_custom(self, call: Custom, operands: list[GPUArray]) -> list[GPUArray]:
        call = _Enclosure(self, call.name).around(call)
        if not self.traces_any(operands):
            return bind_custom(call, operands)
        with interpreting(self):
            operands = [views.copy(x) for x in operands]  # without their lenses
        given = [views.copy(x) for x in operands]
        for x in given:
            x._flags |= READ_ONLY  # a write to a copy would be lost
        found, residuals = call.forward(given)
        results = [views.copy(x) for x in found]
        residuals = tree_map(lambda x: snapshot(x) if isinstance(x, GPUArray) else x, residuals)
        specs, backward = [*map(spec_of, results)], call.backward

        def pull(*cotangents: GPUArray | None) -> list[GPUArray | None]:
            filled = [zeros(spec) if g is None else views.copy(g) for g, spec in zip(cotangents, specs, strict=True)]
            return backward(residuals, filled)

        for base, state in zip(results, self.record(Linear(None, pull), operands, results), strict=True):
            self.set_state(base, state if is_differentiable(base) else None)
        return results


class _Enclosure(Interceptor):
    """Stands in for a trace while a custom function runs, and refuses the traced arrays that are not its arguments."""

    def __init__(self, trace: Trace[Any], name: str) -> None:
        self._trace, self._name = trace, name

    def around(self, call: Custom) -> Custom:
        def enclosed(function: Callable[[list[GPUArray]], Any]) -> Callable[[list[GPUArray]], Any]:
            def run(operands: list[GPUArray]) -> Any:
                with interpreting(self):
                    return function(operands)

            return run

        return call._replace(function=enclosed(call.function), forward=enclosed(call.forward))

    def _check(self, arguments: Sequence[Any]) -> None:
        if self._trace.traces_any(arguments):
            raise TypeError(
                f"the custom_vjp function {self._name} uses an array that {self._trace.name} is tracing, and that is "
                "not among its arguments: pass it as one"
            )

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if primitive.name != "detach":
            self._check(arguments)
        return bind(primitive, *arguments)

    def process_custom(self, call: Custom, operands: list[GPUArray]) -> list[GPUArray]:
        self._check(operands)
        return bind_custom(self.around(call), operands)

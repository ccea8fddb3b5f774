"""Forward mode. The state of an array is its tangent, laid out as the array is."""

from collections.abc import Sequence

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import broadcast_to, converted
from gpuarray.core.primitives import views
from gpuarray.transforms.arrays import spec_of, summed_to
from gpuarray.transforms.derivatives.linear import Deferred, Linear, Optionals
from gpuarray.transforms.derivatives.reverse import transposed
from gpuarray.transforms.derivatives.trace import Differentiation, is_differentiable


class Forward(Differentiation[GPUArray]):
    def start(self, x: GPUArray, tangent: GPUArray) -> GPUArray:
        """A traced copy of `x`."""
        traced = views.copy(x)
        self.set_state(traced, views.copy(tangent))
        return traced

    def tangent(self, x: GPUArray) -> GPUArray | None:
        whole = self.state(x._root)
        return whole if whole is None or (x._base is None and x._shape == whole._shape) else whole._view(x._strided)

    def record(self, linear: Linear | Deferred, operands: Sequence[GPUArray], results: list[GPUArray]) -> Optionals:
        if isinstance(linear, Deferred):
            linear = linear.make(*linear.arrays)
        tangents = [*map(self.tangent, operands)]
        found = linear.forward(*tangents) if linear.forward else self._by_transposing(linear, tangents, results)
        return [
            None if t is None else views.copy(broadcast_to(converted(t, x.dtype), x._shape))
            for t, x in zip(found, results, strict=True)
        ]

    def _by_transposing(self, linear: Linear, tangents: Optionals, results: list[GPUArray]) -> Optionals:
        def backward(*cotangents: GPUArray | None) -> Optionals:
            assert linear.backward is not None
            pairs = zip(linear.backward(*cotangents), tangents, strict=True)
            return [None if g is None or t is None else converted(summed_to(g, t._shape), t.dtype) for g, t in pairs]

        specs = [spec_of(x) if is_differentiable(x) else None for x in results]
        return transposed(self.name, backward, specs, tangents)

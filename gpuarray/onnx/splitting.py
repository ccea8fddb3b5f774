"""Splits a decoder into a prologue, which depends on how long the caches are, and a body, which does not.

The prologue works out lengths, positions and masks. Exporters write that again for each layer, from the shapes of its
own caches, so steps that repeat another are merged. It also reads the shapes of values in the body. Those are taken
from a run that has been observed, and the body checks them.
"""

import functools
import pickle
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import gpuarray as xp
from gpuarray.onnx.attention import SpeltOut
from gpuarray.onnx.containers import identity
from gpuarray.onnx.layers import AXIS, Layer, count_heads
from gpuarray.onnx.placement import Application
from gpuarray.onnx.program import METADATA, UNWANTED, Action, Block, Constants, Frame, Step

_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


class Split:
    """`observed` has the values of a run, by slot: the inputs, and the results of Shape and Size."""

    def __init__(
        self, block: Block, layers: list[Layer], constants: Constants, observed: dict[int, Any], growing: set[int]
    ) -> None:
        self.constants, self._observed = constants.copy(), observed
        #: The steps that the prologue may need, and those that the body may need. Some are in both.
        self.early: list[Step] = []
        self.steps: list[Step | Layer] = []
        #: The results of Shape and Size that are taken to stay as they were.
        self.assumed: list[int] = []
        #: What only the body computes, and what only the prologue does.
        self.late, self.varying = set[int](), set(growing)
        #: The values that depend on an input.
        self._fed = set(block.inputs)
        #: The slots that hold the same in the prologue, and the results of its steps so far.
        self._same: dict[int, int] = {}
        self._seen: dict[Hashable, tuple[int, ...]] = {}
        #: The slot of how many tokens a run adds.
        self.count = self.constants.new_slot()
        for slot in [slot for layer in layers for slot in layer.pasts]:
            self._merge((observed[slot].shape, observed[slot].dtype), (slot,))
            self.varying.add(slot)
        by_result = {layer.step.outputs[0]: layer for layer in layers}
        joins = {id(chain[0]) for layer in layers for chain in layer.chains}
        scalings = {id(layer.scaling) for layer in layers}
        for step in block.steps:
            if layer := by_result.get(step.outputs[0]):
                self._add_layer(layer)
            elif id(step) in joins:
                self._add_present(step.inputs[0], step.outputs[0])
            elif id(step) in scalings:  # only its shape can be read
                self._add_early(Step("Identity", step.name, identity, step.inputs[:1], step.outputs), identity)
            else:
                self._add(step)

    def same(self, slot: int) -> int:
        """Where the prologue has a value."""
        return self._same.get(slot, slot)

    def _add(self, step: Step) -> None:
        is_product = "MatMul" in step.operator or step.operator == "Gemm"
        is_by_weights = is_product and self._fed.isdisjoint(step.inputs[1:2])
        is_opaque = step.captured or isinstance(step.action, SpeltOut) or step.operator.startswith(_RANDOM)
        if not self._fed.isdisjoint(step.inputs + step.captured):
            self._fed.update(step.outputs)
        if step.operator in METADATA and self.varying.isdisjoint(step.inputs):
            value = self._observed[step.outputs[0]]
            self._merge((value.shape, value.tobytes()), (self.constants.new_slot(value),), step.outputs)
            self.assumed += step.outputs
        elif is_by_weights or is_opaque or not self.late.isdisjoint(step.inputs):
            self.late.update(step.outputs)
        else:
            kind = step.action.operator if isinstance(step.action, Application) else step
            if self._add_early(step, (id(kind), pickle.dumps(step.attributes))):
                return
        self.steps.append(step)

    def _add_early(self, step: Step, kind: Hashable) -> bool:
        """Gives whether it varies. Steps of one kind compute the same from the same inputs."""
        inputs = tuple(map(self.same, step.inputs))
        if self._merge((kind, inputs, *[slot == UNWANTED for slot in step.outputs]), step.outputs):
            self.early.append(replace(step, inputs=inputs))
        varies = not self.varying.isdisjoint(step.inputs)
        self.varying.update(step.outputs if varies else ())
        return varies

    def _merge(self, key: Hashable, slots: tuple[int, ...], aliases: tuple[int, ...] = ()) -> bool:
        """Gives whether these are the first slots with that key."""
        first = self._seen.setdefault(key, slots)
        self._same.update(zip(aliases or slots, first, strict=True))
        return first is slots

    def _add_present(self, past: int, present: int) -> None:
        self._add_early(Step("Concat", "", _longer, (past, self.count), (present,)), _longer)
        self._fed.add(present)

    def _add_layer(self, layer: Layer) -> None:
        step = layer.step
        for past, present in () if layer.chains else zip(layer.pasts, layer.presents, strict=True):
            self._add_present(past, present)
        for chain, is_transposed in zip(layer.chains, (True, False), strict=False):
            action: Action = functools.partial(count_heads, chain, is_transposed)
            values, heads = tuple([view.outputs[0] for view in chain]), (self.constants.new_slot(),)
            self._add_early(Step("MatMul", step.name, action, values, heads), (count_heads, is_transposed))
            step = replace(step, inputs=step.inputs + heads)
        self.steps.append(layer._replace(step=step))
        self.late.add(step.outputs[0])
        self._fed.add(step.outputs[0])


def _longer(frame: Frame, step: Step, inputs: list[Any]) -> Sequence[Any]:
    """Stands for a present cache, of which the prologue reads only shapes."""
    past, count = inputs
    shape = *past.shape[:AXIS], past.shape[AXIS] + count.item(), *past.shape[AXIS + 1 :]
    return [xp.zeros(shape, dtype=past.dtype, device=past.device)]

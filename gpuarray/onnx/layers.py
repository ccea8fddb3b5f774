"""Finds the attention layers of a decoder: each joins new keys and values to its caches, and attends to them all."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import gpuarray as xp
from gpuarray.onnx.attention import SpeltOut, Uses, has_plain_numbers
from gpuarray.onnx.placement import Application
from gpuarray.onnx.program import ABSENT, METADATA, Block, Frame, Step

#: The axis of tokens in a cache.
AXIS = 2
_VIEWS = ("Unsqueeze", "Expand", "Reshape", "Transpose")


class NotAnAppend(Exception):
    """A run does something other than add its tokens to the end of each cache, and attend to them."""


class Signature(NamedTuple):
    """Positions among the inputs of an attention operator."""

    #: Of the past keys. The past values follow.
    past: int
    #: Those whose last axis is the keys.
    masks: tuple[int, ...]
    #: Those that must be omitted.
    unused: tuple[int, ...] = ()


_SIGNATURES = {
    "Attention": Signature(4, (3,), (6,)),
    "com.microsoft.GroupQueryAttention": Signature(3, (10,)),
    "com.microsoft.MultiHeadAttention": Signature(6, (4, 5), (8, 9)),
}


class Layer(NamedTuple):
    #: Its outputs are the result, and the present keys and values.
    step: Step
    signature: Signature
    #: If it is spelt out: for its keys and its values, the Concat and the views that follow it.
    chains: tuple[list[Step], ...] = ()
    #: The step that multiplies its keys by a number, behind those.
    scaling: Step | None = None

    @property
    def pasts(self) -> tuple[int, ...]:
        return self.step.inputs[self.signature.past :][:2]

    @property
    def presents(self) -> tuple[int, ...]:
        return self.step.outputs[1:]

    def input(self, position: int) -> int:
        return self.step.inputs[position] if position < len(self.step.inputs) else ABSENT


def find_layers(block: Block) -> list[Layer]:
    """Those whose caches go from the inputs to the outputs, with nothing else that reads their elements."""
    makers = {slot: step for step in block.steps for slot in step.outputs[:1]}
    uses = Uses([step for step in block.steps if step.operator not in METADATA], block.outputs)
    inputs, outputs = set(block.inputs), Counter(block.outputs)

    def suits(layer: Layer) -> bool:
        between = [step.outputs[0] for chain in layer.chains for step in chain[1:]]
        return (
            len(layer.pasts) == len(layer.presents) == 2
            and all(slot in inputs and uses.counts[slot] == 1 for slot in layer.pasts)
            and all(outputs[slot] == 1 and uses.counts[slot] == 1 + bool(layer.chains) for slot in layer.presents)
            and all(uses.counts[slot] == 1 for slot in between)
            and all(layer.input(at) == ABSENT for at in layer.signature.unused)
        )

    found = [_spelt_out(step, makers, uses) or _operator(step) for step in block.steps]
    return [layer for layer in found if layer is not None and suits(layer)]


def _operator(step: Step) -> Layer | None:
    name = step.action.operator.qualified_name if isinstance(step.action, Application) else ""
    return Layer(step, _SIGNATURES[name]) if name in _SIGNATURES else None


def _spelt_out(last: Step, makers: dict[int, Step], uses: Uses) -> Layer | None:
    if not isinstance(last.action, SpeltOut):
        return None
    queries, keys, values, bias, factor, zero = last.inputs
    # PyTorch's exports multiply both the queries and the keys by the root of the scale.
    scaling = uses.maker(keys, "Mul")
    keys, key_factor = scaling.inputs if scaling else (keys, ABSENT)
    chains = _chain(keys, makers), _chain(values, makers)
    if not all(chains):
        return None
    pasts, news = zip(*[chain[0].inputs for chain in chains], strict=True)
    inputs = queries, *news, bias, *pasts, factor, key_factor, zero
    outputs = last.outputs[0], *[chain[0].outputs[0] for chain in chains]
    step = Step("MatMul", last.name, functools.partial(_attend, last.action), inputs, outputs)
    return Layer(step, Signature(4, (3,)), chains, scaling)


def _chain(slot: int, makers: dict[int, Step]) -> list[Step]:
    """The Concat of tokens and the views that lead from it to a value. Empty if it does not come that way."""
    chain: list[Step] = []
    while (step := makers.get(slot)) and step.operator in _VIEWS and step.inputs:
        chain, slot = [step, *chain], step.inputs[0]
    is_join = step and step.operator == "Concat" and len(step.inputs) == 2
    return [step, *chain] if step and is_join and step.attributes.get("axis") in (AXIS, AXIS - 4) else []


def count_heads(chain: list[Step], is_transposed: bool, frame: Frame, step: Step, values: list[Any]) -> Sequence[Any]:
    """Takes the values along a chain. It must only repeat each head, and in the end transpose it or not."""
    batch, groups, *matrix = values[0].shape
    heads = np.arange(batch * groups).reshape(batch, groups)
    for view, value in zip(chain[1:], values[1:], strict=True):
        outer, rank = value.shape[:-2], value.ndim
        if view.operator == "Transpose":
            if [*view.attributes.get("perm", ())] != [*range(rank - 2), rank - 1, rank - 2]:
                raise NotAnAppend
            matrix, is_transposed = matrix[::-1], not is_transposed
        if [*value.shape[-2:]] != matrix:
            raise NotAnAppend
        heads = np.broadcast_to(heads, outer) if view.operator == "Expand" else heads.reshape(outer)
    repeated = np.arange(batch * groups).repeat(heads.size // (batch * groups)).reshape(batch, -1)
    if is_transposed or not np.array_equal(heads, repeated):
        raise NotAnAppend
    return [np.array(heads.shape[1])]


def _attend(spelt_out: SpeltOut, frame: Frame, step: Step, inputs: list[Any]) -> Sequence[Any]:
    """The last two inputs are what `count_heads` gives for the keys and the values."""
    queries, keys, values, bias, past_keys, past_values = map(frame.to_device, inputs[:6])
    factor, key_factor, zero, *heads = inputs[6:]
    arrays = queries, keys, values, past_keys, past_values
    if not has_plain_numbers([factor, key_factor], zero) or {(x.ndim, x.dtype) for x in arrays} != {(4, xp.float32)}:
        raise NotAnAppend
    if heads != [queries.shape[1]] * 2 or (bias is not None and bias.dtype != xp.float32):
        raise NotAnAppend
    keys, values = xp.concat([past_keys, keys], axis=AXIS), xp.concat([past_values, values], axis=AXIS)
    return [spelt_out.attend(queries, keys, values, bias, factor, key_factor)]

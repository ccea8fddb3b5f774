"""Replays the steps of a decoder, although its caches are longer at each.

The prologue is interpreted at every step. The body gets the caches' whole buffers, masks that are padded to match, and
the lengths as data on the device, so it runs the same kernels until the buffers are full.
"""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

import gpuarray as xp
from gpuarray.core.array import GPUArray
from gpuarray.graph.node import merged
from gpuarray.onnx.appending import LENGTHS, POSITIONS, TABLES, append, padded
from gpuarray.onnx.caches import Caches
from gpuarray.onnx.containers import identity
from gpuarray.onnx.layers import AXIS, Layer, NotAnAppend
from gpuarray.onnx.program import ABSENT, Block, Constants, Feeds, Frame, Step
from gpuarray.onnx.replay import Replays
from gpuarray.onnx.splitting import Split
from gpuarray.onnx.values import owned, uploaded


class Decoder:
    """For the runs that are like an observed one, which added `count` tokens, but for the length of the caches."""

    def __init__(
        self, block: Block, layers: list[Layer], constants: Constants, observed: dict[int, Any], count: int
    ) -> None:
        self._block, self._count, self._replays = block, count, Replays()
        self._pasts = [slot for layer in layers for slot in layer.pasts]
        self._presents = [slot for layer in layers for slot in layer.presents]
        cached, pasts = observed[self._pasts[0]].shape[AXIS], set(self._pasts)
        others = [slot for slot in block.inputs if slot not in pasts]
        growing = {slot for slot in others if np.shape(observed[slot])[-1:] == (cached + count,)}
        #: For each input, the axis that grows.
        self._axes = [AXIS if slot in pasts else -1 if slot in growing else None for slot in block.inputs]
        self._first = block.inputs.index(self._pasts[0])
        self._forms = self._forms_of([observed[slot] for slot in block.inputs])
        split = Split(block, layers, constants, observed, growing)
        self._constants, self._assumed = split.constants, {slot: observed[slot] for slot in split.assumed}
        #: For where the new tokens start, where they end, and their count.
        self._extra = [self._constants.new_slot() for _ in range(3)]
        #: The slots of the body for the new tokens' rows of each rotary table, and for each padded mask.
        self._rows, self._masks = dict[int, int](), dict[int, int]()
        self._lengths: dict[tuple[int, ...], None] = {}
        steps = [self._on_buffers(step, split) if isinstance(step, Layer) else step for step in split.steps]
        self._build(split, steps)
        self._longest = min((len(self._constants.values[slot]) for slot in self._rows), default=2**31 - 1)

    def _on_buffers(self, layer: Layer, split: Split) -> Step:
        inputs, constants = dict(enumerate(layer.step.inputs)), self._constants
        for at in layer.signature.masks:
            if (mask := split.same(layer.input(at))) != ABSENT:
                inputs[at] = self._masks.setdefault(mask, constants.new_slot())
        if layer.step.operator == "GroupQueryAttention":
            self._lengths[tuple([split.same(layer.input(at)) for at in LENGTHS])] = None
            inputs |= {at: layer.input(at) for at in TABLES} | dict.fromkeys(LENGTHS, ABSENT)
            tables = [constants.values[inputs[at]] for at in TABLES]
            if layer.input(POSITIONS) == ABSENT and {inputs[at] for at in TABLES} != {ABSENT}:
                if any(getattr(table, "ndim", 0) != 2 for table in tables):
                    raise NotAnAppend
                inputs |= {at: self._rows.setdefault(inputs[at], constants.new_slot()) for at in TABLES}
        action = functools.partial(append, layer)
        return replace(
            layer.step, action=action, inputs=(*inputs.values(), *self._extra), outputs=layer.step.outputs[:1]
        )

    def _build(self, split: Split, steps: list[Step]) -> None:
        block, lengths = self._block, [slot for pair in self._lengths for slot in pair]
        results = [slot for slot in block.outputs if slot not in self._presents]
        read = {*results, *[slot for step in steps for slot in step.inputs + step.captured]} - {*self._pasts}
        needs = sorted(read & split.varying)
        derived = [*dict.fromkeys(map(split.same, needs))]
        steps = [Step("Identity", "", identity, (split.same(n),), (n,)) for n in needs if n not in derived] + steps
        self._given = [slot for slot in block.inputs if slot in read and slot not in derived]
        inputs = [*self._rows.values(), *self._extra, *self._masks.values(), *derived, *self._given, *self._pasts]
        self._body = Block(steps, inputs, [*results, *self._assumed])
        on_device = {slot for step in block.steps if not step.is_for_host for slot in step.outputs}
        #: For each of `derived`: whether the body should get it as data, even if the host has computed it.
        self._is_data = [slot in on_device for slot in derived]
        on_host = [*lengths, *[slot for slot in derived if slot not in on_device]]
        self._prologue = Block(split.early, [split.count, *block.inputs], [*lengths, *self._masks, *derived], on_host)
        # A layer whose result no output needs would be dropped, and its caches with it.
        kept = {slot for step in self._body.steps for slot in step.inputs}
        if ABSENT in lengths or not split.late.isdisjoint([*lengths, *self._masks]) or not kept >= {*self._pasts}:
            raise NotAnAppend

    def _forms_of(self, given: list[Any]) -> list[Any]:
        """The dtypes and shapes, with the length of the caches taken off the axes that grow."""
        cached, forms = given[self._first].shape[AXIS], []
        for x, axis in zip(given, self._axes, strict=True):
            forms.append(form := [] if x is None else [x.dtype, *x.shape])
            if axis is not None:
                form[axis + (axis > 0)] -= cached
        return forms

    def accepts(self, given: list[Any]) -> bool:
        has_ranks = [0 if x is None else x.ndim + 1 for x in given] == [*map(len, self._forms)]
        return has_ranks and self._forms_of(given) == self._forms

    def run(self, given: list[Any], caches: Caches) -> list[Any] | None:
        """The block's outputs, or None if these inputs need the general way. NotAnAppend says that all do."""
        feeds = Feeds()
        values = dict(zip(self._block.inputs, uploaded(feeds, given), strict=True))
        pasts, frame = [values[slot] for slot in self._pasts], Frame(self._constants, feeds)
        batch, _, cached, _ = pasts[0].shape
        total, count = cached + self._count, np.array(self._count)
        if not cached or total > self._longest:
            return None
        early = iter(self._prologue.run(frame, [count, *values.values()]))
        for _ in self._lengths:
            if [frame.to_host(next(early)).ravel().tolist() for _ in LENGTHS] != [[total - 1] * batch, [total]]:
                return None
        masks = [frame.to_device(next(early)) for _ in self._masks]
        derived = [
            feeds.upload(x) if is_data and isinstance(x, np.ndarray) else x
            for x, is_data in zip(early, self._is_data, strict=True)
        ]
        if list in map(type, derived) or any(x.ndim < 2 or x.shape[-1] not in (1, total) for x in masks):
            raise NotAnAppend
        feeds.read.clear()  # what the body needs of that is in `derived`
        buffers = [caches.take_buffer(x, AXIS, total) for x in pasts]
        masks = [padded(x, buffers[0].shape[AXIS]) for x in masks]
        if masks and any(x.shape[AXIS] != buffers[0].shape[AXIS] for x in buffers):
            raise NotAnAppend
        others = [
            x if id(x) in feeds.originals else owned(x) for x in masks + derived + [*map(values.get, self._given)]
        ]
        inputs = [xp.asarray(np.full(batch, total, np.int32)), count, *others, *buffers]
        results = self._replays.run(functools.partial(self._interpret, feeds), inputs, feeds)
        _finish([y for y in results if isinstance(y, GPUArray)], buffers)
        outputs = dict(zip(self._body.outputs, results, strict=False))
        outputs.update(zip(self._presents, [caches.front(x, AXIS, total) for x in buffers], strict=True))
        return [outputs[slot] for slot in self._block.outputs]

    def _interpret(self, feeds: Feeds, inputs: list[Any]) -> list[Any]:
        frame, (totals, count, *others) = Frame(self._constants, feeds), inputs
        starts = totals - count.item()
        lengths = starts + count.item()  # a temporary keeps its buffer from step to step, unlike an input
        positions = totals[:1] - count.item() + xp.arange(count.item(), dtype=xp.int32)
        rows = [xp.take(frame.to_device(frame.values[slot]), positions, 0, mode="clip") for slot in self._rows]
        xp.evaluate(starts, lengths, *rows)  # once for all the layers
        results = self._body.run(frame, [*rows, starts, lengths, count, *others])
        first = len(results) - len(self._assumed)
        if not all(map(np.array_equal, results[first:], self._assumed.values())):
            raise NotAnAppend
        return [*map(owned, results[:first])]


def _finish(results: list[GPUArray], buffers: list[GPUArray]) -> None:
    """The results depend on every buffer, so their deferred errors serve for those, and one read settles them all."""
    xp.evaluate(*results, *buffers)
    checks = merged((), tuple([check for y in results for check in y._node.checks]))
    for buffer in buffers:
        buffer._node.checks = checks

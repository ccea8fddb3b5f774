"""Runs a whole graph: by interpreting it, by a replay, or as one step of a loop that grows caches."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import gpuarray as xp
from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import thread
from gpuarray.onnx.caches import Caches
from gpuarray.onnx.decoding import Decoder
from gpuarray.onnx.layers import AXIS, NotAnAppend, find_layers
from gpuarray.onnx.program import METADATA, Block, Constants, Feeds, Frame
from gpuarray.onnx.replay import Replays
from gpuarray.onnx.values import leaves, owned, uploaded

#: With fewer steps, a graph that gets GPUArrays is not replayed: it gains more by fusing with the code around it.
_LEAST_REPLAYED = 32
#: One for each size of batch and count of new tokens.
_MAX_DECODERS = 16


class Runner:
    """Of the block that gives some of a model's outputs."""

    def __init__(self, block: Block, constants: Constants) -> None:
        self._block, self._constants, self._replays = block, constants, Replays()
        self.may_append = any(step.may_append or step.captured for step in block.steps)
        self._layers, self._decoders = find_layers(block), list[Decoder]()
        #: The runs in a row that no decoder has accepted, as when something else grows beside the caches.
        self._misses = 0
        shapes = [step.outputs[0] for step in block.steps if step.operator in METADATA]
        self._observing = Block(block.steps, block.inputs, [*block.outputs, *shapes]) if self._layers else block

    def run(self, given: list[Any]) -> list[Any]:
        """The outputs, each on the side where it was computed."""
        feeds = Feeds()
        interpret = functools.partial(self._interpret, feeds)
        stays_lazy = len(self._block.steps) < _LEAST_REPLAYED and any(isinstance(x, GPUArray) for x in given)
        if stays_lazy or thread.interpreters or any(type(x) is list for x in given):
            return interpret(uploaded(feeds, given))
        inputs = uploaded(feeds, owned(given))
        return self._replays.run(interpret, inputs, feeds)

    def run_growing(self, given: list[Any], caches: Caches) -> list[Any]:
        """For inputs of which some are earlier outputs."""
        may_decode = self._layers and list not in map(type, given)
        decoder = next((one for one in self._decoders if one.accepts(given)), None) if may_decode else None
        self._misses = 0 if decoder else self._misses + 1
        with self._giving_up():
            if self._misses > _MAX_DECODERS:
                raise NotAnAppend
            if decoder and (results := decoder.run(given, caches)):
                return results
        feeds, block = Feeds(caches=caches), self._observing
        results = block.run(Frame(self._constants, feeds), uploaded(feeds, given))
        if may_decode and not decoder:
            with self._giving_up():
                self._add_decoder(dict(zip(block.inputs + block.outputs, given + results, strict=True)))
        del results[len(self._block.outputs) :]
        is_cache = [*map(caches.is_newest, results)]
        results = [y if keeps else owned(y) for y, keeps in zip(results, is_cache, strict=True)]
        if any(is_cache):  # each token gets the same plan, and no unread result keeps a buffer from being written
            xp.evaluate(*[y for y in leaves(results) if isinstance(y, GPUArray)])
        return results

    def _add_decoder(self, observed: dict[int, Any]) -> None:
        layers = self._layers
        pairs = [
            (observed[a], observed[b]) for layer in layers for a, b in zip(layer.pasts, layer.presents, strict=True)
        ]
        if not pairs or any(past is None or past.ndim != 4 or not past.size for past, _ in pairs):
            return
        (cached, total), *others = {(past.shape[AXIS], present.shape[AXIS]) for past, present in pairs}
        if cached < total and not others:
            decoder = Decoder(self._block, layers, self._constants, observed, total - cached)
            self._decoders = [decoder, *self._decoders][:_MAX_DECODERS]

    @contextlib.contextmanager
    def _giving_up(self) -> Iterator[None]:
        """A model that proves to be no plain decoder is not tried again."""
        try:
            yield
        except NotAnAppend:
            self._layers = []

    def _interpret(self, feeds: Feeds, inputs: list[Any]) -> list[Any]:
        return [*map(owned, self._block.run(Frame(self._constants, feeds), inputs.copy()))]

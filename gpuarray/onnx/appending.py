"""Runs an attention layer on the whole buffers of its caches, with the lengths as data on the device.

The operator is applied as if this were the step that fills the buffers. An interpreter of primitives then writes the
new tokens where they belong, and hides the entries behind them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import gpuarray as xp
from gpuarray.core.array import GPUArray
from gpuarray.core.primitive import Primitive, bind, interpreting
from gpuarray.core.primitives import writes
from gpuarray.core.primitives.attention.formula import Operands
from gpuarray.graph.node import Check, Node, merged
from gpuarray.onnx.layers import AXIS, Layer, NotAnAppend
from gpuarray.onnx.program import Frame, Step

#: Positions among the inputs of GroupQueryAttention.
LENGTHS, TABLES, POSITIONS = (5, 6), (7, 8), 9


def padded(mask: GPUArray, capacity: int) -> GPUArray:
    """For a whole buffer. What it says of the entries behind the last token has no effect."""
    length = mask.shape[-1]
    return mask if length == 1 else xp.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, capacity - length)])


def append(layer: Layer, frame: Frame, step: Step, inputs: list[Any]) -> Sequence[Any]:
    """The last inputs are where the new tokens start, where they end, and their count."""
    *inputs, starts, lengths, count = inputs
    pasts = slice(layer.signature.past, layer.signature.past + 2)
    appender, (batch, _, capacity, _) = _Appender(inputs[pasts], starts, lengths), inputs[pasts][0].shape
    inputs[pasts] = appender.pasts = [x[:, :, : capacity - count.item()] for x in inputs[pasts]]
    if step.operator == "GroupQueryAttention":
        inputs += [None] * (POSITIONS + 1 - len(inputs))
        inputs[LENGTHS[0]], inputs[LENGTHS[1]] = np.full(batch, capacity - 1), np.array(capacity)
        if inputs[POSITIONS] is None:  # the tables have only the rows of the new tokens
            inputs[POSITIONS] = np.arange(count.item())[None]
    try:
        with interpreting(appender):
            result = layer.step.action(frame, step, inputs)[0]
    except ValueError as error:  # nodes that spell attention out may broadcast what it refuses
        raise NotAnAppend from error
    if not appender.has_attended:
        raise NotAnAppend
    return [result]


class _Appender:
    def __init__(self, buffers: list[GPUArray], starts: GPUArray, lengths: GPUArray) -> None:
        self._buffers, self._starts, self._lengths = buffers, starts, lengths
        self._checks: tuple[Check, ...] = ()
        #: The views of the buffers that stand for the past keys and values.
        self.pasts: list[GPUArray] = []
        self.has_attended = False

    def process(self, primitive: Primitive[Any], arguments: tuple[Any, ...]) -> Any:
        if primitive.name == "attention":
            return self._attend(primitive, Operands(*arguments[:-1]), arguments[-1])
        for past, buffer in zip(self.pasts, self._buffers, strict=True):
            if primitive.name == "concatenate" and arguments[0] is past:
                self._write(buffer, arguments[1], past.shape[AXIS])
                return buffer[...]
        return bind(primitive, *arguments)

    def _attend(self, primitive: Primitive[Any], operands: Operands, scoring: Any) -> GPUArray:
        pairs = zip(operands[1:3], self._buffers, strict=True)
        if operands.lengths is not None or any(x._root is not one or x.shape != one.shape for x, one in pairs):
            raise NotAnAppend
        operands = operands._replace(lengths=self._lengths, offsets=self._starts)
        result: GPUArray = bind(primitive, *operands, scoring._replace(shift=scoring.shift - self.pasts[0].shape[AXIS]))
        result._node.checks, self.has_attended = merged(result._node.checks, self._checks), True
        return result

    def _write(self, buffer: GPUArray, new: GPUArray, skipped: int) -> None:
        """Keeps the deferred errors of `new`. Written with it, they would turn into new ones for each buffer."""
        batch, heads, capacity, size = buffer.shape
        tokens = capacity - skipped
        if (new.dtype, new.shape) != (buffer.dtype, (batch, heads, tokens, size)):
            raise NotAnAppend
        node = Node("cast", new.dtype, new.size, (new._read(),))
        self._checks, node.checks = self._checks + node.checks, ()
        lines = xp.arange(batch * heads, dtype=xp.uint32).reshape(batch, heads, 1, 1) * capacity
        firsts = (lines + xp.astype(self._starts[:1], xp.uint32)) * size
        positions = firsts + xp.arange(tokens * size, dtype=xp.uint32).reshape(tokens, size)
        writes.write_at(buffer, positions, GPUArray._of(node, new.shape, new.device))

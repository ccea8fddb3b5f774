"""Weights of 2 and 4 bits. They stay packed on the device, and each kernel that reads one unpacks what it needs."""

import math
from collections.abc import Sequence
from typing import Any

from onnx import TensorProto

import gpuarray as xp
from gpuarray.onnx.loading import checked_shape
from gpuarray.onnx.program import Frame, Step
from gpuarray.ops.carried import carried
from gpuarray.ops.dtypes import ONNX_DTYPES
from gpuarray.ops.neural.portable import unpacked

#: By ONNX's number for each dtype.
BITS: dict[int, int] = {TensorProto.INT4: 4, TensorProto.UINT4: 4, TensorProto.INT2: 2, TensorProto.UINT2: 2}


def as_bytes(tensor: TensorProto) -> TensorProto:
    """The same data as a vector of uint8."""
    result = TensorProto()
    result.CopyFrom(tensor)
    result.data_type = TensorProto.UINT8
    result.dims[:] = [-(-math.prod(checked_shape(tensor, tensor.dims)) * BITS[tensor.data_type] // 8)]
    return result


def unpack(frame: Frame, step: Step, inputs: list[Any]) -> Sequence[Any]:
    """The action of a step whose attributes are the weight's `shape` and `dtype`."""
    shape, name, bits = step.attributes["shape"], ONNX_DTYPES[step.attributes["dtype"]], BITS[step.attributes["dtype"]]
    codes = unpacked(frame.to_device(inputs[0]), bits)[: math.prod(shape)].reshape(shape)
    half = 2 ** (bits - 1)
    return [carried(codes if name.startswith("u") else (xp.astype(codes, xp.int8) ^ half) - half, name)]

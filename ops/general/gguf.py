"""DequantizePacked: the block formats of GGUF files.

A decoder takes a matrix of bytes with a row for each block, and gives float32 values with a row for each.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Annotated

from ..arguments import lengths, named_dtype
from ..definition import onnx_operator
from ..dtypes import Array, converted, namespace_of
from .casting import reinterpreted
from .gathering import gather

_NONLINEAR_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
#: Twice the values of float4_e2m1fn, with no negative zero.
_FLOAT4_LEVELS = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


def _field(blocks: Array, start: int, count: int, bits: int = 8, stride: int = 1) -> Array:
    """`count` numbers of `bits` bits, from the byte `start` on. Those in one byte are `stride` apart in the result."""
    xp, rows, shares = namespace_of(blocks), blocks.shape[0], 8 // bits
    runs = xp.reshape(blocks[:, start : start + count // shares], (rows, count // shares // stride, 1, stride))
    shifts = xp.arange(0, 8, bits, dtype=xp.int32)[:, None]
    return xp.reshape((converted(runs, "int32") >> shifts) & (2**bits - 1), (rows, count))


def _signed(blocks: Array, start: int, count: int) -> Array:
    return (_field(blocks, start, count) ^ 128) - 128


def _half(blocks: Array, start: int) -> Array:
    """A column of float16 numbers, as float32. Not every library has that dtype."""
    xp, low, high = namespace_of(blocks), _field(blocks, start, 1), _field(blocks, start + 1, 1)
    exponent, fraction = (high >> 2) & 31, ((high & 3) << 8) | low
    normal = reinterpreted((xp.where(exponent == 31, 255, exponent + 112) << 23) | (fraction << 13), "float32")
    size = xp.where(exponent == 0, converted(fraction, "float32") * 2.0**-24, normal)
    return xp.where(high < 128, size, -size)


def _scaled(scales: Array, codes: Array, offsets: Array | None = None) -> Array:
    """Each of a block's scales, and of its offsets, serves an equal run of its codes."""
    xp, (rows, count), runs = namespace_of(codes), codes.shape, scales.shape[1]
    values = scales[..., None] * xp.reshape(converted(codes, "float32"), (rows, runs, count // runs))
    return xp.reshape(values if offsets is None else values + offsets[..., None], (rows, count))


def _levels(table: Sequence[float], codes: Array) -> Array:
    xp = namespace_of(codes)
    return gather(xp.asarray(table, dtype=xp.float32), codes)


def _nibbles(blocks: Array, start: int, count: int = 32) -> Array:
    return _field(blocks, start, count, 4, 16)


def _five_bits(blocks: Array, start: int) -> Array:
    return _nibbles(blocks, start + 4) | _field(blocks, start, 32, 1) << 4


def _q8_k(b: Array) -> Array:
    word = functools.reduce(lambda high, at: high << 8 | _field(b, at, 1), (2, 1, 0), _field(b, 3, 1))
    return _scaled(reinterpreted(word, "float32"), _signed(b, 4, 256))


def _q2_k(b: Array) -> Array:
    both = _field(b, 0, 16)
    return _scaled(_scaled(_half(b, 80), both & 15), _field(b, 16, 256, 2, 32), -_scaled(_half(b, 82), both >> 4))


def _q3_k(b: Array) -> Array:
    scales = (_field(b, 96, 16, 4, 8) | _field(b, 104, 16, 2, 4) << 4) - 32
    return _scaled(_scaled(_half(b, 108), scales), (_field(b, 32, 256, 2, 32) | _field(b, 0, 256, 1, 32) << 2) - 4)


def _with_six_bit_scales(b: Array, codes: Array) -> Array:
    """Q4_K and Q5_K. The last four scales and offsets keep their two high bits in the bytes of the first four."""
    xp, (first, second, rest) = namespace_of(b), (_field(b, start, 4) for start in (4, 8, 12))
    scales = xp.concat([first & 63, rest & 15 | first >> 6 << 4], axis=1)
    offsets = xp.concat([second & 63, rest >> 4 | second >> 6 << 4], axis=1)
    return _scaled(_scaled(_half(b, 0), scales), codes, -_scaled(_half(b, 2), offsets))


def _q6_k(b: Array) -> Array:
    codes = _field(b, 0, 256, 4, 64) | _field(b, 128, 256, 2, 32) << 4
    return _scaled(_scaled(_half(b, 208), _signed(b, 192, 16)), codes - 32)


def _iq4_xs(b: Array) -> Array:
    scales = (_field(b, 4, 8, 4) | _field(b, 2, 8, 2) << 4) - 32
    return _scaled(_scaled(_half(b, 0), scales), _levels(_NONLINEAR_LEVELS, _nibbles(b, 8, 256)))


def _tq1_0(b: Array) -> Array:
    """A byte is a fraction of 256, whose first digits in base 3 are the codes."""
    xp, parts = namespace_of(b), []
    for start, count, digits in ((0, 32, 5), (32, 16, 5), (48, 4, 4)):
        powers = xp.asarray([3**place for place in range(digits)], dtype=xp.int32)[:, None]
        parts.append(xp.reshape(_field(b, start, count)[:, None, :] * powers & 255, (b.shape[0], digits * count)))
    return _scaled(_half(b, 52), (xp.concat(parts, axis=1) * 3 >> 8) - 1)


def _mxfp4(b: Array) -> Array:
    halved_scales = [2.0 ** (code - 128) for code in range(256)]
    return _scaled(_levels(halved_scales, _field(b, 0, 1)), _levels(_FLOAT4_LEVELS, _nibbles(b, 1)))


def _nvfp4(b: Array) -> Array:
    """The scales are float8_e4m3fn with no sign, and with 0 for NaN."""
    sizes = [code * 2.0**-10 if code < 8 else (8 + code % 8) * 2.0 ** (code // 8 - 11) for code in range(128)]
    scales = _levels([*sizes[:127], 0, *sizes], _field(b, 0, 4))
    return _scaled(scales, _levels(_FLOAT4_LEVELS, _field(b, 4, 64, 4, 8)))


#: The values and the bytes of a block, and its decoder. The IQ1, IQ2 and IQ3 formats, with their codebooks, are absent.
FORMATS: dict[str, tuple[int, int, Callable[[Array], Array]]] = {
    "gguf:q1_0": (128, 18, lambda b: _scaled(_half(b, 0), 2 * _field(b, 2, 128, 1) - 1)),
    "gguf:q2_0": (64, 18, lambda b: _scaled(_half(b, 0), _field(b, 2, 64, 2) - 1)),
    "gguf:q4_0": (32, 18, lambda b: _scaled(_half(b, 0), _nibbles(b, 2) - 8)),
    "gguf:q4_1": (32, 20, lambda b: _scaled(_half(b, 0), _nibbles(b, 4), _half(b, 2))),
    "gguf:q5_0": (32, 22, lambda b: _scaled(_half(b, 0), _five_bits(b, 2) - 16)),
    "gguf:q5_1": (32, 24, lambda b: _scaled(_half(b, 0), _five_bits(b, 4), _half(b, 2))),
    "gguf:q8_0": (32, 34, lambda b: _scaled(_half(b, 0), _signed(b, 2, 32))),
    "gguf:q8_1": (32, 36, lambda b: _scaled(_half(b, 0), _signed(b, 4, 32))),
    "gguf:q2_k": (256, 84, _q2_k),
    "gguf:q3_k": (256, 110, _q3_k),
    "gguf:q4_k": (256, 144, lambda b: _with_six_bit_scales(b, _field(b, 16, 256, 4, 32))),
    "gguf:q5_k": (
        256,
        176,
        lambda b: _with_six_bit_scales(b, _field(b, 48, 256, 4, 32) | _field(b, 16, 256, 1, 32) << 4),
    ),
    "gguf:q6_k": (256, 210, _q6_k),
    "gguf:q8_k": (256, 292, _q8_k),
    "gguf:iq4_nl": (32, 18, lambda b: _scaled(_half(b, 0), _levels(_NONLINEAR_LEVELS, _nibbles(b, 2)))),
    "gguf:iq4_xs": (256, 136, _iq4_xs),
    "gguf:tq1_0": (256, 54, _tq1_0),
    "gguf:tq2_0": (256, 66, lambda b: _scaled(_half(b, 64), _field(b, 0, 256, 2, 32) - 1)),
    "gguf:mxfp4": (32, 17, _mxfp4),
    "gguf:nvfp4": (64, 36, _nvfp4),
}


@onnx_operator("DequantizePacked", since=29, dtypes=("uint8",))
def dequantize_packed(
    x: Array, *, format: Annotated[str, FORMATS], shape: Sequence[int], output_dtype: int = 1
) -> Array:
    """The tensor whose blocks are the bytes `x`."""
    name, xp = "DequantizePacked", namespace_of(x)
    (count, nbytes, decode), wanted = FORMATS[format], lengths(name, "shape", shape)
    dtype = named_dtype(name, "output_dtype", output_dtype, ("float16", "bfloat16", "float32", "float64"))
    blocks = math.prod(wanted) // count
    if not wanted or wanted[-1] % count or tuple(x.shape) != (blocks * nbytes,):
        raise ValueError(
            f"{name}: a block of {format} has {count} values of the last axis in {nbytes} bytes, "
            f"so bytes of shape {tuple(x.shape)} do not give the shape {wanted}"
        )
    return converted(xp.reshape(decode(xp.reshape(x, (blocks, nbytes))), wanted), dtype)

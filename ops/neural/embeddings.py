"""ONNX Runtime's look-ups of embeddings."""

from typing import Annotated

from ..arguments import checked_axis
from ..carried import carrier
from ..definition import onnx_operator
from ..dtypes import FLOATS, INDICES, Array, dtype_name, namespace_of, rounded_like, widened
from ..general.quantization import dequantize_linear
from ..normalization import layer_normalization
from .portable import counting, filled, in_range, picked, unpacked


@onnx_operator(
    "GatherBlockQuantized",
    since=1,
    domain="com.microsoft",
    dtypes=("uint8", "int4", "uint4"),
    types={"indices": INDICES, "scales": FLOATS},
)
def gather_block_quantized(
    data: Array,
    indices: Array,
    scales: Array,
    zero_points: Array | None = None,
    bits: Annotated[int, (2, 4, 8)] = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Array:
    """Gather from a table that is quantised in blocks. Bytes pack their codes along the last axis.

    Only what is gathered is dequantised. An index out of range gives zeros.
    """
    name, xp, is_packed = "GatherBlockQuantized", namespace_of(indices), dtype_name(data) == "uint8"
    if bits != 4 and not is_packed:
        raise ValueError(f"{name}: a table of {dtype_name(data)} has 4 bits, not {bits}")
    axis, blocked = (checked_axis(name, one, data.ndim) for one in (gather_axis, quantize_axis))
    others = [(x.ndim, x.shape[axis : axis + 1]) for x in (scales, zero_points) if x is not None]
    if axis == blocked or (is_packed and axis) or set(others) != {(data.ndim, data.shape[axis : axis + 1])}:
        raise ValueError(
            f"{name} cannot gather along axis {axis} of shape {tuple(data.shape)}, with scales of shape "
            f"{tuple(scales.shape)} along axis {blocked}"
        )
    exists = (indices >= -data.shape[axis]) & (indices < data.shape[axis])
    rows = xp.reshape(xp.where(exists, indices % data.shape[axis], 0), (-1,))
    codes, factors = picked(carrier(data), rows, axis), picked(scales, rows, axis)
    zeros = None if zero_points is None else picked(carrier(zero_points), rows, axis)
    if is_packed:
        codes = unpacked(codes, bits)
        zeros = filled(codes, factors.shape, 2 ** (bits - 1)) if zeros is None else unpacked(zeros, bits)
        zeros = zeros[..., : factors.shape[-1]]
    y = dequantize_linear(codes, factors, zeros, axis=blocked, block_size=block_size)
    outer, inner = y.shape[:axis], y.shape[axis + 1 :]
    y = xp.reshape(y, (*outer, *indices.shape, *inner))
    return xp.where(xp.reshape(exists, (*indices.shape, *[1] * len(inner))), y, xp.zeros_like(y))


@onnx_operator(
    "EmbedLayerNormalization",
    since=1,
    domain="com.microsoft",
    widen=False,
    types=dict.fromkeys(("input_ids", "segment_ids", "mask", "position_ids"), INDICES),
)
def embed_layer_normalization(
    input_ids: Array,
    segment_ids: Array | None = None,
    word_embedding: Array | None = None,
    position_embedding: Array | None = None,
    segment_embedding: Array | None = None,
    gamma: Array | None = None,
    beta: Array | None = None,
    mask: Array | None = None,
    position_ids: Array | None = None,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Array, Array, Array]:
    """LayerNormalization of the sum of BERT's embeddings; how many ones each row of `mask` has; and that sum."""
    name, xp = "EmbedLayerNormalization", namespace_of(input_ids)
    if word_embedding is None or position_embedding is None or (segment_ids is None) != (segment_embedding is None):
        raise TypeError(f"{name} needs embeddings of words and positions, and of segments if there are segment_ids")
    if input_ids.ndim != 2:
        raise ValueError(f"{name} takes input_ids of shape (batch, tokens), not {tuple(input_ids.shape)}")
    positions = counting(input_ids, input_ids.shape[1]) if position_ids is None else position_ids
    pairs = (word_embedding, input_ids), (position_embedding, positions), (segment_embedding, segment_ids)
    if any(x is not None and x.ndim != 2 for x, _ in pairs):
        raise ValueError(f"{name} takes tables of embeddings that are matrices")
    words, *terms = [picked(x, in_range(name, x, ids, x.shape[0])) for x, ids in pairs if x is not None]
    total = rounded_like(sum(map(widened, terms), widened(words)), words)
    counted = xp.zeros_like(input_ids) if mask is None else mask
    lengths = xp.sum(xp.astype(counted == 1, xp.int32), axis=1, dtype=xp.int32)
    return layer_normalization(total, gamma, beta, epsilon=epsilon)[0], lengths, total

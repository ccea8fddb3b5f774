"""Rotary position embeddings: each pair of a head's features turns by an angle that depends on the token's position."""

import math
from typing import Annotated

import numpy as np

from ..definition import onnx_operator
from ..dtypes import INDICES, Array, is_on_host, namespace_of, rounded_like, widened
from .heads import merged_heads, split_heads
from .portable import counting, in_range, picked


@onnx_operator("RotaryEmbedding", since=23, widen=False, types={"position_ids": INDICES}, hinted=("position_ids",))
def rotary_embedding(
    x: Array,
    cos_cache: Array,
    sin_cache: Array,
    position_ids: Array | None = None,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Array:
    """Turns the first `rotary_embedding_dim` features, or all. The caches have a row for each position, or token."""
    name = "RotaryEmbedding"
    heads = split_heads(name, x, num_heads)
    if not cos_cache.ndim or 2 * cos_cache.shape[-1] != (rotary_embedding_dim or heads.shape[3]):
        raise ValueError(f"{name}: a cache of shape {tuple(cos_cache.shape)} does not have half the turned features")
    tables = (cos_cache, sin_cache) if position_ids is None else angles_at(name, cos_cache, sin_cache, position_ids)
    y = rotated(name, heads, *tables, interleaved)
    return merged_heads(y) if x.ndim == 3 else y


@onnx_operator(
    "RotaryEmbedding",
    since=1,
    domain="com.microsoft",
    widen=False,
    types={"position_ids": INDICES},
    hinted=("position_ids",),
)
def runtime_rotary_embedding(
    input: Array,
    position_ids: Array,
    cos_cache: Array,
    sin_cache: Array,
    interleaved: int = 0,
    is_packed_batching: Annotated[int, (0,)] = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Array:
    """ONNX Runtime's, in which `position_ids` may be just the first position. As there, `scale` has no effect."""
    if input.ndim < 3 or cos_cache.ndim != 2:
        raise ValueError(f"RotaryEmbedding cannot turn shape {tuple(input.shape)} by a table {tuple(cos_cache.shape)}")
    if position_ids.ndim < 2:
        if math.prod(position_ids.shape) != 1:
            raise ValueError(f"RotaryEmbedding takes one position or a matrix, not shape {tuple(position_ids.shape)}")
        position_ids = position_ids + counting(position_ids, input.shape[-2], dtype=position_ids.dtype)[None, :]
    heads = num_heads or input.shape[-1] // max(2 * cos_cache.shape[-1], 1)
    return rotary_embedding(input, cos_cache, sin_cache, position_ids, interleaved, heads, rotary_embedding_dim)


def angles_at(name: str, cos: Array, sin: Array, positions: Array) -> tuple[Array, Array]:
    """The rows of both tables. A run of positions that the host knows is a slice."""
    if cos.ndim != 2 or cos.shape != sin.shape or positions.ndim != 2:
        shapes = [tuple(x.shape) for x in (cos, sin, positions)]
        raise ValueError(f"{name} takes two equal tables and positions, all of rank 2, not shapes {shapes}")
    positions = in_range(name, cos, positions, cos.shape[0])
    if is_on_host(positions) and positions.size:
        start, stop = int(positions[0, 0]), int(positions[0, 0]) + positions.shape[1]
        if (positions == np.arange(start, stop)).all():
            return cos[None, start:stop, :], sin[None, start:stop, :]
    return picked(cos, positions), picked(sin, positions)


def rotated(name: str, x: Array, cos: Array, sin: Array, interleaved: int) -> Array:
    """`x` has shape (batch, heads, tokens, size), and the others (batch, tokens, pairs)."""
    xp, (batch, heads, tokens, size), pairs = namespace_of(x), x.shape, cos.shape[-1]
    if cos.shape != sin.shape or tuple(cos.shape[:-1]) not in ((batch, tokens), (1, tokens)) or 2 * pairs > size:
        raise ValueError(f"{name} cannot turn heads of shape {tuple(x.shape)} by angles of shape {tuple(cos.shape)}")
    # A pair lies along an axis of its own. Flipping that, in place of joining two halves, keeps it all elementwise.
    axis, split = (-1, (pairs, 2)) if interleaved else (-2, (2, pairs))
    by_token = xp.permute_dims(x, (0, 2, 1, 3))
    paired = xp.reshape(by_token[..., : 2 * pairs], (batch, tokens, heads, *split))
    cos, sin = (widened(xp.expand_dims(table[:, :, None, :], axis=axis)) for table in (cos, sin))
    signed = xp.where(counting(x, 2, -1 - axis) == 0, -sin, sin)
    turned = widened(paired) * cos + widened(xp.flip(paired, axis=axis)) * signed
    y = xp.reshape(rounded_like(turned, x), (batch, tokens, heads, 2 * pairs))
    return xp.permute_dims(y if 2 * pairs == size else xp.concat([y, by_token[..., 2 * pairs :]], axis=3), (0, 2, 1, 3))

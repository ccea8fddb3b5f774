"""ONNX's attention, the update of its cache, and linear attention."""

import math
from typing import Annotated

import numpy as np

from gpuarray.core.primitives.attention.formula import Operands

from ..arguments import checked_axis
from ..definition import onnx_operator
from ..dtypes import ALL_DTYPES, FLOATS, INDICES, NUMBERS, Array, dtype_name, namespace_of, rounded_like, widened
from .heads import attend, check_caches, checked, extended, merged_heads, scores_at, scoring_of, split_heads, written
from .portable import filled, in_range, padded

_FLOAT64 = 11


@onnx_operator(
    "Attention",
    since=23,
    widen=False,
    types={"v": FLOATS, "past_value": FLOATS, "attn_mask": (*NUMBERS, "bool"), "nonpad_kv_seqlen": INDICES},
)
def attention(
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    nonpad_kv_seqlen: Array | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: Annotated[int, range(4)] = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int | None = None,
    outputs: int = 3,
) -> tuple[Array, ...]:
    """`softmax(q @ k.mT * scale + mask) @ v`, then the keys and values with their past. `outputs=4` adds the scores.

    A query that sees no key gives zeros. The softmax is never less precise than float32.
    """
    name, xp = "Attention", namespace_of(q)
    if min(left_window_size, right_window_size) < -1:
        raise ValueError(f"{name}: a window size is -1 or more, not {min(left_window_size, right_window_size)}")
    if past_key is not None and nonpad_kv_seqlen is not None:
        raise ValueError(f"{name} takes a past or nonpad_kv_seqlen, not both")
    queries = split_heads(name, q, q_num_heads)
    keys, values = (split_heads(name, x, kv_num_heads) for x in (k, v))
    check_caches(name, (past_key, past_value), keys, values)
    keys, values = extended((past_key, past_value), keys, values)
    if attn_mask is not None and dtype_name(attn_mask) not in ("bool", dtype_name(q)):
        attn_mask = xp.astype(attn_mask, widened(q).dtype)
    if attn_mask is not None and attn_mask.ndim and (missing := keys.shape[2] - attn_mask.shape[-1]) > 0:
        hidden = False if dtype_name(attn_mask) == "bool" else -math.inf
        attn_mask = padded(attn_mask, [(0, 0)] * (attn_mask.ndim - 1) + [(0, missing)], hidden)
    if softmax_precision == _FLOAT64:
        queries = xp.astype(queries, xp.float64)
    operands = checked(name, Operands(queries, keys, values, attn_mask, nonpad_kv_seqlen))
    operands = operands._replace(offsets=operands.lengths)
    shift = -queries.shape[2] if nonpad_kv_seqlen is not None else 0 if past_key is None else past_key.shape[2]
    scoring = scoring_of(queries, scale, softcap, shift, left_window_size, 0 if is_causal else right_window_size)
    y = rounded_like(attend(operands, scoring), q)
    scores = [rounded_like(scores_at(qk_matmul_output_mode, operands, scoring), q)] if outputs > 3 else []
    return merged_heads(y) if q.ndim == 3 else y, keys, values, *scores


@onnx_operator(
    "TensorScatter",
    since=24,
    dtypes=ALL_DTYPES,
    widen=False,
    types={"write_indices": INDICES},
    hinted=("write_indices",),
)
def tensor_scatter(
    past_cache: Array,
    update: Array,
    write_indices: Array | None = None,
    axis: int = -2,
    mode: Annotated[str, ("linear", "circular")] = "linear",
) -> Array:
    """The cache with `update` written along an axis, from an index for each of the batch."""
    name, shapes = "TensorScatter", (tuple(past_cache.shape), tuple(update.shape))
    axis = checked_axis(name, axis, past_cache.ndim)
    if (
        not axis
        or len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1
        or shapes[1] > shapes[0]
    ):
        raise ValueError(f"{name} cannot write shape {shapes[1]} along axis {axis} of shape {shapes[0]}")
    starts = np.zeros(shapes[0][0], np.int64) if write_indices is None else write_indices
    if tuple(starts.shape) != shapes[0][:1]:
        raise ValueError(f"{name}: write_indices must have shape {shapes[0][:1]}, not {tuple(starts.shape)}")
    if 0 in update.shape:
        return past_cache
    length = shapes[0][axis]
    starts = starts % length if mode == "circular" else in_range(name, update, starts, length - shapes[1][axis] + 1)
    return written(past_cache, update, starts, axis)


@onnx_operator("LinearAttention", since=27, widen=False, types={"past_state": FLOATS})
def linear_attention(
    query: Array,
    key: Array,
    value: Array,
    past_state: Array | None = None,
    decay: Array | None = None,
    beta: Array | None = None,
    *,
    kv_num_heads: int,
    q_num_heads: int,
    chunk_size: int = 64,
    scale: float = 0.0,
    update_rule: Annotated[str, ("linear", "gated", "delta", "gated_delta")] = "gated_delta",
    v_num_heads: int = 0,
    outputs: int = 2,
) -> tuple[Array, ...]:
    """Each token decays a state matrix, adds its key times its value to it, and reads it with its query.

    Gives the outputs and the last state, and with `outputs=3` every state. `chunk_size` is only a hint.
    """
    name, xp, heads = "LinearAttention", namespace_of(query), v_num_heads or kv_num_heads
    if ("gated" in update_rule, "delta" in update_rule) != (decay is not None, beta is not None):
        raise ValueError(f"{name}: the gated rules take decay and the delta rules beta, and this is {update_rule!r}")
    given = (query, q_num_heads), (key, kv_num_heads), (value, heads)
    queries, keys, values = (split_heads(name, widened(x), count) for x, count in given)
    if heads % kv_num_heads or q_num_heads % kv_num_heads or (v_num_heads and q_num_heads != kv_num_heads):
        raise ValueError(f"{name} cannot share {kv_num_heads} keys among {q_num_heads} queries and {heads} values")
    if heads > kv_num_heads:
        queries, keys = (xp.repeat(x, heads // kv_num_heads, axis=1) for x in (queries, keys))
    checked(name, Operands(queries, keys, values))
    batch, readers, tokens, size = queries.shape
    shape = (batch, heads, size, values.shape[3])
    if keys.shape[2] != tokens or (past_state is not None and tuple(past_state.shape) != shape):
        raise ValueError(f"{name} needs {tokens} keys, and a state of shape {shape}")
    state = filled(values, shape) if past_state is None else xp.astype(past_state, values.dtype)
    decays = None if decay is None else xp.exp(split_heads(name, widened(decay), heads))
    rates = None if beta is None else split_heads(name, widened(beta), beta.shape[-1])
    results, states = [], []
    for token in range(tokens):
        own_key, change = keys[:, :, token, :, None], values[:, :, token, None, :]
        if decays is not None:
            state = state * decays[:, :, token, :, None]
        if rates is not None:
            change = rates[:, :, token, :, None] * (change - own_key.mT @ state)
        state = state + own_key * change
        results.append(xp.reshape(queries[:, :, token, :], (batch, heads, readers // heads, size)) @ state)
        states += [state] if outputs > 2 else []

    def stacked(steps: list[Array], tail: tuple[int, ...]) -> Array:
        return (
            xp.reshape(xp.stack(steps, axis=1), (batch, tokens, *tail)) if steps else filled(state, (batch, 0, *tail))
        )

    y = rounded_like(stacked(results, (readers * shape[3],)) * (scale or 1 / math.sqrt(size or 1)), query)
    kept = [state, stacked(states, shape[1:])] if outputs > 2 else [state]
    return y, *[rounded_like(x, query if past_state is None else past_state) for x in kept]

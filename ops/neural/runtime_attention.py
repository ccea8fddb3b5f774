"""The attention operators of ONNX Runtime's own domain, as its optimizer and its model builder write them."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from gpuarray.core.primitives.attention.formula import Operands

from ..arguments import scalar
from ..definition import onnx_operator
from ..dtypes import INDICES, Array, namespace_of, rounded_like, widened
from ..normalization import rms_normalization
from .heads import (
    attend,
    check_caches,
    checked,
    extended,
    merged_heads,
    scores_at,
    scoring_of,
    split_heads,
    written,
)
from .portable import counting, filled, in_range, padded, product
from .rotary import angles_at, rotated


@onnx_operator(
    "GroupQueryAttention",
    since=1,
    domain="com.microsoft",
    widen=False,
    types={"position_ids": INDICES, "seqlens_k": INDICES},
    host=("seqlens_k", "total_sequence_length"),
    hinted=("position_ids",),
)
def group_query_attention(
    query: Array,
    key: Array | None = None,
    value: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    seqlens_k: Array | None = None,
    total_sequence_length: Array | None = None,
    cos_cache: Array | None = None,
    sin_cache: Array | None = None,
    position_ids: Array | None = None,
    attention_bias: Array | None = None,
    head_sink: Array | None = None,
    k_scale: None = None,
    v_scale: None = None,
    q_norm_weight: Array | None = None,
    k_norm_weight: Array | None = None,
    query_seqlens: None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_norm_epsilon: float | None = None,
    k_quant_type: Annotated[str, ("NONE",)] = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    q_norm_epsilon: float | None = None,
    qk_norm_epsilon: float = 1e-6,
    qk_output: Annotated[int, (0, 1, 2)] = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    sliding_window_cache: Annotated[int, (0,)] = 0,
    smooth_softmax: int = -1,
    softcap: float = 0.0,
    v_quant_type: Annotated[str, ("NONE",)] = "NONE",
) -> tuple[Array, ...]:
    """Attention over a cache, in which each sequence ends up with `seqlens_k + 1` tokens. Also gives the new cache.

    The cache grows to `total_sequence_length`, or stays as it is if it has room. Without `key` and `value`, `query`
    holds all three. The cache is not quantised, so `kv_cache_bit_width` has no effect.
    """
    name = "GroupQueryAttention"
    if seqlens_k is None or total_sequence_length is None or (key is None) != (value is None):
        raise TypeError(f"{name} needs seqlens_k and total_sequence_length, and key and value together")
    if key is None:
        packed, ends = split_heads(name, query, num_heads + 2 * kv_num_heads), (num_heads, num_heads + kv_num_heads)
        queries, keys, values = packed[:, : ends[0], ...], packed[:, ends[0] : ends[1], ...], packed[:, ends[1] :, ...]
    else:
        queries = split_heads(name, query, num_heads)
        keys, values = (split_heads(name, x, kv_num_heads) for x in (key, value))
    check_caches(name, (past_key, past_value), keys, values)
    batch, _, tokens, _ = queries.shape
    total, lengths = scalar(name, "total_sequence_length", total_sequence_length), seqlens_k.ravel().astype(int) + 1
    # A first prompt is padded on the right. Later tokens come behind those of their own sequence.
    starts = np.zeros_like(lengths) if total == tokens else lengths - tokens
    cached = 0 if past_key is None else past_key.shape[2]
    if lengths.size != batch or total > cached + tokens or np.any((starts < 0) | (lengths < 0) | (lengths > total)):
        raise ValueError(
            f"{name}: seqlens_k {seqlens_k.tolist()} and a total length of {total} do not suit a batch of {batch} "
            f"with {cached} cached tokens and {tokens} new ones"
        )
    if q_norm_weight is not None or k_norm_weight is not None:
        queries = rms_normalization(queries, q_norm_weight, epsilon=q_norm_epsilon or qk_norm_epsilon)
        keys = rms_normalization(keys, k_norm_weight, epsilon=k_norm_epsilon or qk_norm_epsilon)
    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise TypeError(f"{name}: do_rotary needs cos_cache and sin_cache")
        positions = starts[:, None] + np.arange(tokens) if position_ids is None else position_ids
        if position_ids is not None and total == tokens:  # of a first prompt, only the first position counts
            positions = position_ids[:1, :1] + counting(position_ids, tokens, dtype=position_ids.dtype)
        angles = angles_at(name, cos_cache, sin_cache, positions)
        queries, keys = (rotated(name, x, *angles, rotary_interleaved) for x in (queries, keys))
    presents = _updated((past_key, past_value), (keys, values), starts, total)
    keys, values = (x[:, :, :total, :] for x in presents)
    bias = None if attention_bias is None else attention_bias[..., :total]
    is_even = bool(np.all(lengths == total))
    sinks = filled(query, (num_heads,)) if head_sink is None and smooth_softmax == 1 else head_sink
    operands = Operands(queries, keys, values, bias, sinks=sinks)
    operands = checked(name, operands if is_even else operands._replace(lengths=lengths, offsets=starts))
    window = local_window_size - 1 if local_window_size > 0 else -1, 0 if causal else -1
    scoring = scoring_of(queries, scale or None, softcap, total - tokens if is_even else 0, *window)
    scores = [scores_at(3 * (qk_output - 1), operands, scoring)] if qk_output else []
    return merged_heads(attend(operands, scoring)), *presents, *scores


@onnx_operator(
    "MultiHeadAttention",
    since=1,
    domain="com.microsoft",
    widen=False,
    types={"key_padding_mask": INDICES},
    host=("past_sequence_length",),
)
def multi_head_attention(
    query: Array,
    key: Array | None = None,
    value: Array | None = None,
    bias: Array | None = None,
    key_padding_mask: Array | None = None,
    attention_bias: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    past_sequence_length: Array | None = None,
    cache_indirection: None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int = 3,
) -> tuple[Array, ...]:
    """Attention of projections that still lack their `bias`, then the keys and values with their past.

    Padded keys are not hidden: `mask_filter_value` is added to their scores. `outputs=4` adds the scores.
    """
    name, xp = "MultiHeadAttention", namespace_of(query)
    packed, given = (query, []) if key is None else (key, [query]) if value is None else (None, [query, key, value])
    if packed is not None and (packed.ndim != 5 or packed.shape[3] != 3 - len(given)):
        raise ValueError(f"{name}: packed inputs have shape (batch, tokens, heads, 3 or 2, size), not {packed.shape}")
    parts = [split_heads(name, x, num_heads) for x in given]
    parts += [] if packed is None else xp.unstack(xp.permute_dims(packed, (3, 0, 2, 1, 4)))
    if bias is not None:
        # Keys and values that come as heads are from a cache, and have their bias.
        parts = _biased(name, parts, bias, 1 if key is not None and key.ndim == 4 else 3)
    queries, keys, values = parts
    pasts = past_key, past_value
    check_caches(name, pasts, keys, values)
    if past_sequence_length is None or past_key is None:
        shift = 0 if past_key is None else past_key.shape[2]
        presents = keys, values = extended(pasts, keys, values)
    else:
        shift = scalar(name, "past_sequence_length", past_sequence_length)
        starts = in_range(name, keys, np.full(keys.shape[0], shift), past_key.shape[2] - keys.shape[2] + 1)
        total = shift + keys.shape[2]
        presents = _updated(pasts, (keys, values), starts, total)
        keys, values = (x[:, :, :total, :] for x in presents)
    if key_padding_mask is not None:
        is_kept = _kept(name, key_padding_mask, queries.shape[0], keys.shape[2])
        penalty = xp.where(is_kept, 0, filled(widened(query), (), mask_filter_value))
        attention_bias = penalty if attention_bias is None else widened(attention_bias) + penalty
    operands = checked(name, Operands(queries, keys, values, attention_bias))
    scoring = scoring_of(queries, scale or None, 0, shift, -1, 0 if unidirectional else -1)
    return (
        merged_heads(attend(operands, scoring)),
        *presents,
        *([scores_at(2, operands, scoring)] if outputs > 3 else []),
    )


@onnx_operator("Attention", since=1, domain="com.microsoft", widen=False, types={"mask_index": INDICES})
def projecting_attention(
    input: Array,
    weights: Array,
    bias: Array | None = None,
    mask_index: Array | None = None,
    past: Array | None = None,
    attention_bias: Array | None = None,
    *,
    num_heads: int,
    do_rotary: Annotated[int, (0,)] = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: Annotated[int, (0,)] = 0,
    qkv_hidden_sizes: Sequence[int] | None = None,
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int = 1,
) -> Any:
    """MultiHeadAttention of the thirds of `input @ weights`. `outputs=2` adds the keys and values, stacked."""
    xp, projected = namespace_of(input), product(input, weights)
    size = qkv_hidden_sizes[0] if qkv_hidden_sizes else weights.shape[-1] // 3
    y, *presents = multi_head_attention(
        *(projected[..., :size], projected[..., size : 2 * size], projected[..., 2 * size :]),
        *(bias, mask_index, attention_bias, *([] if past is None else xp.unstack(past))),
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
    return y if outputs < 2 else (y, xp.stack(presents))


def _updated(
    pasts: tuple[Array | None, Array | None], news: tuple[Array, Array], starts: Array, total: int
) -> tuple[Array, Array]:
    """The caches with the new tokens from `starts` on, and room for `total`."""
    cached = 0 if pasts[0] is None else pasts[0].shape[2]
    if np.all(starts == cached):
        return extended(pasts, *news)
    room = [(0, 0), (0, 0), (0, max(total - cached, 0)), (0, 0)]
    keys, values = (written(padded(past, room), new, starts, 2) for past, new in zip(pasts, news, strict=True))
    return keys, values


def _biased(name: str, parts: list[Array], bias: Array, count: int) -> list[Array]:
    """The first `count` of the queries, keys and values, each plus its part of the bias."""
    xp, ends = namespace_of(bias), np.cumsum([0, *[x.shape[1] * x.shape[3] for x in parts]]).tolist()
    if tuple(bias.shape) != (ends[-1],):
        raise ValueError(f"{name}: the bias must have shape ({ends[-1]},), not {tuple(bias.shape)}")
    shifts = [xp.reshape(bias[ends[at] : ends[at + 1]], (x.shape[1], 1, x.shape[3])) for at, x in enumerate(parts)]
    return [rounded_like(widened(x) + widened(shifts[at]), x) if at < count else x for at, x in enumerate(parts)]


def _kept(name: str, mask: Array, batch: int, keys: int) -> Array:
    """Of rank 4, from a mask of keys, or from the lengths of the sequences, which their starts may follow."""
    if mask.ndim in (2, 3):
        return (mask[:, None, None, :] if mask.ndim == 2 else mask[:, None, ...]) > 0
    if tuple(mask.shape) not in ((batch,), (2 * batch,)):
        raise ValueError(f"{name} does not take a mask of shape {tuple(mask.shape)} for a batch of {batch}")
    ends, key = namespace_of(mask).reshape(mask, (-1, batch, 1, 1, 1)), counting(mask, keys, dtype=mask.dtype)
    return (key < ends[0, ...]) & (key >= (ends[1, ...] if ends.shape[0] > 1 else 0))

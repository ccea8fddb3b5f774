"""Counts of n-grams in sequences of integer tokens."""

import itertools
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ..arguments import lengths
from ..definition import onnx_operator
from ..dtypes import INDICES, Array, converted, namespace_of
from .gathering import gather
from .scattering import scatter_elements


@onnx_operator("TfIdfVectorizer", since=9, dtypes=INDICES)
def tf_idf_vectorizer(
    x: Array,
    *,
    mode: Annotated[str, ("TF", "IDF", "TFIDF")],
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int],
    weights: Sequence[float] | None = None,
) -> Array:
    """How often each n-gram of the pool occurs in each row, or with "IDF" whether it does. Unless "TF", weighted."""
    name, xp = "TfIdfVectorizer", namespace_of(x)
    columns, pool = np.array(lengths(name, "ngram_indexes", ngram_indexes), np.int64), np.array(pool_int64s, np.int64)
    parts = np.split(pool, lengths(name, "ngram_counts", ngram_counts))[1:]
    ends = [0, *itertools.accumulate(part.size // n for n, part in enumerate(parts, 1))]
    if x.ndim > 2 or not 0 < ends[-1] == columns.size or any(part.size % n for n, part in enumerate(parts, 1)):
        raise ValueError(f"{name} needs a vector or a matrix, and a pool of whole n-grams with an index for each")
    rows, width = converted(x if x.ndim == 2 else xp.reshape(x, (1, -1)), "int64"), int(columns.max()) + 1
    counts = xp.zeros((rows.shape[0], width + 1), dtype=xp.int32)  # with a column for what is not in the pool
    for n in range(max(min_gram_length, 1), min(max_gram_length, len(parts)) + 1):
        most = 1 if n == 1 else min(max_skip_count + 1, (rows.shape[1] - 1) // (n - 1))
        for step in range(1, most + 1) if parts[n - 1].size else ():
            tokens = [rows[:, at * step : rows.shape[1] - (n - 1 - at) * step] for at in range(n)]
            found = _looked_up(tokens, parts[n - 1].reshape(-1, n), columns[ends[n - 1] : ends[n]], width)
            counts = scatter_elements(counts, found, xp.ones(found.shape, dtype=xp.int32), axis=1, reduction="add")
    y = converted(counts[:, :width] > 0 if mode == "IDF" else counts[:, :width], "float32")
    if mode != "TF" and weights:
        y = y * xp.asarray(weights[:width], dtype=xp.float32)  # by column, as in ONNX Runtime and onnx.reference
    return y if x.ndim == 2 else y[0, :]


def _looked_up(tokens: list[Array], grams: Array, columns: Array, absent: int) -> Array:
    """The column of the n-gram at each place. Each token in turn narrows down which of the pool's prefixes it has."""
    xp, size = namespace_of(tokens[0]), len(grams)
    prefixes, ours, is_known = np.zeros(size, np.int64), 0, True
    for token, column in zip(tokens, grams.T, strict=True):
        letters, ranks = np.unique(column, return_inverse=True)
        keys, prefixes = np.unique(prefixes * size + ranks, return_inverse=True)
        rank, is_letter = _search(letters, token)
        ours, is_prefix = _search(keys, ours * size + rank)
        is_known = is_known & is_letter & is_prefix
    by_prefix = np.zeros(size, np.int64)
    by_prefix[prefixes] = columns
    return xp.where(is_known, gather(xp.asarray(by_prefix), ours), absent)


def _search(ordered: Array, values: Array) -> tuple[Array, Array]:
    """A position in a host vector for each value, and whether the value is there."""
    xp = namespace_of(values)
    table = xp.asarray(ordered)
    places = xp.clip(xp.searchsorted(table, values), max=len(ordered) - 1)
    return places, gather(table, places) == values

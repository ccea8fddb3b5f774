"""Einstein summation, as a series of batched matrix products."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuarray.api.conventions import check_cast, check_out, deliver
from gpuarray.api.creation.basic import as_array
from gpuarray.api.creation.order import is_contiguous
from gpuarray.api.linalg import subscripts
from gpuarray.api.linalg.contraction import matmul
from gpuarray.api.linalg.subscripts import Labels, Path
from gpuarray.api.linalg.tensors import as_factors
from gpuarray.api.statistics.reductions import reduce
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import as_dtype, promote, promote_all
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND, NARROW_FLOATS, DType, float32
from gpuarray.graph.layout import Layout, Shape


class _Term(NamedTuple):
    """An array and a label for each axis. The labels are distinct, and no axis has length 1."""

    array: GPUArray
    labels: Labels


@memoised
def einsum(
    *operands: Any,
    out: GPUArray | None = None,
    optimize: Any = False,
    dtype: Any = None,
    order: str | None = "K",
    casting: str = "safe",
) -> GPUArray:
    """The sum of products that the subscripts describe: `einsum("ij,jk->ik", a, b)`, or `einsum(a, [0, 1], b, [1, 2])`.

    Operands are multiplied in pairs, in a cheap order, unless `optimize` is a path from `einsum_path`. The result of
    one operand and no sum, such as "ii->i", is a view.
    """
    if order is not None and not isinstance(order, str):
        raise TypeError(f"einsum takes a letter as its order, not {order!r}")
    if order is not None and order.upper() not in ("C", "F", "A", "K"):
        raise ValueError(f'einsum takes the order "C", "F", "A" or "K", not {order!r}')
    text, given = subscripts.split_arguments("einsum", operands)
    arrays, path = as_factors("einsum", given), subscripts.given_path(optimize, len(given))
    inputs, output, lengths = subscripts.parse(text, tuple([x._shape for x in arrays]), bool(optimize))
    dtype = _common_dtype(arrays, out, dtype, casting)
    if len(arrays) == 1 and output and len(output) == len(lengths) and dtype == arrays[0].dtype:
        return deliver(_arranged(arrays[0], inputs[0], output), out, casting)
    terms = [_term(_converted(x, dtype), labels) for x, labels in zip(arrays, inputs, strict=True)]
    by_columns = order in ("F", "f") or (order in ("A", "a") and all(is_contiguous(x, "F") for x in arrays))
    stored = output[::-1] if by_columns else output
    result = cast(_grouped(_product(terms, output, path), [stored]), dtype)
    result = views.copy(result, tuple([lengths[label] for label in stored]))
    # Where NumPy optimises, it assigns to `out` whatever that loses.
    return deliver(result if stored == output else result.T, out, "unsafe" if optimize else casting)


def einsum_path(*operands: Any, optimize: Any = "greedy", einsum_call: bool = False) -> Any:
    """An order of the products for `einsum`'s `optimize`, and a report on its cost. Only shapes are read."""
    text, given = subscripts.split_arguments("einsum_path", operands)
    if einsum_call:
        raise ValueError("einsum_path does not take einsum_call=True, which serves NumPy's own einsum")
    shapes = [x.shape if hasattr(x, "shape") else as_array(x).shape for x in given]
    return np.einsum_path(text, *map(subscripts.stand_in, shapes), optimize=optimize)


def _common_dtype(arrays: list[GPUArray], out: GPUArray | None, wanted: Any, casting: str) -> DType:
    """`out` takes part in promotion, so narrow integers that are summed into a wide one do not wrap."""
    if out is not None:
        check_out(out)
    present = [x.dtype for x in (arrays if out is None else [*arrays, out])]
    dtype = promote_all(*present) if wanted is None else as_dtype(wanted)
    for x in arrays:
        if casting != "safe" or promote(x.dtype, dtype) != dtype:
            check_cast("einsum", x.dtype, dtype, casting)
    return dtype


def _converted(x: GPUArray, dtype: DType) -> GPUArray:
    return cast(x.real if KIND[x.dtype] == "c" and KIND[dtype] not in "bc" else x, dtype)


def _arranged(x: GPUArray, labels: Labels, wanted: Labels) -> GPUArray:
    """A view with an axis for each wanted label: the diagonal of one that is repeated. Any other axis has length 1."""
    if labels == wanted:
        return views.view(x, x._strided)
    shape, strides, offset = x._strided
    steps = [sum(stride for own, stride in zip(labels, strides, strict=True) if own == label) for label in wanted]
    return views.view(x, Layout(tuple([shape[labels.index(label)] for label in wanted]), tuple(steps), offset))


def _term(x: GPUArray, labels: Labels) -> _Term:
    """Axes of length 1 broadcast, so they are dropped."""
    kept = tuple({label: None for label, length in zip(labels, x._shape, strict=True) if length != 1})
    return _Term(x if kept == labels else _arranged(x, labels, kept), kept)


def _product(terms: list[_Term], output: Labels, path: Path | None) -> _Term:
    """The product of all, summed over the labels that the output lacks."""
    if terms[0].array.dtype in NARROW_FLOATS and not _is_one_step(terms, output):
        terms = [_Term(cast(x, float32), labels) for x, labels in terms]  # or a partial result could overflow
    if path is None:
        inputs, shapes = zip(*[(labels, x._shape) for x, labels in terms], strict=True)
        path = subscripts.cheap_path(inputs, output, shapes)
    for step in path:
        chosen = [terms[place] for place in step]
        terms = [term for place, term in enumerate(terms) if place not in step]
        if len(chosen) > 2:
            chosen.sort(key=lambda term: term.array.size)
        product = chosen.pop(0)
        while chosen:
            factor = chosen.pop(0)
            product = _contracted(product, factor, set(output).union(*[term.labels for term in terms + chosen]))
        terms.append(product)
    return _summed(terms[0], set(output))


def _is_one_step(terms: list[_Term], output: Labels) -> bool:
    return len(terms) == 1 or (len(terms) == 2 and set(terms[0].labels) ^ set(terms[1].labels) <= set(output))


def _summed(term: _Term, kept: set[str]) -> _Term:
    axes = tuple([axis for axis, label in enumerate(term.labels) if label not in kept])
    if not axes:
        return term
    total = cast(reduce("einsum", "add", term.array, axes, False), term.array.dtype)
    return _Term(total, tuple([label for label in term.labels if label in kept]))


def _grouped(term: _Term, groups: Sequence[Sequence[str]]) -> GPUArray:
    """The array with one axis for each group of labels. Labels that it lacks count as having length 1."""
    x, labels = term
    axes = [[labels.index(label) for label in group if label in labels] for group in groups]
    moved = x._strided.permuted(tuple([axis for group in axes for axis in group]))
    shape: Shape = tuple([math.prod([x._shape[axis] for axis in group]) for group in axes])
    merged = moved.reshaped(shape)
    return views.copy(views.view(x, moved), shape) if merged is None else views.view(x, merged)


def _contracted(a: _Term, b: _Term, needed: set[str]) -> _Term:
    a, b = _summed(a, needed.union(b.labels)), _summed(b, needed.union(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label not in needed]
    rows, columns = ([label for label in x.labels if label not in y.labels] for x, y in ((a, b), (b, a)))
    left, right = _grouped(a, [batch, rows, inner]), _grouped(b, [batch, inner, columns])
    lengths = dict(zip(a.labels + b.labels, a.array.shape + b.array.shape, strict=True))
    labels = (*batch, *rows, *columns)
    product = matmul(left, right) if inner else left * right
    return _Term(views.copy(product, tuple([lengths[label] for label in labels])), labels)

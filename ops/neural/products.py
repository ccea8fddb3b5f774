"""Matrix products."""

import math
from typing import Annotated

from ..definition import onnx_operator
from ..dtypes import FLOATS, INDICES, INTEGERS, Array, dtype_name, namespace_of, rounded_like, widened
from .portable import counting, in_range, looked_up, picked, product, unpacked

_FACTORS = (*FLOATS, "int32", "int64", "uint32", "uint64")
#: For so few rows, finding each code in its byte would cost more than multiplying by it.
_FEW_ROWS = 4


@onnx_operator("MatMul", since=1, dtypes=_FACTORS, widen=False)
def matmul(a: Array, b: Array) -> Array:
    """`a @ b`."""
    return product(a, b)


@onnx_operator("Gemm", dtypes=_FACTORS, widen=False)
def gemm(
    a: Array, b: Array, c: Array | None = None, alpha: float = 1.0, beta: float = 1.0, transA: int = 0, transB: int = 0
) -> Array:
    """`alpha * a @ b + beta * c`, with either matrix transposed first. A `beta` of 0 ignores `c`."""
    if not a.ndim or b.ndim != 2:
        raise ValueError(f"Gemm cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}")
    y = _times(alpha, product(_transposed(a, transA), _transposed(b, transB)))
    if c is None or beta == 0:
        return rounded_like(y, a)
    xp = namespace_of(a)
    term = xp.broadcast_to(_times(beta, c), y.shape)
    if y.dtype != term.dtype:
        y, term = xp.astype(y, xp.float64), xp.astype(term, xp.float64)
    return rounded_like(y + term, a)


@onnx_operator("GroupedMatMul", since=29, widen=False, types={"group_indices": INDICES})
def grouped_matmul(
    input: Array, weights: Array, group_indices: Array, bias: Array | None = None, transB: int = 0
) -> Array:
    """Each row of `input` times each of the matrices that its row of `group_indices` picks, plus that one's bias."""
    name, xp, matrices = "GroupedMatMul", namespace_of(input), _transposed(weights, transB)
    shapes = [tuple(x.shape) for x in (input, matrices, group_indices)]
    if [*map(len, shapes)] != [2, 3, 2] or shapes[0] != (shapes[2][0], shapes[1][1]):
        raise ValueError(f"{name}: an input, matrices and indices of shapes {shapes} do not belong together")
    (rows, picks), (groups, _, columns) = shapes[2], shapes[1]
    if bias is not None and tuple(bias.shape) != (groups, columns):
        raise ValueError(f"{name}: the bias must have shape {groups, columns}, not {tuple(bias.shape)}")
    chosen = in_range(name, input, group_indices, groups)
    if rows * picks <= groups:
        y = product(input[:, None, None, :], picked(matrices, chosen))[:, :, 0, :]
    else:  # every product, rather than a copy of a matrix for each row
        every = xp.reshape(product(input, matrices), (groups * rows, columns))
        y = picked(every, chosen * rows + counting(input, rows, 1, chosen.dtype))
    return y if bias is None else rounded_like(widened(y) + widened(picked(bias, chosen)), input)


@onnx_operator("FusedMatMul", since=1, domain="com.microsoft", widen=False)
def fused_matmul(
    a: Array, b: Array, alpha: float = 1.0, transA: int = 0, transB: int = 0, transBatchA: int = 0, transBatchB: int = 0
) -> Array:
    """`alpha * a @ b`. An operand with `transBatch` has its rows on its first axis, before those of the batch."""
    xp = namespace_of(a)
    left, right = (xp.moveaxis(x, 0, -2) if moves else x for x, moves in ((a, transBatchA), (b, transBatchB)))
    return rounded_like(_times(alpha, product(_transposed(left, transA), _transposed(right, transB))), a)


@onnx_operator(
    "MatMulNBits",
    since=1,
    domain="com.microsoft",
    widen=False,
    types={"b": ("uint8",), "zero_points": ("uint8", *FLOATS), "g_idx": ("int32",)},
)
def matmul_n_bits(
    a: Array,
    b: Array,
    scales: Array,
    zero_points: Array | None = None,
    g_idx: Array | None = None,
    bias: Array | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: Annotated[int, (2, 4, 8)] = 4,
    accuracy_level: int = 0,
    weight_prepacked: Annotated[int, (0,)] = 0,
) -> Array:
    """`a @ w.T + bias`, where each block of a row of `w` is `(code - zero_point) * scale`, and `b` packs the codes.

    `accuracy_level` only permits less precision, and is not used.
    """
    name, xp = "MatMulNBits", namespace_of(a)
    blocks = -(-K // max(block_size, 1))
    if tuple(b.shape) != (N, blocks, block_size * bits // 8) or tuple(a.shape[-1:]) != (K,):
        raise ValueError(
            f"{name}: shapes {tuple(a.shape)} and {tuple(b.shape)} do not suit K={K}, N={N} and blocks of "
            f"{block_size} codes of {bits} bits"
        )

    def by_block(x: Array) -> Array:
        x = xp.reshape(x, (N, -1))
        x = xp.astype(unpacked(x, bits)[:, :blocks], wide) if dtype_name(x) == "uint8" else xp.astype(x, wide)
        return x[..., None] if g_idx is None else looked_up(x, g_idx[:K], 1)

    wide = xp.float64 if dtype_name(a) == "float64" else xp.float32
    zero, factors = 2 ** (bits - 1) if zero_points is None else by_block(zero_points), by_block(scales)

    def weights(codes: Array) -> Array:
        return xp.reshape(rounded_like((xp.astype(codes, wide) - zero) * factors, a), (N, -1))

    if g_idx is not None:
        y = product(a, weights(xp.reshape(unpacked(b, bits), (N, -1))[:, :K]).T)
    elif K % block_size or math.prod(a.shape[:-1]) > _FEW_ROWS:
        y = product(a, weights(unpacked(b, bits))[:, :K].T)
    else:
        # A product for each place in a byte. They share one pass, which reads the bytes in order.
        count = 8 // bits
        planes = [widened(weights((b >> at * bits) & (2**bits - 1))) for at in range(count)]
        first, *others = [widened(a)[..., at::count] @ plane.T for at, plane in enumerate(planes)]
        y = rounded_like(sum(others, first), a)
    return y if bias is None else rounded_like(widened(y) + widened(bias), a)


def _transposed(x: Array, is_wanted: int) -> Array:
    return x.mT if is_wanted and x.ndim > 1 else x


def _times(factor: float, x: Array) -> Array:
    """Integers stay exact under a whole factor, and otherwise become float64."""
    if dtype_name(x) not in INTEGERS:
        return widened(x) if factor == 1 else widened(x) * factor
    xp = namespace_of(x)
    if factor.is_integer() and abs(factor) < 2**31:
        return x * int(factor) if factor >= 0 else -(x * int(-factor))
    return xp.astype(x, xp.float64) * factor

"""What `info --check` runs: a small program for each kind of kernel, on the default device and in NumPy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpuarray as xp
from gpuarray import ops
from gpuarray.testing.ulp import ulp_distance


class SpotCheck(NamedTuple):
    name: str
    #: Takes NumPy or gpuarray, and the operands as its arrays.
    program: Callable[..., Any]
    operands: tuple[NDArray[Any], ...]
    #: The error allowed in each element, in ULP. NumPy computes in double precision for any but 0, which asks its bits.
    ulp: float = 0
    #: Whether the ULP are those of the largest element instead, as for sums that cancel.
    normwise: bool = False

    def fault(self) -> str:
        """How the result differs from NumPy's; empty if it does not."""
        got = np.asarray(self.program(xp, *map(xp.asarray, self.operands)))
        with np.errstate(all="ignore"):
            want = np.asarray(self.program(np, *(_precise(x) if self.ulp else x for x in self.operands)))
            if got.shape != want.shape:
                return f"the shape is {got.shape}, and NumPy's is {want.shape}"
            if self.normwise:
                right = abs(got - want) <= self.ulp * np.finfo(got.dtype).eps * abs(want).max()
            elif self.ulp:
                right = ulp_distance(got, want) <= self.ulp
            else:
                right = ((got == want) & (np.signbit(got) == np.signbit(want))) | (np.isnan(got) & np.isnan(want))
        wrong = np.flatnonzero(~right)
        if not wrong.size:
            return ""
        first = wrong[0]
        return f"{wrong.size} of {want.size} differ; [{first}] is {got.flat[first]}, and NumPy has {want.flat[first]}"


def _precise(x: NDArray[Any]) -> NDArray[Any]:
    return x.astype(np.promote_types(x.dtype, np.float64)) if x.dtype.kind in "fc" else x


def _softmax(np: Any, x: Any) -> Any:
    powers = np.exp(x - np.max(x, axis=1, keepdims=True))
    return powers / np.sum(powers, axis=1, keepdims=True)


def _assigned(np: Any, x: Any, positions: Any) -> Any:
    x = x.copy()
    x[positions] = -x[: positions.size]
    return x


def _added_at(np: Any, x: Any, positions: Any) -> Any:
    x = x.copy()
    np.add.at(x, positions // 3, x[: positions.size].copy())
    return x


def _attended(np: Any, x: Any) -> Any:
    return ops.from_onnx("Attention")(x, x * 0.5, x + 1, is_causal=1)[0]


def spot_checks() -> list[SpotCheck]:
    """The lengths are odd, so that the last workgroup and the last word are partly filled."""
    rng = np.random.default_rng(0)

    def any_bits(dtype: type, *shape: int) -> NDArray[Any]:
        return rng.integers(0, 256, (*shape, np.dtype(dtype).itemsize), np.uint8).view(dtype)[..., 0]

    def normal(*shape: int) -> NDArray[np.float32]:
        return rng.standard_normal(shape, np.float32)

    edges = np.array([0, -0.0, 1, -3, 1e-45, -1e-39, 2e-38, 1e-20, 3e38, np.inf, -np.inf, np.nan], np.float32)
    grid = np.meshgrid(edges, edges)
    a, b = (np.concatenate([side.ravel(), any_bits(np.float32, 5001), normal(5000)]) for side in grid)
    vector, matrix, positions = normal(100_003), normal(301, 517), rng.permutation(100_003)[:5001]
    square = normal(37, 37) + 12 * np.eye(37, dtype=np.float32)
    positive, labels = square @ square.T, rng.integers(0, 97, vector.size)
    halves, doubles = tuple(any_bits(np.float16, 2, 5001)), tuple(any_bits(np.float64, 2, 5001))
    many = normal(500_003)
    longs, small = (any_bits(np.int64, 67, 3), any_bits(np.int64, 3)), tuple(any_bits(np.int8, 2, 5001))
    return [
        SpotCheck("float32 + - *", lambda np, a, b: (a + b) - a + a * b, (a, b)),
        SpotCheck("float32 / and sqrt", lambda np, a, b: np.sqrt(a / b), (a, b)),
        SpotCheck("comparisons", lambda np, a, b: np.where(a < b, a, b), (a, b)),
        SpotCheck("exp", lambda np, x: np.exp(x), (vector[:5001] * 25,), 4),
        SpotCheck("sin", lambda np, x: np.sin(x), (a,), 4),
        SpotCheck("pow", lambda np, x, y: np.abs(x) ** y, (vector[:5001], vector[-5001:] * 8), 4),
        SpotCheck("float16", lambda np, a, b: a * b + a, halves),
        SpotCheck("float64", lambda np, a, b: a * b + a, doubles),
        SpotCheck("int8", lambda np, a, b: a * b + a[::-1], small),
        SpotCheck("int64, broadcast", lambda np, a, b: a * b + b, longs),
        SpotCheck("transpose", lambda np, x: x.T + 1, (matrix,)),
        SpotCheck("gather", lambda np, x, at: x[at], (vector, positions)),
        SpotCheck("scatter", _assigned, (vector, positions)),
        SpotCheck("add.at", _added_at, (labels.astype(np.uint32), positions)),
        SpotCheck("complex add.at", _added_at, (vector * np.complex64(1j), positions), 4, normwise=True),
        SpotCheck("mask", lambda np, x: x[x > 0], (vector,)),
        SpotCheck("sum", lambda np, x: np.sum(x * x), (vector,), 16),
        SpotCheck("argmax of columns", lambda np, x: np.argmax(x, axis=0), (matrix,)),
        SpotCheck("softmax of rows", _softmax, (matrix,), 16, normwise=True),
        SpotCheck("cumulative sum", lambda np, x: np.cumsum(x), (labels,)),
        SpotCheck("counts", lambda np, x: np.bincount(x), (labels,)),
        SpotCheck("weighted counts", lambda np, x, w: np.bincount(x, w), (labels, vector), 64, normwise=True),
        SpotCheck("matrix product", lambda np, x: x.T @ x, (matrix,), 64, normwise=True),
        SpotCheck("short product", lambda np, x: x[:40] @ x.T, (matrix,), 64, normwise=True),
        SpotCheck(
            "float16 product", lambda np, x: x[:, :136] @ x[:136], (matrix[:, :200].astype(np.float16),), 1, True
        ),
        SpotCheck(
            "int8 product", lambda np, x: x.astype(np.int32) @ x.T.astype(np.int32), (any_bits(np.int8, 517, 67),)
        ),
        SpotCheck("attention", _attended, (normal(1, 2, 175, 20),), 32, normwise=True),
        SpotCheck("float16 attention", _attended, (normal(1, 2, 75, 20).astype(np.float16),), 2, normwise=True),
        SpotCheck("sort of rows", lambda np, x: np.sort(x), (matrix,)),
        SpotCheck("merge sort", lambda np, x: np.sort(x), (vector,)),
        SpotCheck("merge argsort", lambda np, x: np.argsort(x, stable=True), (vector,)),
        SpotCheck("radix sort", lambda np, x: np.sort(x), (many,)),
        SpotCheck("radix argsort", lambda np, x: np.argsort(x, stable=True), (many,)),
        SpotCheck("median", lambda np, x: np.median(x), (many,)),
        SpotCheck("FFT", lambda np, x: np.fft.fft(x), (matrix[:, :512],), 32, normwise=True),
        SpotCheck("FFT, odd length", lambda np, x: np.fft.fft(x), (matrix[:9, :77],), 32, normwise=True),
        SpotCheck("solve", lambda np, x: np.linalg.solve(x, x.T), (square,), 256, normwise=True),
        SpotCheck("cholesky", lambda np, x: np.linalg.cholesky(x), (positive,), 256, normwise=True),
        SpotCheck("qr", lambda np, x: np.abs(np.linalg.qr(x, mode="r")), (square,), 256, normwise=True),
        SpotCheck("eigvalsh", lambda np, x: np.linalg.eigvalsh(x), (positive,), 256, normwise=True),
        SpotCheck("eigvalsh, large", lambda np, x: np.linalg.eigvalsh(x + x.T), (matrix[:71, :71],), 256, True),
        SpotCheck("svdvals", lambda np, x: np.linalg.svdvals(x), (square,), 256, normwise=True),
    ]

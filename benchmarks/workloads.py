"""Whole programs in generic Array API code, each with its inputs at three sizes.

Beyond the standard they use only `xp.erf`, and `xp.assign`, which is `x[key] = values` where a library allows that.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

SIZES = ("small", "medium", "large")


def black_scholes(xp: Any, spot: Any, strike: Any, years: Any) -> Any:
    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    n1, n2 = (0.5 + 0.5 * xp.erf(d * math.sqrt(0.5)) for d in (d1, d1 - spread))
    discounted = strike * xp.exp(-rate * years)
    return spot * n1 - discounted * n2, discounted * (1 - n2) - spot * (1 - n1)


def gated_block(xp: Any, x: Any, bias: Any) -> Any:
    hidden, width = x + bias, x.shape[1] // 2
    gate, value = hidden[:, :width], hidden[:, width:]
    gelu = 0.5 * value * (1 + xp.tanh(math.sqrt(2 / math.pi) * (value + 0.044715 * value * value * value)))
    return gate / (1 + xp.exp(-gate)) * gelu


def softmax(xp: Any, x: Any) -> Any:
    powers = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def layer_norm(xp: Any, x: Any, scale: Any, bias: Any) -> Any:
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) * scale + bias


def heat(xp: Any, u: Any) -> Any:
    u, inside = u * 1, (slice(1, -1), slice(1, -1))
    for _ in range(10):
        neighbours = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u = xp.assign(u, inside, u[inside] + 0.2 * (neighbours - 4 * u[inside]))
    return u


def pairwise_distances(xp: Any, a: Any, b: Any) -> Any:
    return xp.sqrt(xp.sum((a[:, None, :] - b[None, :, :]) ** 2, axis=-1))


def n_body(xp: Any, position: Any, velocity: Any, mass: Any) -> Any:
    offsets = position[None, :, :] - position[:, None, :]
    squares = xp.sum(offsets * offsets, axis=-1) + 0.01
    pull = mass / (squares * xp.sqrt(squares))
    velocity = velocity + 0.001 * xp.sum(offsets * pull[:, :, None], axis=1)
    return position + 0.001 * velocity, velocity


def k_means(xp: Any, points: Any, centres: Any, labels: Any) -> Any:
    nearest = xp.argmin(xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=-1), axis=1)
    members = xp.astype(nearest[:, None] == labels, points.dtype)
    return members.T @ points / (xp.sum(members, axis=0)[:, None] + 1e-6)


def logistic_regression(xp: Any, x: Any, y: Any, weights: Any) -> Any:
    errors = 1 / (1 + xp.exp(-(x @ weights))) - y
    return weights - 0.1 * (x.T @ errors / x.shape[0] + 0.01 * weights)


def mlp(xp: Any, x: Any, *layers: Any) -> Any:
    for weights, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        x = xp.clip(x @ weights + bias, 0, None)
    return softmax(xp, x @ layers[-2] + layers[-1])


def normal(*shape: int, seed: int = 0) -> Any:
    """Long arrays repeat a stretch of prime length, which is quicker to make."""
    return np.resize(np.random.default_rng(seed).standard_normal(min(math.prod(shape), 1_000_003), np.float32), shape)


def _normals(*shapes: tuple[int, ...]) -> list[Any]:
    return [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)]


def _layers(batch: int, width: int) -> list[Any]:
    x, *rest = _normals((batch, width), *[(width, width), (width,)] * 2, (width, 10), (10,))
    return [x, *[array / np.float32(math.sqrt(width)) for array in rest]]


class Workload(NamedTuple):
    program: Callable[..., Any]
    inputs: Callable[..., list[Any]]
    #: The arguments of `inputs` for each size.
    sizes: list[tuple[int, ...]]
    #: How often the program is applied, each time to its own result. A compiler sees one application.
    repeats: int = 1


_MATRICES = [(16, 128), (512, 1024), (16384, 4096)]
WORKLOADS = {
    "Black-Scholes": Workload(
        black_scholes, lambda n: [np.abs(x) + 0.5 for x in _normals((n,), (n,), (n,))], [(2**10,), (2**19,), (2**26,)]
    ),
    "GELU/SwiGLU block": Workload(gated_block, lambda n, d: _normals((n, 2 * d), (2 * d,)), _MATRICES),
    "softmax": Workload(softmax, lambda n, d: _normals((n, d)), _MATRICES),
    "layer norm": Workload(layer_norm, lambda n, d: _normals((n, d), (d,), (d,)), _MATRICES),
    "heat, 100 steps": Workload(heat, lambda n: _normals((n, n)), [(32,), (512,), (4096,)], repeats=10),
    "pairwise distances": Workload(pairwise_distances, lambda n: _normals((n, 16), (n, 16)), [(32,), (512,), (4096,)]),
    "N-body step": Workload(
        n_body, lambda n: [*_normals((n, 3), (n, 3)), np.abs(normal(n)) / n], [(32,), (512,), (8192,)]
    ),
    "k-means step": Workload(
        k_means,
        lambda n, k: [*_normals((n, 16), (k, 16)), np.arange(k, dtype=np.int32)],
        [(256, 8), (16384, 32), (2**19, 32)],
    ),
    "logistic regression step": Workload(
        logistic_regression,
        lambda n, d: [normal(n, d), (normal(n, seed=1) > 0).astype(np.float32), normal(d, seed=2) / 8],
        [(256, 32), (16384, 128), (2**20, 128)],
    ),
    "MLP forward": Workload(mlp, _layers, [(32, 64), (512, 512), (8192, 2048)]),
}

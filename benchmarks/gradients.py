"""Times gradients beside PyTorch's and JAX's, in float32 without TF32. Each result is checked against a peer's.

Prints Markdown tables, and exits non-zero if a result is wrong or a target is missed.
"""

import argparse
import functools
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from fields.inputs import integers
from harness.libraries import Function, Library, installed, load, seconds
from harness.plain_copy import copy_seconds
from harness.turns import in_turns
from workloads import normal

import gpuarray as xp
from gpuarray import ops

_MOST_KERNELS, _MOST_OVER_COPY = 2, 1.3
_LEAST_SPEED_UP, _MOST_OVER_JAX = 1.5, 1.25


def _value_and_grad(library: Library, function: Function, count: int) -> Function:
    """Of the first `count` arguments."""
    if library.name != "PyTorch":
        module = sys.modules["jax"] if library.name == "jax.jit" else xp
        return module.value_and_grad(function, tuple(range(count)))

    def both(*arrays: Any) -> tuple[Any, Any]:
        varied = [x.detach().requires_grad_() for x in arrays[:count]]
        value = function(*varied, *arrays[count:])
        return value.detach(), sys.modules["torch"].autograd.grad(value, varied)

    return both


def _log_softmax(lib: Any, x: Any) -> Any:
    x = x - lib.max(x, axis=-1, keepdims=True)
    return x - lib.log(lib.sum(lib.exp(x), axis=-1, keepdims=True))


def _normalize(lib: Any, x: Any) -> Any:
    x = x - lib.mean(x, axis=-1, keepdims=True)
    return x / lib.sqrt(lib.mean(x * x, axis=-1, keepdims=True) + 1e-5)


def mlp(lib: Any, *arrays: Any) -> Any:
    *weights, x, labels = arrays
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = lib.tanh(x @ w + b)
    return -(_log_softmax(lib, x @ weights[-2] + weights[-1]) * labels).sum() / x.shape[0]


def transformer(lib: Any, *arrays: Any) -> Any:
    embedding, *weights, out, tokens, labels, mask = arrays
    x = embedding[tokens]
    batch, length, width = x.shape
    for first in range(0, len(weights), 6):
        *projections, mix, up, down = weights[first : first + 6]
        h = _normalize(lib, x)
        q, k, v = ((h @ w).reshape(batch, length, -1, 32).swapaxes(1, 2) for w in projections)
        scores = q @ k.mT / 32**0.5 + mask
        scores = lib.exp(scores - lib.max(scores, axis=-1, keepdims=True))
        attended = scores / lib.sum(scores, axis=-1, keepdims=True) @ v
        x = x + attended.swapaxes(1, 2).reshape(batch, length, width) @ mix
        h = _normalize(lib, x) @ up
        x = x + (0.5 * h * (1 + lib.erf(h / 2**0.5))) @ down
    return -(_log_softmax(lib, _normalize(lib, x) @ out) * labels).sum() / (batch * length)


def heat(lib: Any, start: Any, observed: Any) -> Any:
    def step(u: Any) -> Any:
        change = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return lib.assign(u, (slice(1, -1), slice(1, -1)), u[1:-1, 1:-1] + 0.2 * change)

    return ((lib.iterate(step, start * 1, 100) - observed) ** 2).sum()


class Workload(NamedTuple):
    loss: Function
    varied: list[Any]
    fixed: list[Any]
    #: Whether a step also updates what is varied, by Adam.
    trains: bool


def _weights(*shapes: tuple[int, ...]) -> list[Any]:
    return [normal(*shape, seed=seed) / np.float32(shape[0] ** 0.5) for seed, shape in enumerate(shapes, 9)]


def _one_hot(classes: int, *shape: int) -> Any:
    return np.eye(classes, dtype=np.float32)[integers(classes, *shape, seed=1)]


def _mlp(shrink: int) -> Workload:
    rows, hidden = 4096 // shrink, 1024 // shrink
    layers = _weights((784, hidden), (hidden,), (hidden, hidden), (hidden,), (hidden, 10), (10,))
    return Workload(mlp, layers, [normal(rows, 784), _one_hot(10, rows)], True)


def _transformer(shrink: int) -> Workload:
    batch, length, width = max(32 // shrink, 2), 256 // shrink, max(256 // shrink, 64)
    block = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
    mask = np.triu(np.full((length, length), -1e9, np.float32), 1)
    text = [integers(256, batch, length), _one_hot(256, batch, length), mask]
    return Workload(transformer, _weights((256, width), *block * 4, (width, 256)), text, True)


def _heat(shrink: int) -> Workload:
    side = 1024 // shrink
    return Workload(heat, [normal(side, side)], [normal(side, side, seed=1)], False)


WORKLOADS = {"mlp": _mlp, "transformer": _transformer, "heat": _heat}


def stepper(library: Library, work: Workload) -> Callable[[], Any]:
    """A function that takes one more step. It gives the loss, and then the gradients or Adam's means of them."""
    # `step` must not refer to `work`, whose NumPy arrays `jit` would have to compare at each call.
    lib, count, trains = library.namespace, len(work.varied), work.trains
    both = _value_and_grad(library, functools.partial(work.loss, lib), count)

    def step(*arrays: Any) -> tuple[Any, ...]:
        value, gradients = both(*arrays[:count], *arrays[3 * count if trains else count :])
        if not trains:
            return value, *gradients
        means = [0.9 * m + 0.1 * g for m, g in zip(arrays[count:], gradients, strict=False)]
        squares = [0.999 * s + 0.001 * g * g for s, g in zip(arrays[2 * count :], gradients, strict=False)]
        new = [w - 1e-4 * m / (lib.sqrt(s) + 1e-8) for w, m, s in zip(arrays, means, squares, strict=False)]
        return value, *new, *means, *squares

    state = [*map(library.upload, work.varied + [0 * w for w in work.varied] * 2 * work.trains)]
    fixed, prepared = [*map(library.upload, work.fixed)], library.prepare(step)

    def advance() -> Any:
        value, *found = prepared(*state, *fixed)
        if work.trains:
            state[:] = found
        return value, *(found[count : 2 * count] if work.trains else found)

    return advance


def _agree(ours: list[Any], theirs: list[Any]) -> bool:
    return all(np.linalg.norm(a - b) <= 1e-3 * np.linalg.norm(b) for a, b in zip(ours, theirs, strict=True))


class Timing(NamedTuple):
    seconds: float
    mebibytes: float | None
    #: What the first step gives. For gpuarray, also when it is replayed.
    firsts: list[list[Any]]


def _job(shrink: int, title: str, name: str) -> Iterator[tuple[tuple[str, str], Timing]]:
    library, work = load(name), WORKLOADS[title](shrink)
    advance = stepper(library, work)
    firsts = [[*map(library.download, advance())]]
    for _ in range(8):  # a loop compiles until it has settled
        library.wait(advance())
    if name == "gpuarray":
        firsts.append([*map(np.asarray, stepper(library, work)())])

    def timings() -> Iterator[tuple[tuple[str, str], Timing]]:
        elapsed = seconds(advance, library.wait, 0.1)[0]
        peak = library.peak_bytes and library.peak_bytes(advance) / 2**20
        yield (title, name), Timing(elapsed, peak, firsts)

    return timings()


def _programs(shrink: int, patience: float) -> Iterator[str]:
    names = ["gpuarray", "xp.jit", *[name for name in ("PyTorch", "jax.jit") if name in installed()]]
    jobs = [functools.partial(_job, shrink, title, name) for title in WORKLOADS for name in names]
    timings: dict[tuple[str, str], Timing] = dict(in_turns(jobs, patience))
    print("\n| A step, in ms (and MiB) |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")
    for title in WORKLOADS:
        row = {name: timings[title, name] for name in names if (title, name) in timings}
        cells = {n: f"{t.seconds * 1e3:.2f}" + (f" ({t.mebibytes:.0f})" if t.mebibytes else "") for n, t in row.items()}
        print(f"| {title} |", " | ".join(cells.get(name, "fails") for name in names), "|", flush=True)
        if len(row) < len(names):
            yield f"{title} did not run on every library"
        elif len(names) == 2:
            yield f"{title} is unchecked: neither PyTorch with CUDA nor JAX is installed"
        elif not all(_agree(first, row[names[2]].firsts[0]) for name in names[:2] for first in row[name].firsts):
            yield f"{title} is wrong"
        if {"gpuarray", "PyTorch"} <= row.keys() and row["gpuarray"].mebibytes > row["PyTorch"].mebibytes:
            yield f"{title} takes more memory than in PyTorch"
    for ours, peer, least in [("gpuarray", "PyTorch", _LEAST_SPEED_UP), ("xp.jit", "jax.jit", 1 / _MOST_OVER_JAX)]:
        if all((title, name) in timings for title in WORKLOADS for name in (ours, peer)):
            speed = statistics.geometric_mean(timings[t, peer].seconds / timings[t, ours].seconds for t in WORKLOADS)
            print(f"\n{ours} has {speed:.2f}x the speed of {peer}; the target is {least:.2f}x.")
            if speed < least:
                yield f"{ours} misses its target"


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _mish_slope(x: Any) -> Any:
    gate = np.tanh(np.logaddexp(0, x))
    return gate + x * _sigmoid(x) * (1 - gate * gate)


#: Each with its slopes, and the arrays that must move: inputs and the cotangent in, the result and gradients out.
_OPERATORS: dict[Function, tuple[list[Function], int]] = {
    ops.leaky_relu: ([lambda x: np.where(x < 0, 0.01, 1)], 4),
    ops.mish: ([_mish_slope], 4),
    ops.exp: ([np.exp], 4),
    ops.sign: ([np.zeros_like], 3),
    ops.swiglu: ([lambda a, b: b * _sigmoid(a) * (1 + a * _sigmoid(-a)), lambda a, b: a * _sigmoid(a)], 6),
}


def _operators(size: int) -> Iterator[str]:
    print(f"\n| Forward and backward of {size:,} elements | Kernels | ms | Times a copy |\n" + "|---" * 4 + "|")
    hosts = [normal(size, seed=seed) for seed in range(3)]
    cotangent, *inputs = map(xp.asarray, hosts)
    for operator, (slopes, moved) in _OPERATORS.items():

        def both(operator: Function = operator, count: int = len(slopes)) -> tuple[Any, ...]:
            value, pull = xp.vjp(operator, *inputs[:count])
            return value, *pull(cotangent)

        elapsed, (_, *gradients) = seconds(load("gpuarray").prepare(both), lambda _: xp.synchronize())
        kernels, ratio = len(xp.explain(*both()).kernels), elapsed / copy_seconds(4 * size * moved)
        print(f"| {operator.__name__} | {kernels} | {elapsed * 1e3:.3f} | {ratio:.2f}x |", flush=True)
        g, *given = (host[-4096:].astype(float) for host in hosts)
        wanted = [g * slope(*given[: len(slopes)]) for slope in slopes]
        if not all(np.allclose(a[-4096:].get(), b, 1e-5, 1e-5) for a, b in zip(gradients, wanted, strict=True)):
            yield f"{operator.__name__} is wrong"
        if kernels > _MOST_KERNELS or ratio > _MOST_OVER_COPY:
            yield f"{operator.__name__} of {size:,} elements misses its target"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide the sides of the arrays, for a slow adapter")
    parser.add_argument("--patience", type=float, default=120, help="the seconds that compilation may take")
    args = parser.parse_args()
    print(xp.asarray(0).device)
    problems = [problem for size in (2**28, 2**26) for problem in _operators(size // args.shrink**2)]
    problems += _programs(args.shrink, args.patience)
    print("", *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

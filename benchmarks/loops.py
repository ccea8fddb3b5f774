"""Times loops as people write them: with no `evaluate` and no decorator. Each result is checked against a peer's.

Prints Markdown tables, and exits non-zero if a result is wrong or a target is missed.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from harness.libraries import Library, installed, load, seconds
from workloads import normal

import gpuarray as xp

_STEPS = 300
_MOST_OVER_EVALUATE = _MOST_OVER_PLAIN = 1.2


def total(library: Library, after_step: Callable[..., Any]) -> Any:
    x, v = (library.upload(normal(10**6, seed=seed)) for seed in range(2))
    for _ in range(_STEPS):
        x += 0.01 * v
        after_step(x)
        float(x.sum())
    return x


def adam(library: Library, after_step: Callable[..., Any]) -> Any:
    tanh, sqrt, upload = library.namespace.tanh, library.namespace.sqrt, library.upload
    data, target = upload(normal(256, 64)), upload(normal(256, 10, seed=1))
    weights = [upload(normal(64, 128, seed=2) / 8), upload(normal(128, 10, seed=3) / 11)]
    means, squares = [w * 0 for w in weights], [w * 0 for w in weights]
    for _ in range(_STEPS):
        hidden = tanh(data @ weights[0])
        error = hidden @ weights[1] - target
        gradients = [data.T @ (error @ weights[1].T * (1 - hidden * hidden)) / 256, hidden.T @ error / 256]
        for k, g in enumerate(gradients):
            means[k] = 0.9 * means[k] + 0.1 * g
            squares[k] = 0.999 * squares[k] + 0.001 * g**2
            weights[k] = weights[k] - 1e-4 * means[k] / (sqrt(squares[k]) + 1e-3)
        after_step(*weights, *means, *squares)
        float((error * error).mean())
    return weights[0]


class Runs(NamedTuple):
    #: Seconds until the loop's last read, until its state has been read too, and for all that again.
    loop: float
    first: float
    second: float
    compilations: int
    result: Any


def _from_cold(loop: Callable[..., Any], name: str, evaluates: bool) -> Runs:
    """In a new process with its device open."""
    library, after_step = load(name), xp.evaluate if evaluates else lambda *state: None
    library.download(library.upload(normal(10**6)) > 0)
    times, before = [], xp.stats().compilations
    for _ in range(2):
        started = time.perf_counter()
        state = loop(library, after_step)
        times.append(time.perf_counter() - started)
        result = library.download(state)
        times.append(time.perf_counter() - started)
    return Runs(times[0], times[1], times[3], xp.stats().compilations - before, result)


def _settling(repeats: int, peer: str) -> Iterator[str]:
    os.environ["__GL_SHADER_DISK_CACHE"], os.environ["MESA_SHADER_CACHE_DISABLE"] = "0", "true"
    header = f"{_STEPS} steps, in s | As written | With `evaluate` | Ratio | Before the state is read | Compilations"
    print(f"| {header} | Run again | {peer}, again |\n" + "|---" * 8 + "|")
    for loop in (total, adam):
        jobs = [(loop, "gpuarray", evaluates) for evaluates in (False, True)] * repeats + [(loop, peer, False)]
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            *runs, theirs = pool.starmap(_from_cold, jobs, chunksize=1)
        plain, evaluated = (statistics.median(run.first for run in runs[first::2]) for first in range(2))
        loops = [statistics.median(run.loop for run in runs[first::2]) for first in range(2)]
        again = statistics.median(run.second for run in runs[::2])
        print(
            f"| {loop.__name__} | {plain:.3f} | {evaluated:.3f} | {plain / evaluated:.2f}x "
            f"| {loops[0] / loops[1]:.2f}x | {runs[0].compilations}, {runs[1].compilations} "
            f"| {again:.3f} | {theirs.second:.3f} |",
            flush=True,
        )
        if not all(np.allclose(run.result, theirs.result, 1e-3, 1e-3) for run in runs):
            yield f"{loop.__name__} is wrong"
        if plain > _MOST_OVER_EVALUATE * evaluated:
            yield f"{loop.__name__} misses its target"


def mandelbrot(where: Callable[..., Any], real: Any, imag: Any) -> Any:
    x, y, count = real * 0, real * 0, real * 0
    for _ in range(30):
        inside = x * x + y * y <= 4
        x, y = where(inside, x * x - y * y + real, x), where(inside, 2 * x * y + imag, y)
        count = where(inside, count + 1, count)
    return count


def column_recurrence(where: Callable[..., Any], x: Any) -> Any:
    y = x * 1
    for j in range(2, x.shape[1]):
        y[:, j] = 0.1 * x[:, j] + 0.2 * x[:, j - 1] + 0.3 * y[:, j - 1] + 0.4 * y[:, j - 2]
    return y


def substitution(where: Callable[..., Any], lower: Any, b: Any) -> Any:
    x = b * 0
    for i in range(b.shape[0]):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


def _bodies(scale: int) -> list[tuple[Callable[..., Any], list[Any], int, str, float]]:
    """Each with its inputs, its steps, its peer, and how many times as fast it must be."""
    side = 2048 // scale
    axis = np.linspace(-2, 2, side, dtype=np.float32)
    lower = np.tril(normal(side, side)) / np.float32(side) + np.eye(side, dtype=np.float32)
    return [
        (mandelbrot, [part.copy() for part in np.meshgrid(axis, axis)], 30, "PyTorch", 5),
        (column_recurrence, [normal(side, side // 2)], side // 2 - 2, "CuPy", 2),
        (substitution, [lower, normal(side, seed=1)], side, "CuPy", 2),
    ]


def _time(body: Callable[..., Any], inputs: list[Any], name: str) -> tuple[float, Any]:
    library = load(name)
    arrays, function = [library.upload(host) for host in inputs], library.prepare(body)
    elapsed, result = seconds(lambda: function(library.namespace.where, *arrays), library.wait, 0.1)
    return elapsed, library.download(result)


def _steady(scale: int) -> Iterator[str]:
    print("\n| Loop | us a step | Peer | us a step | Speed | Target |\n" + "|---" * 6 + "|")
    for body, inputs, steps, peer, target in _bodies(scale):
        peer = peer if peer in installed() else "NumPy"
        (ours, got), (theirs, want) = (_time(body, inputs, name) for name in ("gpuarray", peer))
        cells = f"{ours / steps * 1e6:.1f} | {peer} | {theirs / steps * 1e6:.1f} | {theirs / ours:.2f}x | {target}x"
        print(f"| {body.__name__} | {cells} |", flush=True)
        if not np.allclose(got, want, 1e-4, 1e-4):
            yield f"{body.__name__} is wrong"
        if peer != "NumPy" and theirs < target * ours:
            yield f"{body.__name__} misses its target"


def _fallbacks() -> Iterator[str]:
    x, library, noise = xp.asarray(normal(1024)), load("gpuarray"), random.SystemRandom()
    print("\n| A function that `jit` cannot replay | Plain, in us | Under `jit` | Ratio |\n" + "|---" * 4 + "|")
    functions = {
        "takes a changing float": lambda scale: xp.tanh(x * scale) + x * x,
        "draws from Python's generator": lambda _: xp.tanh(x * noise.random()) + x * x,
    }
    for title, function in functions.items():
        calls = [lambda f=f: xp.evaluate(f(random.random())) for f in (function, xp.jit(function))]
        for call in calls * 100:  # until it has given up recording
            call()
        plain, jitted = (min(seconds(call, library.wait)[0] for _ in range(3)) for call in calls)
        print(f"| It {title} | {plain * 1e6:.1f} | {jitted * 1e6:.1f} | {jitted / plain:.2f}x |")
        if jitted > _MOST_OVER_PLAIN * plain:
            yield f"a function that {title} misses its target"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the new processes in which a loop is timed from cold")
    parser.add_argument("--shrink", type=int, default=1, help="divide the sides of the arrays, for a slow adapter")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "jit")
    print(xp.asarray(0).device, end="\n\n")
    problems = [*_steady(args.shrink), *_fallbacks()]
    print()
    problems += _settling(args.repeats, "PyTorch" if "PyTorch" in installed() else "NumPy") if args.repeats else []
    print("", *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

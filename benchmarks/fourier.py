"""Times Fourier transforms and random draws beside NumPy and PyTorch on CUDA, and prints Markdown tables.

Usage: python benchmarks/fourier.py [--bits 24] [--no-peers]
"""

import argparse
import functools
import importlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from libraries import Library, libraries, seconds

import gpuarray as xp

Case = tuple[str, tuple[int, ...], tuple[int, ...], str]


def cases(bits: int) -> Iterator[Case]:
    """The function, the shape of the signal, the axes and the precision. Arrays have about 2**bits elements."""
    size, side, edge = 1 << bits, 1 << bits // 2, 1 << bits // 3

    def rows(name: str, lengths: list[int], precision: str = "f") -> Iterator[Case]:
        return ((name, (size // n, n), (1,), precision) for n in dict.fromkeys(lengths) if n <= size)

    yield from rows("fft", [16, 256, 1024, 4096, 8192, 16384, 65536, 1 << 20, size])
    yield "fft", (1024, size // 1024), (0,), "f"
    yield "fft", (side, side), (0, 1), "f"
    yield "fft", (edge, edge, edge), (0, 1, 2), "f"
    for name in ("rfft", "irfft"):
        yield from rows(name, [256, 4096, 16384, size])
        yield name, (side, side), (0, 1), "f"
    yield from rows("fft", [1024, 4096, size], "d")
    yield from rows("fft", [1000, 44100, 17 * 64, 1009, 1000003])


@functools.cache
def noise(precision: str, size: int) -> Any:
    return np.random.default_rng(0).standard_normal(size, np.dtype(precision))


def transform_row(case: Case, timed: list[Library]) -> list[str]:
    name, shape, axes, precision = case
    held = (*shape[:-1], shape[-1] // 2 + 1) if name == "irfft" else shape
    dtype = np.dtype(precision if name == "rfft" else precision.upper())
    host = noise(precision, 2 << (math.prod(shape) - 1).bit_length()).view(dtype)[: math.prod(held)].reshape(held)
    if name == "irfft":  # libraries differ on input that is not Hermitian
        host = host.copy()
        host[..., [0, -1]] = 0
    times, results = [], {}
    for library in timed:
        module = importlib.import_module({"PyTorch": "torch"}.get(library.name, library.name.lower()))
        where = {"dim" if library.name == "PyTorch" else "axes": axes}
        call = library.prepare(functools.partial(getattr(module.fft, f"{name}n"), **where))
        time, result = seconds(functools.partial(call, library.upload(host)), library.wait, 0.01)
        times.append(time)
        results[library.name] = library.download(result)
    want = results.pop("NumPy") if "NumPy" in results else getattr(np.fft, f"{name}n")(host, axes=axes)
    for library_name, got in results.items():
        error = np.linalg.norm(got - want) / np.linalg.norm(want)
        assert error < 20 * np.finfo(precision).eps, f"{library_name} is off by {error} in {case}"
    return [name, str(host.dtype), " x ".join(map(str, shape)), ", ".join(map(str, axes)), *figures(times, timed)]


def draw_row(name: str, size: int, timed: list[Library]) -> list[str]:
    mean, deviation = {"random": (0.5, 12**-0.5), "standard_normal": (0, 1), "integers": (499.5, 1000 * 12**-0.5)}[name]
    times = []
    for library in timed:
        time, result = seconds(library.prepare(drawing(library.name, name, size)), library.wait, 0.01)
        sample = library.download(result[: 1 << 22]).astype(np.float64)
        assert math.hypot(sample.mean() - mean, sample.std() - deviation) < 6 * deviation / math.sqrt(sample.size)
        times.append(time)
    return [name, str(size), *figures(times, timed)]


def drawing(library: str, name: str, size: int) -> Any:
    if library == "PyTorch":
        import torch

        integers = functools.partial(torch.randint, 1000, dtype=torch.int32)
        draw = {"random": torch.rand, "standard_normal": torch.randn, "integers": integers}[name]
        return lambda: draw((size,), device="cuda")
    rng = (np if library == "NumPy" else xp).random.default_rng(0)
    if name == "integers":
        return lambda: rng.integers(1000, size=size, dtype=np.int32)
    return lambda: getattr(rng, name)(size, np.float32)


def figures(times: list[float], timed: list[Library]) -> list[str]:
    ratio = [f"{times[0] / times[-1]:.2f}"] if timed[-1].name == "PyTorch" else []
    return [f"{time * 1e3:.3f}" if time < 0.01 else f"{time * 1e3:.0f}" for time in times] + ratio


def print_table(header: list[str], rows: Iterator[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, default=24, help="transforms have 2**bits elements, draws 4 times as many")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    timed = [one for one in libraries(not options.no_peers) if one.name in ("gpuarray", "NumPy", "PyTorch")]
    columns = [f"{one.name}, ms" for one in timed] + ["Over PyTorch"] * (timed[-1].name == "PyTorch")
    print(xp.asarray(0).device)
    transforms = (transform_row(case, timed) for case in cases(options.bits))
    print_table(["Function", "Input", "Signal", "Axes", *columns], transforms)
    draws = (draw_row(name, 4 << options.bits, timed) for name in ("random", "standard_normal", "integers"))
    print_table(["Method", "Size", *columns], draws)


if __name__ == "__main__":
    main()

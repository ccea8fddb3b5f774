"""Times the programs of workloads.py, fields/ or unseen/ on several libraries, and checks the results.

Prints Markdown tables, and exits non-zero if a result of gpuarray's is wrong or a target is missed.
"""

import argparse
import functools
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import fields
import fusion
import numpy as np
import unseen
import workloads
from harness.chart import draw_speedups
from harness.libraries import OURS, Library, as_tuple, installed, load, seconds
from harness.turns import in_turns
from workloads import SIZES

import gpuarray as xp

WORKLOADS = workloads.WORKLOADS | fields.WORKLOADS | unseen.WORKLOADS | fusion.WORKLOADS
_SAMPLE = 4099
#: Libraries that share a process. Two WebGPU implementations do not.
_FAMILIES = [(*OURS, "PyTorch", "torch.compile"), ("NumPy", "CuPy", "jax.jit"), ("tinygrad",)]


class Suite(NamedTuple):
    """What runs by default, and how it is judged."""

    programs: list[str]
    sizes: list[str]
    libraries: list[str]
    #: At a size, ours must be this many times as fast as a peer, in the geometric mean.
    targets: list[tuple[str, str, str, int]]


_TUNED = Suite(
    list(workloads.WORKLOADS),
    list(SIZES[::-1]),
    ["gpuarray", "fast_math", "xp.jit", "NumPy", "PyTorch", "torch.compile", "CuPy", "jax.jit", "tinygrad"],
    [
        ("large", "gpuarray", "PyTorch", 3),
        ("large", "gpuarray", "CuPy", 3),
        ("large", "fast_math", "torch.compile", 1),
        ("large", "fast_math", "jax.jit", 1),
        ("small", "gpuarray", "PyTorch", 2),
        ("small", "xp.jit", "PyTorch", 3),
    ],
)
_UNTUNED = Suite(
    list(unseen.WORKLOADS),
    ["large"],
    ["gpuarray", "fast_math+jit", "PyTorch", "torch.compile", "jax.jit"],
    [
        ("large", "gpuarray", "PyTorch", 3),
        ("large", "fast_math+jit", "torch.compile", 1),
        ("large", "fast_math+jit", "jax.jit", 1),
    ],
)
_FIELDS = _UNTUNED._replace(programs=list(fields.WORKLOADS))
_FUSION = _UNTUNED._replace(programs=list(fusion.WORKLOADS))


class Timing(NamedTuple):
    seconds: float
    #: Of each result.
    samples: list[Any]
    peak_bytes: int | None


Timings = dict[tuple[str, str, str], Timing]


def _prepared(name: str, inputs: list[Any], library: Library) -> tuple[Callable[[], Any], Timing]:
    """The call, compiled, and all but its time. Checking between timings would let the GPU slow down."""
    workload, arrays = WORKLOADS[name], [library.upload(host) for host in inputs]
    function = library.prepare(lambda *arrays: workload.program(library.namespace, *arrays))

    def repeated() -> Any:
        return functools.reduce(lambda x, _: function(x), range(workload.repeats), *arrays)

    call = repeated if workload.repeats > 1 else functools.partial(function, *arrays)
    for _ in range(0 if library.name == "NumPy" else 2):
        library.wait(call())
    flat = [array.reshape(-1) for array in as_tuple(call())]
    samples = [library.download(x[:: x.shape[0] // _SAMPLE | 1]) for x in flat]
    del flat
    untimed = Timing(0.0, samples, library.peak_bytes and library.peak_bytes(call))
    library.release()
    return call, untimed


def _job(name: str, sizes: list[str], libraries: list[str]) -> Iterator[Any]:
    workload, calls = WORKLOADS[name], {}
    for size in sizes:
        inputs = workload.inputs(*workload.sizes[SIZES.index(size)])
        for library in map(load, libraries):
            try:
                calls[size, library.name] = _prepared(name, inputs, library)
            except Exception as error:
                if library.name in OURS:
                    raise
                print(f"{library.name} fails on {name}, {size}: {error!r}"[:300], file=sys.stderr)
    order = sorted(calls, key=lambda key: key[1] == "NumPy")
    return (((name, *key), _timed(*calls[key], load(key[1]))) for key in order)


def _timed(call: Callable[[], Any], untimed: Timing, library: Library) -> Timing:
    elapsed = seconds(call, library.wait)[0]
    library.release()
    return untimed._replace(seconds=elapsed)


def _is_right(timings: Timings, name: str, size: str, library: str) -> bool:
    """Against NumPy, or without it PyTorch."""
    reference = timings.get((name, size, "NumPy")) or timings.get((name, size, "PyTorch"))
    return reference is not None and all(map(_agrees, timings[name, size, library].samples, reference.samples))


def _agrees(got: Any, want: Any) -> bool:
    if got.shape != want.shape or want.dtype.kind in "iu":
        return np.array_equal(got, want)
    return np.allclose(got, want, rtol=1e-3, atol=1e-4 * np.abs(want).max())


def _report(timings: Timings, names: list[str], sizes: list[str], libraries: list[str]) -> Iterator[str]:
    """Prints the table, and yields what went wrong in it."""
    header = ["Program", "Size", *libraries, "MiB: gpuarray, PyTorch"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for size in sizes:
        for name in names:
            row = {library: timings.get((name, size, library)) for library in libraries}
            wrong = [library for library in libraries if row[library] and not _is_right(timings, name, size, library)]
            cells = [f"{t.seconds * 1e3:.3f}{' WRONG' * (n in wrong)}" if t else "fails" for n, t in row.items()]
            peaks = [row[library].peak_bytes for library in ("gpuarray", "PyTorch") if row.get(library)]
            dimensions = " x ".join(map(str, WORKLOADS[name].sizes[SIZES.index(size)]))
            print(f"| {name} | {dimensions} | {' | '.join(cells)} | {', '.join(f'{n / 2**20:.4g}' for n in peaks)} |")
            yield from (f"{name}, {size}: {n} is wrong" for n in OURS if n in row and (n in wrong or not row[n]))
            if len(peaks) == 2 and peaks[0] > peaks[1]:
                yield f"{name}, {size}: takes more memory than PyTorch"
            if row.get("tinygrad") and row.get("gpuarray") and row["tinygrad"].seconds < row["gpuarray"].seconds:
                yield f"{name}, {size}: behind tinygrad"


def _speedups(timings: Timings, size: str, ours: str, peer: str) -> list[float]:
    pairs = [(timings.get((name, size, peer)), timings.get((name, size, ours))) for name in WORKLOADS]
    return [theirs.seconds / own.seconds for theirs, own in pairs if theirs and own]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--untuned", action="store_true", help="run the programs of unseen/, against their targets")
    parser.add_argument("--fields", action="store_true", help="run those of fields/, against the same targets")
    parser.add_argument("--fusion", action="store_true", help="run those of fusion.py, against the same targets")
    parser.add_argument("--programs", nargs="+", choices=list(WORKLOADS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES)
    parser.add_argument("--libraries", nargs="+", choices=installed())
    parser.add_argument("--patience", type=float, default=120, help="the seconds that compilation may take")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the speed-ups over PyTorch at the large size")
    chosen = parser.parse_args()
    suite = _FUSION if chosen.fusion else _FIELDS if chosen.fields else _UNTUNED if chosen.untuned else _TUNED
    libraries = [library for library in installed() if library in suite.libraries]
    parser.set_defaults(programs=suite.programs, sizes=suite.sizes, libraries=libraries)
    args = parser.parse_args()
    if not {"NumPy", "PyTorch"} & set(args.libraries):
        parser.error("the results are checked against NumPy or PyTorch, so include one")
    families = [[library for library in family if library in args.libraries] for family in _FAMILIES]
    jobs = [functools.partial(_job, name, args.sizes, own) for name in args.programs for own in families if own]
    timings: Timings = dict(in_turns(jobs, args.patience))
    print(f"{xp.asarray(0).device}; milliseconds a call, and peak memory beside the inputs\n")
    problems = list(_report(timings, args.programs, args.sizes, args.libraries))
    print("\n| Size | Speed of | Over | Programs | Geometric mean | Target |\n" + "|---" * 6 + "|")
    for size, ours, peer, target in suite.targets:
        if speedups := _speedups(timings, size, ours, peer):
            mean = statistics.geometric_mean(speedups)
            print(f"| {size} | {ours} | {peer} | {len(speedups)} | {mean:.2f}x | {target}x |")
            problems += [f"{size}: {ours} misses its target over {peer}"] * (mean < target)
    if args.chart:
        draw_speedups(
            {(n, library): t.seconds for (n, size, library), t in timings.items() if size == "large"}, args.chart
        )
    print("", *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

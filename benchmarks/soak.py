"""Runs million-step loops, read and never read, and shows that host and device memory stay flat.

Prints a Markdown table, and exits non-zero if a result is wrong or memory grows in the second half.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable

import numpy as np

import gpuarray as xp

_ALLOWED_GROWTH = 8 << 20


def _unread(x: xp.GPUArray, step: int) -> xp.GPUArray:
    return x + step % 3


def _read(x: xp.GPUArray, step: int) -> xp.GPUArray:
    x = x + step % 3
    assert int(x[0]) >= step - 1
    return x


def _changing(x: xp.GPUArray, step: int) -> xp.GPUArray:
    """A new length, offset and scalar nearly every time, which fills every cache."""
    if not step % 8:
        start = step // 8 % 499
        xp.evaluate(x[start : start + 1 + step // 8 % 503] * step)
    return x + step % 3


LOOPS = {"never read": _unread, "read at every step": _read, "new shapes and scalars": _changing}


def _memory() -> tuple[int, int]:
    """The process's peak so far, and what the device holds."""
    stats, unit = xp.stats(), 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, stats.bytes_in_use + stats.bytes_pooled


def _is_flat(name: str, advance: Callable[[xp.GPUArray, int], xp.GPUArray], steps: int) -> bool:
    x, started, marks = xp.asarray(np.zeros(1024, np.int32)), time.perf_counter(), []
    for half in (range(steps // 2), range(steps // 2, steps)):
        for step in half:
            x = advance(x, step)
        marks.append(_memory())
    is_right = int(x[-1]) == sum(step % 3 for step in range(steps))
    (host, device), (later_host, later_device) = marks
    cells = [
        f"{before / 2**20:.1f}, {after / 2**20:.1f}" for before, after in ((host, later_host), (device, later_device))
    ]
    print(f"| {name} | {(time.perf_counter() - started) / steps * 1e6:.1f} | {' | '.join(cells)} |", flush=True)
    return is_right and max(later_host - host, later_device - device) <= _ALLOWED_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--loops", nargs="+", default=list(LOOPS), choices=list(LOOPS))
    args = parser.parse_args()
    print(f"{xp.asarray(0).device}; {args.steps:,} steps; MiB halfway and at the end\n")
    print("| Loop | Microseconds a step | Host | Device |\n|---|---|---|---|")
    problems = [f"{name}: wrong, or not flat" for name in args.loops if not _is_flat(name, LOOPS[name], args.steps)]
    print("", *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

"""Times scatters and counts beside CuPy, and sorts and selection beside PyTorch. Results are checked against NumPy.

Prints a Markdown table, and exits non-zero if a result is wrong or a target is missed. A missing peer is left out.
"""

import argparse
import functools
import importlib
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from fields.inputs import integers
from harness.libraries import installed, load, seconds
from workloads import normal

import gpuarray as xp


class Case(NamedTuple):
    #: Takes the number that sizes are divided by.
    inputs: Callable[[int], list[Any]]
    #: Takes NumPy, CuPy or gpuarray, and then the arrays.
    program: Callable[..., Any]
    #: The same for PyTorch's tensors, if that is the peer.
    in_torch: Callable[..., Any] | None = None
    #: The most time that it may take, as a multiple of the peer's.
    target: float | None = None


def _folded(op: str, rows: int) -> Callable[..., Any]:
    def program(module: Any, keys: Any, values: Any) -> Any:
        totals = module.zeros((rows, *values.shape[1:]), dtype=values.dtype)
        getattr(module, op).at(totals, keys, values)
        return totals

    return program


def _edges(cut: int) -> list[Any]:
    return [integers(2**20, 2**23 // cut), normal(2**23 // cut)]


def _rows(cut: int) -> list[Any]:
    return [normal(16384 // cut, 1024)]


def _vector(cut: int) -> list[Any]:
    return [normal(2**24 // cut - 1)]


def _largest(module: Any, x: Any) -> Any:
    return xp.top_k(x, 50).values if module is xp else np.sort(x)[..., :-51:-1]


CASES = {
    "`add.at`, 65,536 rows of 256 into 50,000": Case(
        lambda cut: [integers(50_000, 65536 // cut), normal(65536 // cut, 256)], _folded("add", 50_000), target=2
    ),
    "`add.at`, 2^23 into 2^20": Case(_edges, _folded("add", 2**20)),
    "`maximum.at`, 2^23 into 2^20": Case(_edges, _folded("maximum", 2**20)),
    "`bincount`, 2^26 into 256": Case(lambda cut: [integers(256, 2**26 // cut)], lambda m, x: m.bincount(x), target=2),
    "weighted `histogram`, 4 million into 256": Case(
        lambda cut: [normal(4_000_000 // cut, seed=seed) for seed in range(2)],
        lambda m, x, weights: m.histogram(x, 256, weights=weights)[0],
        target=2,
    ),
    "`sort`, 16,384 rows of 1,024": Case(_rows, lambda m, x: m.sort(x), lambda x: x.sort(stable=True).values),
    "`argsort`, 16,384 rows of 1,024": Case(
        _rows, lambda m, x: m.argsort(x, kind="stable"), lambda x: x.argsort(stable=True)
    ),
    "`median` of 2^24 - 1": Case(_vector, lambda m, x: m.median(x), lambda x: x.median()),
    "`partition` of 2^24 - 1, beside a sort": Case(
        _vector, lambda m, x: m.partition(x, 1000)[1000], lambda x: x.sort().values[1000]
    ),
    "`top_k`, 50 in each of 256 rows of 50,000": Case(
        lambda cut: [normal(256 // cut, 50_000)], _largest, lambda x: x.topk(50).values
    ),
}


def _timed(name: str, program: Callable[..., Any], hosts: list[Any]) -> tuple[float, Any]:
    library = load(name)
    elapsed, result = seconds(functools.partial(library.prepare(program), *map(library.upload, hosts)), library.wait)
    return elapsed, library.download(result)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="time just the cases with this in their names")
    parser.add_argument("--tiny", action="store_true", help="divide the sizes by 256, to try the script")
    options, peers, problems = parser.parse_args(), installed(), []
    print(f"{xp.asarray(0).device}; milliseconds a call\n")
    print("| Work | gpuarray | `fast_math` | Peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|---|")
    for name, case in CASES.items():
        if options.only not in name:
            continue
        hosts, peer = case.inputs(256 if options.tiny else 1), "PyTorch" if case.in_torch else "CuPy"
        programs: dict[str, Any] = dict.fromkeys(("gpuarray", "fast_math"), functools.partial(case.program, xp))
        if peer in peers:
            programs[peer] = case.in_torch or functools.partial(case.program, importlib.import_module("cupy"))
        want, times = case.program(np, *hosts), {peer: math.nan}
        for library, program in programs.items():
            times[library], got = _timed(library, program, hosts)
            is_right = np.allclose(got, want, rtol=0, atol=1e-4 * np.abs(want).max() * (want.dtype.kind == "f"))
            problems += [f"{name} is wrong in {library}"] * (not is_right)
        ours, fast, theirs = (times[library] * 1e3 for library in ("gpuarray", "fast_math", peer))
        cells = f"{ours:.3f} | {fast:.3f} | {peer} | {theirs:.3f} | {ours / theirs:.2f} | {case.target or ''}"
        print(f"| {name} | {cells} |", flush=True)
        problems += [f"{name} misses its target"] * (case.target is not None and ours > case.target * theirs)
    print("", *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

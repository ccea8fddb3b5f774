"""Times the operators and elementary functions beside a plain copy and the installed peers, and checks the results.

Every library runs the same array-API-generic code. Prints a Markdown table, and exits non-zero if a result of
gpuarray's is wrong or a target is missed.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace
from libraries import Function, Library, libraries, seconds
from numpy.typing import NDArray
from plain_copy import copy_seconds

import gpuarray as xp
from gpuarray import ops

TARGET_SIZE = 2**28
#: The most time that float32 work of that size may take, as a multiple of the copy's.
TARGETS = {"gpuarray": 1.25, "fast_math": 1.10}
_SAMPLE = 4099


class Case(NamedTuple):
    function: Function
    arity: int = 1
    positive: bool = False


def chain(a: Any, b: Any) -> Any:
    return ops.swiglu(ops.mish(ops.leaky_relu(a)), ops.exp(b) * ops.sign(b))


def _standard(name: str) -> Function:
    return lambda *arrays: getattr(array_namespace(*arrays), name)(*arrays)


OPERATORS = {
    "LeakyRelu": Case(ops.leaky_relu),
    "Mish": Case(ops.mish),
    "Exp": Case(ops.exp),
    "Sign": Case(ops.sign),
    "SwiGLU": Case(ops.swiglu, 2),
    "chain": Case(chain, 2),
}
FUNCTIONS = {
    "log": Case(ops.log, positive=True),
    "tanh": Case(ops.tanh),
    "sin": Case(ops.sin),
    "erf": Case(ops.erf),
    "divide": Case(_standard("divide"), 2),
}


class Inputs:
    """Standard normal operands, made once and uploaded once for each library."""

    def __init__(self, pool: NDArray[np.float32], size: int, dtype: str, half_zeros: bool) -> None:
        self.size, self.dtype, self.half_zeros = size, dtype, half_zeros
        self.label = f"{dtype}{', half zeros' * half_zeros}"
        operands = [np.resize(pool.astype(dtype), size), np.resize(pool[::-1].astype(dtype), size)]
        self._hosts = [np.maximum(operand, 0) if half_zeros else operand for operand in operands]
        self._uploaded: dict[tuple[Callable[..., Any], int, bool], Any] = {}

    def on(self, library: Library, case: Case) -> list[Any]:
        keys = [(library.upload, position, case.positive) for position in range(case.arity)]
        for key in keys:
            if key not in self._uploaded:
                host = self._hosts[key[1]]
                self._uploaded[key] = library.upload(np.abs(host) if case.positive else host)
        return [self._uploaded[key] for key in keys]

    def is_right(self, library: Library, case: Case, result: Any) -> bool:
        """Whether a sample from end to end agrees with float64."""
        step = max(1, self.size // _SAMPLE)
        sample = slice((self.size - 1) % step, None, step)
        operands = [host[sample].astype(np.float64) for host in self._hosts[: case.arity]]
        with np.errstate(all="ignore"):
            want = case.function(*(np.abs(operand) if case.positive else operand for operand in operands))
            want = want.astype(self.dtype)
        eps = float(np.finfo(self.dtype).eps)
        slack = 8 if library.name == "gpuarray" or self.dtype == "float16" else 256
        floor = float(np.finfo(self.dtype).smallest_normal) if library.name == "gpuarray" else eps
        return np.allclose(library.download(result[sample]), want, rtol=slack * eps, atol=floor, equal_nan=True)


def measure(name: str, case: Case, inputs: Inputs, timed: list[Library], prepared: dict[Any, Function]) -> list[str]:
    """Prints a row, and returns what went wrong in it."""
    copy = copy_seconds((case.arity + 1) * inputs.size * np.dtype(inputs.dtype).itemsize)
    cells, problems = [name, inputs.label, f"{inputs.size:,}", f"{copy * 1e3:.3f}"], []
    for library in timed:
        if library.name not in prepared:
            prepared[library.name] = library.prepare(case.function)
        with np.errstate(all="ignore"):
            elapsed, result = seconds(
                functools.partial(prepared[library.name], *inputs.on(library, case)), library.wait
            )
        right, ours = inputs.is_right(library, case, result), library.name in TARGETS
        cells.append(f"{elapsed * 1e3:.3f}" + f" ({elapsed / copy:.2f}x)" * ours + " WRONG" * (not right))
        has_target = ours and (inputs.size, inputs.dtype) == (TARGET_SIZE, "float32") and name != "chain"
        if has_target and (name in OPERATORS or library.name == "gpuarray") and elapsed > TARGETS[library.name] * copy:
            problems.append(f"{name}, {inputs.label}: {library.name} misses its target of {TARGETS[library.name]}x")
        if ours and not right:
            problems.append(f"{name}, {inputs.label}, {inputs.size}: {library.name} is wrong")
    print(f"| {' | '.join(cells)} |", flush=True)
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2**28, 2**24 + 1, 2**20, 2**10], metavar="N")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float16"], choices=["float32", "float16"])
    parser.add_argument("--no-peers", action="store_true", help="time only gpuarray and the copy")
    args = parser.parse_args()
    timed = libraries(peers=not args.no_peers)
    pool = np.random.default_rng(0).standard_normal(min(max(args.sizes), 2**24 - 3), np.float32)
    header = ["Work", "Data", "Elements", "copy", *(library.name for library in timed)]
    print(f"{xp.asarray(0).device}; milliseconds a call, and multiples of the copy\n")
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    problems = []
    for dtype in args.dtypes:
        sets = [Inputs(pool, size, dtype, False) for size in args.sizes]
        zeros = [Inputs(pool, max(args.sizes), dtype, True)] if dtype == "float32" else []
        for name, case in (OPERATORS | (FUNCTIONS if dtype == "float32" else {})).items():
            prepared: dict[Any, Function] = {}
            for inputs in sets if name in OPERATORS else sets[:1]:
                problems += measure(name, case, inputs, timed, prepared)
            for inputs in zeros:
                problems += measure(name, case, inputs, timed[:2], prepared)
    print("", *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

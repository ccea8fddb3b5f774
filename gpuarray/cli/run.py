"""Run an ONNX model, and show its inputs, outputs, kernels and time."""

import argparse
import statistics
import sys
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import gpuarray as xp
from gpuarray.api.general.table import format_table

#: Of the kernels, the slowest this many are listed.
_SHOWN = 12


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("arrays", nargs="?", type=Path, metavar="INPUTS.npz", help="inputs by name; others are random")
    parser.add_argument("--inputs", type=Path, metavar="INPUTS.npz", help="the same")
    parser.add_argument("--outputs", type=Path, metavar="OUTPUTS.npz", help="save the outputs")
    parser.add_argument(
        "--axis",
        action="append",
        default=[],
        type=_axis,
        metavar="NAME=LENGTH",
        help="the length of a named axis of the random inputs (default: that of the given inputs, or 1)",
    )
    parser.add_argument("--repeat", type=int, default=5, metavar="N", help="how many runs to time (default: 5)")


def run(args: argparse.Namespace) -> int:
    """Returns 1, after one line that says why, if the model or the inputs are bad."""
    try:
        _report(args)
    except (ImportError, OSError, ValueError, TypeError, IndexError, OverflowError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _report(args: argparse.Namespace) -> None:
    from gpuarray.onnx import InferenceSession
    from gpuarray.onnx.samples import completed

    given = _load(path) if (path := args.inputs or args.arrays) else {}
    loading, session = _timed(InferenceSession, args.model)
    feeds = completed(session, given, dict(args.axis))
    compiled = xp.stats().compilations
    first, results = _timed(session.run, None, feeds)
    compiled = xp.stats().compilations - compiled
    session.run(None, feeds)  # this one is recorded, and may compile more
    later = statistics.median(_timed(session.run, None, feeds)[0] for _ in range(max(args.repeat, 1)))
    with xp.profile() as profile:
        session.run(None, feeds)

    outputs = {y.name: value for y, value in zip(session.get_outputs(), results, strict=True)}
    print(f"{args.model} on {xp.asarray(0).device}\n")
    print(_table("input", {name + " (random)" * (name not in given): x for name, x in feeds.items()}), end="\n\n")
    print(_table("output", outputs), end="\n\n")
    print(*str(profile).splitlines()[: 1 + _SHOWN], sep="\n", end="\n\n")
    print(f"{len(profile.runs)} kernels a run, {compiled} compiled")
    print(f"time: loading {loading * 1e3:.0f} ms, first run {first * 1e3:.0f} ms, later runs {later * 1e3:.2f} ms")
    if args.outputs:
        np.savez(args.outputs, **_arrays(outputs))


def _timed(function: Any, *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return dict(np.lib.npyio.NpzFile(file))
        except zipfile.BadZipFile:
            raise ValueError(f"{path} is truncated, or is not an .npz file") from None


def _arrays(values: dict[str, Any]) -> dict[str, Any]:
    """With each item of a sequence under its own name, and without empty optionals."""
    found: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, list):
            found |= {f"{name}[{at}]": x for at, x in enumerate(value)}
        elif value is not None:
            found[name] = value
    return found


def _table(title: str, values: dict[str, Any]) -> str:
    rows = [
        (
            name,
            str(x.dtype),
            str(x.shape),
            " ".join(f"{value:.5g}" for value in x.flat[:4].tolist()) + " ..." * (x.size > 4),
        )
        for name, x in _arrays(values).items()
    ]
    return format_table((title, "dtype", "shape", "values"), rows)


def _axis(text: str) -> tuple[str, int]:
    name, _, length = text.rpartition("=")
    if not name or not length.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not like batch_size=8")
    return name, int(length)

"""Run operator fixture files and report which cases pass."""

import argparse
import importlib
import sys

import numpy as np

from gpuarray.ops import from_onnx
from gpuarray.ops.checking import all_passed, check_paths, format_json, format_report


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a fixture file, or a folder to search for *.json")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of the table")
    parser.add_argument("--op", type=_operator_name, metavar="NAME", help="the operator of files without an 'op' key")
    parser.add_argument(
        "--namespace",
        choices=["gpuarray", "numpy"],
        default="gpuarray",
        help="the array library that runs the operators (default: gpuarray)",
    )


def run(args: argparse.Namespace) -> int:
    """Prints the report. Returns 0 only if there are cases and all of them pass."""
    xp = importlib.import_module(args.namespace)
    try:
        np.asarray(xp.asarray(np.ones(1, np.float32)) + 1)
    except RuntimeError as error:  # A missing adapter is one problem, not one for each case.
        print(f"error: {error}", file=sys.stderr)
        return 1
    results = check_paths(args.paths, xp, args.op)
    print(format_json(results) if args.json else format_report(results))
    return 0 if all_passed(results) else 1


def _operator_name(name: str) -> str:
    try:
        from_onnx(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return name

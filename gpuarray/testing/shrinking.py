"""Shrinks a failing program by editing it. Each new kernel has to compile, so the largest cuts are tried first."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpuarray.testing.checking import Failure, stages
from gpuarray.testing.oracle.dtypes import Array
from gpuarray.testing.program import Program, Step


def check_until(program: Program, deadline: float) -> bool:
    """`check_program`, unless `time.monotonic` reaches the deadline first. Returns whether it finished."""
    return all(time.monotonic() < deadline for _ in stages(program))


def shrink(program: Program, failure: Failure, deadline: float) -> tuple[Program, Failure]:
    """The smallest failing program that is found by the deadline, and its failure."""
    tried = {repr(program)}
    candidates = _candidates(program, failure)
    while time.monotonic() < deadline and (candidate := next(candidates, None)) is not None:
        if (source := repr(candidate)) in tried:
            continue
        tried.add(source)
        try:
            check_until(candidate, deadline)
        except Failure as found:
            program, failure, candidates = candidate, found, _candidates(candidate, found)
        except ValueError:  # the edit left shapes or indices that do not fit
            continue
    return program, failure


def _candidates(program: Program, failure: Failure) -> Iterator[Program]:
    yield from map(_pruned, _with_fewer_steps(program, failure.results))
    for inputs in _smaller_inputs(dict(program.inputs)):
        yield replace(program, inputs=inputs)


def _with_fewer_steps(program: Program, results: dict[str, Array]) -> Iterator[Program]:
    steps, lines = list(map(Step, program.steps)), list(program.steps)
    reached = next((n + 1 for n, step in enumerate(steps) if step.target not in results), len(steps))
    for count in (reached, *range(1, len(steps))):
        yield replace(program, steps=lines[:count], outputs=[step.target for step in steps[:count][-1:]])
    for name in program.outputs[: len(program.outputs) * (len(program.outputs) > 1)]:
        yield replace(program, outputs=[other for other in program.outputs if other != name])
    for number, step in reversed(list(enumerate(steps))):
        others = lines[:number] + lines[number + 1 :]
        if step.is_write:
            yield replace(program, steps=others)
        elif step.target in results:  # what the device gave becomes an input
            yield replace(program, inputs={**program.inputs, step.target: results[step.target]}, steps=others)


def _pruned(program: Program) -> Program:
    """Without the steps and inputs that no output or write depends on."""
    needed, kept = set(program.outputs), []
    for step in map(Step, reversed(program.steps)):
        if step.is_write or step.target in needed:
            needed |= step.reads
            kept.append(step.line)
    return Program({name: x for name, x in program.inputs.items() if name in needed}, kept[::-1], program.outputs)


def _smaller_inputs(inputs: dict[str, Array]) -> Iterator[dict[str, Array]]:
    # Axes that broadcast together, or merely have one length, are cut together.
    axes = sorted({(x.shape[a], a) for x in inputs.values() for a in range(-x.ndim, 0) if x.shape[a] > 1}, reverse=True)
    for length, axis in axes:
        for part in (slice(length // 2), slice(length // 2, None), slice(length - 1), slice(1, None)):
            for only in (axis, None):
                yield {name: _cut(x, length, only, part) for name, x in inputs.items()}
    yield {name: x.reshape(1) if x.size == 1 and x.ndim else x for name, x in inputs.items()}
    for name, x in inputs.items():
        for places in (slice(None), *range(x.size if x.size <= 16 else 0)):
            simpler = x.copy()
            simpler.reshape(-1)[places] = 1
            yield {**inputs, name: simpler}


def _cut(x: Array, length: int, only: int | None, part: slice) -> Array:
    key = [part if x.shape[axis] == length and only in (axis, None) else slice(None) for axis in range(-x.ndim, 0)]
    return np.array(x[tuple(key)])

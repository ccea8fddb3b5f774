"""The pass rule: each step alone meets the contract, and the fused program gives the same bits as the steps alone."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import gpuarray
from gpuarray.testing.oracle.dtypes import Array
from gpuarray.testing.oracle.expectations import Exact, Expectation
from gpuarray.testing.program import CONSTANTS, Program, Step


class Failure(AssertionError):
    """gpuarray broke its contract. `results` holds what each step gave, up to the one that failed."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.results: dict[str, Array] = {}


def check_program(program: Program) -> None:
    """Runs a program on the default device, step by step and fused, and raises AssertionError if a result is wrong.

    Each step is judged on the device's own inputs to it, so errors do not add up and no tolerance has to cover them.
    A program that the contract gives no meaning raises ValueError.
    """
    for _ in stages(program):
        pass


def stages(program: Program) -> Iterator[None]:
    """`check_program`, with a pause before each evaluation, where a caller can give up."""
    steps = list(map(Step, program.steps))
    hosts = {name: np.array(array, order="C") for name, array in program.inputs.items()}
    if unknown := set(program.outputs) - hosts.keys() - {step.target for step in steps}:
        raise ValueError(f"the program never defines its output {', '.join(sorted(unknown))}")
    results: dict[str, Array] = {}
    try:
        scope = _uploaded(program)
        for step in steps:
            yield
            _check_alone(step, scope, hosts)
            results.setdefault(step.target, hosts[step.target].copy())
        yield
        _check_fused(program, steps, hosts)
    except Failure as failure:
        failure.results = results
        raise


def _uploaded(program: Program) -> dict[str, Any]:
    return {**CONSTANTS, "xp": gpuarray, **{name: gpuarray.asarray(x) for name, x in program.inputs.items()}}


def _check_alone(step: Step, scope: dict[str, Any], hosts: dict[str, Array]) -> None:
    try:
        expected = step.model(hosts)
    except Exception as error:
        raise ValueError(f"the contract gives `{step.line}` no meaning: {error}") from error
    with _blamed_on(f"`{step.line}`"):
        exec(step.line, scope)
        got = np.asarray(scope[step.target])
        # A write shows in every view of its array, and nowhere else.
        others = {name: np.asarray(scope[name]) for name in hosts} if step.is_write else {}
    _judge(f"`{step.line}` gave", got, expected)
    for name, values in others.items():
        _judge(f"after `{step.line}`, {name} holds", values, Exact(hosts[name]))
    step.record(hosts, expected, got)


def _check_fused(program: Program, steps: list[Step], hosts: dict[str, Array]) -> None:
    scope = _uploaded(program)
    last_use = {name: step for step in steps for name in (step.reads | {step.target}) & hosts.keys()}
    with _blamed_on("the fused program"):
        for step in steps:
            exec(step.line, scope)
            for name, last in last_use.items():  # as temporaries are dropped, which lets buffers be reused
                if last is step and name not in program.outputs:
                    del scope[name]
        gpuarray.evaluate(*[scope[name] for name in program.outputs])
        outputs = {name: np.asarray(scope[name]) for name in program.outputs}
    for name, values in outputs.items():
        _judge(f"fused and unfused differ: fused, {name} holds", values, Exact(hosts[name]))


@contextlib.contextmanager
def _blamed_on(culprit: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Failure(f"{culprit} raised {type(error).__name__}: {error}") from error


@np.errstate(all="ignore")
def _judge(subject: str, got: Array, expected: Expectation) -> None:
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        raise Failure(f"{subject} {got.dtype}{list(got.shape)} instead of {expected.dtype}{list(expected.shape)}")
    if complaint := expected.complaint(got):
        raise Failure(f"{subject} {complaint}")

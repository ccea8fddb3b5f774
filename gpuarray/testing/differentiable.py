"""Random differentiable programs, with views, writes and reads on the way. `check_grads` is their pass rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

import gpuarray
from gpuarray.testing.checking import Failure
from gpuarray.testing.gradients import check_grads_at

_STATE = ("a", "b", "c")
#: From the larger on, reverse mode computes values again. Among so many elements, some would lie on a kink.
_SMALL, _LARGE = 5, 128
_CALLS = 4
#: `v` is a view of one of the arrays, and `p` has indices, some of them twice.
_SMOOTH = (
    "{0} * {1}",
    "{0} - 0.5 * {1}.T",
    "xp.sin({0}) * {1}[::-1]",
    "xp.tanh({0} + {1}[0])",
    "{0} / (2 + {1} * {1})",
    "xp.exp(-{0} * {0}) + {1}[1, 2]",
    "{0} * v",
    "{0} - {1}.mean(axis=1, keepdims=True)",
    "{0} / xp.sqrt(1 + ({0} * {0}).mean(axis=-1, keepdims=True))",
    "{0} @ {1}.T / len(p)",
    "{0}[p] * {1}[:, p]",
    "xp.roll({0}, 1, axis=0) * {1}",
    "xp.cumsum({0}, axis=1) / len(p)",
    "xp.concat([{0}[2:], {1}[:2] ** 2])",
    "xp.fft.irfft(xp.fft.rfft({0}) * xp.fft.rfft({1}), len(p)) / len(p)",
    "xp.checkpoint(lambda x, y: xp.cos(x * y) * x.T)({0}, {1})",
    "xp.checkpoint(lambda x: xp.checkpoint(lambda y: xp.sin(y * x) * {1})(x * x) * x)({0})",
    "xp.vmap(lambda x, y: xp.sin(x) * y.mean(), (0, 1))({0}, {1})",
    "xp.grad(lambda x: xp.sin(x * {1}).sum())({0})",
)
_KINKED = (
    "xp.where({0} > 0.1, {0} * {1}, -{0})",
    "xp.maximum({0}, 0.1) * abs({1} - 0.1)",
    "{0} - {1}.max(axis=0)",
    "xp.sort({0}) * {1}",
)
_STATEMENTS = (
    *["{0} = {value}"] * 5,
    "{0} += {value}",
    "{0}[1:-1] = ({value})[2:] * {0}[:-2]",
    "{0}[:, 1] *= ({value})[2]",
    "{0}[p] = {value}",
    "{0}[p > 1] = {1}[0, 0]",
    "xp.add.at({0}, p, {value})",
    "v = {0}.T[1]",
    "v[1:] = ({value})[0, :-1]",
    "xp.evaluate({0})",
)


@dataclass(frozen=True)
class Differentiable:
    """Lines of Python on the square arrays `a`, `b` and `c`, which are both its arguments and its results."""

    body: Sequence[str]
    side: int
    seed: int

    def script(self) -> str:
        """A Python script that checks this program."""
        imports = "from gpuarray.testing.differentiable import Differentiable, check_differentiable"
        return f"{imports}\n\ncheck_differentiable({self!r})\n"


def random_differentiable(random: Random) -> Differentiable:
    side = random.choice((_SMALL, _SMALL, _LARGE))

    def filled(templates: Sequence[str], **parts: str) -> str:
        return random.choice(templates).format(*random.sample(_STATE, 2), **parts)

    expressions = _SMOOTH + _KINKED * (side == _SMALL)
    body = [filled(_STATEMENTS, value=filled(expressions)) for _ in range(random.randint(2, 6))]
    return Differentiable(body, side, random.randrange(2**32))


def check_differentiable(program: Differentiable) -> None:
    """Raises AssertionError if the two modes and differences disagree, or `vmap` and a loop, or `grad` and `vjp`."""
    numbers, body = np.random.default_rng(program.seed), compile("\n".join(program.body), "body", "exec")
    picks = gpuarray.asarray(numbers.integers(0, program.side, program.side))

    def function(*arrays: gpuarray.GPUArray) -> list[Any]:
        scope: dict[str, Any] = {name: x.copy() for name, x in zip(_STATE, arrays, strict=True)}
        scope.update(xp=gpuarray, p=picks, v=scope["a"][0])
        exec(body, scope)
        return [scope[name] for name in _STATE]

    point = numbers.uniform(-1, 1, (len(_STATE), program.side, program.side))
    try:
        check_grads_at(function, list(point), numbers, order=1, batches=True, tolerance=1e-6)
        _check_repeated(function, numbers, point.shape)
    except Exception as error:
        raise Failure(f"{type(error).__name__}: {' '.join(str(error).split())[:400]}") from error


def _check_repeated(function: Callable[..., list[Any]], numbers: np.random.Generator, shape: tuple[int, ...]) -> None:
    """Often enough for a replay, each time at a new point."""

    def total(*arrays: gpuarray.GPUArray) -> Any:
        return sum([gpuarray.sin(y).sum() for y in function(*arrays)])

    for _ in range(_CALLS):
        point = [*map(gpuarray.asarray, numbers.uniform(-1, 1, shape))]
        value, found = gpuarray.value_and_grad(total, range(len(point)))(*point)
        gpuarray.evaluate(value, *found)
    wanted, pull = gpuarray.vjp(total, *point)
    for ours, theirs in zip([value, *found], [wanted, *pull(1.0)], strict=True):
        margin = 1e-9 * (1 + float(abs(theirs).max()))
        np.testing.assert_allclose(ours.get(), theirs.get(), 0, margin, err_msg="a repeated grad, against vjp")

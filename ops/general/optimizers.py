"""One step of gradient descent.

After the rate `r` and the count of steps `t`, the inputs are all the tensors, then all their gradients, then each kind
of state in turn. The outputs are the new tensors, then the new states.
"""

from collections.abc import Callable, Sequence
from typing import Annotated

from ..arguments import scalar
from ..definition import onnx_operator
from ..dtypes import Array, namespace_of

_DOMAIN = "ai.onnx.preview.training"


@onnx_operator("Momentum", since=1, domain=_DOMAIN, host=("t",))
def momentum(
    r: Array,
    t: Array,
    *inputs: Array,
    alpha: float,
    beta: float,
    mode: Annotated[str, ("standard", "nesterov")],
    norm_coefficient: float,
) -> tuple[Array, ...]:
    """The state is the velocity."""
    weight = beta if scalar("Momentum", "t", t) > 0 else 1

    def step(x: Array, gradient: Array, velocity: Array) -> tuple[Array, ...]:
        velocity = alpha * velocity + weight * gradient
        return x - r * (velocity if mode == "standard" else gradient + alpha * velocity), velocity

    return _stepped("Momentum", step, inputs, 3, norm_coefficient)


@onnx_operator("Adagrad", since=1, domain=_DOMAIN, host=("t",))
def adagrad(
    r: Array, t: Array, *inputs: Array, decay_factor: float = 0.0, epsilon: float = 1e-6, norm_coefficient: float = 0.0
) -> tuple[Array, ...]:
    """The state is the sum of the squared gradients."""
    rate = r / (1 + scalar("Adagrad", "t", t) * decay_factor)

    def step(x: Array, gradient: Array, squares: Array) -> tuple[Array, ...]:
        squares = squares + gradient * gradient
        return x - rate * gradient / (namespace_of(x).sqrt(squares) + epsilon), squares

    return _stepped("Adagrad", step, inputs, 3, norm_coefficient)


@onnx_operator("Adam", since=1, domain=_DOMAIN, host=("t",))
def adam(
    r: Array,
    t: Array,
    *inputs: Array,
    alpha: float = 0.9,
    beta: float = 0.999,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0.0,
    norm_coefficient_post: float = 0.0,
) -> tuple[Array, ...]:
    """The states are the running means of the gradients and of their squares."""
    count = scalar("Adam", "t", t)
    rate = r * (1 - beta**count) ** 0.5 / (1 - alpha**count) if count > 0 else r

    def step(x: Array, gradient: Array, mean: Array, square: Array) -> tuple[Array, ...]:
        mean, square = alpha * mean + (1 - alpha) * gradient, beta * square + (1 - beta) * gradient * gradient
        return (1 - norm_coefficient_post) * (x - rate * mean / (namespace_of(x).sqrt(square) + epsilon)), mean, square

    return _stepped("Adam", step, inputs, 4, norm_coefficient)


def _stepped(
    name: str, step: Callable[..., tuple[Array, ...]], inputs: Sequence[Array], kinds: int, decay: float
) -> tuple[Array, ...]:
    count, rest = divmod(len(inputs), kinds)
    if rest or not count:
        raise ValueError(f"{name} takes {kinds} inputs for each tensor after r and t, not {len(inputs)} in all")
    groups = [inputs[at::count] for at in range(count)]
    results = [step(x, decay * x + gradient, *states) for x, gradient, *states in groups]
    return tuple(y for kind in zip(*results, strict=True) for y in kind)

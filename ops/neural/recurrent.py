"""Recurrent layers. The products with the inputs are made for all steps at once, and the rest is a loop over time."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

from ..definition import onnx_operator
from ..dtypes import INDICES, Array, namespace_of
from ..registry import from_onnx
from .portable import filled

Floats: TypeAlias = Sequence[float] | None
Activation: TypeAlias = Callable[[Array], Array]
#: The hidden state, and for an LSTM then the cell's. Each has shape (batch, hidden).
State: TypeAlias = tuple[Array, ...]

_ACTIVATIONS = ("Relu", "Tanh", "Sigmoid", "LeakyRelu", "ThresholdedRelu", "HardSigmoid", "Elu", "Softsign", "Softplus")
_ORDERS = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}
Names: TypeAlias = Annotated[Sequence[str] | None, (*_ACTIVATIONS, "Affine", "ScaledTanh")]


class _Direction(NamedTuple):
    """What the steps of one direction share."""

    number: int
    #: Shapes (hidden, gates * hidden) and (gates * hidden,).
    weights: Array
    bias: Array
    activations: list[Activation]
    clipped: Activation


@onnx_operator("RNN", types={"sequence_lens": INDICES})
def rnn(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    *,
    activation_alpha: Floats = None,
    activation_beta: Floats = None,
    activations: Names = None,
    clip: float | None = None,
    direction: Annotated[str, _ORDERS] = "forward",
    hidden_size: int | None = None,
    layout: Annotated[int, (0, 1)] = 0,
) -> State:
    """`h = f(x @ w.T + h @ r.T + b)` at each step. Gives every `h`, and the last."""

    def step(own: _Direction, inputs: Array, h: Array) -> State:
        return (own.activations[0](own.clipped(inputs + (h @ own.weights + own.bias))),)

    functions = _activations(activations, ["Tanh"], activation_alpha, activation_beta)
    return _run("RNN", step, 1, x, w, r, b, sequence_lens, [initial_h], functions, clip, direction, hidden_size, layout)


@onnx_operator("GRU", types={"sequence_lens": INDICES})
def gru(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    *,
    activation_alpha: Floats = None,
    activation_beta: Floats = None,
    activations: Names = None,
    clip: float | None = None,
    direction: Annotated[str, _ORDERS] = "forward",
    hidden_size: int | None = None,
    layout: Annotated[int, (0, 1)] = 0,
    linear_before_reset: int = 0,
) -> State:
    """A gated recurrent unit, with gates in the order update, reset, candidate. Gives every `h`, and the last."""

    def step(own: _Direction, inputs: Array, h: Array) -> State:
        (f, g), size = own.activations, h.shape[1]
        early = (3 if linear_before_reset else 2) * size
        recurrent = h @ own.weights[:, :early] + own.bias[:early]
        update, reset = (f(own.clipped(_gate(inputs, n, size) + _gate(recurrent, n, size))) for n in (0, 1))
        if linear_before_reset:
            remembered = reset * _gate(recurrent, 2, size)
        else:
            remembered = (reset * h) @ own.weights[:, early:] + own.bias[early:]
        return ((1 - update) * g(own.clipped(_gate(inputs, 2, size) + remembered)) + update * h,)

    functions = _activations(activations, ["Sigmoid", "Tanh"], activation_alpha, activation_beta)
    return _run("GRU", step, 3, x, w, r, b, sequence_lens, [initial_h], functions, clip, direction, hidden_size, layout)


@onnx_operator("LSTM", types={"sequence_lens": INDICES})
def lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    initial_c: Array | None = None,
    p: Array | None = None,
    *,
    activation_alpha: Floats = None,
    activation_beta: Floats = None,
    activations: Names = None,
    clip: float | None = None,
    direction: Annotated[str, _ORDERS] = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: Annotated[int, (0, 1)] = 0,
) -> State:
    """Gates are in the order input, output, forget, cell, and `p` has peepholes. Gives every `h`, the last, and `c`."""

    def step(own: _Direction, inputs: Array, h: Array, c: Array) -> State:
        (f, g, squash), size = own.activations, h.shape[1]
        sums = inputs + (h @ own.weights + own.bias)

        def gate(number: int, cell: Array) -> Array:
            total = _gate(sums, number, size)
            return f(own.clipped(total if p is None else total + _gate(p[own.number, :], number, size) * cell))

        admitted = gate(0, c)
        c = (1 - admitted if input_forget else gate(2, c)) * c + admitted * g(own.clipped(_gate(sums, 3, size)))
        return gate(1, c) * squash(c), c

    if p is not None and r.ndim == 3 and tuple(p.shape) != (r.shape[0], 3 * r.shape[2]):
        raise ValueError(f"LSTM: p must have shape {r.shape[0], 3 * r.shape[2]}, not {tuple(p.shape)}")
    functions = _activations(activations, ["Sigmoid", "Tanh", "Tanh"], activation_alpha, activation_beta)
    initial = [initial_h, initial_c]
    return _run("LSTM", step, 4, x, w, r, b, sequence_lens, initial, functions, clip, direction, hidden_size, layout)


def _gate(x: Array, number: int, size: int) -> Array:
    return x[..., number * size : (number + 1) * size]


def _activations(given: Names, usual: list[str], alphas: Floats, betas: Floats) -> list[list[Activation]]:
    """For each direction. The functions that have an alpha or a beta take the next one."""
    own: dict[str, Callable[..., Array]] = {
        "affine": lambda x, alpha=1.0, beta=0.0: alpha * x + beta,
        "scaledtanh": lambda x, alpha=1.0, beta=1.0: alpha * namespace_of(x).tanh(beta * x),
    }
    known = own | {key.lower(): from_onnx(key) for key in _ACTIVATIONS}
    numbers, functions = {"alpha": list(alphas or ()), "beta": list(betas or ())}, list[Activation]()
    for key in given or usual * 2:
        taken = inspect.signature(known[key.lower()]).parameters
        options = {option: left.pop(0) for option, left in numbers.items() if left and option in taken}
        functions.append(functools.partial(known[key.lower()], **options))
    return [functions[start : start + len(usual)] for start in range(0, len(functions) - len(usual) + 1, len(usual))]


def _run(
    name: str,
    step: Callable[..., State],
    gates: int,
    x: Array,
    w: Array,
    r: Array,
    b: Array | None,
    lengths: Array | None,
    initial: list[Array | None],
    activations: list[list[Activation]],
    clip: float | None,
    direction: str,
    hidden_size: int | None,
    layout: int,
) -> State:
    xp = namespace_of(x)
    if x.ndim != 3 or r.ndim != 3:
        raise ValueError(f"{name} takes x and r of rank 3, not of shapes {tuple(x.shape)} and {tuple(r.shape)}")
    if layout:
        x, *initial = [one if one is None else xp.moveaxis(one, 0, 1) for one in (x, *initial)]
    (steps, batch, features), count, size = x.shape, len(_ORDERS[direction]), hidden_size or r.shape[2]
    shapes: list[tuple[str, Any, tuple[int, ...]]] = [
        ("w", w, (count, gates * size, features)),
        ("r", r, (count, gates * size, size)),
        ("b", b, (count, 2 * gates * size)),
        ("sequence_lens", lengths, (batch,)),
        *[("an initial state", one, (count, batch, size)) for one in initial],
    ]
    for key, one, shape in shapes:
        if one is not None and tuple(one.shape) != shape:
            raise ValueError(f"{name}: {key} must have shape {shape}, not {tuple(one.shape)}")
    if len(activations) < count:
        raise ValueError(f"{name}: there are too few activations for the direction {direction!r}")
    biases = filled(x, (count, 2, gates * size)) if b is None else xp.reshape(b, (count, 2, gates * size))
    clipped: Activation = (lambda x: x) if clip in (None, math.inf) else (lambda x: xp.clip(x, -clip, clip))
    histories, finals = [], []
    for number, order in enumerate(_ORDERS[direction]):
        own = _Direction(number, r[number, ...].T, biases[number, 1, :], activations[number], clipped)
        inputs = x @ w[number, ...].T + biases[number, 0, :]
        state = tuple([filled(x, (batch, size)) if one is None else one[number, ...] for one in initial])
        history = []
        for time in range(steps)[::order]:
            new = step(own, inputs[time, ...], *state)
            if lengths is None:
                state = new
                history.append(new[0])
            else:  # past its end, a sequence keeps its state and gives zeros
                is_live = lengths[:, None] > time
                state = tuple([xp.where(is_live, *pair) for pair in zip(new, state, strict=True)])
                history.append(xp.where(is_live, new[0], 0))
        histories.append(xp.stack(history[::order]) if steps else filled(x, (0, batch, size)))
        finals.append(state)
    y = xp.stack(histories, axis=1)
    return xp.moveaxis(y, 2, 0) if layout else y, *[xp.stack(one, axis=layout) for one in zip(*finals, strict=True)]

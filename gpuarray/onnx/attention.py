"""Finds attention that a graph spells out, `Softmax(q @ k * scale + bias) @ v`, so that it stores no scores."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from gpuarray.core.primitives.attention.formula import Operands
from gpuarray.graph.attention import Scoring
from gpuarray.onnx.placement import Application, is_small
from gpuarray.onnx.program import ABSENT, Block, Frame, Step
from gpuarray.ops.neural.heads import attend, checked

#: The others here have two inputs.
_ARITIES = {"Cast": 1, "Softmax": 1, "IsNaN": 1, "Where": 3}


class Uses:
    """Which step makes each value, and how often the value is read."""

    def __init__(self, steps: Sequence[Step], outputs: Iterable[int]) -> None:
        self.counts = Counter([*outputs, *[slot for step in steps for slot in step.inputs + step.captured]])
        self._makers = {slot: step for step in steps for slot in step.outputs[:1]}

    def maker(self, slot: int, *operators: str, readers: int = 1) -> Step | None:
        """If it is one of these operators, and the value has just so many readers."""
        step = self._makers.get(slot)
        is_found = step and step.operator in operators and len(step.inputs) == _ARITIES.get(step.operator, 2)
        return step if is_found and self.counts[slot] == readers else None


def with_attention(steps: Sequence[Step], outputs: Iterable[int]) -> list[Step]:
    """One step takes the place of each last product. A block drops the steps before it, which nothing reads then."""
    uses = Uses(steps, outputs)
    return [_joined(step, uses) or step for step in steps]


def _joined(last: Step, uses: Uses) -> Step | None:
    if last.operator != "MatMul" or len(last.inputs) != 2:
        return None
    # Between the two, PyTorch's exports put casts that leave float32 as it is, or `Where(IsNaN(weights), 0, weights)`
    # for queries that see no key.
    tail = [last]
    while (cast := uses.maker(tail[0].inputs[0], "Cast")) and cast.attributes["to"] == TensorProto.FLOAT:
        tail.insert(0, cast)
    where = uses.maker(tail[0].inputs[0], "Where")
    test, zero, weights = where.inputs if where else (ABSENT, ABSENT, tail[0].inputs[0])
    is_nan, softmax = uses.maker(test, "IsNaN"), uses.maker(weights, "Softmax", readers=2 if where else 1)
    if not softmax or _axis(softmax) not in (-1, 3) or (where and not (is_nan and is_nan.inputs == (weights,))):
        return None
    add = uses.maker(softmax.inputs[0], "Add")
    for scores, bias in [add.inputs, add.inputs[::-1]] if add else [(softmax.inputs[0], ABSENT)]:
        scaling = uses.maker(scores, "Mul", "Div")
        products, factor = scaling.inputs if scaling else (scores, ABSENT)
        if scaling and scaling.operator == "Mul" and not uses.maker(products, "MatMul"):
            products, factor = factor, products
        if first := uses.maker(products, "MatMul"):
            steps = [step for step in (first, scaling, add, softmax, is_nan, where, *tail) if step]
            action = SpeltOut(Block(steps, (), last.outputs), bool(scaling and scaling.operator == "Div"))
            return Step("MatMul", last.name, action, (*first.inputs, last.inputs[1], bias, factor, zero), last.outputs)
    return None


def _axis(softmax: Step) -> Any:
    is_recent = isinstance(softmax.action, Application) and softmax.action.operator.since >= 13
    return softmax.attributes.get("axis", -1 if is_recent else 1)


@dataclass(frozen=True)
class SpeltOut:
    """The action of the step. Its inputs are queries, transposed keys, values, a bias, a factor and PyTorch's zero."""

    #: The steps that it stands for.
    block: Block
    divides: bool

    def __call__(self, frame: Frame, step: Step, inputs: list[Any]) -> Sequence[Any]:
        if not _suits(*inputs):
            return self.block.run(frame, [])
        queries, keys, values, bias = map(frame.to_device, inputs[:4])
        return [self.attend(queries, keys.mT, values, bias, inputs[4])]

    def attend(self, queries: Any, keys: Any, values: Any, bias: Any, factor: Any, key_factor: Any = None) -> Any:
        own, of_keys = (1.0 if x is None else x.item() for x in (factor, key_factor))
        scoring = Scoring(of_keys / own if self.divides else of_keys * own)
        return attend(checked("attention", Operands(queries, keys, values, bias)), scoring)


def has_plain_numbers(factors: list[Any], zero: Any) -> bool:
    """Whether the host has the factors, which are neither tiny nor huge, and the zero is one. Each may be None."""
    given = [x for x in (*factors, zero) if x is not None]
    return (
        all(is_small(x) and x.size == 1 and x.ndim <= 4 and x.dtype == np.float32 for x in given)
        and all(x is None or 2**-32 < abs(x.item()) < 2**32 for x in factors)
        and (zero is None or zero.item() == 0)
    )


def _suits(queries: Any, keys: Any, values: Any, bias: Any, factor: Any, zero: Any) -> bool:
    """Whether they are float32 heads that do not broadcast. `keys` is transposed."""
    given = [queries, keys, values, *([] if bias is None else [bias])]
    if any(getattr(x, "dtype", None) != np.float32 or x.ndim > 4 for x in given) or {queries.ndim, keys.ndim} != {4}:
        return False
    *heads, count, size = queries.shape
    scores = *heads, count, keys.shape[3]
    return (
        # The scores of one query are few, and its products need not store keys that are repeated for each head.
        count > 1
        and (keys.shape[:3], values.shape[:-1]) == ((*heads, size), (*heads, scores[3]))
        and (bias is None or all(n in (1, whole) for n, whole in zip(bias.shape[::-1], scores[::-1], strict=False)))
        and has_plain_numbers([factor], zero)
    )

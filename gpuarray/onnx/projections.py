"""Joins the products of one value with several weights, such as attention's queries, keys and values, into one."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import gpuarray as xp
from gpuarray.core.array import GPUArray
from gpuarray.onnx.placement import Application
from gpuarray.onnx.program import ABSENT, Constants, Frame, Step

#: Of two products, one usually has the other in its fused work, as in a gated layer. Joining would end that.
_FEWEST = 3
#: Larger weights take far longer to read than a kernel takes to launch.
_MOST_BYTES = 16 << 20
#: Of MatMulNBits: the position of the input that has no part for each column.
_GROUP_INDICES = 4


def with_joined_products(steps: list[Step], outputs: Sequence[int], constants: Constants) -> list[Step]:
    """The joined weights take the place of the others among the constants."""
    readers = Counter([*outputs, *[slot for step in steps for slot in step.inputs + step.captured]])
    adds = {slot: step for step in steps if step.operator == "Add" for slot in step.inputs if readers[slot] == 1}
    groups, changed = defaultdict[Hashable, list[Step]](list), dict[int, list[Step]]()
    for step in steps:
        if (kind := _kind(step, constants)) and all(readers[slot] == 1 for slot in step.inputs[1:] if slot != ABSENT):
            groups[kind].append(step)
    for products in groups.values():
        if len(products) >= _FEWEST:
            biased = [adds[step.outputs[0]] for step in products if step.outputs[0] in adds]
            taken, changed[id(products[0])] = _joined(products, biased, readers, constants)
            changed |= {id(step): [] for step in taken[1:]}
    return [new for step in steps for new in changed.get(id(step), [step])]


def _width(step: Step, constants: Constants) -> int:
    return int(step.attributes.get("N") or constants.values[step.inputs[1]].shape[-1])


def _kind(step: Step, constants: Constants) -> Hashable:
    """Products of one kind can be joined. None for any other step."""
    if step.operator not in ("MatMul", "MatMulNBits") or not isinstance(step.action, Application):
        return None
    weights = {at: constants.values[slot] for at, slot in enumerate(step.inputs) if at and slot != ABSENT}
    if 1 not in weights or _GROUP_INDICES in weights or not all(isinstance(x, GPUArray) for x in weights.values()):
        return None
    first, width = weights[1], _width(step, constants)
    is_plain = step.operator == "MatMul"
    if not 0 < first.nbytes <= _MOST_BYTES or first.ndim != 3 - is_plain:
        return None
    if any(x.size % width for x in weights.values()) or (not is_plain and len(first) != width):
        return None
    columns = [(at, x.dtype, x.size // width) for at, x in weights.items()]
    others = sorted((key, repr(value)) for key, value in step.attributes.items() if key != "N")
    return step.operator, step.inputs[0], first.shape[1:] * (not is_plain), *columns, *others


def _joined(
    products: list[Step], adds: list[Step], readers: Counter[int], constants: Constants
) -> tuple[list[Step], list[Step]]:
    """The steps that are replaced, and those that do it."""
    first, widths = products[0], [_width(step, constants) for step in products]
    assert isinstance(first.action, Application)
    dtype, is_plain = constants.values[first.inputs[1]].dtype, first.operator == "MatMul"

    def concatenated(slots: Sequence[int], axis: int | None) -> int:
        joined = xp.concat([constants.values[slot] for slot in slots], axis=axis)
        xp.evaluate(joined)
        for slot in slots:
            constants.values[slot] = None
        return constants.new_slot(joined)

    inputs = [
        ABSENT if slots[0] == ABSENT else concatenated(slots, int(is_plain) if at == 0 else None)
        for at, slots in enumerate(zip(*[step.inputs[1:] for step in products], strict=False))
    ]
    attributes = first.attributes if is_plain else first.attributes | {"N": sum(widths)}
    action, result = Application(first.action.operator, attributes, 1), constants.new_slot()
    steps = [replace(first, action=action, inputs=(first.inputs[0], *inputs), outputs=(result,), attributes=attributes)]
    results = {step.outputs[0] for step in products}
    biases = [slot for step in adds for slot in step.inputs if slot not in results and readers[slot] == 1]
    found = [(x.shape, x.dtype) for slot in biases if isinstance(x := constants.values[slot], GPUArray)]
    if found == [((width,), dtype) for width in widths]:
        steps.append(replace(adds[0], inputs=(result, concatenated(biases, 0)), outputs=(constants.new_slot(),)))
    else:
        adds = []
    outputs = tuple([step.outputs[0] for step in adds or products])
    ends = {"ends": [0, *itertools.accumulate(widths)]}
    return products + adds, [*steps, Step("Split", first.name, _columns, steps[-1].outputs, outputs, ends)]


def _columns(frame: Frame, step: Step, inputs: list[Any]) -> Sequence[Any]:
    return [inputs[0][..., start:stop] for start, stop in itertools.pairwise(step.attributes["ends"])]

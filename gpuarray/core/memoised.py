"""Remembers the nodes that a composite function makes, as checking and promoting take several times as long.

When a function has often had arguments of one form, it is run on stand-ins, of which nothing else is known. So its
graph holds for all arrays of that form, and later calls make the same nodes in straight-line code.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpuarray.compiler.schedule.symbols import compiled
from gpuarray.core import backlog, execution
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import DEFAULT
from gpuarray.core.primitive import contexts, is_watched, thread
from gpuarray.graph.dtypes import KIND
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.graph.node import CONSTANT, NEW, STORED, Check, Node, depth_with, merged, next_serial
from gpuarray.runtime.device import Device, default_device

P = ParamSpec("P")
Result = TypeVar("Result")

#: Generating the code costs about as much as this many calls.
_HOT = 12
_MAX_FORMS = 256
#: Of a list among the arguments, and of an array that a function uploads.
_MAX_ITEMS, _MAX_UPLOADED = 16, 4096
#: The types whose equal values are interchangeable. Those of floats are not: 0.0 equals -0.0.
_PLAIN = {type(None), bool, int, str, type, Layout, Device, np.int64, *map(type, KIND)}


class _Output(NamedTuple):
    """An array that the function gives, but for its node."""

    #: Of its base, if it has a layout.
    shape: Shape
    layout: Layout | None
    flags: int
    device: Device


class _Record(NamedTuple):
    #: Takes the bases of the arrays. For each output it gives a node, and the checks that the function attached.
    build: Callable[..., list[tuple[Node, tuple[Check, ...]]]]
    outputs: list[_Output]
    is_tuple: bool


def memoised(function: Callable[P, Result]) -> Callable[P, Result]:
    """For a function that gives an array or a tuple of them, and has no state but its arguments and the modes."""
    calls, records = dict[Any, int](), dict[Any, _Record]()

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> Any:
        if contexts and is_watched():
            return function(*arguments, **keywords)
        form, bases = [DEFAULT["f"], thread.fast, len(keywords), *keywords], list[GPUArray]()
        if _describe((*arguments, *keywords.values()) if keywords else arguments, form, bases):
            if not bases and keywords.get("device") is None:
                form.append(default_device())
            if record := records.get(key := tuple(form)):
                return _replayed(record, bases)
            if len(calls) >= _MAX_FORMS:
                calls.clear()
                records.clear()
            calls[key] = count = calls.get(key, 0) + 1
            if count == _HOT and (record := _recorded(function, arguments, keywords)):
                records[key] = record
                return _replayed(record, bases)
        return function(*arguments, **keywords)

    return call


def _describe(arguments: Sequence[Any], form: list[Any], bases: list[GPUArray]) -> bool:
    """Adds to the two lists. False if the function may look further into some argument."""
    for one in arguments:
        kind = type(one)
        if kind is GPUArray:
            base = one if one._base is None else one._base
            if type(base) is not GPUArray or (node := base._node).size > MAX_ELEMENTS:
                return False
            words = node.detail if node.op is CONSTANT else None  # they are folded into what is made from it
            form += (kind, base._shape, one._layout, one._dtype, one._flags, one._device, words)
            bases.append(base)
        elif kind in _PLAIN:
            form += (kind, one)
        elif kind is float:
            form += (kind, one.hex())
        elif (kind is tuple or kind is list) and len(one) <= _MAX_ITEMS and len(form) < _MAX_ITEMS**2:
            form += (kind, len(one))
            if not _describe(one, form, bases):
                return False
        else:
            return False
    return True


def _replayed(record: _Record, bases: list[GPUArray]) -> Any:
    inherited: tuple[Check, ...] = ()
    for base in bases:
        if checks := base._node.checks:
            inherited = merged(inherited, checks)
    arrays = []
    for (node, own), (shape, layout, flags, device) in zip(record.build(*bases), record.outputs, strict=True):
        if own or (inherited and node.checks is not inherited):
            node.checks = merged(inherited, own)
            node.depth = depth_with(node.checks, node.depth)
        array = GPUArray._of(node, shape, device)
        arrays.append(array if layout is None else array._view(layout))
        arrays[-1]._flags = flags
    return tuple(arrays) if record.is_tuple else arrays[0]


def _recorded(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> _Record | None:
    """None if the function does more than make nodes, as it does when it reads a value or writes to `out`."""
    first_serial, bases = next_serial(), list[GPUArray]()

    def stand_in(x: Any) -> Any:
        if type(x) is not GPUArray:
            return type(x)(map(stand_in, x)) if type(x) in (tuple, list) else x
        node = x._root._node
        op, words = (CONSTANT, node.detail) if node.op is CONSTANT else ("stand-in", None)
        bases.append(GPUArray._of(Node(op, node.dtype, node.size, (), words), x._root._shape, x._device))
        own = bases[-1] if x._layout is None else bases[-1]._view(x._layout)
        own._flags = x._flags
        return own

    arguments, keywords = (*map(stand_in, arguments),), {name: stand_in(x) for name, x in keywords.items()}
    inputs, uploads = [base._node for base in bases], dict[Node, NDArray[Any]]()
    enclosing = backlog.thread.is_paused, execution.thread.uploads
    try:
        backlog.thread.is_paused, execution.thread.uploads = True, uploads
        given = function(*arguments, **keywords)
    except Exception:  # a stand-in cannot be evaluated. Any other error comes again with the real arguments
        return None
    finally:
        backlog.thread.is_paused, execution.thread.uploads = enclosing
    arrays = given if type(given) is tuple else (given,)
    if any(type(x) is not GPUArray or type(x._root) is not GPUArray for x in arrays):
        return None
    results = [x._root._node for x in arrays]
    flags = [check.failed for node in results for check in node.checks]
    is_apart = len({*inputs, *results, *flags}) == len(inputs) + len(results) + len({*flags})
    if not is_apart or inputs != [base._node for base in bases] or any(c.harmless for n in results for c in n.checks):
        return None
    nodes = _behind([*results, *filter(None, flags)], inputs)
    if any(0 <= node.serial < first_serial or (node.op is STORED and node not in uploads) for node in nodes):
        return None
    if any(node.size > _MAX_UPLOADED for node in uploads):
        return None
    outputs = [_Output(x._root._shape, x._layout, x._flags, x._device) for x in arrays]
    return _Record(_builder(nodes, bases, results, uploads, outputs[0].device), outputs, type(given) is tuple)


def _behind(ends: list[Node], inputs: list[Node]) -> list[Node]:
    """Oldest first."""
    nodes = dict.fromkeys(ends)
    for node in (pending := list(nodes)):
        new = [source for source in dict.fromkeys(node.inputs) if source not in nodes and source not in inputs]
        nodes.update(dict.fromkeys(new))
        pending += new
    return sorted(nodes, key=lambda node: node.serial)


def _builder(
    nodes: list[Node], bases: list[GPUArray], results: list[Node], uploads: dict[Node, NDArray[Any]], device: Device
) -> Callable[..., Any]:
    names: dict[str, Any] = {
        "Node": Node,
        "Check": Check,
        "backlog": backlog,
        "upload": execution.upload,
        "device": device,
    }

    def name(value: Any) -> str:
        names[own := f"c{len(names)}"] = value
        return own

    variables = {base._node: f"input{number}" for number, base in enumerate(bases)}
    lines = [f"input{number} = base{number}._node" for number in range(len(bases))]
    for number, node in enumerate(nodes):
        if node.serial < 0:  # a shared constant
            variables[node] = name(node)
            continue
        variables[node], sources = (own := f"n{number}"), "".join(f"{variables[one]}, " for one in node.inputs)
        if node in uploads:
            lines.append(f"{own} = upload(device, {name(uploads[node])})")
        else:
            op, dtype, size, detail = map(name, (node.op, node.dtype, node.size, node.detail))
            lines.append(f"{own} = Node({op}, {dtype}, {size}, ({sources}), {detail}, {node.fast})")
        lines += [f"{own}.history = {node.history}"] * (node.history != NEW)
        if node.inputs and node not in results:
            lines.append(f"if {own}.serial == backlog.watched_serial: backlog.note_deep(device, {own})")
    for number, base in enumerate(bases):
        readers = backlog.alive(base._readers or ())
        lines += [f"base{number}._track({variables[reader]})" for reader in readers if reader in variables]
    checks = {check: check.failed for node in results for check in node.checks if check.failed}
    for number, (check, flag) in enumerate(checks.items()):
        lines.append(f"{variables[flag]}.checks = ()")  # the results report those of the arguments
        lines.append(f"check{number} = Check({variables[flag]}, {name(check.error)}, {name(check.message)})")
    owns = ["".join(f"check{[*checks].index(check)}, " for check in node.checks) for node in results]
    lines.append(f"return [{', '.join(f'({variables[n]}, ({own}))' for n, own in zip(results, owns, strict=True))}]")
    return compiled(", ".join(f"base{number}" for number in range(len(bases))), lines, names)

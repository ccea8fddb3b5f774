"""Remembers the nodes that a composite function makes, as checking and promoting take several times as long.

When a function has often had arguments of one form, it is run on stand-ins, of which nothing else is known. So its
graph holds for all arrays of that form, and later calls make the same nodes in straight-line code. They also repeat
what primitives do on the side: uploads, deferred errors, and the notes on small readers and summaries. A primitive with
any other effect must call `rehearsal.refuse`.
"""

import functools
import struct
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpuarray.compiler.schedule.survey import unevaluated
from gpuarray.compiler.schedule.symbols import compiled
from gpuarray.core import backlog, execution, rehearsal
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import DEFAULT, NamesDType
from gpuarray.core.primitive import contexts, is_watched, thread
from gpuarray.graph import dtypes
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
_STAND_IN = "stand-in"
_bits = struct.Struct("d").pack


class _Output(NamedTuple):
    """An array that the function gives, but for its node."""

    #: Of its base, if it has a layout.
    shape: Shape
    layout: Layout | None
    flags: int
    device: Device
    #: The numbers of the arrays whose deferred errors it raises.
    sources: list[int]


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
            if count == _HOT and (record := _Rehearsal().record(function, arguments, keywords)):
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
            form += (kind, base._shape, one._layout, one._dtype, one._flags, one._device, words, not node.checks)
            bases.append(base)
        elif kind in _PLAIN:
            form += (kind, one)
        elif kind is float:
            form += (kind, _bits(one))
        elif isinstance(one, NamesDType):
            form += (kind, one.dtype)
        elif (kind is tuple or kind is list) and len(one) <= _MAX_ITEMS and len(form) < _MAX_ITEMS**2:
            form += (kind, len(one))
            if not _describe(one, form, bases):
                return False
        else:
            return False
    return True


def _replayed(record: _Record, bases: list[GPUArray]) -> Any:
    arrays = []
    for (node, own), (shape, layout, flags, device, sources) in zip(record.build(*bases), record.outputs, strict=True):
        if own or sources:
            checks: tuple[Check, ...] = ()
            for number in sources:
                checks = merged(checks, bases[number]._node.checks)
            node.checks = checks = merged(checks, own) if own else checks
            node.depth = depth_with(checks, node.depth)
        array = GPUArray._of(node, shape, device)
        arrays.append(array if layout is None else array._view(layout))
        arrays[-1]._flags = flags
    return tuple(arrays) if record.is_tuple else arrays[0]


class _Rehearsal:
    """One run of a function on stand-ins."""

    def __init__(self) -> None:
        self.first_serial, self.bases = next_serial(), list[GPUArray]()
        self.uploads: dict[Node, NDArray[Any]] = {}
        #: For each array that has deferred errors, a check that shows where they go, and the array's number.
        self.markers: dict[Check, int] = {}

    def stand_in(self, x: Any) -> Any:
        if type(x) is not GPUArray:
            return type(x)(map(self.stand_in, x)) if type(x) in (tuple, list) else x
        given, number = x._root._node, len(self.bases)
        op, words = (CONSTANT, given.detail) if given.op is CONSTANT else (_STAND_IN, None)
        node = Node(op, given.dtype, given.size, (), words)
        if given.checks:
            node.checks = (Check(Node(_STAND_IN, dtypes.bool, 1), Exception, str(number)),)
            self.markers[node.checks[0]] = number
        self.bases.append(base := GPUArray._of(node, x._root._shape, x._device))
        own = base if x._layout is None else base._view(x._layout)
        own._flags = x._flags
        return own

    def record(self, function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> _Record | None:
        """None if the function does more than a replay could, as it does when it reads a value or writes to `out`."""
        arguments, keywords = self.stand_in(arguments), {name: self.stand_in(x) for name, x in keywords.items()}
        inputs, enclosing = [base._node for base in self.bases], (backlog.thread.is_paused, rehearsal.thread.uploads)
        try:
            backlog.thread.is_paused, rehearsal.thread.uploads = True, self.uploads
            given = function(*arguments, **keywords)
        except Exception:  # unless it is due to the stand-ins, the real call raises it again
            return None
        finally:
            backlog.thread.is_paused, rehearsal.thread.uploads = enclosing
        arrays = given if type(given) is tuple else (given,)
        is_written = inputs != [base._node for base in self.bases]
        if is_written or any(type(x) is not GPUArray or type(x._root) is not GPUArray for x in arrays):
            return None
        results = {x._root._node: [one for one in x._root._node.checks if one not in self.markers] for x in arrays}
        flags = [check.failed for checks in results.values() for check in checks if check.failed]
        is_shared = len(results) < len(arrays) or not results.keys().isdisjoint([*inputs, *flags])
        nodes = _behind([*results, *flags], inputs)
        is_undone = any(check.harmless for checks in results.values() for check in checks)
        if is_shared or is_undone or not all(map(self._can_make, nodes)):
            return None
        outputs = [_Output(x._root._shape, x._layout, x._flags, x._device, self._sources(x)) for x in arrays]
        build = _builder(nodes, self.bases, results, self.uploads, outputs[0].device)
        return _Record(build, outputs, type(given) is tuple)

    def _can_make(self, node: Node) -> bool:
        if node.op is STORED:
            return node in self.uploads and node.size <= _MAX_UPLOADED
        return node.op is not _STAND_IN and not 0 <= node.serial < self.first_serial  # shared constants have none

    def _sources(self, x: GPUArray) -> list[int]:
        return [self.markers[check] for check in x._root._node.checks if check in self.markers]


def _behind(ends: list[Node], inputs: list[Node]) -> list[Node]:
    """Oldest first."""
    sources = {source for node in unevaluated(ends) for source in node.inputs}
    return sorted({*ends, *sources.difference(inputs)}, key=lambda node: node.serial)


def _builder(
    nodes: list[Node],
    bases: list[GPUArray],
    results: dict[Node, list[Check]],
    uploads: dict[Node, NDArray[Any]],
    device: Device,
) -> Callable[..., Any]:
    names: dict[str, Any] = {"Node": Node, "Check": Check, "backlog": backlog, "upload": execution.upload}
    names |= {"device": device, "reference": weakref.ref}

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
    summaries = [variables[node] for node in backlog.noted_summaries(device) if node in variables]
    lines += [f"backlog.note_summary(device, reference({summary}))" for summary in summaries]
    checks = {check: check.failed for own in results.values() for check in own if check.failed}
    for number, (check, flag) in enumerate(checks.items()):
        lines.append(f"{variables[flag]}.checks = ()")  # the results report those of the arguments
        lines.append(f"check{number} = Check({variables[flag]}, {name(check.error)}, {name(check.message)})")
    owns = {node: "".join(f"check{[*checks].index(check)}, " for check in own) for node, own in results.items()}
    lines.append(f"return [{', '.join(f'({variables[node]}, ({own}))' for node, own in owns.items())}]")
    return compiled(", ".join(f"base{number}" for number in range(len(bases))), lines, names)

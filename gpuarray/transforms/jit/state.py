"""Finds the Python state that a call can see.

Code is read just before it first runs. Its closure, its globals and the attributes that it names lead to values, which
get guards, and those to more. Attributes are followed by name alone, on every object that has been found.
"""

import collections
import importlib.util
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

from gpuarray.transforms.jit import trust
from gpuarray.transforms.jit.guards import Guards, description, has_content, opaque, too_large
from gpuarray.transforms.jit.holders import Holder, Trail, cell_value
from gpuarray.transforms.jit.names import Names, names, nested
from gpuarray.transforms.jit.recording import Recording
from gpuarray.transforms.jit.script import ABSENT, Refusal, Script

#: Python and the trusted libraries look for these unasked.
_IMPLICIT = (
    *("__bool__", "__len__", "__getattr__", "__getattribute__", "__setattr__", "__array__"),
    *("_member_map_", "shape", "dtype", "ndim"),
)
#: These lead to memory that no guard sees.
_ADDRESSES = ("__array_interface__", "__array_struct__")
#: These can tell a view from a copy of it.
_PLACES = ("flags", "strides", "shares_memory", "may_share_memory")
#: Comparing this much of a NumPy array takes about as long as a replay.
_SMALL_HOST_BYTES = 256 << 10


class _Tally(NamedTuple):
    """A counter or log: what code has so far only incremented or appended to. Its content needs no guard."""

    value: Any
    #: The items that a container had.
    items: list[Any]


class State:
    def __init__(self, script: Script, recording: Recording) -> None:
        self._script = script
        self.guards = Guards(script, recording)
        self._names = Names(attributes=set(_IMPLICIT), used=set(_IMPLICIT))
        #: The code that has been read, by identity, with the trail of its function.
        self.opened: dict[int, Trail] = {}
        self._tallies: dict[tuple[Holder, str], _Tally] = {}
        self._globals: dict[int, Holder] = {}

    def start(self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        script, pending = self._script, self.guards.pending
        script.require(f"len(arguments) == {len(arguments)}")
        script.require(f"[*keywords] == {script.constant([*keywords])}" if keywords else "not keywords")
        code = getattr(function, "__code__", None)
        parameters = code.co_varnames[: code.co_argcount] if isinstance(function, types.FunctionType) and code else ()
        for number, argument in enumerate(arguments):
            name = parameters[number] if number < len(parameters) else f"argument {number + 1}"
            pending.append((f"arguments[{number}]", argument, Trail(name)))
        pending.extend((f"keywords[{script.constant(key)}]", value, Trail(key)) for key, value in keywords.items())
        pending.append((script.constant(function), function, Trail(getattr(function, "__name__", "the function"))))
        self._explore()

    def enter(self, code: types.CodeType) -> bool:
        """Read code that is about to run. False if it belongs to no function that has been found."""
        if id(code) not in self.guards.functions:  # a library may call a method that nothing has named
            if not any(code.co_name in holder.before for holder in self.guards.holders if holder.has_attributes):
                return False
            self._names.attributes.add(code.co_name)
            self._explore()
        if id(code) in self.guards.functions:
            self.opened[id(code)] = self.guards.functions[id(code)][0][2]
            self._explore()
        return id(code) in self.opened

    def reflect(self) -> None:
        """From now on, code may reach any attribute."""
        if not self.guards.is_reflective:
            self.guards.is_reflective = True
            self._explore()

    def may_see_places(self) -> bool:
        """Whether the code may ask where an array's elements lie."""
        return not self._names.used.isdisjoint(_PLACES)

    def _explore(self) -> None:
        guards = self.guards
        while True:
            while guards.pending:
                guards.visit(*guards.pending.popleft())
            for code in guards.functions.keys() & self.opened.keys():
                for found in guards.functions.pop(code):
                    self._open(*found)
            for holder in [holder for holder in guards.holders if holder.has_attributes]:
                for key in sorted(self._reachable(holder) - holder.followed):
                    self._follow(holder, key)
            for (holder, key), tally in list(self._tallies.items()):
                if not self._is_tally(holder, key, tally.value):
                    if _items(tally.value) != tally.items:
                        raise Refusal(f"changes the length of {_trail(holder, key)}", may_pass=True)
                    del self._tallies[holder, key]
                    self._follow(holder, key)
            if not guards.pending:
                return

    def _reachable(self, holder: Holder) -> set[str]:
        """Its attributes that code can reach. Python calls special methods without naming them."""
        is_open, found = self._is_open(holder), set()
        for key, value in holder.before.items():
            if key in _ADDRESSES:
                raise opaque(holder.trail, value)
            is_special = key.startswith("__") and key.endswith("__")
            if is_special and holder.is_class and _is_method(value):
                self._names.attributes.add(key)  # so that a subclass cannot gain it unnoticed
            if key in self._names.attributes or (is_open and not is_special):
                found.add(key)
        return found

    def _open(self, name: str, function: types.FunctionType, trail: Trail) -> None:
        guards, script, code = self.guards, self._script, function.__code__
        outer = trail if trail.kind else Trail("")
        if not trust.is_trusted(trust.home(function)):
            found, own = names(code), self._names
            self.opened.update(dict.fromkeys(map(id, nested(code)), trail))
            for part in ("attributes", "counted", "appended", "used", "stored"):
                getattr(own, part).update(getattr(found, part))
            guards.is_reflective |= found.is_reflective
            script.require(f"{name}.__globals__ is {script.constant(function.__globals__)}")
            for key in sorted(found.globals):
                self._follow_global(function.__globals__, key, outer)
                if key not in function.__globals__:
                    self._follow_global(cast(Any, function).__builtins__, key, outer)
            for module, dots in sorted(found.modules):
                full = importlib.util.resolve_name("." * dots + module, function.__globals__.get("__package__") or ".")
                for key in {full, full.partition(".")[0]}:
                    self._follow_global(sys.modules, key, outer)
        for part in ("__defaults__", "__kwdefaults__"):
            guards.pending.append((f"{name}.{part}", getattr(function, part), trail.then(f".{part}")))
        for number, (key, cell) in enumerate(zip(code.co_freevars, function.__closure__ or (), strict=True)):
            self._follow_cell(f"{name}.__closure__[{number}]", cell, key, outer)

    def _follow_global(self, namespace: dict[str, Any], key: str, trail: Trail) -> None:
        if id(namespace) not in self._globals:
            self._globals[id(namespace)] = self.guards.namespace(self._script.constant(namespace), namespace, trail)
        holder = self._globals[id(namespace)]
        if key not in holder.followed:
            self._follow(holder, key)

    def _follow_cell(self, expression: str, cell: types.CellType, key: str, trail: Trail) -> None:
        if id(cell) in self.guards.variables:
            self._script.require(f"{expression} is {self.guards.variables[id(cell)][0]}")
            return
        name = self._script.let(expression)
        self.guards.variables[id(cell)] = name, cell
        holder = Holder(
            lambda: {key: cell_value(cell)},
            lambda _: f"{name}.cell_contents",
            lambda _, value: f"{name}.cell_contents = {value}",
            trail,
        )
        self.guards.holders.append(holder)
        if holder.before[key] is ABSENT:
            self._script.require(f"{self._script.call(cell_value, name)} is {self._script.constant(ABSENT)}")
        self._follow(holder, key)

    def _follow(self, holder: Holder, key: str) -> None:
        holder.followed.add(key)
        value = holder.before.get(key, ABSENT)
        if self._is_tally(holder, key, value):
            self._tallies[holder, key] = _Tally(value, _items(value))
        elif trust.is_reflector(value) and key == value.__name__:  # under its own name, the code shows how it is used
            self._script.require(f"{holder.load(self._script.constant(key))} is {self._script.constant(value)}")
        elif value is not ABSENT:
            self.guards.pending.append((holder.load(self._script.constant(key)), value, _trail(holder, key)))

    def _is_tally(self, holder: Holder, key: str, value: Any) -> bool:
        found, kind = self._names, type(value)
        if key in found.used or self._is_open(holder):
            return False
        if key in found.appended:
            return kind in (list, collections.deque) and key not in found.counted
        if key in found.counted and kind in (list, dict, collections.Counter, collections.defaultdict):
            return all(type(item) is int for item in (value if kind is list else value.values()))
        return key in found.counted and kind is int

    def finish(self, uploaded_bytes: int) -> None:
        """Write the last guards, once the function has returned."""
        guards, script = self.guards, self._script
        for holder in guards.holders:
            if holder.keys is None:
                continue
            if self._is_open(holder):
                script.require(f"[*{holder.keys}] == {script.constant([*holder.before])}")
            elif absent := self._named(holder) - holder.before.keys():
                script.require(f"{holder.keys}.keys().isdisjoint({script.constant(absent)})")
        logs = {}
        for (holder, key), tally in self._tallies.items():
            name = script.let(holder.load(script.constant(key)))
            script.require(f"type({name}) is {script.constant(type(tally.value))}")
            if not _only_counted(tally, holder.read().get(key)) or id(tally.value) in guards.variables:
                raise Refusal(f"keeps arrays or other objects in {_trail(holder, key)}", may_pass=True)
            if type(tally.value) is not int:
                logs[id(tally.value)] = name, tally.value
        guards.require_distinct([*logs.values()])
        script.end_guards()
        if any(description(x) != before for x, before in guards.arrays):
            raise Refusal("changes the shape or the flags of an array that it did not make", may_pass=True)
        for host, content, trail in guards.hosts:
            if len(content) > max(_SMALL_HOST_BYTES, 2 * uploaded_bytes):  # the function's own work on it may be less
                raise too_large(trail)
            if not has_content(host, content):
                raise Refusal(f"writes to the NumPy array {trail}")

    def _named(self, holder: Holder) -> set[str]:
        return holder.followed | self._names.attributes if holder.has_attributes else holder.followed

    def assignments(self) -> Iterator[tuple[Holder, Any, Any]]:
        """The keys that have new values, with their holders and those values."""
        for holder in self.guards.holders:
            before, now = holder.before, dict(holder.read())
            is_named = bool(holder.keys or holder.followed) and not self._is_open(holder)
            if is_named:
                keys = [*filter(self._named(holder).__contains__, now)]
                is_whole = holder.followed & before.keys() <= now.keys()
            else:
                keys = [*now]
                is_whole = (keys[: len(before)] if holder.keys else keys) == [*before]
            if not is_whole:
                raise Refusal(f"adds to or removes from {holder.trail}", may_pass=True)
            for key in keys:
                if now[key] is before.get(key, ABSENT) or (holder, key) in self._tallies:
                    continue
                if is_named and key not in self._names.stored:
                    raise Refusal(f"runs while something else assigns {_trail(holder, key)}", may_pass=True)
                yield holder, key, now[key]

    def _is_open(self, holder: Holder) -> bool:
        """Whether code can reach its attributes without naming them."""
        return holder.has_attributes and (holder.is_open or self.guards.is_reflective)


def _trail(holder: Holder, key: str) -> Trail:
    return holder.trail.then(f".{key}" if holder.trail.path else key)


def _is_method(value: Any) -> bool:
    return (hasattr(type(value), "__get__") and not isinstance(value, types.GetSetDescriptorType)) or callable(value)


def _items(value: Any) -> list[int]:
    """The identities of what a tally holds."""
    return [] if type(value) is int else [*map(id, value.values() if isinstance(value, dict) else value)]


def _only_counted(tally: _Tally, now: Any) -> bool:
    if type(tally.value) is int or now is not tally.value:
        return type(now) is type(tally.value) is int
    added = collections.Counter(_items(now)) - collections.Counter(tally.items)
    return all(id(item) not in added or _is_plain(item) for item in (now.values() if isinstance(now, dict) else now))


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list, dict):
        return all(map(_is_plain, value.values() if type(value) is dict else value))
    return trust.token(value) is not None

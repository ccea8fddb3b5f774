"""Typed access to parsed JSON, with errors that say what is wrong and where."""

import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

Value = TypeVar("Value")

_JSON_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}
_NON_FINITE = ("NaN", "Infinity", "-Infinity")


class FixtureError(ValueError):
    """A fixture file or case that breaks the format."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts `place` in front of the message of a FixtureError raised inside."""
    try:
        yield
    except FixtureError as error:
        raise FixtureError(f"{place}: {error}") from None


def of_type(value: object, kind: type[Value], what: str) -> Value:
    """`value`, which must be a `kind`."""
    if not isinstance(value, kind):
        raise FixtureError(f"{what} must be {_JSON_NAMES[kind]}, not {reprlib.repr(value)}")
    return value


def required(source: Mapping[str, Any], key: str) -> Any:
    """The value under `key`, which must be present."""
    if key not in source:
        raise FixtureError(f"{key!r} is missing")
    return source[key]


def field(source: Mapping[str, Any], key: str, kind: type[Value], default: Value | None = None) -> Value:
    """The `kind` under `key`, which may be absent only if there is a default."""
    return of_type(required(source, key) if default is None else source.get(key, default), kind, repr(key))


def number(value: Any, what: str) -> float:
    """A JSON number, or one of the strings that stand for NaN and the infinities."""
    if type(value) not in (int, float) and value not in _NON_FINITE:
        raise FixtureError(f"{what} must be a number, not {reprlib.repr(value)}")
    try:
        return float(value)
    except OverflowError:
        raise FixtureError(f"{what} is too large for float64") from None

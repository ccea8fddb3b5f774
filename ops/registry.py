"""The look-up of operators by domain, name and opset."""

import functools
import importlib
import numbers
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .arguments import decoded, unsupported_values

#: The newest opset of ai.onnx that the operators were written for. A later one may give a name another meaning.
LATEST_OPSET = 29


@dataclass(frozen=True)
class Operator:
    """One version of an operator: what a runner of models needs to know to call it."""

    name: str
    domain: str
    #: The first opset that this version serves. It serves all up to the next version's.
    since: int
    function: Callable[..., Any]
    #: The tensor parameters. If the operator is variadic, the last stands for all that follow.
    inputs: tuple[str, ...]
    is_variadic: bool
    attributes: frozenset[str]
    required_attributes: frozenset[str]
    #: The supported values of some attributes, and of `outputs`.
    choices: Mapping[str, Collection[Any]] = field(hash=False)
    #: Positions of the inputs that must be omitted.
    refused_inputs: frozenset[int]
    #: Positions of the inputs whose values the host needs, such as shapes and axes. A device array there is a wait.
    host_inputs: frozenset[int]
    #: Positions of the inputs that may be on either side, and are cheaper as small NumPy arrays: an index, an exponent.
    hinted_inputs: frozenset[int]
    #: Whether the function has the keyword `outputs`: how many are wanted.
    takes_outputs: bool
    #: Whether the function has the keyword `xp`: the namespace of a result that is made from no input's values.
    takes_namespace: bool

    @property
    def qualified_name(self) -> str:
        """With its domain in front, unless that is ai.onnx."""
        return f"{self.domain}.{self.name}" if self.domain else self.name

    def unsupported(self, attributes: Mapping[str, Any], has_inputs: Sequence[bool], outputs: int) -> list[str]:
        """All that is wrong with a node, as far as that shows without the values of its inputs."""
        given = {key: decoded(value) for key, value in attributes.items() if key in self.choices} | {"outputs": outputs}
        refused = [at for at, is_given in enumerate(has_inputs) if is_given and at in self.refused_inputs]
        is_too_many = not self.is_variadic and len(has_inputs) > len(self.inputs)
        return [
            *[f"with the attribute {key!r}" for key in sorted(set(attributes) - self.attributes)],
            *[f"without the attribute {key!r}" for key in sorted(self.required_attributes - set(attributes))],
            *[f"with the input {self.inputs[at]}" for at in refused],
            *[f"with {len(has_inputs)} inputs"] * is_too_many,
            *unsupported_values(self.choices, given),
        ]

    def bind(self, attributes: Mapping[str, Any], outputs: int | None = None, xp: Any = None) -> Callable[..., Any]:
        """A function of the inputs alone. It gives one array, or a tuple that may be longer than `outputs`."""
        if unknown := sorted(set(attributes) - self.attributes):
            raise TypeError(f"{self.name} has no attribute {', '.join(map(repr, unknown))} in this opset")
        keywords = dict(attributes)
        if self.takes_outputs and outputs is not None:
            keywords["outputs"] = outputs
        if self.takes_namespace and xp is not None:
            keywords["xp"] = xp
        return functools.partial(self.function, **keywords) if keywords else self.function


_versions: dict[tuple[str, str], dict[int, Operator]] = {}


def register(operator: Operator) -> None:
    versions = _versions.setdefault((operator.domain, operator.name), {})
    if versions.setdefault(operator.since, operator) is not operator:
        raise ValueError(f"{operator.name} of opset {operator.since} is defined twice")


@functools.cache
def _all_versions() -> dict[tuple[str, str], dict[int, Operator]]:
    """Operators register as their modules are imported, which waits for the first look-up."""
    _import_modules(__package__)
    return _versions


def _import_modules(package: str) -> None:
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        if not found.ispkg:
            importlib.import_module(found.name)
        elif not found.name.endswith(".checking"):
            _import_modules(found.name)


def plain_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def operator_names(domain: str = "") -> list[str]:
    """The supported operators of a domain, such as "com.microsoft", in alphabetical order. The default is ai.onnx."""
    return sorted(name for owner, name in _all_versions() if owner == plain_domain(domain))


def all_operators() -> list[Operator]:
    """Every version of every operator of every domain."""
    return [versions[since] for _, versions in sorted(_all_versions().items()) for since in sorted(versions)]


def find_operator(name: str, opset: int | None = None, domain: str = "") -> Operator:
    """The version of an operator that holds in an opset of its domain, or the newest. ValueError if there is none."""
    if not isinstance(name, str):
        raise TypeError(f"an operator's name is a string, not {type(name).__name__}")
    if opset is not None and (isinstance(opset, bool) or not isinstance(opset, numbers.Integral)):
        raise TypeError(f"an opset is an integer, not {type(opset).__name__}")
    prefix, _, short = name.rpartition(".")
    domain = plain_domain(domain or prefix)
    versions = _all_versions().get((domain, short))
    if versions is None:
        known = operator_names(domain)
        if not known:
            raise ValueError(f"unknown operator {name!r}: no operator of the domain {domain!r} is supported")
        raise ValueError(f"unknown operator {name!r}; the operators are {', '.join(known)}")
    if opset is None:
        return versions[max(versions)]
    if opset < min(versions):
        raise ValueError(f"{short} is supported from opset {min(versions)} on, not in opset {opset}")
    if not domain and opset > LATEST_OPSET:
        raise ValueError(f"{short}: opset {opset} is newer than the latest that is supported, {LATEST_OPSET}")
    return versions[max(since for since in versions if since <= opset)]


def from_onnx(name: str, opset: int | None = None, domain: str = "") -> Callable[..., Any]:
    """The function for an ONNX operator, such as "Mish" or "ai.onnx.Mish", as it is in `opset` (default: the newest).

    Inputs go by position, with None for an omitted one, and attributes by their ONNX names.
    Several outputs are a tuple.
    """
    return find_operator(name, opset, domain).function

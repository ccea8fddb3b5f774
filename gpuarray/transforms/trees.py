"""Nested tuples, lists, dicts and dataclasses, which transforms take apart. None holds nothing; all else is a leaf."""

import copy
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from gpuarray.core.array import GPUArray


def _keys(tree: Any) -> list[Any] | None:
    """None for a leaf."""
    if type(tree) is GPUArray:
        return None
    if isinstance(tree, tuple | list):
        return list(range(len(tree)))
    if isinstance(tree, dict):
        return list(tree)
    if hasattr(type(tree), "__dataclass_fields__"):
        return [field.name for field in dataclasses.fields(tree) if not field.metadata.get("static")]
    return [] if tree is None else None


def _child(tree: Any, key: Any) -> Any:
    return tree[key] if isinstance(tree, tuple | list | dict) else getattr(tree, key)


def _rebuilt(like: Any, keys: list[Any], children: list[Any]) -> Any:
    if isinstance(like, tuple | list):
        return like._make(children) if hasattr(like, "_make") else type(like)(children)
    # A copy keeps a dict's class and a dataclass's static fields, and runs no `__post_init__` on a gradient.
    tree = copy.copy(like)
    for key, child in zip(keys, children, strict=True):
        if isinstance(tree, dict):
            tree[key] = child
        else:
            object.__setattr__(tree, key, child)
    return tree


def tree_map(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same structure, with `function` of each leaf."""
    if type(tree) is tuple or type(tree) is list:
        return type(tree)([function(x) if type(x) is GPUArray else tree_map(function, x) for x in tree])
    keys = _keys(tree)
    if keys is None:
        return function(tree)
    return _rebuilt(tree, keys, [tree_map(function, _child(tree, key)) for key in keys])


def leaves(tree: Any) -> list[Any]:
    if type(tree) is tuple or type(tree) is list:
        return [leaf for x in tree for leaf in ((x,) if type(x) is GPUArray else leaves(x))]
    keys = _keys(tree)
    return [tree] if keys is None else [leaf for key in keys for leaf in leaves(_child(tree, key))]


def skeleton(tree: Any) -> Any:
    """The structure alone, which keeps no array alive."""
    return tree_map(lambda _: ..., tree)


def with_leaves(tree: Any, new: Iterable[Any]) -> Any:
    remaining = iter(new)
    return tree_map(lambda _: next(remaining), tree)


def matched(what: str, tree: Any, other: Any, spreads: bool = False) -> list[Any]:
    """For each leaf of `tree`, what `other` has in its place. None stands for all the leaves below it.

    If it `spreads`, so does any leaf of `other`. `what` names `other` in the error.
    """
    keys, others = _keys(tree), _keys(other)
    if other is None or (others is None and (spreads or keys is None)):
        return [other] * len(leaves(tree))
    if keys is None or others is None or set(keys) != set(others):
        raise TypeError(f"{what} must have the structure {_outline(tree)}, not {_outline(other)}")
    return [leaf for key in keys for leaf in matched(what, _child(tree, key), _child(other, key), spreads)]


def _outline(tree: Any) -> str:
    keys = _keys(tree)
    if keys is None or tree is None:
        return "None" if tree is None else "*"
    parts = [_outline(_child(tree, key)) for key in keys]
    if not isinstance(tree, tuple | list):
        parts = [f"{key}={part}" for key, part in zip(keys, parts, strict=True)]
    return f"{type(tree).__name__}({', '.join(parts)})"

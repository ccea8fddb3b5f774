"""The scalars of a graph, as its plan sees them: by their places, so that the plan serves for other values."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpuarray.graph.node import CONSTANT, Node


class Scalar(NamedTuple):
    """Stands for a word of the constant at some place of the graph."""

    place: int
    word: int

    def __str__(self) -> str:
        return f"nodes[{self.place}].detail[{self.word}]"


class Scalars:
    """Lets `x * 2`, written twice, be done once. The plan then holds only while the two scalars are equal."""

    def __init__(self, nodes: list[Node] | None) -> None:
        """Without the graph's `nodes`, no scalar equals another."""
        self._nodes = nodes
        self._equal: dict[tuple[Any, Any], None] = {}

    def key(self, constant: Node) -> tuple[Any, ...]:
        return tuple(map(self._value, constant.detail))

    def _value(self, word: Any) -> Any:
        """A word that is no plain int is a random one, which a replay of `jit` draws anew. So it equals no other."""
        value = self._nodes[word.place].detail[word.word] if self._nodes and type(word) is Scalar else word
        return value if type(value) is int else word

    def assume_equal(self, operands: Sequence[Node], others: Sequence[Node]) -> None:
        for one, other in zip(operands, others, strict=True):
            if one.op == CONSTANT and one.detail != other.detail:
                self._equal.update(dict.fromkeys(zip(one.detail, other.detail, strict=True)))

    def assumptions(self) -> Iterator[str]:
        """As tests of the graph's `nodes`, in Python."""
        return (f"({one} == {other} and type({one}) is type({other}) is int)" for one, other in self._equal)

"""Splits a fused group into an Expression, which is compiled, and Arguments, which change from run to run."""

from typing import NamedTuple

from gpuarray.compiler.fusion import ANYWHERE, Group, reads
from gpuarray.compiler.kernel import LOAD, Expression, Instruction
from gpuarray.graph.layout import Path
from gpuarray.graph.node import CONSTANT, INDEX, REDUCE, TABLE, VIEW, Node


class ConstantWord(int):
    """A parameter that remembers which constant it came from, so that a plan can be reused with other scalars."""

    node: Node
    index: int

    def __new__(cls, node: Node, index: int) -> "ConstantWord":
        self = super().__new__(cls, node.detail[index])
        self.node, self.index = node, index
        return self


class Input(NamedTuple):
    """A stored node that a kernel binds, and the paths it is read through: none if it is read densely."""

    node: Node
    paths: list[Path]


class Arguments(NamedTuple):
    inputs: list[Input]
    #: The words of the constants, then of the paths, in the order that `parameters` declares them.
    words: list[int]

    @property
    def nodes(self) -> list[Node]:
        return [node for node, _ in self.inputs]

    @property
    def whole_words(self) -> list[int]:
        """All of an Evaluator's parameters, for inputs that are bound whole."""
        return self.words + [0] * len(self.inputs)


def lower(group: Group, results: list[Node]) -> tuple[Expression, Arguments]:
    """Describe how the members of `group` compute `results`."""
    instructions: list[Instruction] = []
    numbers: dict[tuple[Node, Path], int] = {}
    bindings: dict[tuple[Node, bool], int] = {}
    paths: dict[Path, int] = {}
    inputs: list[Input] = []
    words: list[int] = []
    stack: list[tuple[Node, Path]] = [(node, ()) for node in reversed(results)]
    while stack:
        node, path = place = stack[-1]
        if place in numbers:
            stack.pop()
            continue
        if node not in group.members:
            binding = bindings.setdefault((node, not path), len(inputs))
            if binding == len(inputs):
                inputs.append(Input(node, []))
            if path:
                inputs[binding].paths.append(path)
            op, number = (TABLE, None) if path is ANYWHERE else (LOAD, _number(path, paths))
            instruction = Instruction(op, node.dtype, (), False, number, binding)
        elif node.op == REDUCE:
            instruction = Instruction(REDUCE, node.dtype, binding=0 if node is group.core else group.stages.index(node))
        elif node.op == INDEX:
            instruction = Instruction(INDEX, node.dtype, (), False, _number(path, paths))
        elif node.op == CONSTANT:
            words += [ConstantWord(node, index) for index in range(len(node.detail))]
            instruction = Instruction(CONSTANT, node.dtype)
        else:
            sources = reads(node, path)
            missing = [source for source in reversed(sources) if source not in numbers]
            if missing:
                stack += missing
                continue
            if node.op in (VIEW, TABLE):
                numbers[place] = numbers[sources[0]]
                continue
            instruction = Instruction(node.op, node.dtype, tuple([numbers[source] for source in sources]), node.fast)
        numbers[place] = len(instructions)
        instructions.append(instruction)
    for path in paths:
        for shape, strides, offset in path:
            words += (offset, *shape[1:], *[stride & 0xFFFFFFFF for stride in strides])
    ranks = tuple([tuple([len(layout.shape) for layout in path]) for path in paths])
    expression = Expression(tuple(instructions), tuple([numbers[node, ()] for node in results]), ranks)
    return expression, Arguments(inputs, words)


def _number(path: Path, paths: dict[Path, int]) -> int | None:
    return paths.setdefault(path, len(paths)) if path else None

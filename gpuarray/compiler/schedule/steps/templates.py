"""Remembers the steps of a routine by its sizes: for a small array, planning them takes longer than running them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpuarray.compiler.kernels.launch import Step
from gpuarray.graph.dtypes import DType
from gpuarray.graph.node import ROUTINE, Node
from gpuarray.runtime.traits import Traits


@dataclass(slots=True)
class RoutineTemplate:
    """Steps on stand-ins, and a place for the function that runs them and for its arguments."""

    #: For the result, and then for each input.
    stand_ins: list[Node]
    steps: list[Step]
    uses: int = 0
    run: Callable[..., None] | None = None
    arguments: Any = None


class Remembered(ABC):
    """A hashable routine that looks only at the dtypes and sizes of its node and that node's inputs."""

    @abstractmethod
    def plan(self, node: Node, traits: Traits) -> list[Step]:
        """None of them overwrites an array."""

    def template(self, node: Node, traits: Traits) -> RoutineTemplate:
        return _template(self, traits, *[(one.dtype, one.size) for one in (node, *node.inputs)])

    def __call__(self, node: Node, traits: Traits) -> list[Step]:
        template = self.template(node, traits)
        own = dict(zip(template.stand_ins, (node, *node.inputs), strict=True))
        for step in template.steps:
            for output in step.outputs:
                if output not in own:
                    own[output] = Node(ROUTINE, output.dtype, output.size)
        find = own.__getitem__
        return [Step(step[0], [*map(find, step[1])], [*map(find, step[2])], *step[3:]) for step in template.steps]


@functools.lru_cache(maxsize=1024)
def _template(routine: Remembered, traits: Traits, *specs: tuple[DType, int]) -> RoutineTemplate:
    inputs = tuple([Node(ROUTINE, *spec) for spec in specs[1:]])
    result = Node(ROUTINE, *specs[0], inputs)
    return RoutineTemplate([result, *inputs], routine.plan(result, traits))

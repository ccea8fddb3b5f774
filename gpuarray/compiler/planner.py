"""The compiler's entrance: from the nodes that are wanted to the steps that store them."""

from gpuarray.compiler import elementwise, reduction, scatter
from gpuarray.compiler.fusion import Group, fuse
from gpuarray.compiler.launch import Step
from gpuarray.graph.node import ROUTINE, SCATTER, STORED, Node
from gpuarray.runtime.traits import Traits


def plan(roots: list[Node], traits: Traits, keep_held: bool = False) -> list[Step]:
    """Steps in running order. `keep_held` also stores every array on the way that the user holds."""
    roots = [root for root in roots if root.op != STORED and root.size]
    return [step for group in fuse(roots, traits, keep_held) for step in _steps(group, traits)] if roots else []


def _steps(group: Group, traits: Traits) -> list[Step]:
    core = group.core
    if core is None:
        return [elementwise.plan(group, traits)]
    if core.op == ROUTINE:
        steps: list[Step] = core.detail(core, traits)
        return steps
    return [(scatter if core.op == SCATTER else reduction).plan(group, traits)]

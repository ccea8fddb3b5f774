"""The compiler's entrance: from the nodes that are wanted to the steps that store them."""

from gpuarray.compiler import elementwise
from gpuarray.compiler.fusion import fuse
from gpuarray.compiler.launch import Step
from gpuarray.graph.node import STORED, Node
from gpuarray.runtime.traits import Traits


def plan(roots: list[Node], traits: Traits, keep_held: bool = False) -> list[Step]:
    """Steps in running order. `keep_held` also stores every array on the way that the user holds."""
    roots = [root for root in roots if root.op != STORED and root.size]
    return [elementwise.plan(group, traits) for group in fuse(roots, traits, keep_held)] if roots else []

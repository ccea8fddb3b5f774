"""Estimates the time of kernels, so that the planner can choose between ways to group one graph.

Times are in bytes: as long as a GPU takes to move that many. The figures are an H200's. Most GPUs have more arithmetic
for each byte, so what pays there pays on them too.
"""

from collections.abc import Sequence

from gpuarray.compiler.kernels.reduction.row_walk import LANES
from gpuarray.compiler.schedule.groups import Group, node_weight
from gpuarray.compiler.schedule.short_axes import MAX_COMPONENTS
from gpuarray.graph.dtypes import DOUBLES
from gpuarray.graph.layout import Layout, Path, extend, plain
from gpuarray.graph.node import REDUCE, VIEW, Node
from gpuarray.runtime.traits import Traits

#: For each unit of weight and each element.
WORK = 0.4
#: Between what a launch costs the GPU and what it costs the host.
LAUNCH = 20e6
#: For each unit of weight in a kernel's code, which has to be compiled.
_CODE = 20e3
#: The share of the lesser of work and traffic that does not hide behind the greater.
_EXPOSED = 0.25
#: The estimates are rough, so a rewrite with more code and no fewer launches must take at most this share of the time.
_MARGIN = 0.85
#: In weights: for each thread of a reduction, and for a view whose coordinates are found by division at each element.
_TEAM_MEMBER, _DIVISIONS = 16, 8
#: Most GPUs have far fewer units for float64.
_DOUBLE_FACTOR = 2


def work(node: Node, path: Path, group: Group, traits: Traits) -> int:
    """Of one node, for each index. A view is cheap unless its rows are too short to share their coordinates."""
    if node.op != VIEW:
        return node_weight(node, traits) * (_DOUBLE_FACTOR if node.dtype in DOUBLES else 1)
    layouts = plain(extend(path, node.detail, node.inputs[0].size))
    if len(layouts) > 1:
        return _DIVISIONS
    (shape, strides, _), *_ = layouts or [Layout((), ())]
    if strides and 1 < strides[-1] <= MAX_COMPONENTS:  # a warp's load takes a turn for each cache line
        lanes, vector = LANES if group.is_feed else 1, 1 if strides[-1] % LANES else LANES
        return 1 + strides[-1] * lanes // vector
    is_short = len(shape) > 1 and shape[-1] < MAX_COMPONENTS
    return _DIVISIONS if is_short and not group.row_paths and shape[-1] % LANES else 1


def is_better(rewritten: Sequence[Group], plain: Sequence[Group]) -> bool:
    ours, theirs = ([(group.size, group.traffic) for group in groups] for groups in (rewritten, plain))
    is_simpler = len(ours) < len(theirs) or sum(map(_weight, rewritten)) <= sum(map(_weight, plain))
    return cost(rewritten) < cost(plain) * (1 if is_simpler or ours == theirs else _MARGIN)


def cost(groups: Sequence[Group]) -> float:
    return sum(map(_kernel_cost, groups))


def _parts(kernel: Group) -> list[Group]:
    return [kernel, *([] if kernel.feed is None else _parts(kernel.feed))]


def _weight(kernel: Group) -> int:
    return sum(part.weight for part in _parts(kernel))


def _kernel_cost(kernel: Group) -> float:
    parts = _parts(kernel)
    total = sum((part.work + 1) * part.size * (part.passes + len(part.stages) / 2) for part in parts)
    reductions = [node for part in parts for node in part.cores + part.stages if node.op == REDUCE]
    busy = WORK * (total + _TEAM_MEMBER * sum(node.size * node.detail.team for node in reductions))
    return LAUNCH + _CODE * _weight(kernel) + max(busy, kernel.traffic) + _EXPOSED * min(busy, kernel.traffic)

"""Follows a loop whose steps have been found, so that later ones need no search of the graph.

Such a loop makes the same number of nodes in each step. So the serials of the results that its next steps must store
are known beforehand. A wrong guess costs only time, since any node may be evaluated whenever it exists.
Planning makes nodes too, so a loop is followed only once it has its plans.
"""

from __future__ import annotations

import operator
import weakref
from collections import deque
from typing import Any, NamedTuple

from gpuarray.graph.node import STORED, Node


class _Beat(NamedTuple):
    """One result of a step."""

    op: Any
    size: int
    #: From its serial to that of the next result.
    gap: int


class Cadence:
    def __init__(self, last: list[Node], period: int, newest: Node) -> None:
        """`last` are the results of the last step that will be evaluated, oldest first."""
        serials = [node.serial for node in last]
        following = [*serials[1:], serials[0] + period]
        self._beats = deque(
            _Beat(node.op, node.size, later - node.serial) for node, later in zip(last, following, strict=True)
        )
        self._results = deque[weakref.ref[Node]]()
        #: While this node waits, nothing has read the loop.
        self._newest = weakref.ref(newest)
        #: The serial of the next result.
        self.due = serials[0] + period

    @staticmethod
    def of(steps: list[list[Node]], nodes: list[Node]) -> Cadence | None:
        """If the last two steps' results are evenly spaced. Their graph's `nodes` include what was made since."""
        if len(steps) < 2:
            return None
        period = steps[-1][0].serial - steps[-2][0].serial
        if [node.serial + period for node in steps[-2]] != [node.serial for node in steps[-1]]:
            return None
        cadence = Cadence(steps[-1], period, max(nodes, key=operator.attrgetter("serial")))
        later = {node.serial: node for node in nodes if node.serial >= cadence.due}
        while cadence.due in later:
            if not cadence.take(later[cadence.due]):
                return None
        return cadence

    def take(self, node: Node) -> bool:
        """Note the node that is `due`. False if the loop has changed."""
        op, size, gap = self._beats[0]
        if node.op != op or node.checks or node.size > 2 * size:  # a broadcast may be too large to store
            return False
        if (newest := self._newest()) is None or newest.op is STORED:  # other work may be in step with it by chance
            return False
        self._beats.rotate(-1)
        self._newest = weakref.ref(node)
        self._results.append(self._newest)
        self.due += gap
        return True

    def finished(self) -> list[Node]:
        """The results of the oldest step, once two more follow it: so a read still finds a loop, and cuts it alike."""
        count = len(self._beats)
        if len(self._results) < 3 * count:
            return []
        step = []
        for _ in range(count):
            if (node := self._results.popleft()()) is not None and node.op is not STORED:
                step.append(node)
        return step

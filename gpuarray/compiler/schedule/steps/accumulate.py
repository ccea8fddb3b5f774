"""Schedules the accumulating scatters: the fold by atomics, and the fold of ranges of rows."""

from dataclasses import dataclass

from gpuarray.compiler.kernels.accumulate import atomic, ranges
from gpuarray.compiler.kernels.launch import EVERYTHING, WORKGROUP_SIZE, Launch, Span, Step, grid
from gpuarray.compiler.kernels.workgroup import SHARED_BYTES
from gpuarray.compiler.schedule.groups import ANYWHERE, Group
from gpuarray.compiler.schedule.lowering import lower, spans
from gpuarray.compiler.schedule.steps.templates import Remembered
from gpuarray.compiler.schedule.steps.unrolling import fewest_lanes, lanes_for
from gpuarray.graph.node import ROUTINE, Node
from gpuarray.runtime.traits import Traits

#: The units of a thread that has private totals. They must outweigh clearing and reading those.
_FEWEST_UNITS, _MOST_UNITS = 4, 32
#: Threads take more units once each core has this many workgroups.
_WORKGROUPS_PER_CORE = 4
#: More than the usual workgroup memory leaves room for fewer workgroups, so it takes this many values for each total.
_CROWDED = 256
_MOST_PRIVATE_BYTES = 48 << 10
#: One for each thread of a subgroup. More would not shorten any queue.
_MAX_COPIES = 32
#: The widest load.
_UNIT_BYTES = 16


def fold_atomically(node: Node, feed: Group, traits: Traits) -> Step:
    """Plans a scatter that has a Fold, with the work that computes its operands."""
    (_, *operands), (op, columns) = node.inputs, node.detail
    expression, arguments = lower(feed, operands)
    arithmetic = atomic.Arithmetic(op, operands[1].dtype)
    size = node.nbytes // (4 * arithmetic.width)
    room = _private_bytes(node.nbytes, feed.size // size, traits)
    # With one lane, the atomics of a warp go to neighbouring words of a row.
    lanes = lanes_for(expression, traits) if columns == 1 else fewest_lanes(expression)
    tile, words = WORKGROUP_SIZE, {"count": feed.size, "size": size, **arguments.words}
    if room:
        units = feed.size // (lanes * WORKGROUP_SIZE * _WORKGROUPS_PER_CORE * traits.cores)
        tile *= min(max(units, _FEWEST_UNITS), _MOST_UNITS)
        words |= {"tile": tile, "copies": 1 << min(room // node.nbytes, _MAX_COPIES).bit_length() >> 1}
    # Rows spread their atomics, and in workgroup memory a float that many threads add to takes many attempts.
    schedule = atomic.FoldSchedule(lanes, room // 4, not (room or columns > 1 or arithmetic.is_float))
    kernel, each = atomic.render(traits, expression, arithmetic, schedule), tile * lanes
    launch, reads = Launch.of(kernel, words, grid(-(-feed.size // each))), [*arguments.reads, [ANYWHERE]]
    operations = (*expression.operations, f"scatter {op}")
    step = Step(kernel, arguments.nodes, [node], [launch], operations, overwrites=True)
    return step._replace(reach=lambda first, stop: spans(reads, first * each, stop * each))


def _private_bytes(nbytes: int, values_per_total: int, traits: Traits) -> int:
    """The workgroup memory for copies of the totals, or 0 if they do not fit."""
    if nbytes <= SHARED_BYTES:
        return SHARED_BYTES
    most = min(traits.shared_bytes, _MOST_PRIVATE_BYTES)
    return most if nbytes <= most and values_per_total >= _CROWDED else 0


@dataclass(frozen=True)
class FoldRanges(Remembered):
    """Plans `ranges.fold_ranges` of the inputs (initial, bounds, values, order, ordered keys)."""

    op: str

    def plan(self, node: Node, traits: Traits) -> list[Step]:
        initial, bounds, values, order, keys = node.inputs
        rows, width = order.size, values.size // order.size
        lanes = 1 if width * node.dtype.itemsize % _UNIT_BYTES else _UNIT_BYTES // node.dtype.itemsize
        columns, is_whole = width // lanes, initial.size == node.size
        words = {"rows": rows, "columns": columns, "initial_stride": columns * is_whole}
        steps, pyramid = [], values  # any buffer will do if there is no whole block
        if rows >= ranges.BLOCK:
            kernel, launches = ranges.build_level(traits, self.op, node.dtype, lanes), []
            for below in range((rows.bit_length() - 1) // ranges.BLOCK_BITS):
                results = (rows >> (below + 1) * ranges.BLOCK_BITS) * columns
                launches.append(Launch.of(kernel, words | {"below": below, "results": results}, _covering(results)))
            pyramid = Node(ROUTINE, node.dtype, rows // (ranges.BLOCK - 1) * width)
            steps.append(Step(kernel, [keys, values, order], [pyramid], launches, (f"{self.op} blocks",)))
        kernel, results = ranges.fold_ranges(traits, self.op, node.dtype, lanes), node.size // lanes
        launch = Launch.of(kernel, words | {"results": results}, _covering(results))
        last = Step(kernel, [initial, bounds, values, order, pyramid], [node], [launch], (f"{self.op} ranges",))

        def reach(first: int, stop: int) -> list[Span]:
            own = low, high = first * WORKGROUP_SIZE * lanes, stop * WORKGROUP_SIZE * lanes
            return [own if is_whole else EVERYTHING, (low // width, high // width + 2), *[EVERYTHING] * 3, own]

        return [*steps, last._replace(reach=reach)]


def _covering(threads: int) -> tuple[int, int]:
    return grid(-(-threads // WORKGROUP_SIZE))

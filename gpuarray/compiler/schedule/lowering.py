"""Splits a fused group into an Expression, which is compiled, and Arguments, which change from run to run.

Of a view, only its rank and its strides of 0 and 1 are compiled in, and for large work its alignment and which views
are its near neighbours. Scalars, lengths, offsets and other strides are parameters, so new ones compile nothing.
"""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpuarray.compiler.kernels.expression import (
    ANY_STRIDE,
    IN_PLACE,
    LOAD,
    VECTOR_BYTES,
    Expression,
    Instruction,
    PathForm,
)
from gpuarray.compiler.kernels.launch import EVERYTHING, ConstantWord, Span
from gpuarray.compiler.kernels.reduction.row_walk import LANES
from gpuarray.compiler.schedule.groups import ANYWHERE, Group, reads
from gpuarray.compiler.schedule.reduction import Reduction
from gpuarray.graph.layout import Layout, Path, Shape, plain
from gpuarray.graph.node import CONSTANT, INDEX, PRODUCT, REDUCE, SCAN, TABLE, VIEW, Node

#: Fewer elements would not repay the compilation of a kernel that knows their alignment.
LARGE = 1 << 22
#: Fewer indices would not repay a kernel that knows which of its loads are the components of one vector.
_MANY = 1 << 16
#: In elements. A large view that steps by this much is better copied, which can transpose.
CACHE_LINE = 16
#: Taps that share their loads are this many at least, and no farther apart than a unit. A thread holds all they span.
_FEWEST_TAPS, _MAX_WINDOW = 3, 48


class Arguments(NamedTuple):
    #: The stored nodes that the kernel binds.
    nodes: list[Node]
    #: For each of them, the paths it is read through.
    reads: list[list[Path]]
    #: The constants, lengths, offsets and strides, under the names of the parameters that an Evaluator declares.
    words: dict[str, Any]
    #: By their numbers in the expression.
    paths: list[tuple[Layout, ...]]
    #: The paths through which it reads the array that it writes.
    in_place: list[Path]


def spans(reads: Sequence[Sequence[Path]], start: int, stop: int) -> list[Span]:
    """For each array, the positions that its paths take the indices from `start` to `stop` to."""
    found = []
    for paths in reads:
        reached = [EVERYTHING if path is ANYWHERE else _span(path, start, stop) for path in paths]
        found.append((min(low for low, _ in reached), max(high for _, high in reached)))
    return found


def _span(path: Path, start: int, stop: int) -> Span:
    for layout in plain(path):
        start, stop = layout.reach(max(start, 0), max(min(stop, layout.size), 1))
    return start, stop


def lower(
    group: Group, results: list[Node], along: Reduction | None = None, prefix: str = ""
) -> tuple[Expression, Arguments]:
    """Describe how the members of `group` compute `results`, perhaps in the loop of a reduction.

    `prefix` starts the names of its parameters.
    """
    instructions: list[Instruction] = []
    numbers: dict[tuple[Node, Path], int] = {}
    bindings: dict[tuple[Node, bool], int] = {}
    paths: dict[tuple[Layout, ...], int] = {}
    arguments = Arguments([], [], {}, [], [])
    through: dict[int, Path] = {}  # for each load and index
    stack: list[tuple[Node, Path]] = [(node, ()) for node in reversed(results)]
    while stack:
        node, path = place = stack[-1]
        if place in numbers:
            stack.pop()
            continue
        if node not in group.members:
            binding = IN_PLACE if node is group.in_place else bindings.setdefault((node, not path), len(bindings))
            if binding == len(arguments.nodes):
                arguments.nodes.append(node)
                arguments.reads.append([])
            (arguments.in_place if binding == IN_PLACE else arguments.reads[binding]).append(path)
            instruction = Instruction(TABLE if path is ANYWHERE else LOAD, node.dtype, binding=binding)
        elif node.op in (REDUCE, PRODUCT, SCAN):
            instruction = Instruction(REDUCE, node.dtype, binding=group.reductions.index(node))
        elif node.op == INDEX:
            instruction = Instruction(INDEX, node.dtype)
        elif node.op == CONSTANT:
            for index in range(len(node.detail)):
                arguments.words[f"{prefix}scalar{len(instructions)}_{index}"] = ConstantWord(node, index)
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
        if instruction.op in (LOAD, INDEX) and path:
            through[len(instructions)] = path
        numbers[place] = len(instructions)
        instructions.append(instruction)
    widths = [_vector_width(*pair) if group.size >= _MANY else 1 for pair in zip(*arguments[:2], strict=True)]
    for number, path in through.items():
        read, layouts = instructions[number], plain(path)
        if read.op == LOAD and read.binding != IN_PLACE and widths[read.binding] > 1:
            read = read._replace(component=operator.index(layouts[0].offset % widths[read.binding]))
            layouts = (layouts[0]._replace(offset=layouts[0].offset - (read.component or 0)),)
        instructions[number] = read._replace(path=paths.setdefault(layouts, len(paths)))
    arguments.paths.extend(paths)
    frames: list[Shape] = []
    for first, *_ in paths:
        if (lengths := first.shape[1:]) not in frames:
            arguments.words.update({f"{prefix}shape{len(frames)}_length{n}": one for n, one in enumerate(lengths, 1)})
            frames.append(lengths)
    is_phased = along is None and any(frames) and group.size >= LARGE  # flat views gain too little
    forms = tuple(
        [_form(f"{prefix}view{n}", path, frames, along, is_phased, arguments.words) for n, path in enumerate(paths)]
    )
    if along is None and len(paths) >= _FEWEST_TAPS and group.size >= LARGE:
        loaded = {read.path for read in instructions if read.op == LOAD and read.binding != IN_PLACE}
        windows = _windows({n: path[0] for n, path in enumerate(paths) if n in loaded and len(path) == 1})
        forms = tuple([form._replace(window=windows.get(number)) for number, form in enumerate(forms)])
    ranks = tuple([len(shape) + 1 for shape in frames])
    return Expression(tuple(instructions), tuple([numbers[node, ()] for node in results]), forms, ranks), arguments


def written(expression: Expression, arguments: Arguments) -> Path:
    """Where a scatter writes, if the first result of the expression is its position."""
    positions = expression.instructions[expression.results[0]]
    return ANYWHERE if positions.op != INDEX else () if positions.path is None else arguments.paths[positions.path]


def _vector_width(node: Node, paths: list[Path]) -> int:
    """If the reads of an array are the components of whole aligned vectors, as of quaternions, their elements. Or 1."""
    width = VECTOR_BYTES // node.dtype.itemsize
    if not 1 < width <= min(LANES, len(paths)) or any(len(path) != 1 or path is ANYWHERE for path in paths):
        return 1
    layouts = [plain(path)[0] for path in paths]
    if any(stride % width for layout in layouts for stride in layout.strides):
        return 1
    firsts = [layout for layout in layouts if not layout.offset % width]
    is_whole = len(layouts) == width * len(firsts) and all(
        first._replace(offset=first.offset + number) in layouts for first in firsts for number in range(1, width)
    )
    return width if is_whole else 1


def _windows(layouts: dict[int, Layout]) -> dict[int, tuple[int, int]]:
    """See `PathForm.window`. The keys are the numbers of paths."""
    runs: list[list[int]] = []
    rows = [number for number, layout in layouts.items() if layout.strides[-1:] == (1,)]
    for number in sorted(rows, key=lambda number: layouts[number].offset):
        own = layouts[number]
        for run in runs:
            first, last = layouts[run[0]], layouts[run[-1]]
            if own[:2] == first[:2] and own.offset - last.offset <= LANES and own.offset - first.offset <= _MAX_WINDOW:
                run.append(number)
                break
        else:
            runs.append([number])
    return {
        number: (run[0], operator.index(layouts[number].offset - layouts[run[0]].offset))
        for run in runs
        if len(run) >= _FEWEST_TAPS
        for number in run
    }


def phase_of(layout: Layout) -> int | None:
    """See `PathForm.phase`. It is 0 for a layout that is not read in runs."""
    is_run = layout.strides[-1:] == (1,)
    if len(layout.shape) > 1 and any(number % LANES for number in (layout.shape[-1], *layout.strides[:-1] * is_run)):
        return None
    return int(layout.offset % LANES) if is_run else 0


def _form(
    name: str,
    path: tuple[Layout, ...],
    frames: list[Shape],
    along: Reduction | None,
    is_phased: bool,
    words: dict[str, Any],
) -> PathForm:
    """What is compiled in of a path. The rest is added to `words`."""

    def kind(parameter: str, stride: int) -> int:
        for known in (0, 1):
            if stride == known:
                return known
        words[parameter] = stride % 2**32
        return ANY_STRIDE

    first, *deeper = path
    words[f"{name}_offset"] = first.offset % 2**32
    kinds = [kind(f"{name}_stride{axis}", stride) for axis, stride in enumerate(first.strides)]
    for depth, (shape, strides, offset) in enumerate(deeper, 1):
        words[f"{name}_{depth}_offset"] = offset % 2**32
        for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
            words[f"{name}_{depth}_length{axis}"], words[f"{name}_{depth}_stride{axis}"] = (
                length % 2**32,
                stride % 2**32,
            )
    step = None if along is None or deeper else first.step(along.length, along.inner)
    step_kind = None if step is None else kind(f"{name}_step", step)
    ranks, phase = tuple([len(layout.shape) for layout in deeper]), phase_of(first) if is_phased else None
    return PathForm(frames.index(first.shape[1:]), tuple(kinds), ranks, step_kind, phase)

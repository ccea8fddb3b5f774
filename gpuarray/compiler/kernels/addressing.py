"""Traces the index arithmetic of an Expression's paths, and the loads that go through them.

A view is never copied: the kernel splits its index into coordinates, and multiplies those by the view's strides. The
divisions are slow, so they are done once for a unit, and in a loop along a row or down a column only before the loop.
A *source* is the number of an instruction that loads an element, or that gives the position itself.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from gpuarray.compiler.kernels.bindings import Buffer, InPlaceBuffer, ScatteredBuffer, Words
from gpuarray.compiler.kernels.expression import (
    ANY_STRIDE,
    IN_PLACE,
    LOAD,
    VECTOR_BYTES,
    Expression,
    Instruction,
    PathForm,
)
from gpuarray.compiler.wgsl.control import branch
from gpuarray.compiler.wgsl.interface import parameter
from gpuarray.compiler.wgsl.scalar import Value
from gpuarray.graph.node import INDEX, TABLE

#: For loads and indices, by the number of their instruction: the element of each lane.
Fetched: TypeAlias = dict[int, list[Words]]
#: 0 and 1 are compiled in, and any other stride is a parameter.
Stride: TypeAlias = Value | int


class _Layout(NamedTuple):
    """A Layout whose numbers are parameters. The outermost length is not needed."""

    inner_lengths: list[Value]
    offset: Value
    strides: Sequence[Stride]

    def position(self, coordinates: Sequence[Value]) -> Value:
        position = self.offset
        for coordinate, stride in zip(coordinates, self.strides, strict=False):
            position = _advanced(position, coordinate, stride)
        return position


def _advanced(position: Value, count: Value | int, stride: Stride) -> Value:
    if any(isinstance(factor, int) and not factor for factor in (count, stride)):
        return position
    return position + (count if isinstance(stride, int) else stride * count)


def coordinates_of(index: Value, inner_lengths: list[Value]) -> list[Value]:
    coordinates = []
    for length in reversed(inner_lengths):
        outer = index // length
        coordinates.append(index - outer * length)
        index = outer
    return [index, *reversed(coordinates)]


class Access(NamedTuple):
    """What is compiled in of how a reduction's units lie. The defaults assume nothing."""

    #: Every run of neighbouring elements starts a unit.
    is_aligned: bool = False
    #: The neighbouring columns of a unit are evenly spaced in every source.
    is_even: bool = False
    #: If rows are shorter than a unit, their length. The other lanes are not used.
    width: int | None = None


class Loader:
    """Declares the inputs of an expression, and the parameters of its paths under the names that `lower` gives."""

    def __init__(self, expression: Expression, lanes: int, slot: int, prefix: str) -> None:
        self._instructions, self._forms, self.lanes = expression.instructions, expression.paths, lanes
        self.access = Access()
        self._frames = [
            [parameter(f"{prefix}shape{number}_length{axis}") for axis in range(1, rank)]
            for number, rank in enumerate(expression.frames)
        ]
        self._paths: list[list[_Layout]] = []
        self._steps: list[Stride | None] = []
        for number, form in enumerate(self._forms):
            self._declare_path(f"{prefix}view{number}", form)
        reads = [read for read in self._instructions if read.op in (LOAD, TABLE) and read.binding != IN_PLACE]
        widths = {read.binding: lanes for read in reads if read.op == LOAD and self._is_contiguous(read)}
        widths |= {read.binding: VECTOR_BYTES // read.dtype.itemsize for read in reads if read.component is not None}
        self.inputs: dict[int, Buffer | InPlaceBuffer] = {
            binding: Buffer(f"{prefix}input{binding}", slot + binding, dtype, widths.get(binding, 1))
            for binding, dtype in {read.binding: read.dtype for read in reads}.items()
        }

    def read_in_place(self, output: ScatteredBuffer) -> None:
        self.inputs[IN_PLACE] = InPlaceBuffer(output, self.lanes)

    def _declare_path(self, name: str, form: PathForm) -> None:
        def stride(name: str, kind: int) -> Stride:
            return parameter(name) if kind == ANY_STRIDE else kind

        def layout(name: str, inner_lengths: list[Value], kinds: Iterable[int]) -> _Layout:
            offset = parameter(f"{name}_offset")
            return _Layout(inner_lengths, offset, [stride(f"{name}_stride{n}", kind) for n, kind in enumerate(kinds)])

        layouts = [layout(name, self._frames[form.frame], form.strides)]
        for depth, rank in enumerate(form.deeper, 1):
            lengths = [parameter(f"{name}_{depth}_length{axis}") for axis in range(1, rank)]
            layouts.append(layout(f"{name}_{depth}", lengths, [ANY_STRIDE] * rank))
        self._paths.append(layouts)
        self._steps.append(None if form.step is None else stride(f"{name}_step", form.step))

    def _is_contiguous(self, read: Instruction) -> bool:
        return read.path is None or (self._forms[read.path].strides[-1:] == (1,) and not self._forms[read.path].deeper)

    def locate(self, sources: Iterable[int], index: Value) -> dict[int, Value]:
        """The position that each source reads for one index."""
        return self._locate(sources, index, {})

    def _locate(self, sources: Iterable[int], index: Value, frames: dict[int, list[Value]]) -> dict[int, Value]:
        positions: dict[int | None, Value] = {None: index}
        for path in (self._instructions[source].path for source in sources):
            if path is not None and path not in positions:
                (first, *deeper), frame = self._paths[path], self._forms[path].frame
                if frame not in frames:
                    frames[frame] = coordinates_of(index, first.inner_lengths)
                positions[path] = first.position(frames[frame])
                for layout in deeper:
                    positions[path] = layout.position(coordinates_of(positions[path], layout.inner_lengths))
        return {source: positions[self._instructions[source].path] for source in sources}

    def last_stride(self, source: int) -> Stride:
        path = self._instructions[source].path
        return 1 if path is None else (self._paths[path][0].strides or [0])[-1]

    def one(self, source: int, position: Value) -> Words:
        read = self._instructions[source]
        if read.component is not None:  # the driver makes one load of those that are the same
            buffer = self.inputs[read.binding]
            return buffer.load_unit(position // buffer.lanes)[read.component]
        return [position] if read.op == INDEX else self.inputs[read.binding].load(position)

    def _run(self, source: int, start: Value, stride: Stride, phase: int | None = None) -> list[Words]:
        """The elements of lanes that are evenly spaced."""
        read = self._instructions[source]
        if isinstance(stride, int) and not stride:
            return [self.one(source, start)] * self.lanes
        if isinstance(stride, int) and read.op == LOAD and self.access.width is None:
            return self.inputs[read.binding].load_run(start, 0 if self.access.is_aligned else phase)
        return [self.one(source, _advanced(start, lane, stride)) for lane in range(self.lanes)]

    def fetch(self, sources: list[int], first: Value, unit: Value | None) -> Fetched:
        """`first` is the index of lane 0, and `unit` its place in dense inputs, or None if it may not start a unit."""
        fetched: Fetched = {}
        flat, nested, deep = [], [], []
        phases: dict[int, int | None] = {}
        for source in sources:
            read = self._instructions[source]
            if read.path is None and read.op == LOAD and unit is not None:
                fetched[source] = self.inputs[read.binding].load_unit(unit)
            elif read.path is None and unit is not None:
                # Spelled so that compilers see the alignment, and compute once what depends only on the upper bits.
                fetched[source] = [[first & -self.lanes | lane] for lane in range(self.lanes)]
            elif read.path is not None and (self._forms[read.path].deeper or self.lanes == 1):
                deep.append(source)
            elif read.path is not None and unit is not None and self._forms[read.path].phase is not None:
                phases[source] = self._forms[read.path].phase
            elif read.path is not None and len(self._forms[read.path].strides) > 1:
                nested.append(source)
            else:
                flat.append(source)
        even = [*flat, *phases]
        fetched.update(zip(even, self._runs(even, self.locate(even, first), phases), strict=True))
        fetched.update(zip(deep, self._one_by_one(deep, first), strict=True))
        if nested:
            frames: dict[int, list[Value]] = {}
            starts = self._locate(nested, first, frames)
            fits = [at[-1] + self.lanes <= self._frames[frame][-1] for frame, at in frames.items()]
            loaded = branch(_all(fits), lambda: self._runs(nested, starts, {}), lambda: self._one_by_one(nested, first))
            fetched.update(zip(nested, loaded, strict=True))
        return fetched

    def _runs(self, sources: list[int], starts: dict[int, Value], phases: dict[int, int | None]) -> list[list[Words]]:
        """The taps of a stencil along a row overlap, so they are cut from one longer run."""
        runs: Fetched = {}
        windows: dict[tuple[int, int], dict[int, int]] = {}
        for source in sources:
            read = self._instructions[source]
            window = None if read.path is None else self._forms[read.path].window
            if window is None or read.op != LOAD or read.binding == IN_PLACE:
                runs[source] = self._run(source, starts[source], self.last_stride(source), phases.get(source))
            else:
                windows.setdefault((read.binding, window[0]), {})[source] = window[1]
        for (binding, _), distances in windows.items():
            first, buffer = min(distances, key=distances.__getitem__), self.inputs[binding]
            assert isinstance(buffer, Buffer)
            elements = buffer.load_run(starts[first], phases.get(first), max(distances.values()) - distances[first])
            runs |= {source: elements[own - distances[first] :][: self.lanes] for source, own in distances.items()}
        return [runs[source] for source in sources]

    def _one_by_one(self, sources: list[int], first: Value) -> list[list[Words]]:
        lanes = [self.locate(sources, _advanced(first, lane, 1)) for lane in range(self.lanes if sources else 0)]
        return [[self.one(source, lane[source]) for lane in lanes] for source in sources]

    def _stepping(self, sources: list[int], dense_step: Stride) -> dict[int, Stride]:
        """The sources whose positions advance evenly along the reduced axis, so that a loop divides nothing."""
        paths = {source: self._instructions[source].path for source in sources}
        steps = {source: dense_step if path is None else self._steps[path] for source, path in paths.items()}
        return {source: step for source, step in steps.items() if step is not None}

    def along_row(self, sources: list[int], start: Value) -> Callable[[Value], Fetched]:
        """Prepares a loop along the row at index `start`. Gives a function of the offset of lane 0 in the row."""
        return self.along_row_from(self.locate(self._stepping(sources, 1), start))

    def along_row_from(self, starts: dict[int, Value]) -> Callable[[Value], Fetched]:
        """`along_row`, given the position at which the row starts in each source."""
        steps = self._stepping(list(starts), 1)
        fixed = {source: self._run(source, starts[source], 0) for source, step in steps.items() if _is_zero(step)}
        moving = {source: step for source, step in steps.items() if source not in fixed}
        return lambda offset: (
            fixed | {n: self._run(n, _advanced(starts[n], offset, step), step) for n, step in moving.items()}
        )

    def down_columns(self, sources: list[int], first: Value, inner: Value) -> Callable[[Value], Fetched]:
        """Prepares a loop down neighbouring columns, from index `first` on. Gives a function of the row."""
        steps = self._stepping(sources, inner)
        lanes = [self.locate(steps, _advanced(first, lane, 1)) for lane in range(self.lanes)]
        readers = {source: self._column_reader(source, [lane[source] for lane in lanes]) for source in steps}
        fixed = {source: readers[source](0) for source, step in steps.items() if _is_zero(step)}
        moving = {source: step for source, step in steps.items() if source not in fixed}
        return lambda row: (
            fixed | {n: readers[n](row if isinstance(step, int) else row * step) for n, step in moving.items()}
        )

    def _column_reader(self, source: int, positions: list[Value]) -> Callable[[Value | int], list[Words]]:
        stride = self.last_stride(source)

        def each(shift: Value | int) -> list[Words]:
            return [self.one(source, _advanced(position, shift, 1)) for position in positions]

        def run(shift: Value | int) -> list[Words]:
            return self._run(source, _advanced(positions[0], shift, 1), stride)

        read = self._instructions[source]
        if read.path is None or len(self._forms[read.path].strides) <= 1 or self.access.is_even:
            return run
        if not isinstance(stride, int) or read.op == INDEX:
            return each
        is_even = _all([position == positions[0] + lane * stride for lane, position in enumerate(positions) if lane])
        return lambda shift: branch(is_even, lambda: run(shift), lambda: each(shift))


def _is_zero(stride: Stride) -> bool:
    return isinstance(stride, int) and not stride


def _all(conditions: list[Value]) -> Value:
    return conditions[0] if len(conditions) == 1 else conditions[0] & _all(conditions[1:])

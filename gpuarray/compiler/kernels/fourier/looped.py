"""The kernel for any pass: one shader for each dtype, small enough to compile quickly even where float64 is emulated.

A workgroup keeps some lines and the roots of their length in its memory. In each stage a thread sums the terms of one
output, so the radix is a parameter too, and may be any modest prime.
"""

from gpuarray.compiler.kernels.bindings import Buffer
from gpuarray.compiler.kernels.fourier.butterflies import times, times_plus
from gpuarray.compiler.kernels.fourier.factors import prime_factors
from gpuarray.compiler.kernels.fourier.passes import Frame, Pass, as_complex, line_start
from gpuarray.compiler.kernels.launch import WORKGROUP_SIZE, Launch, entry_point, grid
from gpuarray.compiler.kernels.workgroup import SHARED_BYTES, Shared, barrier
from gpuarray.compiler.math.registry import Complex
from gpuarray.compiler.math.roots import root
from gpuarray.compiler.math.storage import encode
from gpuarray.compiler.wgsl.control import Variable, loop_range, loop_while, override
from gpuarray.compiler.wgsl.interface import parameter, renders
from gpuarray.compiler.wgsl.scalar import Value, constant, select, smaller
from gpuarray.compiler.wgsl.types import U32
from gpuarray.graph.dtypes import DType
from gpuarray.runtime.kernel import Kernel
from gpuarray.runtime.traits import Traits


def capacity(dtype: DType) -> int:
    """The elements of a tile. Workgroup memory holds two tiles and the roots."""
    return SHARED_BYTES // (4 * dtype.itemsize)


def plan(one: Pass, traits: Traits) -> tuple[Kernel, Launch]:
    primes = prime_factors(one.length)
    twos = primes.count(2)
    radices = int.from_bytes(bytes([4] * (twos // 2) + primes[twos - twos % 2 :]), "little")
    lines = capacity(one.dtype) // one.length
    words = one.words | one.circle_words("line", one.length)
    words |= {"tile_lines": lines, "late_radices": radices >> 32, "early_radices": radices % 2**32}
    kernel = _render(traits, one.dtype)
    return kernel, Launch.of(kernel, words, grid(-(-one.lines // lines)))


@renders
def _render(dtype: DType) -> None:
    _Kernel(dtype).trace()


class _Kernel:
    def __init__(self, dtype: DType) -> None:
        self.dtype, self.frame, self.capacity = dtype, Frame(dtype), capacity(dtype)
        self.frame.declare_circle("line")
        #: The radices are a byte each, the first lowest.
        self.tile_lines, *self.radices = map(parameter, ("tile_lines", "late_radices", "early_radices"))
        self.input, self.output = Buffer("input", 1, dtype, 1), Buffer("output", 2, dtype, 1, writable=True)
        self.tiles, self.roots = Shared("tiles", dtype, 2 * self.capacity), Shared("roots", dtype, self.capacity)

    def trace(self) -> None:
        frame = self.frame
        with entry_point() as (workgroup, self.thread):
            circle = frame.circle("line")
            self.length, self.first = circle.points, workgroup * self.tile_lines
            self.lines = smaller(frame.lines - smaller(self.first, frame.lines), self.tile_lines)
            self.size = self.lines * self.length
            with loop_range(self.thread, self.length, WORKGROUP_SIZE) as power:
                self.roots[power] = root(circle, power)
            self._load()
            barrier()
            self._store(self._stages())

    def _place(self, number: Value, stride: Value) -> tuple[Value, Value]:
        """A line of the tile and an element of it, such that neighbouring threads touch neighbouring addresses."""
        is_along = stride == 1
        row = select(is_along, self.length, self.lines)
        slow, fast = number // row, number % row
        return select(is_along, slow, fast), select(is_along, fast, slow)

    def _load(self) -> None:
        frame, stride = self.frame, self.frame.read_stride
        with loop_range(self.thread, self.size, WORKGROUP_SIZE) as number:
            line, at = self._place(number, stride)
            position = line_start(self.first + line, stride, self.length) + at * stride
            value = frame.oriented(as_complex(self.input.element(position)))
            power = frame.twist_step(self.first + line) * at
            twisted = override(power != 0, value, lambda: times(value, root(frame.circle("twist"), power)))
            self.tiles[line * self.length + at] = twisted

    def _stages(self) -> Value:
        """Transform the lines, from one tile to the other and back. Gives the start of the last one."""
        late, early, done, source = map(Variable, (*self.radices, constant(1, U32), constant(0, U32)))
        with loop_while(lambda: done.get() < self.length):
            radix, target = early.get() & 0xFF, self.capacity - source.get()
            with loop_range(self.thread, self.size, WORKGROUP_SIZE) as number:
                self.tiles[target + number] = self._output(source.get(), number, done.get(), radix)
            barrier()
            early.set(early.get() >> 8 | late.get() << 24)
            late.set(late.get() >> 8)
            done.set(done.get() * radix)
            source.set(target)
        return source.get()

    def _output(self, tile: Value, number: Value, done: Value, radix: Value) -> Complex:
        length, joined = self.length, done * radix
        at = number % length
        frequency, spacing = at % joined, length // radix
        first = tile + number - at + at // joined * done + frequency % done
        step, power = frequency * (length // joined), Variable(constant(0, U32))
        real, imag = map(Variable, as_complex(self.tiles[first]))
        with loop_range(first + spacing, first + length, spacing) as term:
            raised = power.get() + step
            power.set(select(raised < length, raised, raised - length))
            factor = as_complex(self.roots[power.get()])
            total = times_plus(as_complex(self.tiles[term]), factor, Complex(real.get(), imag.get()))
            real.set(total.real)
            imag.set(total.imag)
        return Complex(real.get(), imag.get())

    def _store(self, tile: Value) -> None:
        frame, stride = self.frame, self.frame.write_stride
        with loop_range(self.thread, self.size, WORKGROUP_SIZE) as number:
            line, at = self._place(number, stride)
            value = frame.scaled(frame.oriented(as_complex(self.tiles[tile + line * self.length + at])))
            position = line_start(self.first + line, stride, self.length) + at * stride
            self.output.store_unit(position, [encode(value, self.dtype)])

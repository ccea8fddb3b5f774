"""How the threads of the unrolled kernel share a tile of lines. The formulas take traced values and NumPy's alike."""

import functools
from typing import Any, NamedTuple

import numpy as np

from gpuarray.compiler.routines.fourier.factors import even_factors, small_primes
from gpuarray.compiler.workgroup import SHARED_BYTES
from gpuarray.graph.dtypes import DType

LARGEST_PRIME = 13
#: Memory moves in pieces of this many bytes.
SECTOR = 32
_BANKS = 32

#: Lines of a tile, and elements of them.
Places = list[tuple[Any, Any]]

TUNE = {"bytes": 128, "threads": 256, "run": 32, "passes": 64, "half": 128, "single": 32}


def capacity(dtype: DType) -> int:
    """The elements of a tile. They live in registers; workgroup memory need hold only their real or imaginary parts."""
    return 2 * SHARED_BYTES // dtype.itemsize


class Stage(NamedTuple):
    """Butterflies of one radix. A radix of 1 only moves elements."""

    lines: int
    length: int
    radix: int
    #: The product of the earlier radices.
    done: int
    #: Neighbouring threads take neighbouring butterflies of one line, and not the same one of neighbouring lines.
    along: bool

    @property
    def spacing(self) -> int:
        """The number of butterflies in a line, and the distance between the inputs of one."""
        return self.length // self.radix

    @property
    def butterflies(self) -> int:
        return self.lines * self.spacing

    def locate(self, number: Any) -> tuple[Any, Any]:
        """The line of a butterfly, and its first input."""
        if self.along:
            return number // self.spacing, number % self.spacing
        return number % self.lines, number // self.lines

    def inputs(self, line: Any, first: Any) -> Places:
        return [(line, first + at * self.spacing) for at in range(self.radix)]

    def outputs(self, line: Any, first: Any) -> Places:
        start = first + first // self.done * (self.done * (self.radix - 1))
        return [(line, start + at * self.done) for at in range(self.radix)]


@functools.lru_cache(maxsize=256)
def stages(dtype: DType, length: int, reads_along: bool, writes_along: bool) -> tuple[int, list[Stage]]:
    """The first stage reads memory, and the last writes it."""
    primes = small_primes(length, LARGEST_PRIME)
    assert primes is not None
    held = TUNE["bytes"] // dtype.itemsize
    threads = TUNE["threads"]
    radices = even_factors(primes, held)
    size = min(
        capacity(dtype), held * threads, *[threads * radix * max(held * 5 // 4 // radix, 1) for radix in radices]
    )
    lines = max(size // length, 1)
    if not (reads_along and writes_along):
        lines = max(lines - lines % (4 if lines > 4 else 2), 2)
    threads = (
        min(threads, max(32, 1 << (lines * length // held - 1).bit_length()))
        if lines * length <= held * threads
        else 256
    )
    # Where the butterflies of a line would not fill a sector, the tile passes through workgroup memory as it lies.
    before, after = (
        [1] * (along and length // radix * dtype.itemsize < TUNE["run"])
        for along, radix in ((reads_along, radices[0]), (writes_along, radices[-1]))
    )
    radices = before + radices + after
    result, done = [], 1
    for number, radix in enumerate(radices):
        along = reads_along if number == 0 else writes_along if number == len(radices) - 1 else reads_along
        result.append(Stage(lines, length, radix, done, along))
        done *= radix
    return threads, result


class Arrangement(NamedTuple):
    """Where the elements of a tile lie in workgroup memory."""

    line_stride: int
    element_stride: int
    #: The bits of an index from this one up also pick its bank; 0 if none do.
    shift: int

    def position(self, line: Any, at: Any) -> Any:
        plain = line * self.line_stride + at * self.element_stride
        return plain ^ (plain >> self.shift & _BANKS - 1) if self.shift else plain

    def conflicts(self, places: Places) -> int:
        return sum(int(np.bincount(self.position(*place) % _BANKS).max()) for place in places)


def arrange(writer: Stage, reader: Stage | None) -> Arrangement:
    """The arrangement in which neighbouring threads least often wait for one bank."""
    numbers = np.arange(_BANKS)
    written = writer.outputs(*writer.locate(numbers))
    read = written if reader is None else reader.inputs(*reader.locate(numbers))
    choices = [
        Arrangement(*strides, shift) for shift in range(10) for strides in ((writer.length, 1), (1, writer.lines))
    ]
    return min(
        choices, key=lambda choice: choice.conflicts(written) / len(written) + choice.conflicts(read) / len(read)
    )

"""The running totals of a reduction, in a thread's registers."""

from gpuarray.compiler import math
from gpuarray.compiler.kernels.bindings import Words
from gpuarray.compiler.math.ieee import flushes
from gpuarray.compiler.math.registry import Element
from gpuarray.compiler.math.storage import decode, decode_real, encode, register_type
from gpuarray.compiler.wgsl.control import Variable, leaves, replace_leaves
from gpuarray.compiler.wgsl.scalar import Value, bitcast, select
from gpuarray.graph.dtypes import KIND, DType, uint32, uint64


class Fold:
    """A binary primitive on totals.

    The extremes of floats are those of integer keys, which takes a third of the instructions. The keys order as the
    floats do, but are rotated so that every NaN wraps around to the winning end.
    """

    def __init__(self, primitive: str, dtype: DType, identity: Words) -> None:
        self.primitive, self._identity = primitive, identity
        self._format = register_type(dtype).format if KIND[dtype] == "f" and primitive.endswith("imum") else None
        self.dtype: DType = dtype if self._format is None else uint32 if dtype.itemsize == 4 else uint64

    @property
    def word_count(self) -> int:
        return len(self._identity)

    @property
    def commutes(self) -> bool:
        """Whether the order of two operands can never change a bit."""
        return self.primitive == "add" or KIND[self.dtype] in "iu"

    def identity(self) -> Words:
        return self.entered(self._identity)

    def entered(self, term: Words) -> Words:
        if self._format is None:
            return term
        code = decode_real(term, self.dtype)
        return encode((code ^ (_spread_sign(code) | self._format.sign_mask)) + self._rotation(), self.dtype)

    def finished(self, total: Words) -> Words:
        if self.primitive == "add" and KIND[self.dtype] in "fc":
            sums = decode(total, self.dtype)
            if flushes(leaves(sums)[0].type):  # that may leave -0, or not, by the order of the terms
                return encode(self.combine(sums, decode(self._identity, self.dtype)), self.dtype)
        if self._format is None:
            return total
        key = decode_real(total, self.dtype) - self._rotation()
        return encode(key ^ (_spread_sign(~key) | self._format.sign_mask), self.dtype)

    def _rotation(self) -> int:
        assert self._format is not None
        return self._format.fraction_mask * (1 if self.primitive == "minimum" else -1)

    def combine(self, a: Element, b: Element) -> Element:
        if self.primitive != "add":
            return math.apply(self.primitive, [a, b], self.dtype, self.dtype)
        total: Element = replace_leaves(a, (x + y for x, y in zip(leaves(a), leaves(b), strict=True)))  # may flush
        return total


def _spread_sign(code: Value) -> Value:
    return bitcast(bitcast(code, code.type.signed) >> (code.type.bits - 1), code.type)


class Total:
    def __init__(self, fold: Fold, initial: Element | None = None) -> None:
        self._fold, self._neutral = fold, fold.identity()
        self._initial = decode(self._neutral, fold.dtype) if initial is None else initial
        self._parts = [Variable(part) for part in leaves(self._initial)]

    def get(self) -> Element:
        element: Element = replace_leaves(self._initial, (part.get() for part in self._parts))
        return element

    def set(self, element: Element) -> None:
        for part, value in zip(self._parts, leaves(element), strict=True):
            part.set(value)

    def reset(self) -> None:
        self.set(self._initial)

    def words(self) -> Words:
        return encode(self.get(), self._fold.dtype)

    def join(self, other: Words) -> None:
        self.set(self._fold.combine(self.get(), decode(other, self._fold.dtype)))

    def add(self, term: Words, condition: Value | None = None) -> None:
        words = self._fold.entered(term)
        self.join(
            words if condition is None else [select(condition, *two) for two in zip(words, self._neutral, strict=True)]
        )

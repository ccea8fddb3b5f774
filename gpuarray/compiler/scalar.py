"""Scalar values that write WGSL as Python computes with them.

These are the hardware's operations. Integers wrap. Every float operation rounds as written, but may flush
subnormal operands and results; `math.ieee` builds IEEE arithmetic on top. A Python number takes the type of
the value it meets. Where the device lacks a 64-bit type, its values are pairs of words, and its operations are calls
into library.wgsl and doubles.wgsl.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from gpuarray.compiler.shader import current, note_redo
from gpuarray.compiler.types import BOOL, F32, F64, I32, U32, U64, Type

Operand: TypeAlias = "Value | float"


class Value:
    """An immutable value in a register."""

    def __init__(self, type: Type, code: str, *, literal: float | None = None) -> None:
        self.type = type
        self.code = code
        self.literal = literal
        #: True for a float that has no barrier behind it yet; `kept` adds one.
        self.loose = False
        #: If finite and not zero, the value is at least 2**floor and a multiple of 2**grain.
        self.floor = self.grain = -math.inf
        #: For a float just rounded to a narrow dtype, its code there: storing it then converts nothing.
        self.stored: dict[object, Value] = {}
        self._checked_floor: int | None = None

    def require_floor(self, exponent: int) -> None:
        """In a quick function: ask for a redo unless the value is zero or at least 2**exponent."""
        if self.floor < exponent and not current().is_pair(self.type):
            note_redo()
            if self.literal is not None:
                current().body.add("redo = true;")
                return
            current().include(f"tiny_{self.type.name}")
            self._checked_floor = exponent
            self.assume_floor(exponent)

    def assume_floor(self, exponent: float) -> Value:
        self.floor = max(self.floor, exponent)
        self.grain = max(self.grain, exponent - self.type.format.fraction_bits)
        return self

    def lines(self) -> list[str]:
        """The check behind the value's definition: one, however many operations asked."""
        if self._checked_floor is None:
            return []
        limit = constant(self.type.format.power_of_two(self._checked_floor), self.type.unsigned)
        return [f"redo |= tiny_{self.type.name}({self.kept}, {limit.code});"]

    @property
    def kept(self) -> str:
        return _keep(self.type, self.code) if self.loose else self.code

    def like(self, operand: Operand) -> Value:
        """`operand` as a value of this one's type."""
        if not isinstance(operand, Value):
            return constant(operand, self.type)
        assert operand.type == self.type, f"mixed {self.type.name} with {operand.type.name}"
        return operand

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth at compile time: use select or branch")

    def __add__(self, other: Operand) -> Value:
        return _arithmetic("+", self, self.like(other))

    def __radd__(self, other: float) -> Value:
        return self + other

    def __sub__(self, other: Operand) -> Value:
        return _arithmetic("-", self, self.like(other))

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Value:
        return _arithmetic("*", self, self.like(other))

    def __rmul__(self, other: float) -> Value:
        return self * other

    def __truediv__(self, other: Operand) -> Value:
        """Floats only: within 2.5 ULP for divisors between 2**-126 and 2**126."""
        assert self.type.kind == "f"
        return _arithmetic("/", self, self.like(other))

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __floordiv__(self, other: Operand) -> Value:
        """Unsigned only, as drivers disagree on signed division. Dividing by zero gives any value."""
        assert self.type.kind == "u"
        return _arithmetic("/", self, self.like(other))

    def __mod__(self, other: Operand) -> Value:
        return self - self // other * other

    def __neg__(self) -> Value:
        if self.type.kind != "f":
            return 0 - self
        if current().is_pair(self.type):
            return _call(self.type, "double_negate", self)
        return define(self.type, f"-({self.kept})")

    def __abs__(self) -> Value:
        return builtin("abs", self, loose=False) if self.type.kind == "f" else select(self < 0, -self, self)

    def __and__(self, other: Operand) -> Value:
        return define(self.type, f"{self.code} & {self.like(other).code}")

    def __or__(self, other: Operand) -> Value:
        return define(self.type, f"{self.code} | {self.like(other).code}")

    def __xor__(self, other: Operand) -> Value:
        return define(self.type, f"{self.code} {'!=' if self.type == BOOL else '^'} {self.like(other).code}")

    def __invert__(self) -> Value:
        return define(self.type, f"{'!' if self.type == BOOL else '~'}{self.code}")

    def __lshift__(self, count: Operand) -> Value:
        """`count` is a u32 below the type's width."""
        return _shift(self, "<<", count, "pair_shift_left")

    def __rshift__(self, count: Operand) -> Value:
        return _shift(self, ">>", count, f"pair_shift_right_{self.type.name}")

    def __lt__(self, other: Operand) -> Value:
        return _compare("<", self, self.like(other))

    def __le__(self, other: Operand) -> Value:
        return _compare("<=", self, self.like(other))

    def __gt__(self, other: Operand) -> Value:
        return self.like(other) < self

    def __ge__(self, other: Operand) -> Value:
        return self.like(other) <= self

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return _compare("==", self, self.like(other))

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return ~(self == other)

    __hash__ = object.__hash__


def adopt(type: Type, code: str) -> Value:
    """Wrap a name that is in scope from this point on."""
    value = Value(type, code)
    if type.kind == "f":
        current().body.add(value)
    return value


def define(type: Type, expression: str, *, loose: bool = False) -> Value:
    """Bind a WGSL expression to a new name."""
    body = current().body
    name = body.fresh_name()
    body.add(f"let {name} = {expression};")
    value = adopt(type, name)
    value.loose = loose
    return value


def constant(number: float, type: Type) -> Value:
    """`number` rounded or wrapped to `type`."""
    if type == BOOL:
        return Value(type, "true" if number else "false", literal=number)
    if type.kind == "f":
        return _float_constant(number, type)
    code = int(number) % (1 << type.bits)
    if current().is_pair(type):
        text = _pair_literal(code)
    elif type.kind == "i" and code >> (type.bits - 1):
        text = (
            f"{type.name}({code + 1 - (1 << type.bits)} - 1)"
            if code << 1 == 1 << 64
            else f"{type.name}({code - (1 << type.bits)})"
        )
    else:
        text = f"{code if code < 4096 else hex(code)}{'l' if type.bits == 64 else ''}{type.kind}"
    return Value(type, text, literal=number)


def _pair_literal(code: int) -> str:
    return f"vec2u({code & 0xFFFFFFFF:#x}u, {code >> 32:#x}u)"


def _float_constant(number: float, type: Type) -> Value:
    rounded = np.float32(number) if type == F32 else np.float64(number)
    code, format = int.from_bytes(rounded.tobytes(), "little"), type.format
    if current().is_pair(type):
        text = _pair_literal(code)
    elif code and code & format.exponent_mask in (0, format.exponent_mask):
        # WGSL has no literal for infinity or NaN, and compilers may lose -0 and subnormals.
        text = f"bitcast<{type.name}>({constant(code, type.unsigned).code} | {type.unsigned.name}(zero))"
    else:
        text = f"{rounded!s}{'f' if type == F32 else 'lf'}"
    value = Value(type, f"({text})" if text.startswith("-") else text, literal=number)
    return value.assume_floor(math.frexp(rounded)[1] - 1 if rounded and math.isfinite(rounded) else format.bias)


def _keep(type: Type, expression: str) -> str:
    shader = current()
    if shader.relaxed or shader.is_pair(type):
        return f"({expression})"
    return f"{shader.include(f'keep_{type.name}')}({expression})"


def hidden_zero(type: Type) -> Value:
    """An unsigned 0 that the shader compiler cannot see."""
    return convert(Value(U32, "zero"), type)


def disguised(x: Value) -> Value:
    """A float that no compiler can tell is `x`. They fold `x - x` to 0 and `x <= x` to true, forgetting NaN."""
    if current().is_pair(x.type):
        return x
    return bitcast(bitcast(x, x.type.unsigned) + hidden_zero(x.type.unsigned), x.type)


def is_software(type: Type) -> bool:
    """Whether `type` is an emulated float. Its operations are long, but IEEE's as they stand."""
    return type.kind == "f" and current().is_pair(type)


_LONG = {f"double_{name}" for name in ("add", "subtract", "multiply", "divide", "fma", "sqrt", "inverseSqrt")}


def _call(type: Type, function: str, *arguments: Value) -> Value:
    current().body.software_operations += function in _LONG
    return define(type, f"{current().include(function)}({', '.join(argument.kept for argument in arguments)})")


_NAMES = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "<": "less", "<=": "less_equal", "==": "equal"}


def _arithmetic(symbol: str, a: Value, b: Value) -> Value:
    if current().is_pair(a.type):
        if a.type.kind == "f":
            return _call(a.type, f"double_{_NAMES[symbol]}", a, b)
        if symbol == "*" and b.literal is not None and b.literal > 0 and int(b.literal).bit_count() == 1:
            return a << int(b.literal).bit_length() - 1
        return _call(a.type, f"pair_{_NAMES[symbol]}", a, b)
    if a.literal is not None and b.literal is not None:
        a = define(a.type, a.code)  # overflow in a constant expression would be a compile error
    expression = f"{a.kept} {symbol} {b.kept}"
    return define(a.type, _keep(a.type, expression) if a.type.kind == "f" else expression)


def _shift(value: Value, symbol: str, count: Operand, pair_function: str) -> Value:
    if not isinstance(count, Value):
        if count == 0:
            return value
        count = constant(count, U32)
    assert count.type == U32
    if current().is_pair(value.type):
        return _call(value.type, pair_function, value, count)
    return define(value.type, f"{value.code} {symbol} {count.code}")


def _compare(symbol: str, a: Value, b: Value) -> Value:
    if a.type.kind == "f":
        if current().is_pair(a.type):
            return _call(BOOL, f"double_{_NAMES[symbol]}", a, b)
        # Seeing a literal, a compiler may turn `0 < abs(x)` into `x != 0`, which is true for NaN.
        if b.literal is not None:
            b = disguised(b)
        elif a.literal is not None or symbol != "<":
            a = disguised(a)
        return define(BOOL, _keep(BOOL, f"({a.kept}) {symbol} ({b.kept})"))
    if not current().is_pair(a.type):
        return define(BOOL, f"({a.code} {symbol} {b.code})")
    if symbol == "==":
        return define(BOOL, f"all({a.code} == {b.code})")
    less = f"pair_less_{a.type.name}"
    return _call(BOOL, less, a, b) if symbol == "<" else ~_call(BOOL, less, b, a)


def _unify(*operands: Operand) -> list[Value]:
    typed = next(operand for operand in operands if isinstance(operand, Value))
    return [typed.like(operand) for operand in operands]


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """One of two values, bit for bit. At least one must be a Value."""
    yes, no = _unify(if_true, if_false)
    result = define(yes.type, f"select({no.code}, {yes.code}, {condition.code})", loose=yes.loose or no.loose)
    result.floor, result.grain = min(yes.floor, no.floor), min(yes.grain, no.grain)
    return result


def smaller(first: Operand, second: Operand) -> Value:
    """The minimum of integers, or of floats that are not NaN."""
    a, b = _unify(first, second)
    return select(a < b, a, b) if current().is_pair(a.type) else define(a.type, f"min({a.kept}, {b.kept})")


def larger(first: Operand, second: Operand) -> Value:
    """The maximum of integers, or of floats that are not NaN."""
    a, b = _unify(first, second)
    return select(a < b, b, a) if current().is_pair(a.type) else define(a.type, f"max({a.kept}, {b.kept})")


def has_fused_fma(type: Type) -> bool:
    return type.bits in current().traits.fused_fma or current().is_pair(type)


def fma(first: Operand, second: Operand, third: Operand) -> Value:
    """`first * second + third`, rounded once if `has_fused_fma` and twice otherwise."""
    a, b, c = _unify(first, second, third)
    if not has_fused_fma(a.type):
        return a * b + c
    result = multiply_add(a, b, c)
    # Compilers leave chains of fma alone, so a barrier is needed only where the chain ends.
    result.loose = True
    return result


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c` in the quickest way, for sums of products: it has no barrier, and may round once or twice."""
    if a.type.kind != "f":
        return a * b + c
    if current().is_pair(a.type):
        return _call(a.type, "double_fma", a, b, c)
    return define(a.type, f"fma({a.code}, {b.code}, {c.code})")


def builtin(name: str, x: Value, *, loose: bool = True) -> Value:
    """A unary WGSL function of a float: `abs`, `floor`, `ceil`, `trunc`, `round`, `sqrt` or `inverseSqrt`."""
    if current().is_pair(x.type):
        return _call(x.type, f"double_{name}", x)
    return define(x.type, f"{name}({x.kept})", loose=loose)


def bitcast(value: Value, type: Type) -> Value:
    """The same bits as another type of the same width."""
    assert value.type.bits == type.bits
    if value.type == type:
        return value
    from_pair, to_pair = current().is_pair(value.type), current().is_pair(type)
    if from_pair and to_pair:
        return Value(type, value.code)
    if from_pair:
        return bitcast(join_words(*words(value)), type)
    if to_pair:
        return define(type, "vec2u({}, {})".format(*(word.code for word in words(value))))
    return define(type, f"bitcast<{type.name}>({value.kept})")


def convert(value: Value, type: Type) -> Value:
    """The same number as another type. Integers wrap; a float must fit the integer that it becomes.

    Floats convert to and from 32-bit integers only. `math.casts` has the conversions that are exact everywhere.
    """
    source = value.type
    if source == type:
        return value
    if source == BOOL:
        return select(value, constant(1, type), 0)
    if F64 in (source, type) and current().is_pair(F64):
        return _call(type, f"double_from_{source.name}" if type == F64 else f"double_to_{type.name}", value)
    if "f" in (source.kind, type.kind):
        return define(type, f"{type.name}({value.kept})", loose=type.kind == "f")
    if source.bits == type.bits:
        return bitcast(value, type)
    if type.bits == 32:
        return bitcast(words(value)[0], type)
    low = bitcast(value, U32)
    return bitcast(join_words(low, bitcast(value >> 31, U32) if source == I32 else low.like(0)), type)


def words(value: Value) -> tuple[Value, Value]:
    """The low and high u32 of a 64-bit value."""
    if current().is_pair(value.type):
        return define(U32, f"{value.code}.x"), define(U32, f"{value.code}.y")
    whole = bitcast(value, U64)
    whole = define(U64, whole.code) if whole.literal is not None else whole
    return define(U32, f"u32({whole.code})"), define(U32, f"u32({whole.code} >> 32u)")


def join_words(low: Value, high: Value) -> Value:
    """The u64 made of two u32."""
    if current().is_pair(U64):
        return define(U64, f"vec2u({low.code}, {high.code})")
    return define(U64, f"u64({low.code}) | (u64({high.code}) << 32u)")


def leading_zeros(value: Value) -> Value:
    """Of an unsigned integer, as a u32."""
    if value.type == U32:
        return define(U32, f"countLeadingZeros({value.code})")
    low, high = words(value)
    return select(high == 0, leading_zeros(low) + 32, leading_zeros(high))

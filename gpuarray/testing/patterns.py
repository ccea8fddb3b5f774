"""Kinds of step that build what a rule of fusion looks for, which single steps would seldom do by chance."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpuarray.testing.builder import LARGE, SMALL, Builder
from gpuarray.testing.keys import basic_key, box_key, slice_of
from gpuarray.testing.oracle.dtypes import BOOL, KIND, Array
from gpuarray.testing.values import awkward_array, one_in

#: Of a grid with enough points for the compiler to take their components apart.
_SIDE = 66


def combine(b: Builder, left: str, right: str) -> str:
    """A cheap operation, and so one that any size allows."""
    kind = KIND[b.hosts[left].dtype]
    names = ("logical_xor",) if kind == "b" else ("add", "subtract", "multiply")[: 2 if kind == "c" else 3]
    return b.define(f"xp.{b.rng.choice(names)}({left}, {right})")


@contextmanager
def _temporaries(b: Builder) -> Iterator[None]:
    """No later step reads what the block defines, but for the last."""
    kept = len(b.pool)
    yield
    del b.pool[kept:-1]


def _resume(b: Builder, x: str) -> None:
    b.pool.append(b.pool.pop(b.pool.index(x)))


def _scan_between(b: Builder, x: str, host: Array) -> None:
    if KIND[host.dtype] != "b" and host.ndim and 0 < host.size <= SMALL // 4:
        with _temporaries(b):
            terms = combine(b, x, b.operand_for(host.dtype, host.shape))
            totals = b.define(f"xp.cumulative_sum({terms}, axis={b.rng.randrange(host.ndim)})")
            combine(b, totals, b.operand_for(b.hosts[totals].dtype, host.shape))


def _siblings(b: Builder, x: str, host: Array) -> None:
    """Reductions along one axis, which share a pass."""
    if KIND[host.dtype] in "iuf" and host.ndim and 0 < host.size <= SMALL:
        axis = b.rng.randrange(host.ndim)
        with _temporaries(b):
            result = b.define(f"xp.sum({x}, axis={axis}, dtype=xp.{host.dtype})")
            for _ in range(b.rng.randint(1, 4)):
                terms = combine(b, x, x) if one_in(b.rng, 2) else x
                result = combine(b, result, b.define(f"xp.{b.rng.choice(('max', 'min'))}({terms}, axis={axis})"))


def _centred(b: Builder, x: str, host: Array) -> None:
    """A statistic of rows that goes into a second one, and is used again after that, as in a log-sum-exp."""
    if KIND[host.dtype] in "iuf" and host.ndim and 0 < host.size <= SMALL:
        kept, first = len(b.pool), b.define(f"xp.max({x}, axis=-1, keepdims=True)")
        first = combine(b, first, b.scalar_for(host.dtype)) if one_in(b.rng, 2) else first
        second = b.define(f"xp.min({combine(b, x, first)}, axis=-1, keepdims=True)")
        result = combine(b, first, second)
        b.pool[kept:] = [*[first] * one_in(b.rng, 2), result]


def _repeated(b: Builder, x: str, host: Array) -> None:
    """A large, cheap value that several kernels read. Each may compute it, or if it is a result, the first store it."""
    if KIND[host.dtype] in "iuf":
        kept, side = len(b.pool), 2 * _SIDE
        table = combine(b, b.input(host.dtype, (side, 1)), b.input(host.dtype, (side,)))
        table = combine(b, combine(b, table, table), b.operand_for(host.dtype, (side,)))
        top = b.define(f"xp.max({table}, axis={b.rng.choice((0, 1, None))}, keepdims=True)")
        centred = combine(b, combine(b, table, top), b.define(f"{table}[::-1]"))
        result = b.define(f"xp.min({centred}, axis={b.rng.randrange(2)})")
        b.pool[kept:] = [*[name for name in (table, centred) if one_in(b.rng, 2)], result]


def _pairs(b: Builder, x: str, host: Array) -> None:
    """A reduction of the few coordinates of each pair of points, and then one over the pairs."""
    if KIND[host.dtype] in "iuf":
        rng, axis = b.rng, b.rng.choice((0, 2, 2))
        shapes, length = [[rng.randint(64, 67), 1], [rng.randint(64, 67)]], rng.randint(2, 8 if axis else 4)
        first, second = ([*shape, length] if axis else [length, *[1] * (2 - len(shape)), *shape] for shape in shapes)
        with _temporaries(b):
            terms = combine(b, b.input(host.dtype, tuple(first)), b.input(host.dtype, tuple(second)))
            name = rng.choice(("sum", "max", "min"))
            each = b.define(f"xp.{name}({terms}, axis={axis}{f', dtype=xp.{host.dtype}' * (name == 'sum')})")
            b.define(f"xp.{rng.choice(('max', 'min', 'argmin'))}({each}, axis={rng.randrange(2)})")


def _components(b: Builder, x: str, host: Array) -> None:
    """Work on many points, which picks, stacks, reduces and broadcasts their few components."""
    rng, count, axis = b.rng, b.rng.choice((2, 3, 3, 4, 6)), b.rng.randrange(3)
    shape = [rng.randint(_SIDE, _SIDE + 4), rng.randint(_SIDE, _SIDE + 4)]
    shape.insert(axis, count)
    across, before = rng.choice([other for other in range(3) if other != axis]), ":, " * axis
    kept, recent = len(b.pool), [b.input(host.dtype, tuple(shape)) for _ in range(2)]

    def picked(source: str) -> str:
        number = rng.randrange(count)
        return b.define(f"{source}[{before}{number} : {number + 1}]")

    def trimmed(source: str, key: str) -> str:
        return b.define(f"{source}[{':, ' * across}{key}]")

    for _ in range(rng.randint(2, 5)):
        one, other, kind = recent[-1], rng.choice(recent), rng.randrange(6)
        if kind == 0:
            wide = rng.randint(1, count - 1)
            pieces = [combine(b, picked(one), picked(other)) for _ in range(count - wide)]
            pieces.insert(rng.randint(0, len(pieces)), b.define(f"{combine(b, one, other)}[{before}:{wide}]"))
            new = b.define(f"xp.concat([{', '.join(pieces)}], axis={axis})")
        elif kind == 1 and KIND[host.dtype] in "iuf":
            name = rng.choice(("sum", "max", "min"))
            options = f", dtype=xp.{host.dtype}" * (name == "sum")
            new = combine(b, other, b.define(f"xp.{name}({one}, axis={axis}, keepdims=True{options})"))
        elif kind == 2:
            new = combine(b, _rolled(b, one), other)
        elif kind == 3:
            inside = combine(b, trimmed(one, "2:"), trimmed(other, ":-2"))
            new = b.define(f"xp.concat([{trimmed(inside, ':1')}, {inside}, {trimmed(one, '-1:')}], axis={across})")
        elif kind == 4:
            new = combine(b, one, other)
            b.add(f"{new}[{':, ' * across}1:] = {combine(b, trimmed(new, ':-1'), trimmed(one, '1:'))}")
        else:
            new = combine(b, other, picked(combine(b, one, one)))
        recent.append(new)
    b.pool[kept:] = [*[name for name in recent[2:-1] if one_in(rng, 4)], recent[-1]]


def _edges(b: Builder, x: str, host: Array) -> None:
    """Writes in a row that do not read the array. They may overlap, or cover it."""
    if not (host.flags.writeable and host.ndim and host.size):
        return
    rng, kept, axis = b.rng, len(b.pool), b.rng.randrange(host.ndim)
    lines = rng.sample(range(host.shape[axis]), min(host.shape[axis], 7))
    for line in lines:
        counts = [rng.choice((1, length, length, (length + 1) // 2)) for length in host.shape]
        key = ", ".join(map(slice_of, [rng] * host.ndim, host.shape, counts))
        if not one_in(rng, 3):
            key = f"{':, ' * axis}{line}"
        shape = eval(f"x[{key}]", {"x": host}).shape
        b.add(f"{x}[{key}] = {b.scalar_for(host.dtype) if one_in(rng, 2) else b.input(host.dtype, shape)}")
    del b.pool[kept:]
    _resume(b, x)


def _streaming(b: Builder, x: str, host: Array) -> None:
    """Joins many pieces, which may be rolled, as a lattice's are."""
    rng, count = b.rng, b.rng.randint(5, 9)
    if host.ndim and 0 < host.size * count <= LARGE:
        with _temporaries(b):
            pieces = [rng.choice((x, _rolled(b, x), combine(b, x, x))) if one_in(rng, 2) else x for _ in range(count)]
            b.define(f"xp.concat([{', '.join(pieces)}], axis={rng.randrange(host.ndim)})")


def _rolled(b: Builder, x: str) -> str:
    rank = b.hosts[x].ndim
    axes = b.rng.sample(range(rank), b.rng.randint(1, rank))
    return b.define(f"xp.roll({x}, {tuple(b.rng.randint(-9, 9) for _ in axes)}, axis={tuple(axes)})")


def _rolls(b: Builder, x: str, host: Array) -> None:
    with _temporaries(b):
        if host.ndim and one_in(b.rng, 2):
            x = b.define(f"{x}[{basic_key(b.rng, host.shape)}]")
        for _ in range(b.rng.randint(1, 3) if b.hosts[x].ndim else 0):
            x = _rolled(b, x)


def _taps(b: Builder, x: str, host: Array) -> None:
    """A stencil, perhaps over a constant margin."""
    if not (host.ndim and 0 < host.size <= LARGE // 4):
        return
    rng, counts = b.rng, [length - b.rng.randint(0, length // 2) for length in host.shape]
    with _temporaries(b):
        if host.ndim < 3 and one_in(rng, 2):
            x, counts = b.define(f"xp.pad({x}, 1)"), list(host.shape)
        shape = b.hosts[x].shape
        rows = box_key(rng, shape[:-1], counts[:-1]) or "..."
        along_a_row = [f"{rows}, {box_key(rng, shape[-1:], counts[-1:])}" for _ in range(rng.randint(1, 6))]
        result = b.define(f"{x}[{box_key(rng, shape, counts)}]")
        for key in along_a_row:
            result = combine(b, result, b.define(f"{x}[{key}]"))


def _masked_update(b: Builder, x: str, host: Array) -> None:
    """`x[mask] = f(x[mask])`, for a mask of elements or of rows."""
    if host.flags.writeable and host.ndim and host.size:
        kept, rank = len(b.pool), b.rng.randint(1, host.ndim)
        key = b.constant(awkward_array(b.rng, BOOL, host.shape[:rank]))
        if rank < host.ndim and one_in(b.rng, 2):
            key += f", {b.rng.randrange(host.shape[rank])}"
        selected = b.define(f"{x}[{key}]")
        b.add(f"{x}[{key}] = {combine(b, selected, selected)}")
        if not one_in(b.rng, 4):  # or they are results too, and the mask is counted
            del b.pool[kept:]
        _resume(b, x)


def _counts(b: Builder, x: str, host: Array) -> None:
    """Counts computed keys, and looks each up by an index that needs no check."""
    if KIND[host.dtype] in "iuf" and 0 < host.size <= LARGE:
        bins = b.rng.choice((1, 7, 300, 5000))
        with _temporaries(b):
            whole = b.define(f"xp.astype({x}, xp.int32)")
            keys = b.define(b.rng.choice((f"xp.remainder({whole}, {bins})", f"xp.clip({whole}, 0, {bins - 1})")))
            counts = b.define(f"xp.bincount(xp.reshape({keys}, -1), minlength={bins})")
            shifted = b.define(f"xp.subtract({keys}, {b.rng.randint(0, bins)})")
            b.define(f"{counts}[{shifted}]")


PATTERNS: dict[Callable[[Builder, str, Array], None], int] = {
    **dict.fromkeys((_scan_between, _siblings, _centred, _pairs, _components, _repeated), 1),
    **dict.fromkeys((_edges, _streaming, _rolls, _taps, _masked_update, _counts), 1),
}

"""The shortcuts that save Python's time give what the general path gives. Nothing here runs a kernel."""

import contextlib
import itertools
import pickle

import numpy as np
import pytest

import gpuarray as xp
from gpuarray.compiler.schedule.structure import Structure, describe
from gpuarray.core import overwriting
from gpuarray.core.primitive import bind, interpreting
from gpuarray.graph.node import CONSTANT, STORED, WRITE, Node, stored_words


class Identity:
    def __init__(self):
        self.seen = []

    def process(self, primitive, arguments):
        self.seen.append(primitive.name)
        return bind(primitive, *arguments)


PROGRAMS = {
    "arrays": lambda m, v, i: m * m - m / m,
    "scalars": lambda m, v, i: (2 - m) * 0.5 + 0 - -0.0,
    "broadcasts": lambda m, v, i: (v - m) * (m + v) + m[:, :1] * v[::-1],
    "views": lambda m, v, i: m[1:, ::2] + m[:-1, 1::2] * m.T[None, ::-2, 0] + m[..., -1][1:, None],
    "elements": lambda m, v, i: m[1, 2] * v[-1] + v,
    "unary": lambda m, v, i: xp.exp(-abs(m[1:])) + xp.sqrt(v) ** 2,
    "comparisons": lambda m, v, i: (m > v) & (m != 1) | (m >= 2),
    "mixed": lambda m, v, i: (i[:, None] == xp.astype(i, xp.int64)) * v + i / 2,
    "where": lambda m, v, i: xp.where(m < 1, m, 2) + xp.where(m < 2, 0.5, m) + xp.where(m < 3, m[::-1], m),
    "reductions": lambda m, v, i: xp.sum(m, axis=0) + xp.mean(m, axis=-1, keepdims=True) * xp.max(m[1:]),
    "positions": lambda m, v, i: xp.argmin(m, axis=1),
    "clip": lambda m, v, i: xp.clip(m, 0, None) + xp.clip(m, -1.5, 2),
    "integer clip": lambda m, v, i: xp.clip(i, -1, 2) + xp.clip(i, None, 2**40),
    "lookups": lambda m, v, i: v[i] + m[1][i] + m[:, 2][i] + m[i, i],
    "products": lambda m, v, i: (m.T @ m) @ v + m[0] @ v + v[::-1] @ m[1],
    "checked": lambda m, v, i: xp.sum(xp.exp(v[i + 1][::-1]) * v + m, axis=1),
}


def operands():
    hosts = np.ones((3, 4), np.float32), np.ones(4, np.float32), np.ones(4, np.int32)
    return [xp.asarray(host) for host in hosts]


def spelled(node):
    """All that a node says, but what depends on when it was made."""
    if node.op is CONSTANT:
        return node.dtype, node.detail
    assert all(hasattr(node, slot) for slot in Node.__slots__)
    assert all(source.serial < node.serial <= source.last_reader for source in node.inputs)
    assert all(source.depth < node.depth for source in node.inputs)
    inputs = [spelled(source) for source in node.inputs]
    return node.op, node.dtype, node.size, node.detail, node.fast, node.history, len(node.checks), inputs


@pytest.mark.parametrize("mode", [contextlib.nullcontext, xp.fast_math])
@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_a_shortcut_builds_the_graph_that_the_primitives_do(program, mode):
    identity, arrays = Identity(), operands()
    with mode():
        quick = program(*arrays)
        with interpreting(identity):
            general = program(*arrays)
    assert identity.seen
    assert (quick.shape, quick.dtype, quick._flags) == (general.shape, general.dtype, general._flags)
    assert spelled(quick._read()) == spelled(general._read())


def test_a_cached_scalar_has_its_own_bits():
    zeros = [complex(real, imaginary) for real in (0.0, -0.0) for imaginary in (0.0, -0.0)]
    cases = {"c8": [*zeros, 0.0, -0.0, 2j, 1e300j, np.complex64(-2j)], "f2": [np.float16(-0.0), 0.0, np.float16(0.1)]}
    for dtype, numbers in {**cases, "u8": [np.uint64(2**64 - 1)], "i1": [np.int8(-3)]}.items():
        x = xp.zeros(2, dtype)
        for number in numbers * 2:
            with np.errstate(over="ignore"):
                assert (x - number)._node.inputs[1].detail == stored_words(np.array(number, dtype))


def test_an_output_that_needs_no_conversion_takes_the_same_graph():
    m, v, _ = operands()
    quick, general = m * 2, m * 2
    part = quick[1:]
    assert xp.add(m[:2], v, part) is part
    xp.add(m[:2], v, out=general[1:], where=True)
    assert spelled(quick._read()) == spelled(general._read())


def test_a_matcher_agrees_with_a_walk():
    m, other = operands()[0], operands()[0]
    kept = m * 3

    def shared():
        part = m * 3
        return part + part

    programs = [
        *(lambda: m * 2 + other * 3, lambda: m * 2 + m * 3, lambda: m * 3 + kept, shared, lambda: kept + kept),
        *(lambda: m[::-1] * 2 + m * 3, lambda: m[:, ::-1] * 2 + m * 3, lambda: m * 2 - other * 3),
    ]
    for first, second in itertools.product(programs, repeat=2):
        key, (nodes, _) = describe([first()._node])
        structure, roots = Structure(nodes, 1), [second()._node]
        del nodes
        found = structure.matcher()(roots)
        held, numbers = (found[0], found[1][1]) if found else (None, None)
        del found
        own_key, graph = describe(roots)
        assert (held, numbers) == ((structure.held(graph[0]), graph[1]) if own_key == key else (None, None))
        del graph


def test_a_proof_agrees_with_a_walk_on_whether_a_write_frees_its_base():
    def write(kept, other_base=False):
        """The nodes that are named in `kept` stay alive."""
        base, other = (Node(STORED, xp.float32, 8) for _ in range(2))
        left = Node("negative", xp.float32, 8, (other if other_base else base,))
        values = Node("add", xp.float32, 8, (Node("multiply", xp.float32, 8, (left, left)), other))
        named = {"base": base, "other": other, "left": left, "values": values, "edges": left.inputs}
        return Node(WRITE, xp.float32, 8, (base, values)), [named[name] for name in kept]

    proof = overwriting._proof(write([])[0])
    for kept, dies in ([], True), (["other"], True), *[([name], False) for name in ("base", "left", "values", "edges")]:
        node, _ = write(kept)
        assert proof(node) is overwriting._dies_with(node, True) is dies
    node, _ = write(["base"], other_base=True)
    assert not proof(node)


def test_an_unpickled_array_gets_the_dtype_that_the_shortcuts_know():
    assert xp.asarray(pickle.loads(pickle.dumps(np.ones(3, np.float32)))).dtype is xp.float32

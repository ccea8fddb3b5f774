"""Writes, views, lazy results, reads and dropped references, in any order, behave as in eager NumPy."""

import gc

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from support import assert_same, each_dtype

import gpuarray as xp

#: From 2**14 elements on, a write takes over the buffer unless something still needs the old values.
SIZES = st.sampled_from([2**14 + 6, 30, 6])
PICKS = st.integers(0, 7)
NUMBERS = st.integers(1, 100)
PLACES = st.integers(0, 2**15)
STEPS = st.sampled_from([1, -1, 2])
COUNTS = st.sampled_from([1, 3, 2**13, 2**15])


def window(length, place, count, step):
    """A slice of `count` elements, or as many as fit."""
    count = min(count, (length + 1) // 2 if step == 2 else length)
    start = place % (length - (count - 1) * abs(step))
    chosen = range(start, start + count * abs(step), abs(step))[:: -1 if step < 0 else 1]
    return slice(chosen.start, chosen.stop if chosen.stop >= 0 else None, chosen.step)


class Arrays(RuleBasedStateMachine):
    """Each rule does the same to a GPUArray and to its NumPy twin. Only `read` and the end force values."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype
        # Not a Bundle, which would keep dropped arrays alive.
        self.twins = []

    def pick(self, number):
        return self.twins[-1 - number % len(self.twins)]

    def derive(self, number, function):
        device, host = self.pick(number)
        self.twins.append((function(xp, device), function(np, host)))

    @initialize(size=SIZES, seed=NUMBERS)
    def start(self, size, seed):
        self.upload(size, seed)

    @rule(size=SIZES, seed=NUMBERS)
    def upload(self, size, seed):
        host = np.random.default_rng(seed).integers(0, 100, size).astype(self.dtype)
        self.twins.append((xp.asarray(host), host))

    @rule(x=PICKS, place=PLACES, count=COUNTS, step=STEPS)
    def view(self, x, place, count, step):
        self.derive(x, lambda m, a: a[window(len(a), place, count, step)])

    @rule(x=PICKS)
    def transposed_view(self, x):
        self.derive(x, lambda m, a: m.reshape(a, (-1, 2)).T if a.ndim == 1 and a.size % 2 == 0 else a[...])

    @rule(x=PICKS, place=PLACES, count=COUNTS, number=NUMBERS)
    def lazy_result(self, x, place, count, number):
        self.derive(x, lambda m, a: a[window(len(a), place, count, 1)] + number)

    @rule(x=PICKS)
    def copy(self, x):
        self.derive(x, lambda m, a: m.asarray(a, copy=True))

    @rule(x=PICKS)
    def lazy_reduction(self, x):
        self.derive(x, lambda m, a: m.max(a, keepdims=True))

    @rule(x=PICKS, places=st.lists(PLACES, min_size=1, max_size=3))
    def gather(self, x, places):
        self.derive(x, lambda m, a: a[[place % len(a) for place in places]])

    @rule(x=PICKS, place=PLACES, count=COUNTS, step=STEPS, number=NUMBERS)
    def fill(self, x, place, count, step, number):
        for a in self.pick(x):
            a[window(len(a), place, count, step)] = number

    @rule(x=PICKS, y=PICKS, places=st.tuples(PLACES, PLACES), count=COUNTS, step=STEPS)
    def assign(self, x, y, places, count, step):
        """The source may overlap the target."""
        if self.pick(x)[1].shape[1:] != self.pick(y)[1].shape[1:]:
            y = x
        for target, source in zip(self.pick(x), self.pick(y), strict=True):
            part = source[window(len(source), places[0], min(count, len(target)), step)]
            # NumPy misreads some overlaps of unequal strides.
            target[window(len(target), places[1], len(part), 1)] = part.copy() if type(part) is np.ndarray else part

    @rule(x=PICKS, place=PLACES, count=COUNTS, number=NUMBERS)
    def add_in_place(self, x, place, count, number):
        for a in self.pick(x):
            a[window(len(a), place, count, 1)] += number

    @rule(x=PICKS, number=NUMBERS)
    def write_through_a_mask(self, x, number):
        for a in self.pick(x):
            a[a > number] = number // 2

    @rule(x=PICKS, places=st.lists(PLACES, min_size=1, max_size=3), number=NUMBERS)
    def scatter(self, x, places, number):
        for a in self.pick(x):
            a[[place % len(a) for place in places]] = number

    @rule(x=PICKS)
    def read(self, x):
        assert_same(*self.pick(x))

    @rule(picks=st.lists(PICKS, min_size=1, max_size=2))
    def evaluate(self, picks):
        xp.evaluate(*[self.pick(x)[0] for x in picks])

    @rule(x=PICKS, collect=st.booleans())
    def drop(self, x, collect):
        if len(self.twins) > 1:
            del self.twins[-1 - x % len(self.twins)]
        if collect:
            gc.collect(0)

    def teardown(self):
        while self.twins:
            assert_same(*self.twins.pop())


@each_dtype([xp.float32, xp.uint8])
def test_interleavings(dtype):
    run_state_machine_as_test(lambda: Arrays(dtype), settings=settings(stateful_step_count=20))

"""Timing a product's rivals, and the cache of winners. The times are made up, since only the choice is under test."""

import dataclasses
import json

import numpy as np
import pytest
from support import assert_same, counting, new_device

import gpuarray as xp
from gpuarray.compiler.kernels.product.kernel import Tile
from gpuarray.compiler.schedule import product as products
from gpuarray.compiler.schedule.cache import plan
from gpuarray.compiler.schedule.rivals import ProductRivals
from gpuarray.runtime import tuning
from gpuarray.runtime.choices import Choices, cache_folder

A, B = np.random.default_rng(0).standard_normal((2, 2, 64, 70), np.float32)
OWN, RIVAL = Tile(64, 64, 4, 4, 16), Tile(32, 32, 4, 4, 16)
NAME = "32x32 in 4x4"


class Bench:
    """A device that races two tiles at the third run of a product. The kernel's own is the slower."""

    def __init__(self, monkeypatch):
        self.device, self.dispatched, self.raced, self.seconds = new_device(), [], 0, {256: 2.0, 64: 1.0}
        engine = self.device._engine
        engine.traits = engine.traits._replace(cores=1)
        tuner = engine.batch.choose.__self__
        seconds, race = tuner._seconds, tuner._race

        def timed(calls, *buffers):
            measured = seconds(calls, *buffers)
            assert measured.shape == (tuning._ROUNDS, 2) and (measured > 0).all()
            return np.broadcast_to([self.seconds[threads_of(call[0])] for call in calls], measured.shape)

        def counted(*given):
            self.raced += 1
            return race(*given)

        def choose(*given):
            call = tuner.choose(*given)
            self.dispatched.append(threads_of(call[0]))
            return call

        monkeypatch.setattr(tuner, "_seconds", timed)
        monkeypatch.setattr(tuner, "_race", counted)
        engine.batch.choose = choose
        self.x, self.y = xp.asarray(A, device=self.device), xp.asarray(B, device=self.device)

    def results(self, count, function=lambda x, y, scale: x @ y.mT * scale):
        got = [np.asarray(function(self.x, self.y, 2.0**turn)) / 2.0**turn for turn in range(1, count + 1)]
        np.testing.assert_allclose(got[0], A @ B.mT, atol=1e-4)
        for one in got:
            assert_same(one, got[0])


def threads_of(kernel):
    return int(kernel.source.partition("@workgroup_size(")[2].partition(")")[0])


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("GPUARRAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GPUARRAY_TUNE", raising=False)
    monkeypatch.setattr(tuning, "_RUNS_BEFORE", 2)
    monkeypatch.setattr(tuning, "_WORK_BEFORE", 1)
    return tmp_path / "cache"


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setattr(products, "_SMALL", 0)
    monkeypatch.setattr(products, "_WORD_TILES", {OWN: 1.0, RIVAL: 1.7})
    monkeypatch.setattr(products, "_ROOMY_WORD_TILES", {})
    return Bench(monkeypatch)


def kept(folder):
    (path,) = folder.iterdir()
    return list(json.loads(path.read_text("utf-8")).values())


def test_the_winner_takes_over_and_is_remembered(bench, folder, monkeypatch):
    with counting() as change:
        bench.results(5)
    assert (bench.dispatched, bench.raced, change.dispatches) == ([256, 256, 64, 64, 64], 1, 5)
    assert kept(folder) == [NAME]
    later = Bench(monkeypatch)
    with counting() as change:
        later.results(4)
    assert (later.dispatched, later.raced, change.compilations) == ([64] * 4, 0, 1)


def test_jit_replays_are_tuned_and_profiles_count_no_race(bench):
    with xp.profile() as profile:
        bench.results(4)
    assert len(profile.runs) == 4 and not bench.raced
    compiled = xp.jit(lambda x, y: x @ y.mT)
    bench.results(5, lambda x, y, scale: np.asarray(compiled(x, y)) * scale)
    assert bench.dispatched[-1] == 64


def test_little_work_starts_no_race(bench, folder, monkeypatch):
    monkeypatch.setattr(tuning, "_WORK_BEFORE", 100 * A.size * 64)
    bench.results(5)
    assert not bench.raced and not folder.exists()


@pytest.mark.parametrize("fault", ["barely quicker", "writes nothing", "other bits", "does not compile"])
def test_a_rival_that_is_not_plainly_better_loses(bench, folder, monkeypatch, fault):
    changes = {
        "writes nothing": (">= params.workgroups", ">= 0u"),
        "other bits": ("= fma(", "= 1.0000001f * fma("),
        "does not compile": ("fn main", "fn fn"),
    }
    named = ProductRivals.named

    def faulty(*given):
        rival = named(*given)[NAME]
        source = rival.kernel().source.replace(*changes[fault])
        return {NAME: rival._replace(kernel=lambda: dataclasses.replace(rival.kernel(), source=source))}

    if fault in changes:
        monkeypatch.setattr(ProductRivals, "named", faulty)
    else:
        bench.seconds[64] = 1.99
    bench.results(4)
    assert (bench.dispatched, bench.raced, kept(folder)) == ([256] * 4, 1, ["own"])


def test_a_remembered_name_that_is_no_rival_is_raced_again(bench, folder, monkeypatch):
    bench.results(3)
    (path,) = folder.iterdir()
    path.write_text(path.read_text("utf-8").replace(NAME, "9x9"), "utf-8")
    later = Bench(monkeypatch)
    later.results(3)
    assert later.dispatched == [256, 256, 64] and kept(folder) == [NAME]


@pytest.mark.parametrize("damage", [b"", b'{"a": "b', b"\xff\x00\xfe", b"[1]", b'{"a": ["b"]}', b"[" * 9999], ids=len)
def test_a_damaged_cache_is_replaced(folder, damage):
    Choices({}).keep("a", "b")
    next(folder.iterdir()).write_bytes(damage)
    choices = Choices({})
    assert choices.get("a") is None
    choices.keep("c", "d")
    assert kept(folder) == ["d"]


def test_a_cache_that_cannot_be_written_is_harmless(folder):
    folder.write_bytes(b"a file in the folder's place")
    choices = Choices({})
    choices.keep("a", "b")
    assert choices.get("a") == "b" and Choices({}).get("a") is None


def test_each_driver_has_its_own_choices_and_processes_share_them():
    first, second = Choices({"driver": 1}), Choices({"driver": 1})
    assert second.get("a") is None
    first.keep("a", "b")
    second.keep("c", "d")
    assert [Choices({"driver": 1}).get(key) for key in "ac"] == ["b", "d"]
    assert Choices({"driver": 2}).get("a") is None


def test_the_settings(monkeypatch, tmp_path):
    monkeypatch.delenv("GPUARRAY_CACHE")
    for variable in ("XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert cache_folder() == tmp_path / "gpuarray"
    monkeypatch.setenv("GPUARRAY_TUNE", "0")
    assert new_device()._engine.batch.choose is None


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_every_rival_gives_the_same_bits(request, monkeypatch, dtype):
    monkeypatch.setattr(products, "_SMALL", 0)
    monkeypatch.setattr(products, "_SLICED_WORK", 0)
    rng, device = np.random.default_rng(0), new_device()
    x, y = (xp.asarray(rng.standard_normal(shape).astype(dtype), device=device) for shape in ((120, 1043), (1043, 125)))
    engine, product = device._engine, x @ y
    step = plan([product._node], engine.traits)[0]
    arguments = dict(zip(step.kernel.parameters, step.launches[0].words, strict=True))
    rivals = list(step.kernel.rivals.named(arguments).values())
    assert rivals and arguments["parts"] > 1
    wanted = np.asarray(product)
    for rival in rivals if request.config.getoption("sweep") else rivals[-1:]:
        engine.batch.choose = lambda *_, rival=rival: tuning._call(rival, arguments)
        assert_same(x @ y, wanted)

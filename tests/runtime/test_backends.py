"""Choosing the back end, and the path through wgpu-py's public API, which serves Dawn and an unknown wgpu."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, new_device

import gpuarray as xp
from gpuarray.runtime import backend, native
from gpuarray.runtime.queue import Queue

on_wgpu = pytest.mark.skipif(backend.name() != "wgpu", reason="Dawn has no other path")


def last_error(code, name):
    options = {"cwd": Path(xp.__file__).parent.parent, "env": os.environ | {"GPUARRAY_BACKEND": name}, "timeout": 120}
    command = [sys.executable, "-c", f"import sys, gpuarray as xp\n{code}"]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options).stderr.splitlines()[-1]


def test_an_unknown_back_end_is_named():
    assert last_error("xp.zeros(1)", "metal").startswith("RuntimeError: GPUARRAY_BACKEND='metal' names no back end")


def test_without_dawn_the_error_says_what_to_install():
    error = last_error("sys.modules['wgpudawn'] = None; xp.zeros(1)", "dawn")
    assert error.startswith("RuntimeError") and "pip install '.[dawn]'" in error


def test_the_device_is_of_the_back_end_that_was_asked_for():
    device, is_dawn = xp.asarray(0).device, os.environ.get("GPUARRAY_BACKEND") == "dawn"
    assert ("Dawn" in str(device)) == is_dawn
    assert type(device._engine._queue) is (Queue if is_dawn else native.NativeQueue)


@on_wgpu
def test_a_missing_entry_point_is_noticed(monkeypatch):
    class Changed:
        def __getattr__(self, name, lib=native.lib):
            return getattr(lib, name.replace("wgpuDevicePoll", "gone"))

    monkeypatch.setattr(native, "lib", Changed())
    assert native.changes() == ["it has no wgpuDevicePoll"]


@pytest.fixture(scope="module")
def public():
    """A device that uses the public API."""
    device = new_device()
    if backend.name() == "wgpu":
        with pytest.MonkeyPatch.context() as patch, pytest.warns(RuntimeWarning, match="calls will be slower"):
            patch.setattr(backend.library(), "version_info", (99, 0, 0))
            assert type(device._engine._queue) is Queue
    return device


@pytest.mark.parametrize("size", [7, (1 << 20) + 3])
def test_the_public_path_transfers_computes_and_copies(public, size):
    host = np.random.default_rng(0).integers(0, 100, size, np.uint8)
    x = xp.asarray(host, device=public)
    earlier = xp.asarray(x, copy=True)
    x[2] = 200
    with xp.profile() as profile:
        assert_same(x + 1, np.where(np.arange(size) == 2, 200, host).astype(np.uint8) + 1)
    assert_same(earlier[1:], host[1:])
    assert profile.runs and all(run.seconds > 0 for run in profile.runs)


@pytest.mark.parametrize("is_before", [True, False])
def test_ctrl_c_in_a_public_submission_neither_drops_nor_repeats_it(public, monkeypatch, is_before):
    x, queue = xp.asarray(np.zeros(5, np.int32), device=public), public._engine._device.queue
    x[1] += 1
    xp.evaluate(x)
    submit = queue.submit

    def interrupted(buffers):
        if is_before:
            signal.raise_signal(signal.SIGINT)
        submit(buffers)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(queue, "submit", interrupted)
            xp.synchronize()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert_same(x, np.int32([0, 1, 0, 0, 0]))


@pytest.mark.skipif(backend.name() != "wgpu", reason="Dawn has a header of its own")
@pytest.mark.parametrize("name", ["WGPUBindGroupEntry[]", "struct WGPUBufferImpl * *", "uint32_t[1]", "WGPUBool *"])
def test_a_short_look_up_finds_the_type_that_a_full_one_does(name):
    from wgpu.backends.wgpu_native._ffi import ffi

    xp.ones(1)
    parser = ffi._parser
    assert "parse_type" in vars(parser) and parser.parse_type(name) == type(parser).parse_type(parser, name)

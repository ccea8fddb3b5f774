"""Choosing and opening a device, and the commands. Each case needs a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import gpuarray as xp


def python(*arguments, **environment):
    options = {"cwd": Path(xp.__file__).parent.parent, "env": os.environ | environment, "timeout": 300}
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False, **options)


def run(code, **environment):
    return python("-c", f"import gpuarray as xp\n{code}", **environment)


def test_import_opens_no_device():
    result = run("import sys, threading; xp.stats(); print(threading.active_count(), 'hypothesis' in sys.modules)")
    assert result.stdout.split() == ["1", "False"]


def test_a_device_is_chosen_by_index_or_name():
    for wanted in ("0", str(xp.asarray(0).device)[1:5].upper()):
        assert run("print(int(xp.asarray([1])[0] + 1))", GPUARRAY_DEVICE=wanted).stdout == "2\n"
    assert "matches no adapter. There are: 0: " in run("xp.zeros(1)", GPUARRAY_DEVICE="no such card").stderr


def test_without_an_adapter_the_error_says_what_to_install():
    result = run("import wgpu; wgpu.gpu.enumerate_adapters_sync = list; xp.zeros(1)")
    assert "RuntimeError" in result.stderr and "mesa-vulkan-drivers" in result.stderr


def test_the_portable_profile_emulates_float64():
    code = "x = xp.asarray([0.1], dtype=xp.float64) * 3\n"
    code += "source = xp.explain(x).kernels[0].source\nprint(float(x[0]), 'f64' in source)"
    assert run(code, GPUARRAY_PORTABLE="1").stdout == "0.30000000000000004 False\n"


def test_an_opengl_too_old_to_compute_is_not_listed():
    code = "for device in xp.__array_namespace_info__().devices(): print(int(xp.ones(1, device=device)[0] + 1))"
    result = run(code, MESA_GL_VERSION_OVERRIDE="3.3", MESA_GLSL_VERSION_OVERRIDE="330", GPUARRAY_DEVICE="")
    assert set(result.stdout.split()) == {"2"} and not result.returncode, result.stderr


def test_use_after_fork_raises_and_the_parent_goes_on():
    code = "import os\nx = xp.asarray([1])\nif os.fork(): print(os.waitstatus_to_exitcode(os.wait()[1]))\n"
    result = run(code + "print(int(x[0] + 1))")
    assert "RuntimeError" in result.stderr and "spawn" in result.stderr
    assert result.stdout.split() == ["1", "2"]


def test_demo():
    result = python("-m", "gpuarray", "demo")
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(part in result.stdout for part in ("Adapter: ", "fn element", "SwiGLU", "the results agree"))


def test_info():
    result = python("-m", "gpuarray", "info")
    assert result.returncode == 0, result.stderr
    assert "(default)" in result.stdout and "subnormals" in result.stdout

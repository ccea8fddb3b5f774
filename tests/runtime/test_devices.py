"""Choosing and opening a device, and the commands. Most cases need a process of its own."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuarray as xp
from gpuarray.cli import info, spot_checks
from gpuarray.core import execution

ROOT = Path(xp.__file__).parent.parent


def python(*arguments, **environment):
    options = {"cwd": ROOT, "env": os.environ | environment, "timeout": 300}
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
    code = "from gpuarray.runtime.backend import library; library().gpu.enumerate_adapters_sync()\n"  # replaces `gpu`
    result = run(code + "library().gpu.enumerate_adapters_sync = list; xp.zeros(1)")
    assert "RuntimeError" in result.stderr and "mesa-vulkan-drivers" in result.stderr


def test_the_portable_profile_emulates_float64():
    code = "x = xp.asarray([0.1], dtype=xp.float64) * 3\n"
    code += "source = xp.explain(x).kernels[0].source\nprint(float(x[0]), 'f64' in source)"
    assert run(code, GPUARRAY_PORTABLE="1").stdout == "0.30000000000000004 False\n"


def test_an_opengl_too_old_to_compute_is_not_listed():
    code = "for device in xp.__array_namespace_info__().devices(): print(int(xp.ones(1, device=device)[0] + 1))"
    result = run(code, MESA_GL_VERSION_OVERRIDE="3.3", MESA_GLSL_VERSION_OVERRIDE="330", GPUARRAY_DEVICE="")
    assert set(result.stdout.split()) == {"2"} and not result.returncode, result.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_fork_raises_and_the_parent_goes_on():
    code = "import os\nx = xp.asarray([1])\nif os.fork(): print(os.waitstatus_to_exitcode(os.wait()[1]))\n"
    result = run(code + "print(int(x[0] + 1))")
    assert "RuntimeError" in result.stderr and "spawn" in result.stderr
    assert result.stdout.split() == ["1", "2"]


def test_jit_may_open_the_device_and_a_script_may_end_while_kernels_run():
    code = "x = xp.jit(lambda: xp.arange(9.0))()\n"
    code += "for f in (xp.tan, xp.asinh): xp.evaluate(f(f(xp.astype(x, xp.float64))))\n"
    result = run(code + "x.device._engine.batch.submit()", PYTHONWARNINGS="error", MESA_SHADER_CACHE_DISABLE="true")
    assert result.returncode == 0, result.stderr


def test_demo():
    result = python("-m", "gpuarray", "demo")
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(part in result.stdout for part in ("Adapter: ", "fn element", "SwiGLU", "the results agree"))


def test_info():
    result = python("-m", "gpuarray", "info")
    assert result.returncode == 0, result.stderr
    assert "(default)" in result.stdout and "subnormals" in result.stdout
    assert "quotients and roots" in result.stdout


def test_info_stops_quietly_when_its_reader_does():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "gpuarray", "info"]
    result = subprocess.run(command, cwd=ROOT, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert result.returncode == 1 and "Error" not in result.stderr


def test_info_checks_each_kind_of_kernel(capsys, monkeypatch):
    run = set()
    monkeypatch.setattr(execution, "observers", [lambda _, step, count: run.add(step.kernel.with_pages.args[0])])
    assert info.run(argparse.Namespace(check=True)) == 0
    kinds = {
        (".".join(path.relative_to(ROOT).with_suffix("").parts), name)
        for path in (ROOT / "gpuarray/compiler/kernels").rglob("*.py")
        for name in re.findall(r"@renders\ndef (\w+)", path.read_text("utf-8"))
        if path.stem != "probes"
    }
    if not xp.asarray(0).device._engine.traits.matrix_units:
        kinds = {kind for kind in kinds if not kind[0].endswith(".matrix_kernel")}
    assert kinds == {(trace.__module__, trace.__name__) for trace in run}, "each kind of kernel needs a spot check"
    report, count = capsys.readouterr().out, len(spot_checks.spot_checks())
    assert all(part in report for part in ("wgpu ", "(default)", "driver", f"{count} of {count} passed"))


def test_info_reports_wrong_values_and_errors_and_goes_on(capsys, monkeypatch):
    x, check = np.float32([0, 1, 2]), spot_checks.SpotCheck
    faulty = [
        check("sign", lambda module, x: x * (1 if module is np else -1), (x[:1],)),
        check("last bit", lambda module, x: x + (module is xp) * 2.0**-21, (x[1:],), 2),
        check("norm", lambda module, x: x + (module is xp) * 2.0**-19, (x,), 4, normwise=True),
        check("error", lambda module, x: x[3], (x,)),
        check("right", lambda module, x: x + 1, (x,)),
    ]
    monkeypatch.setattr(spot_checks, "spot_checks", lambda: faulty)
    assert info.run(argparse.Namespace(check=True)) == 1
    report = capsys.readouterr().out
    assert "1 of 5 passed; FAILED: sign; last bit; norm; error" in report
    assert "[0] is -0.0, and NumPy has 0.0" in report and "FAILED: IndexError" in report

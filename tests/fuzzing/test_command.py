"""`python -m gpuarray fuzz`."""

import argparse
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import gpuarray as xp
from gpuarray.cli import fuzz
from gpuarray.testing import Program, check_program, generation, shrinking


def run(*arguments):
    parser = argparse.ArgumentParser()
    fuzz.configure(parser)
    return fuzz.run(parser.parse_args(arguments))


def python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(xp.__file__).parents[1]), *sys.path])}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def planted(monkeypatch):
    """Programs are casts and slices, and a cast turns negative floats positive."""
    monkeypatch.setattr(generation, "STEP_KINDS", {generation._cast: 2, generation._slice: 1})
    astype = xp.astype
    monkeypatch.setattr(xp, "astype", lambda x, dtype: astype(abs(x) if x.dtype == xp.float32 else x, dtype))


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a second."""
    clock = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    return clock


def test_a_clean_run_passes_and_leaves_no_files(tmp_path):
    result = python(tmp_path, "-m", "gpuarray", "fuzz", "--seconds", "0.01", "--seed", "1")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "no failure in 1 programs" in result.stdout
    assert "seed 1" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_fault_is_caught_shrunk_and_printed_as_a_script(planted, capsys, tmp_path):
    arguments = "--seconds", "600", "--shrink-seconds", "600", "--seed", "1"
    assert run(*arguments) == 1
    script, scope = capsys.readouterr().out, {}
    with pytest.raises(AssertionError, match=r"xp\.astype"):
        exec(script, scope)
    assert len(scope["program"].steps) == 1
    assert [host.size for host in scope["program"].inputs.values()] == [1]
    assert run(*arguments) == 1
    assert capsys.readouterr().out == script
    (tmp_path / "failure.py").write_text(script)
    without_the_fault = python(tmp_path, "failure.py")
    assert without_the_fault.returncode == 0, without_the_fault.stderr


def test_the_search_shows_progress_and_stops_on_time(ticking, monkeypatch, capsys):
    monkeypatch.setattr(generation, "STEP_KINDS", {generation._slice: 1})
    assert run("--seconds", "50", "--seed", "1") == 0
    assert 50 < next(ticking) < 56
    assert capsys.readouterr().err.count(" programs, ") > 1


def test_shrinking_stops_on_time(planted, ticking):
    program = Program({"x": -np.ones(1000, np.float32)}, ["y = xp.astype(x, xp.int32)"], ["y"])
    with pytest.raises(AssertionError) as caught:
        check_program(program)
    shrunk, _ = shrinking.shrink(program, caught.value, deadline=8)
    assert 1 < shrunk.inputs["x"].size < 1000
    assert next(ticking) < 12


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "soon"])
def test_bad_times_are_refused(seconds, capsys):
    with pytest.raises(SystemExit):
        run("--seconds", seconds)
    assert "--seconds" in capsys.readouterr().err

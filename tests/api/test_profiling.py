"""What a profile reports. How long the kernels take is not tested."""

import json

import numpy as np
import pytest
from support import assert_same, counting

import gpuarray as xp


def test_each_run_is_timed_in_order(tmp_path):
    x = xp.asarray(np.ones(1 << 18, np.float32))
    double = xp.jit(lambda x: x * 2)
    xp.evaluate(x - 1)
    with counting() as change, xp.profile() as profile:
        for _ in range(150):
            y = double(x)
        assert_same(xp.sum(y[:1000]), np.float32(2000))
    assert [run.kernel.operations for run in profile.runs] == [("multiply",)] * 150 + [("reduce add",)]
    assert len(profile.runs) == change.dispatches
    assert (profile.runs[0].nbytes, profile.runs[0].start) == (8 << 18, 0) and profile.runs[-1].nbytes < 8000
    assert all(run.seconds > 0 and run.bandwidth > 0 for run in profile.runs[:150])
    assert [run.start for run in profile.runs] == sorted(run.start for run in profile.runs)
    assert repr(profile).splitlines()[1].split()[1] == "150"
    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["ph"]) for event in events[:1]] == [("multiply", "X")] and len(events) == 151


def test_a_profile_ends_cleanly_after_an_error():
    with pytest.raises(RuntimeError, match="only one"), xp.profile() as profile, xp.profile():
        pass
    assert repr(profile) == "no kernel ran"
    with xp.profile() as profile:
        xp.evaluate(xp.ones(3) + 1)
    assert len(profile.runs) == 1

"""Each case in fixtures/, on each namespace that has its dtype."""

import pytest

from gpuarray.ops.checking.reader import read_file
from gpuarray.ops.checking.runner import check_case
from tests.ops.support import FIXTURES, load, namespaces_for

FILES = [read_file(path) for path in sorted(FIXTURES.glob("*.json"))]
CASES = {f"{file.op}-{file.case_name(i)}": file.case(i) for file in FILES for i in range(len(file.entries))}


def test_all_cases_are_found():
    assert len(CASES) == 85


@pytest.mark.parametrize(
    ("name", "namespace"),
    [(name, each) for name, case in CASES.items() for each in namespaces_for(case.inputs[0].dtype)],
)
def test_case(name, namespace):
    verdict = check_case(CASES[name], load(namespace))
    assert verdict.passed, verdict.cause

"""A checkout works as Windows makes it, and a wheel has every package."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = {"gpuarray": "gpuarray", "ops": "gpuarray.ops", "fixtures": "gpuarray.fixtures"}


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*") if "__pycache__" not in path.parts]


def test_a_copy_without_links_and_with_crlf_runs_its_own_operators(tmp_path):
    for path in (path for folder in FOLDERS for path in sources(folder)):
        assert not path.is_symlink()
        if path.is_file():
            copy = tmp_path / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(b"\r\n".join(path.read_bytes().splitlines()))
    code = "import gpuarray as xp, gpuarray.fixtures as f; from gpuarray import ops\n"
    code += "print(ops.__file__, *f.__path__, xp.sort(ops.relu(xp.asarray([2.0, -1.0]))).tolist(), sep='\\n')"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]), "PYTHONUTF8": "1"}
    output = subprocess.check_output([sys.executable, "-P", "-c", code], env=environment, encoding="utf-8")
    assert output.splitlines() == [str(tmp_path / "ops" / "__init__.py"), str(tmp_path / "fixtures"), "[0.0, 2.0]"]


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    found = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for folder, package in FOLDERS.items()
        for path in sources(folder)
        if path.suffix in (".py", ".json", ".wgsl")
    }
    assert set(listed) == found

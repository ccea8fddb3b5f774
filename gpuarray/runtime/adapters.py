"""Finds the adapters and picks one."""

import functools
import os
import re
from typing import Any

from gpuarray.runtime import backend, type_names

_NO_ADAPTER = (
    "no WebGPU adapter was found. Install your GPU's Vulkan driver; without a GPU, install a software one "
    "(Debian and Ubuntu: `apt-get install mesa-vulkan-drivers`; Fedora: `dnf install mesa-vulkan-drivers`)"
)
_NONE_FOR_DAWN = ". Dawn has no OpenGL and refuses old drivers, such as Mesa 22's: unset GPUARRAY_BACKEND to use wgpu"


def _preference(adapter: Any) -> tuple[bool, int]:
    kinds = {"DiscreteGPU": 0, "IntegratedGPU": 1, "CPU": 3}
    return adapter.info["backend_type"].startswith("OpenGL"), kinds.get(adapter.info["adapter_type"], 2)


def _can_compute(adapter: Any) -> bool:
    """wgpu also lists OpenGL contexts that have no compute shaders, and NVIDIA's driver gives it one."""
    if not adapter.info["backend_type"].startswith("OpenGL"):
        return True
    version = re.search(r"(ES )?(\d+)\.(\d+)", adapter.info["description"])
    return version is not None and (int(version[2]), int(version[3])) >= ((3, 1) if version[1] else (4, 3))


@functools.cache
def adapters() -> list[Any]:
    """Best first: real GPUs, then software ones, and OpenGL last."""
    if "XDG_RUNTIME_DIR" not in os.environ:
        os.environ.setdefault("NODEVICE_SELECT", "1")  # or Mesa's device-select layer prints errors
    if backend.name() == "wgpu":
        type_names.shorten_look_ups()
        backend.skip_fxc_optimiser()
    found = sorted(filter(_can_compute, backend.library().gpu.enumerate_adapters_sync()), key=_preference)
    if not found:
        raise RuntimeError(_NO_ADAPTER + _NONE_FOR_DAWN * (backend.name() == "dawn"))
    return found


def describe(adapter: Any) -> str:
    through = adapter.info["backend_type"] + ", Dawn" * (backend.name() == "dawn")
    return f"{adapter.info['device']} ({adapter.info['adapter_type']}, {through})"


def choose(wanted: str) -> int:
    """The index of the adapter that `wanted` names, by index or by part of its description."""
    names = [describe(adapter) for adapter in adapters()]
    for index, name in enumerate(names):
        if wanted == str(index) if wanted.isdigit() else wanted.lower() in name.lower():
            return index
    listed = "; ".join(f"{index}: {name}" for index, name in enumerate(names))
    raise RuntimeError(f"GPUARRAY_DEVICE={wanted!r} matches no adapter. There are: {listed}")

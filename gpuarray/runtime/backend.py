"""The two implementations of WebGPU, and all that differs between them.

wgpu is the default. Dawn, which is Chrome's, comes in the package `wgpudawn` with the same Python API. The rest of the
project uses wgpu's names for features.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Collection
from typing import Any

import wgpu

from gpuarray.runtime.traits import MatrixUnit

_INSTALL_DAWN = (
    "GPUARRAY_BACKEND=dawn needs the package wgpudawn: run `pip install '.[dawn]'` in gpuarray's checkout, "
    "or unset the variable to use wgpu"
)
#: These expose matrix units and float16, which Dawn calls experimental.
_DAWN_TOGGLES = ("allow_unsafe_apis", "use_vulkan_memory_model", "vulkan_enable_f16_on_nvidia")
#: What Dawn needs for a feature, where that is not its name. wgpu cannot enable matrix units at all.
_DAWN_FEATURES = {
    "immediates": (),
    "subgroup": ("subgroups",),
    "subgroup-matrix": ("subgroups", "shader-f16", "chromium-experimental-subgroup-matrix"),
}
#: Dawn's compiler, Tint, wants these features enabled in the source too. wgpu's refuses that of subgroups.
_DIRECTIVES = {
    "subgroup": "enable subgroups;",
    "subgroup-matrix": "enable subgroups, f16, chromium_experimental_subgroup_matrix;",
}
#: Python may release an object of Dawn's from any thread.
_THREAD_SAFETY = "implicit-device-synchronization"


@functools.cache
def name() -> str:
    """As GPUARRAY_BACKEND says when the adapters are first listed."""
    wanted = os.environ.get("GPUARRAY_BACKEND", "").strip().lower() or "wgpu"
    if wanted not in ("wgpu", "dawn"):
        raise RuntimeError(f"GPUARRAY_BACKEND={wanted!r} names no back end. There are: wgpu (the default) and dawn")
    return wanted


@functools.cache
def library() -> Any:
    """The module with wgpu-py's API."""
    if name() == "wgpu":
        return wgpu
    try:
        import wgpudawn
        from wgpudawn.backends.dawn import extras
    except ImportError as error:
        raise RuntimeError(f"{_INSTALL_DAWN} ({error})") from error
    extras.set_instance_extras(enable_toggles=_DAWN_TOGGLES, disable_toggles=["timestamp_quantization"])
    return wgpudawn


def skip_fxc_optimiser() -> None:
    """Direct3D's optimiser takes minutes over emulated float64, and the driver has one of its own.

    Dawn does without it too. In wgpu only the debug flag turns it off, and before any adapter is known.
    """
    if sys.platform == "win32":
        from wgpu.backends.wgpu_native import extras

        with contextlib.suppress(RuntimeError):  # the program has set wgpu up itself
            extras.set_instance_extras(flags=["Debug"])


def offers(adapter: Any, feature: str) -> bool:
    return all(own in adapter.features for own in _own_names(feature))


def request_device(adapter: Any, features: Collection[str], limits: dict[str, int]) -> Any:
    names = {own for feature in features for own in _own_names(feature)}
    if name() == "dawn":
        names |= {_THREAD_SAFETY} & adapter.features
        # An adapter of Dawn's gives only one device, and an opening that Ctrl-C cut short may have had it.
        adapter = next(own for own in library().gpu.enumerate_adapters_sync() if own.info == adapter.info)
    return adapter.request_device_sync(required_features=sorted(names), required_limits=limits)


def matrix_units(adapter: Any) -> tuple[MatrixUnit, ...]:
    """Of an adapter that offers "subgroup-matrix"."""
    from wgpudawn.backends.dawn import extras

    fields = ("component_type", "result_component_type", "m", "n", "k", "min_subgroup_size", "max_subgroup_size")
    listed = extras.get_adapter_properties(adapter).get("subgroup_matrix_configs", ())
    return tuple(MatrixUnit(*[config[field] for field in fields]) for config in listed)


def directives(features: Collection[str]) -> str:
    """What must come before a source that uses these features. It has no line break, so errors keep their lines."""
    return "".join(text for feature, text in _DIRECTIVES.items() if feature in features) if name() == "dawn" else ""


def _own_names(feature: str) -> tuple[str, ...]:
    return _DAWN_FEATURES.get(feature, (feature,)) if name() == "dawn" else (feature,)

"""What the methods of GPUArray call, beside the public names."""

from gpuarray.api.general.display import represent
from gpuarray.core.primitives.sources import download, inspect
from gpuarray.core.primitives.views import copy, view
from gpuarray.interop.dispatch import array_function
from gpuarray.interop.dlpack import DeviceType, export
from gpuarray.interop.pickling import pickled
from gpuarray.interop.tokens import token
from gpuarray.interop.ufuncs import array_ufunc
from gpuarray.transforms.derivatives.conversions import note_conversion

__all__ = [
    "DeviceType",
    "array_function",
    "array_ufunc",
    "copy",
    "download",
    "export",
    "inspect",
    "note_conversion",
    "pickled",
    "represent",
    "token",
    "view",
]

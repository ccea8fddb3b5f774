"""Decoding of image files, which happens on the host, in Pillow."""

import importlib
import io
from typing import Annotated, Any

import numpy as np

from ..definition import onnx_operator
from ..dtypes import Array

#: Pillow's names for those that ONNX lists. It would otherwise try dozens more.
_FORMATS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")


@onnx_operator("ImageDecoder", since=20, types={"encoded_stream": ("uint8",)}, host=("encoded_stream",))
def image_decoder(
    encoded_stream: Array, pixel_format: Annotated[str, ("RGB", "BGR", "Grayscale")] = "RGB", *, xp: Any = None
) -> Array:
    """The pixels of a file's bytes, of shape (height, width, channels)."""
    try:
        pillow = importlib.import_module("PIL.Image")
    except ModuleNotFoundError:
        raise ModuleNotFoundError("ImageDecoder needs Pillow: pip install pillow", name="PIL") from None
    try:
        with pillow.open(io.BytesIO(encoded_stream.tobytes()), formats=_FORMATS) as image:
            pixels = np.atleast_3d(image.convert("L" if pixel_format == "Grayscale" else "RGB"))
    except (OSError, pillow.DecompressionBombError) as error:
        raise ValueError(f"ImageDecoder cannot decode the bytes as any of {', '.join(_FORMATS)}: {error}") from None
    return xp.asarray(np.array(pixels[..., ::-1] if pixel_format == "BGR" else pixels))

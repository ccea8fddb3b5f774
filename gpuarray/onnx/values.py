"""Functions on the inputs and outputs of a run, each of which is an array, a list of arrays, or None.

`transforms.trees` would do, but it takes ten times as long, and a decoder has dozens of inputs for each token.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.primitives import views
from gpuarray.onnx.program import Feeds


def leaves(values: list[Any]) -> list[Any]:
    """The arrays among some values, and in their sequences."""
    return [x for value in values for x in (value if type(value) is list else [value]) if x is not None]


def mapped(function: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    return [[*map(function, x)] if type(x) is list else x if x is None else function(x) for x in values]


def uploaded(feeds: Feeds, given: list[Any]) -> list[Any]:
    return mapped(lambda x: feeds.upload(x) if isinstance(x, np.ndarray) else x, given)


def owned(x: Any) -> Any:
    """A value that shares no writes with an input or a weight. No data moves."""
    if type(x) is list:
        return [*map(owned, x)]
    return as_ndarray(views.copy(x)) if isinstance(x, GPUArray) else x

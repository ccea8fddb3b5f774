"""What the layers below `memoised` know of the run in which it traces a function on stand-ins."""

import threading
from typing import Any

from numpy.typing import NDArray

from gpuarray.graph.node import Node


class Unrepeatable(Exception):
    """The function does something that making its nodes again would not, such as reading a value or warning."""


class _Thread(threading.local):
    #: During a rehearsal, the data of each upload.
    uploads: dict[Node, NDArray[Any]] | None = None


thread = _Thread()


def refuse() -> None:
    """End the rehearsal, if this is one."""
    if thread.uploads is not None:
        raise Unrepeatable

"""Errors that only the device can detect. They travel with the values that depend on them, until one is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuarray.graph.node import Node


@dataclass(eq=False)
class Check:
    #: A boolean node of one element, true if the check fails; None once there is nothing more to report.
    failed: Node | None
    error: type[Exception]
    message: str
    #: The failed operation changed nothing, so its results are good once the error has been raised.
    harmless: bool = False

"""Follows the Python calls of this thread, through the profiler's hook, so that only code that runs is read."""

import gc
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from gpuarray.transforms.jit.script import Refusal
from gpuarray.transforms.jit.state import State
from gpuarray.transforms.jit.trust import is_trusted

#: Nothing that runs beneath these is any part of a replay.
_MUTED = (
    *("gpuarray.transforms.jit.recording", "gpuarray.runtime.native", "gpuarray.runtime.queue", "wgpu", "wgpudawn"),
    *("gpuarray.runtime.type_names", "importlib._bootstrap", "logging", "warnings", "_py_warnings"),
)
#: These reach attributes that no code names.
_REFLECTIVE = ("copy", "dataclasses")
_FILE_MODULES = ("numpy.lib._npyio_impl", "numpy._core.memmap")


class Watcher:
    def __init__(self, state: State) -> None:
        self._state = state
        #: The first reason why the call cannot be replayed. The function runs on regardless.
        self.refusal: Refusal | None = None
        #: The hook is off until this frame gives one of these events.
        self._muted: tuple[FrameType, tuple[str, ...]] | None = None
        self._saw_events = False

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        hook, previous, collects, randomness = self._hook, sys.getprofile(), gc.isenabled(), _host_randomness()
        try:
            if collects:  # otherwise it may be another thread's recording that turns it on again
                gc.disable()  # or finalisers of unrelated objects would seem to be called by the function
            sys.setprofile(hook)
            result = function(*arguments, **keywords)
            is_intact = sys.getprofile() is hook
        finally:
            sys.setprofile(previous if callable(previous) else None)
            if hasattr(previous, "enable"):  # cProfile's hook is compiled
                previous.enable()  # type: ignore[union-attr]
            if collects:
                gc.enable()
        if not (is_intact and self._saw_events):
            self.refusal = self.refusal or Refusal("runs where a debugger or profiler hides its calls", may_pass=True)
        elif randomness != _host_randomness():
            self.refusal = self.refusal or Refusal("draws from `numpy.random`, on the host")
        return result

    def _hook(self, frame: FrameType, event: str, argument: Any) -> None:
        self._saw_events = True
        if self._muted is not None:
            if frame is self._muted[0] and event in self._muted[1]:
                self._muted = None
        elif self.refusal is None:
            try:
                if event == "call":
                    self._enter(frame)
                elif event == "c_call":
                    self._call_compiled(frame, argument)
            except Refusal as refusal:
                self.refusal = refusal.with_traceback(None)
            except RecursionError:
                self.refusal = Refusal("reaches values that are nested too deeply")

    def _enter(self, frame: FrameType) -> None:
        state, code, module = self._state, frame.f_code, str(frame.f_globals.get("__name__"))
        if id(code) in state.opened:
            return
        if id(code) in state.guards.functions:
            state.enter(code)
            return
        if module in _MUTED or module.partition(".")[0] in _MUTED:
            self._muted = frame, ("return",)
        elif module in _FILE_MODULES:
            raise Refusal(f"uses a file, through `numpy.{code.co_name}`")
        elif is_trusted(module):
            is_protocol = module == "typing" and code.co_name == "__instancecheck__"
            if (module in _REFLECTIVE or is_protocol) and self._is_called_by_user(frame):
                state.reflect()
        elif not state.enter(code) and not self._serves_a_library(frame, module):
            raise Refusal(f"runs `{module}.{code.co_qualname}` in a way that jit cannot follow")

    def _is_called_by_user(self, frame: FrameType) -> bool:
        caller = frame.f_back
        if caller is None or is_trusted(str(caller.f_globals.get("__name__"))):
            return False
        return id(caller.f_code) in self._state.opened

    def _serves_a_library(self, frame: FrameType, module: str) -> bool:
        """Trusted libraries call the standard library, and code that they generate. The user's calls were found."""
        if module not in sys.modules:
            return not self._is_called_by_user(frame)
        return module != "__main__" and module.partition(".")[0] in sys.stdlib_module_names

    def _call_compiled(self, frame: FrameType, function: Any) -> None:
        if function is print:
            self._muted = frame, ("c_return", "c_exception")
        elif function is os.urandom:
            raise Refusal("seeds a generator on the host from `os.urandom`")
        elif function is np.fromfile:
            raise Refusal("uses a file, through `numpy.fromfile`")


def _host_randomness() -> object:
    """The state behind NumPy's random functions."""
    state: Any = np.random.get_state(legacy=False)
    inner = state.pop("state")
    return repr(state), [part.tobytes() if isinstance(part, np.ndarray) else part for part in inner.values()]

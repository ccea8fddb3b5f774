"""Speeds up cffi's look-up of wgpu's C types, which is most of the time that opening a device takes.

For each name of a type that it has not seen, cffi parses a declaration of every type in wgpu's header.
"""

import contextlib
import copy
import re
from typing import Any


def shorten_look_ups() -> None:
    """Let it parse only those that the name mentions. With another wgpu or cffi, this may do nothing."""
    with contextlib.suppress(Exception):  # wgpu reports its own failures to load when it is asked for an adapter
        from wgpu.backends.wgpu_native._ffi import ffi

        parser = ffi._parser

        def parse_type(name: str) -> Any:
            words, brief = set(re.findall(r"\w+", name)), copy.copy(parser)
            brief._declarations = {key: own for key, own in parser._declarations.items() if key.split()[-1] in words}
            return type(parser).parse_type(brief, name)

        if parse_type("WGPUBindGroupEntry *") == parser.parse_type("WGPUBindGroupEntry *"):
            parser.parse_type = parse_type

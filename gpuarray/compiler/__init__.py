"""Graph -> fusion plan -> kernel description -> WGSL. Pure functions that need no device."""

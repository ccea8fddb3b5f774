"""Derivatives of programs that read, view and write arrays.

| Module | Job |
|---|---|
| `functions`, `jacobians`, `custom`, `checkpoints` | The public transforms |
| `linear` | What a rule gives: the derivative of one primitive at one point, as a linear map |
| `rules/` | The rule of each primitive |
| `trace` | The interpreter that asks for those maps |
| `conversions` | Warns where a traced value silently becomes a number |
| `forward` | Applies each map at once, to tangents |
| `reverse`, `cotangents` | Keeps the maps as a graph, and later applies their transposes |
| `log`, `replay` | Puts reverse mode off, and replays the kernels of a gradient that has come before |
| `residuals`, `segments` | What that computes again instead of keeping it: by itself, and under `checkpoint` |
"""

"""The contract as a namespace: where gpuarray takes and gives GPUArrays, `MODEL` takes NumPy arrays.

It gives an `Expectation`, or an array whose bits are owed. A view is a NumPy view, so writes are modelled too.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np

from gpuarray.testing.oracle import elementwise, reductions
from gpuarray.testing.oracle.dtypes import KIND, astype, result_type

_ELEMENTWISE = {name: partial(elementwise.apply, name) for name in elementwise.SIGNATURES}
_AS_IN_NUMPY = "broadcast_to expand_dims flip moveaxis pad permute_dims reshape roll squeeze take take_along_axis tile"

MODEL = SimpleNamespace(
    **{dtype.name: dtype for dtype in KIND},
    **{name: function for name, function in _ELEMENTWISE.items() if name not in elementwise.SPECIAL},
    special=SimpleNamespace(**{name: _ELEMENTWISE[name] for name in elementwise.SPECIAL}),
    astype=astype,
    where=elementwise.where,
    clip=elementwise.clip,
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    concat=lambda arrays, axis=0: np.concat([astype(x, result_type(*arrays)) for x in arrays], axis=axis),
    **{name: partial(reductions.total, name) for name in ("sum", "prod", "mean", "var", "std")},
    **{name: partial(reductions.extreme, name) for name in ("min", "max")},
    **{name: partial(reductions.search, name) for name in ("any", "all", "count_nonzero", "argmin", "argmax")},
    **{f"cumulative_{name}": partial(reductions.scan, name) for name in ("sum", "prod")},
    bincount=np.bincount,
    sort=reductions.sort,
    argsort=reductions.argsort,
    matmul=reductions.matmul,
)

"""`grad` and its relatives: one run of a function under a trace, in either mode."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import converted
from gpuarray.core.primitive import interpreting
from gpuarray.core.primitives import views
from gpuarray.graph.dtypes import KIND
from gpuarray.runtime.device import default_device
from gpuarray.transforms.arrays import as_array, as_derivative, spec_of
from gpuarray.transforms.derivatives.forward import Forward
from gpuarray.transforms.derivatives.replay import Gradient
from gpuarray.transforms.derivatives.reverse import Reverse
from gpuarray.transforms.derivatives.trace import Differentiation, is_differentiable
from gpuarray.transforms.tracing import check_callable
from gpuarray.transforms.trees import leaves, matched, skeleton, tree_map, with_leaves

Function: TypeAlias = Callable[..., Any]
Positions: TypeAlias = int | Sequence[int]
Tree = TypeVar("Tree")


def of_arguments(
    name: str, function: Function, argnums: Positions, arguments: Any, keywords: Any
) -> tuple[Function, Any]:
    """`function` as one of only the arguments at `argnums`, and their values: a tuple, unless that is an integer."""
    given = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-len(arguments) <= number < len(arguments) for number in given):
        raise TypeError(
            f"{name} with argnums={argnums} needs more than the {len(arguments)} positional arguments it got"
        )
    numbers = [number % len(arguments) for number in given]
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"{name} got argnums={argnums}, which names an argument twice")

    def partial(chosen: Any) -> Any:
        new = dict(zip(numbers, [chosen] if isinstance(argnums, int) else chosen, strict=True))
        return function(*[new.get(number, x) for number, x in enumerate(arguments)], **keywords)

    return partial, arguments[argnums] if isinstance(argnums, int) else tuple([arguments[number] for number in numbers])


def as_inputs(name: str, tree: Any, holomorphic: bool, allow_int: bool) -> Any:
    def checked(leaf: Any) -> GPUArray:
        x = as_array(name, leaf)
        if holomorphic and KIND[x.dtype] != "c":
            raise TypeError(f"{name} with holomorphic=True needs complex arguments, not {x.dtype}")
        if not (allow_int or is_differentiable(x)):
            raise TypeError(
                f"{name} cannot differentiate with respect to {x.dtype}: pass floats, or leave it out with argnums"
            )
        return x

    return tree_map(checked, tree)


def check_output(name: str, y: GPUArray, holomorphic: bool) -> None:
    if KIND[y.dtype] != "fc"[holomorphic]:
        hint = " If the function is holomorphic, say holomorphic=True; otherwise use vjp." * (KIND[y.dtype] == "c")
        raise TypeError(
            f"{name} needs a {'complex' if holomorphic else 'real'} floating-point result, not {y.dtype}.{hint}"
        )


def _run(trace: Differentiation[Any], function: Function, arguments: Any, has_aux: bool) -> tuple[Any, Any]:
    """The results, which are still traced, and the auxiliary data, which is not."""
    with interpreting(trace):
        found, aux = function(arguments), None
        if has_aux:
            if not isinstance(found, tuple | list) or len(found) != 2:
                raise TypeError(f"with has_aux=True, {trace.name} needs a function that returns a pair")
            found, aux = found
        if trace.has_detached and any(isinstance(y, float | complex | np.inexact) and y for y in leaves(found)):
            raise TypeError(
                f"a function under {trace.name} read a value, as float(x) and math's functions do, and returned a "
                "Python number, which has no gradient: compute the result with arrays"
            )
        results = tree_map(lambda y: views.copy(as_array(f"the result of a function under {trace.name}", y)), found)
    return results, tree_map(lambda x: trace.released(x) if isinstance(x, GPUArray) and trace.traces(x) else x, aux)


def _as_direction(what: str, value: Any, spec: Spec) -> GPUArray | None:
    """A tangent or a cotangent that the caller gave. Those of integers are ignored."""
    if value is None or KIND[spec.dtype] not in "fc":
        return None
    x = as_array(what, value, spec.dtype if isinstance(value, int | float | complex) else None)
    if x._shape != spec.shape:
        raise ValueError(f"{what} must have shape {spec.shape}, not {x._shape}")
    if KIND[x.dtype] == "c" != KIND[spec.dtype]:
        raise TypeError(f"{what} must be real, as its array is, not {x.dtype}")
    return converted(x, spec.dtype)


def _started(trace: Reverse, inputs: Any) -> Any:
    return tree_map(lambda x: trace.start(x) if is_differentiable(x) else views.copy(x), inputs)


def _for_each_input(specs: list[Spec], gradients: list[GPUArray], outputs: list[GPUArray]) -> list[GPUArray]:
    """With zeros for the integers among the inputs."""
    found = iter(gradients)
    return [next(found) if KIND[spec.dtype] in "fc" else as_derivative(None, spec, outputs) for spec in specs]


def reverse_mode(name: str, function: Function, inputs: Any, has_aux: bool, once: bool) -> tuple[Any, Function, Any]:
    """The results, the function that pulls cotangents back, and the auxiliary data."""
    trace = Reverse(name)
    with trace.running():
        results, aux = _run(trace, function, _started(trace, inputs), has_aux)
        ends = [*map(trace.read, leaves(results))]
        outputs = [*map(views.copy, leaves(results))]
    specs, of_inputs, of_results = [*map(spec_of, leaves(inputs))], skeleton(inputs), skeleton(results)

    def pull(cotangent: Any) -> Any:
        what = f"a cotangent for {name}"
        pairs = zip(matched(what, of_results, cotangent), outputs, strict=True)
        found = trace.derivatives(ends, [_as_direction(what, g, spec_of(y)) for g, y in pairs], outputs, once)
        return with_leaves(of_inputs, _for_each_input(specs, found, outputs))

    return with_leaves(of_results, map(views.copy, outputs)), pull, aux


def forward_mode(name: str, function: Function, inputs: Any, tangents: Any, has_aux: bool) -> tuple[Any, Any, Any]:
    """The results, their tangents, and the auxiliary data."""
    trace, what = Forward(name), f"a tangent for {name}"
    with trace.running():
        pairs = zip(leaves(inputs), matched(what, inputs, tangents), strict=True)
        directions = [(x, _as_direction(what, t, spec_of(x))) for x, t in pairs]
        given = with_leaves(inputs, [views.copy(x) if t is None else trace.start(x, t) for x, t in directions])
        results, aux = _run(trace, function, given, has_aux)
        found = tree_map(lambda y: as_derivative(trace.tangent(y), spec_of(y), [y]), results)
        return tree_map(views.copy, results), found, aux


def _check_scalar(name: str, value: Any, holomorphic: bool) -> None:
    if not isinstance(value, GPUArray) or value._shape:
        what = f"shape {value._shape}" if isinstance(value, GPUArray) else f"a {type(value).__name__}"
        raise TypeError(f"{name} needs a scalar result, not {what}: sum it, or use has_aux=True, vjp or jacobian")
    check_output(name, value, holomorphic)


def _value_and_grad(
    name: str, fun: Function, argnums: Positions, has_aux: bool, holomorphic: bool, allow_int: bool
) -> Function:
    check_callable(name, fun)

    @functools.wraps(fun)
    def both(*arguments: Any, **keywords: Any) -> tuple[Any, Any]:
        function, chosen = of_arguments(name, fun, argnums, arguments, keywords)
        inputs = as_inputs(name, chosen, holomorphic, allow_int)
        specs = [*map(spec_of, leaves(inputs))]
        trace = Gradient(name, (specs and specs[0].device) or default_device())
        with trace.running():
            value, aux = _run(trace, function, _started(trace, inputs), has_aux)
            _check_scalar(name, value, holomorphic)
            value, found = trace.finish(value, name == "value_and_grad")
        gradient = with_leaves(inputs, _for_each_input(specs, found, [value]))
        return ((value, aux) if has_aux else value), gradient

    return both


def value_and_grad(
    fun: Function, argnums: Positions = 0, has_aux: bool = False, holomorphic: bool = False, allow_int: bool = False
) -> Function:
    """As `grad`, but the new function gives `(value, gradient)`, or `((value, aux), gradient)`."""
    return _value_and_grad("value_and_grad", fun, argnums, has_aux, holomorphic, allow_int)


def grad(
    fun: Function, argnums: Positions = 0, has_aux: bool = False, holomorphic: bool = False, allow_int: bool = False
) -> Function:
    """A function that gives the gradient of the scalar `fun`, with respect to the arguments at `argnums`.

    Those are arrays or numbers, in tuples, lists, dicts or dataclasses. `fun` gets copies of them, and may write to
    those. With `has_aux`, `fun` returns `(value, aux)` and the new function `(gradient, aux)`. With `allow_int`,
    integers get zeros.
    """
    both = _value_and_grad("grad", fun, argnums, has_aux, holomorphic, allow_int)

    @functools.wraps(fun)
    def gradient(*arguments: Any, **keywords: Any) -> Any:
        value, found = both(*arguments, **keywords)
        return (found, value[1]) if has_aux else found

    return gradient


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`(fun(*primals), pullback)`, and `aux` if there is one.

    The pullback takes a cotangent like the result, and gives a tuple with one for each primal.
    """
    check_callable("vjp", fun)
    found = reverse_mode("vjp", lambda given: fun(*given), as_inputs("vjp", primals, False, True), has_aux, False)
    return found if has_aux else found[:2]


def jvp(fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> tuple[Any, ...]:
    """`fun(*primals)` and its derivative along `tangents`, and `aux` if there is one."""
    check_callable("jvp", fun)
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes a tuple of primals and a tuple of tangents, even for a function of one argument")
    found = forward_mode("jvp", lambda given: fun(*given), as_inputs("jvp", primals, False, True), tangents, has_aux)
    return found if has_aux else found[:2]


def stop_gradient(x: Tree) -> Tree:
    """A copy of each array in `x` that every derivative takes for a constant. It may also leave the device."""
    detached: Tree = tree_map(lambda leaf: views.detach(leaf) if isinstance(leaf, GPUArray) else leaf, x)
    return detached

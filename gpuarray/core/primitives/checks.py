"""The primitives that attach errors which only the device can detect."""

from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.primitive import bind, primitive
from gpuarray.graph.node import Check, Node, depth_with, merged, twin


@primitive(lambda x, *_: Spec(x.shape, x.dtype, x.device))
def _check(x: GPUArray, failed: GPUArray, error: type[Exception], message: str) -> GPUArray:
    flag, source = failed._read(), x._read()
    checks = merged(source.checks, flag.checks)
    if flag.checks:  # the result reports them. A flag that did too would go on raising after a write was undone
        flag = twin(flag)
        flag.checks = ()
    return _with_checks(x, source, merged(checks, (Check(flag, error, message),)))


def _with_checks(x: GPUArray, source: Node, checks: tuple[Check, ...]) -> GPUArray:
    node = twin(source)
    node.checks, node.depth = checks, depth_with(checks, node.depth)
    return GPUArray._of(node, x._shape, x._device)


def checked(x: GPUArray, failed: GPUArray, error: type[Exception], message: str) -> GPUArray:
    """`x`, except that reading it or anything computed from it raises `error` if the 0-d `failed` is true.

    Writing it to an array changes nothing then, and the next read of that array raises, once.
    """
    return bind(_check, x, failed, error, message)


@primitive(lambda x, *_: Spec(x.shape, x.dtype, x.device))
def _inherit(x: GPUArray, *operands: GPUArray) -> GPUArray:
    source = x._read()
    checks = source.checks
    for operand in operands:
        if (own := operand._root._node.checks) and operand._device is x._device:
            checks = merged(checks, own)
    result = GPUArray._of(source, x._shape, x._device) if checks is source.checks else _with_checks(x, source, checks)
    result._flags = x._flags_of_copy
    return result


def with_errors_of(x: GPUArray, *operands: GPUArray) -> GPUArray:
    """A copy of `x`, which also raises the deferred errors of operands whose elements it does not need.

    A function that writes its operands into a new array needs this too, as a write that is undone raises only once.
    """
    return bind(_inherit, x, *operands)

"""The kernels of matrix factorisations. They take dense stacks of matrices, which the caller has scaled."""

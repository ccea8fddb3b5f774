"""A Dask array whose chunks are GPUArrays, on two worker processes that each open a device of their own."""

import dask.array as da
from dask.distributed import Client, LocalCluster

import gpuarray as xp

if __name__ == "__main__":
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        host = da.random.default_rng(0).standard_normal((4000, 64), chunks=(1000, 64), dtype="float32")
        x = host.map_blocks(xp.asarray).persist()  # each chunk is uploaded by the worker that makes it
        y = da.tanh(x) + 1
        centred = y - y.mean(axis=0)
        covariance, largest = da.compute(centred.T @ centred / len(y), y.max())
        kernels = {address: stats.dispatches for address, stats in client.run(xp.stats).items()}

    print(f"mean variance {covariance.diagonal().mean():.3f}, largest value {largest:.3f}")
    print(f"kernels run by each worker: {kernels}")

"""The only layer that talks to wgpu: adapters, buffers, pipelines, batching and transfers."""

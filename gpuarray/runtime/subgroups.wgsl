// Shows whether each subgroup is a run of neighbouring threads, which WGSL does not promise.

struct Params { zero: u32 }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> operands: array<u32>;
@group(0) @binding(2) var<storage, read_write> results: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) size: u32) {
    var agrees = size > 1u;
    for (var distance = 1u; distance < size; distance *= 2u) {
        agrees &= subgroupShuffleXor(operands[thread], distance) == (thread ^ distance);
    }
    results[thread] = u32(agrees);
}

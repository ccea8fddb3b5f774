// Sorts each tile of long rows into a run.

fn first_runs(number: u32, thread: u32) {
    let offset = number % params.row_tiles * TILE;
    let row = number / params.row_tiles * params.length;
    let count = min(TILE, params.length - offset);
    sort_tile(row + offset, count, count, thread);
    for (var i = 0u; i < RUN; i++) {
        let slot = i * THREADS + thread;
        if slot < count { move_key(row, offset + origins[banked(slot)], offset + slot); }
    }
}

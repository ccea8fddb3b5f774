// Moves the keys of each tile, and with each its entry of `order`.
// If `params.has_order` is 0, `order` is not read, and each key carries its index in its row.

fn radix_order(number: u32, thread: u32) {
    let tile = locate_tile(number);

    var indices: array<u32, RUN>;
    for (var i = 0u; i < RUN; i++) {
        let slot = thread * RUN + i;
        indices[i] = tile.start_in_row + slot;
        if params.has_order != 0u { indices[i] = load_order(tile.start + min(slot, tile.count - 1u)); }
    }
    var moves = radix_move(number, thread);
    workgroupBarrier();

    for (var i = 0u; i < RUN; i++) {
        scratch[padded(moves.ranks[i])] = indices[i];
    }
    workgroupBarrier();
    for (var i = 0u; i < RUN; i++) {
        let rank = i * THREADS + thread;
        if rank < tile.count { store_moved_order(moves.destinations[i], scratch[padded(rank)]); }
    }
}

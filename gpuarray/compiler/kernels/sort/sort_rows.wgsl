// Sorts short rows. A tile holds `params.filled` keys, a multiple of the rows' length.
// The result is `order` in the keys' order. If `params.has_order` is 0, it is their indices in their rows.

fn sort_rows(number: u32, thread: u32) {
    let start = number * params.filled;
    let count = min(params.filled, params.size - start);
    sort_tile(start, count, params.length, thread);
    for (var i = 0u; i < RUN; i++) {
        let slot = i * THREADS + thread;
        if slot < count {
            let origin = origins[banked(slot)];
            var result = origin % params.length;
            if params.has_order != 0u { result = load_order(start + origin); }
            store_sorted_order(start + slot, result);
        }
    }
}

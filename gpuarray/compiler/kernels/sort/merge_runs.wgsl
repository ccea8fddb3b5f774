// Merges each MERGED sorted runs of `params.width` keys, a power of two, into one. A thread takes one key, and finds
// its place by a binary search of each run. The searches step together, so that their loads share one wait.

fn merge_runs(number: u32, thread: u32) {
    let index = number * THREADS + thread;
    if index >= params.size { return; }
    let place = index % params.length;
    let row = index - place;
    let first = place & ~(MERGED * params.width - 1u);
    let key = key_of(load_keys(index));

    // For each run, how many of its keys are known to come before this one.
    var before: array<u32, MERGED>;
    for (var run = 0u; run < MERGED; run++) { before[run] = 0u; }
    for (var stride = params.width; stride > 0u; stride /= 2u) {
        for (var run = 0u; run < MERGED; run++) {
            let tried = before[run] + stride;
            let at = first + run * params.width + tried - 1u;
            let other = key_of(load_keys(row + min(at, params.length - 1u)));
            let is_before = (other < key) | ((other == key) & (at < place));
            before[run] = select(before[run], tried, is_before & (tried <= params.width) & (at < params.length));
        }
    }
    var destination = first;
    for (var run = 0u; run < MERGED; run++) { destination += before[run]; }
    move_key(row, place, destination);
}

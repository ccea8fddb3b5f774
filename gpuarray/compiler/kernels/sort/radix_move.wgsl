// Orders each tile by one digit in workgroup memory, then writes the keys of each digit as one stretch.
// `ends` has the running sums of the counts, along the tiles of each row and digit.

// First a 16-bit counter for each digit and thread, then the keys, then any indices.
var<workgroup> scratch: array<u32, TILE + TILE / 32u>;
var<workgroup> partials: array<u32, 2u * THREADS>;
// For each digit, a key's destination less its rank in the tile.
var<workgroup> offsets: array<u32, DIGITS>;

// A gap after every 32 words spreads the threads' runs over the memory banks.
fn padded(slot: u32) -> u32 {
    return slot + slot / 32u;
}

// Digits below 8 are counted in the low halves of words, and the others in the high halves.
fn counter_word(digit: u32, thread: u32) -> u32 {
    return padded(digit % 8u * THREADS + thread);
}

fn counter(digit: u32, thread: u32) -> u32 {
    return (scratch[counter_word(digit, thread)] >> (digit / 8u * 16u)) & 0xffffu;
}

// Replaces each counter with the sum of those of lower digits, and of earlier threads for the same digit.
fn scan_counters(thread: u32) {
    var counters: array<u32, RUN>;
    var own = 0u;
    for (var i = 0u; i < RUN; i++) {
        counters[i] = scratch[padded(thread * RUN + i)];
        own += counters[i];
    }
    // Each round writes the half of `partials` that it does not read, so one barrier a round is enough.
    var sum = own;
    var side = 0u;
    partials[thread] = sum;
    workgroupBarrier();
    for (var distance = 1u; distance < THREADS; distance *= 2u) {
        if thread >= distance { sum += partials[side + thread - distance]; }
        side ^= THREADS;
        partials[side + thread] = sum;
        workgroupBarrier();
    }
    var before = sum - own + (partials[side + THREADS - 1u] << 16u);
    for (var i = 0u; i < RUN; i++) {
        scratch[padded(thread * RUN + i)] = before;
        before += counters[i];
    }
}

// For each of a thread's keys, its rank in the tile. For every THREADS-th rank from the thread's, where that key went.
struct Moves {
    ranks: array<u32, RUN>,
    destinations: array<u32, RUN>,
}

// Where the keys of a tile that have some digit go.
fn first_destination(tile: Tile, digit: u32) -> u32 {
    let part = tile.start_in_row / TILE;
    var found = tile.start - tile.start_in_row;
    for (var lower = 0u; lower < DIGITS; lower++) {
        let tiles = select(params.row_tiles, part, lower == digit);
        let count = load_ends(tile.first_counter - part + lower * params.row_tiles + max(tiles, 1u) - 1u);
        found += select(0u, count, (lower <= digit) & (tiles > 0u));
    }
    return found;
}

fn radix_move(number: u32, thread: u32) -> Moves {
    let tile = locate_tile(number);

    var own: array<u32, RUN>;
    for (var i = 0u; i < RUN; i++) {
        own[i] = load_keys(tile.start + min(thread * RUN + i, tile.count - 1u));
        scratch[counter_word(i, thread)] = 0u;
    }
    var offset = 0u;
    if thread < DIGITS { offset = first_destination(tile, thread); }

    // The last digit fills a short tile, and so ranks behind every real key.
    var digits: array<u32, RUN>;
    var ranks: array<u32, RUN>;
    for (var i = 0u; i < RUN; i++) {
        digits[i] = select(DIGITS - 1u, digit_of(own[i]), thread * RUN + i < tile.count);
        ranks[i] = counter(digits[i], thread);
        scratch[counter_word(digits[i], thread)] += 1u << (digits[i] / 8u * 16u);
    }
    workgroupBarrier();
    scan_counters(thread);
    workgroupBarrier();
    for (var i = 0u; i < RUN; i++) {
        ranks[i] += counter(digits[i], thread);
    }
    if thread < DIGITS { offsets[thread] = offset - counter(thread, 0u); }
    workgroupBarrier();

    for (var i = 0u; i < RUN; i++) {
        scratch[padded(ranks[i])] = own[i];
    }
    workgroupBarrier();
    var destinations: array<u32, RUN>;
    for (var i = 0u; i < RUN; i++) {
        let rank = i * THREADS + thread;
        let word = scratch[padded(rank)];
        destinations[i] = offsets[digit_of(word)] + rank;
        if rank < tile.count { store_moved_keys(destinations[i], word); }
    }
    return Moves(ranks, destinations);
}

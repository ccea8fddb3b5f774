// What the two kernels of a radix pass share. Each workgroup takes one tile of one row.

struct Tile {
    // The index of its first key, among all keys and in its row.
    start: u32,
    start_in_row: u32,
    count: u32,
    // Counters are ordered by row, digit and tile, so that their running sums say where keys go.
    first_counter: u32,
}

fn locate_tile(number: u32) -> Tile {
    let row = number / params.row_tiles;
    let part = number % params.row_tiles;
    let offset = part * TILE;
    let count = min(TILE, params.length - offset);
    return Tile(row * params.length + offset, offset, count, row * DIGITS * params.row_tiles + part);
}

fn digit_of(word: u32) -> u32 {
    return (key_of(word) >> params.shift) % DIGITS;
}

// Moves a key between two places in the row that starts at `row`.
fn move_key(row: u32, origin: u32, destination: u32) {
    store_moved_keys(row + destination, load_keys(row + origin));
}

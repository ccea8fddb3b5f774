// Moves a key between two places in the row that starts at `row`, and with it its entry of `order`.
// If `params.has_order` is 0, `order` is not read, and the key carries its index in its row.
fn move_key(row: u32, origin: u32, destination: u32) {
    var entry = origin;
    if params.has_order != 0u { entry = load_order(row + origin); }
    store_moved_keys(row + destination, load_keys(row + origin));
    store_moved_order(row + destination, entry);
}

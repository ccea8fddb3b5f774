// Sorts the whole rows that fit one tile. A thread sorts a run of neighbouring keys in its registers. Then sorted runs
// double in width: each thread finds where its share of a merged pair starts in the two, and merges from there.

var<workgroup> tile: array<u32, TILE>;
// The slot that each key started in.
var<workgroup> origins: array<u32, TILE>;

// This spreads the threads' runs over the memory banks.
fn banked(slot: u32) -> u32 {
    return (slot ^ (slot / 32u % RUN)) % TILE;
}

// How many of the first `rank` keys of a merge come from the earlier run. Ties go to that one.
fn taken_from_earlier(first: u32, middle: u32, stop: u32, rank: u32) -> u32 {
    var low = rank - min(rank, stop - middle);
    var high = min(rank, middle - first);
    while low < high {
        let taken = (low + high) / 2u;
        let takes_more = tile[banked(first + taken)] <= tile[banked(middle + rank - 1u - taken)];
        low = select(low, taken + 1u, takes_more);
        high = select(taken, high, takes_more);
    }
    return low;
}

fn in_order(earlier: vec2u, later: vec2u) -> vec4u {
    return select(vec4u(earlier, later), vec4u(later, earlier), later.x < earlier.x);
}

// Leaves the slots of the `count` keys from `start` on in `origins`, in sorted order.
fn sort_tile(start: u32, count: u32, length: u32, thread: u32) {
    let team = (length + RUN - 1u) / RUN;
    let row = thread / team * length;
    let place = thread % team * RUN;
    let filled = select(0u, min(RUN, length - place), row < count);

    // Keys, each with its origin. The largest key fills a short run, and so stays behind every real one.
    var own: array<vec2u, RUN>;
    for (var i = 0u; i < RUN; i++) {
        let slot = row + place + i;
        own[i] = vec2u(select(0xffffffffu, key_of(load_keys(start + min(slot, count - 1u))), i < filled), slot);
    }
    for (var turn = 0u; turn < RUN / 2u; turn++) {
        for (var i = 0u; i + 1u < RUN; i += 2u) {
            let pair = in_order(own[i], own[i + 1u]);
            own[i] = pair.xy;
            own[i + 1u] = pair.zw;
        }
        for (var i = 1u; i + 1u < RUN; i += 2u) {
            let pair = in_order(own[i], own[i + 1u]);
            own[i] = pair.xy;
            own[i + 1u] = pair.zw;
        }
    }

    for (var width = RUN; width < length; width *= 2u) {
        for (var i = 0u; i < RUN; i++) {
            if i < filled {
                tile[banked(row + place + i)] = own[i].x;
                origins[banked(row + place + i)] = own[i].y;
            }
        }
        workgroupBarrier();
        let rank = place & (2u * width - 1u);
        let first = row + place - rank;
        let middle = min(first + width, row + length);
        let stop = min(middle + width, row + length);
        var earlier = first + taken_from_earlier(first, middle, stop, rank);
        var later = middle + rank - (earlier - first);
        var heads = vec2u(tile[banked(earlier)], tile[banked(later)]);
        for (var i = 0u; i < RUN; i++) {
            let is_later = (later < stop) & ((earlier >= middle) | (heads.y < heads.x));
            let slot = select(earlier, later, is_later);
            own[i] = vec2u(select(heads.x, heads.y, is_later), origins[banked(slot)]);
            let next = tile[banked(slot + 1u)];
            heads = select(vec2u(next, heads.y), vec2u(heads.x, next), is_later);
            earlier += u32(!is_later);
            later += u32(is_later);
        }
        workgroupBarrier();
    }

    // The results pass through the tile too, so that neighbouring threads write neighbouring words.
    for (var i = 0u; i < RUN; i++) {
        if i < filled { origins[banked(row + place + i)] = own[i].y; }
    }
    workgroupBarrier();
}

// Fixed helpers. A kernel includes only those it calls.

// Makes a rounded result opaque, so that no compiler reassociates or contracts across it.
fn keep_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | zero);
}

fn keep_f64(x: f64) -> f64 {
    return bitcast<f64>(bitcast<u64>(x) | u64(zero));
}

// Makes a comparison opaque, so that no compiler rewrites it in a way that forgets NaN.
fn keep_bool(x: bool) -> bool {
    return x != (zero != 0u);
}

// Whether x is not zero and yet below the magnitude whose code is `limit`.
fn tiny_f32(x: f32, limit: u32) -> bool {
    return bitcast<u32>(x) * 2u - 1u < limit * 2u - 1u;
}

fn tiny_f64(x: f64, limit: u64) -> bool {
    return bitcast<u64>(x) * 2lu - 1lu < limit * 2lu - 1lu;
}

// The rest is 64-bit integer arithmetic on (low, high) word pairs.

fn pair_add(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn pair_subtract(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn pair_multiply(a: vec2u, b: vec2u) -> vec2u {
    let a0 = a.x & 0xffffu;
    let a1 = a.x >> 16u;
    let b0 = b.x & 0xffffu;
    let b1 = b.x >> 16u;
    let middle = a1 * b0 + ((a0 * b0) >> 16u);
    let carry = a0 * b1 + (middle & 0xffffu);
    return vec2u(a.x * b.x, a1 * b1 + (middle >> 16u) + (carry >> 16u) + a.x * b.y + a.y * b.x);
}

fn pair_less_u64(a: vec2u, b: vec2u) -> bool {
    return select(a.y < b.y, a.x < b.x, a.y == b.y);
}

fn pair_less_i64(a: vec2u, b: vec2u) -> bool {
    let sign_bit = vec2u(0u, 0x80000000u);
    return pair_less_u64(a ^ sign_bit, b ^ sign_bit);
}

fn pair_shift_left(a: vec2u, count: u32) -> vec2u {
    let n = count & 31u;
    let carried = (a.x >> 1u) >> (31u - n);
    return select(vec2u(a.x << n, (a.y << n) | carried), vec2u(0u, a.x << n), (count & 32u) != 0u);
}

fn pair_shift_right_u64(a: vec2u, count: u32) -> vec2u {
    let n = count & 31u;
    let carried = (a.y << 1u) << (31u - n);
    return select(vec2u((a.x >> n) | carried, a.y >> n), vec2u(a.y >> n, 0u), (count & 32u) != 0u);
}

fn pair_shift_right_i64(a: vec2u, count: u32) -> vec2u {
    let fill = vec2u(0u - (a.y >> 31u));
    return pair_shift_right_u64(a ^ fill, count) ^ fill;
}

fn pair_divide(a: vec2u, b: vec2u) -> vec2u {
    if (a.y | b.y) == 0u {
        return vec2u(a.x / b.x, 0u);
    }
    var quotient = a;
    var rest = vec2u();
    for (var bit = 0u; bit < 64u; bit++) {
        let overflows = rest.y >= 0x80000000u;
        rest = pair_shift_left(rest, 1u) | vec2u(quotient.y >> 31u, 0u);
        let fits = overflows | !pair_less_u64(rest, b);
        rest = select(rest, pair_subtract(rest, b), fits);
        quotient = pair_shift_left(quotient, 1u) | vec2u(u32(fits), 0u);
    }
    return quotient;
}

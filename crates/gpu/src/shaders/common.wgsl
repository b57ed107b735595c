// What every shader begins with: random numbers that are the CPU's, and the fields of a layer. Each defines a `Job` that
// ends in a `layer` and its `data`.

@group(0) @binding(0) var<storage, read> job: Job;

const GROUP = 64u;
const BINARY = 1u;
const GAUSSIAN = 2u;
const RANGE = 2147483648.0;

struct Layer {
    kind: u32,
    units: u32,
    sites: u32,
    stride: u32,
    // 1 if each row has a setting of its own.
    each: u32,
}

struct Draw {
    low: u32,
    high: u32,
    first: u32,
    holds: u32,
}

// A row's factor on its input, and where its parameters are in the data.
struct Setting {
    beta: f32,
    place: u32,
}

fn number(place: u32) -> f32 {
    return bitcast<f32>(job.data[place]);
}

fn setting_of(row: u32) -> Setting {
    let place = 2u * row * job.layer.each;
    return Setting(number(place), job.data[place + 1u]);
}

fn field(setting: Setting, unit: u32, input: f32) -> f32 {
    return number(setting.place + unit) + setting.beta * input;
}

fn precision_of(setting: Setting, unit: u32) -> f32 {
    return number(setting.place + job.layer.stride + unit);
}

fn odds(t: f32) -> f32 {
    return exp(clamp(t, -41.0, 41.0));
}

// Whole numbers of 64 bits are pairs, with the low half first.
fn times(a: vec2u, b: vec2u) -> vec2u {
    let x = vec2u(a.x & 0xffffu, a.x >> 16u);
    let y = vec2u(b.x & 0xffffu, b.x >> 16u);
    let middle = x.y * y.x + ((x.x * y.x) >> 16u);
    let carry = (x.x * y.y + (middle & 0xffffu)) >> 16u;
    return vec2u(a.x * b.x, x.y * y.y + (middle >> 16u) + carry + a.x * b.y + a.y * b.x);
}

fn folded(z: vec2u, by: u32) -> vec2u {
    return z ^ vec2u((z.x >> by) | (z.y << (32u - by)), z.y >> by);
}

// `Key::with`.
fn derived(key: vec2u, index: u32) -> vec2u {
    var z = key + times(vec2u(index + 1u, 0u), vec2u(0x7f4a7c15u, 0x9e3779b9u));
    z.y += u32(z.x < key.x);
    z = times(folded(z, 30u), vec2u(0x1ce4e5b9u, 0xbf58476du));
    z = times(folded(z, 27u), vec2u(0x133111ebu, 0x94d049bbu));
    return folded(z, 31u);
}

fn key_of(draw: Draw, row: u32) -> vec2u {
    return derived(vec2u(draw.low, draw.high), draw.first + row);
}

// `Key::draw`.
fn drawn(key: vec2u, position: u32) -> u32 {
    var x = position * 0x9e3779b9u + key.x;
    x = (x ^ (x >> 16u)) * 0x7feb352du;
    return (((x ^ (x >> 15u) ^ key.y) * 0x846ca68bu) >> 1u) | 1u;
}

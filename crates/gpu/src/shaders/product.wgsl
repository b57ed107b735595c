// A tile of 32 by 32 products, and the draws that they decide. Each thread has four by four of them.

struct Factor {
    width: u32,
    bits: u32,
    // 1 if its rows are what is summed over.
    summed: u32,
    rows: u32,
    first_column: u32,
}

struct Job {
    left: Factor,
    right: Factor,
    depth: u32,
    rows: u32,
    width: u32,
    first_column: u32,
    keep: u32,
    draw: Draw,
    layer: Layer,
    data: array<u32>,
}

@group(0) @binding(1) var<storage, read> left: array<u32>;
@group(0) @binding(2) var<storage, read> right: array<u32>;
@group(0) @binding(3) var<storage, read> held: array<u32>;
@group(0) @binding(4) var<storage, read_write> out: array<f32>;
@group(0) @binding(5) var<storage, read_write> state: array<u32>;

// For each factor and each place in the sum, eight vectors.
var<workgroup> tiles: array<vec4f, 512>;
var<workgroup> words: array<atomic<u32>, 32>;

fn cell(side: u32, factor: Factor, depth: u32, other: u32) -> f32 {
    let row = select(other, depth, factor.summed == 1u);
    let column = factor.first_column + select(depth, other, factor.summed == 1u);
    let place = row * factor.width + (column >> (5u * factor.bits));
    var word = 0u;
    if row < factor.rows {
        if side == 0u { word = left[place]; } else { word = right[place]; }
    }
    return select(bitcast<f32>(word), f32((word >> (column & 31u)) & 1u), factor.bits == 1u);
}

// Neighbouring threads read neighbouring cells, whichever way the factor lies.
fn load(side: u32, factor: Factor, first_depth: u32, first: u32, thread: u32) {
    for (var k = thread; k < 256u; k += GROUP) {
        let at = select(vec2u(k % 32u, k / 32u), vec2u(k / 8u, k % 8u), factor.summed == 1u);
        let depth = first_depth + at.x;
        let other = first + 4u * at.y;
        tiles[256u * side + 8u * at.x + at.y] = vec4f(
            cell(side, factor, depth, other),
            cell(side, factor, depth, other + 1u),
            cell(side, factor, depth, other + 2u),
            cell(side, factor, depth, other + 3u),
        );
    }
}

fn finish(row: u32, first: u32, sums: vec4f) {
    if row >= job.rows {
        return;
    }
    let key = key_of(job.draw, row);
    var bits = 0u;
    for (var lane = 0u; lane < 4u; lane++) {
        let unit = first + lane;
        let place = row * job.width + unit;
        let input = sums[lane] + select(0.0, out[place], job.keep == 1u);
        out[place] = input;
        if unit >= job.layer.units {
            continue;
        }
        let setting = setting_of(row);
        let t = field(setting, unit, input);
        if job.layer.kind == BINARY {
            let draw = drawn(key, unit);
            bits |= u32(f32(draw) < f32(0x80000000u - draw) * odds(t)) << (unit % 32u);
        } else if job.draw.holds == 0u || ((held[place / 32u] >> (unit % 32u)) & 1u) == 0u {
            let radius = sqrt(max(0.0, -2.0 * log(f32(drawn(derived(key, 0u), unit)) / RANGE)));
            let angle = (f32(drawn(derived(key, 1u), unit)) / RANGE - 0.5) * 3.14159265;
            let gamma = precision_of(setting, unit);
            state[place] = bitcast<u32>((t + radius * sin(angle) * sqrt(gamma)) / gamma);
        }
    }
    atomicOr(&words[row % 32u], bits);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sums = mat4x4f();
    for (var first = 0u; first < job.depth; first += 32u) {
        load(0u, job.left, first, 32u * tile.y, thread);
        load(1u, job.right, first, 32u * tile.x, thread);
        workgroupBarrier();
        let end = 8u * min(32u, job.depth - first);
        for (var k = 0u; k < end; k += 8u) {
            let a = tiles[k + thread / 8u];
            let b = tiles[256u + k + thread % 8u];
            sums += mat4x4f(a.x * b, a.y * b, a.z * b, a.w * b);
        }
        workgroupBarrier();
    }
    let column = job.first_column + 32u * tile.x;
    for (var k = 0u; k < 4u; k++) {
        finish(32u * tile.y + 4u * (thread / 8u) + k, column + 4u * (thread % 8u), sums[k]);
    }
    workgroupBarrier();
    let row = 32u * tile.y + thread;
    if job.layer.kind == BINARY && thread < 32u && row < job.rows {
        let place = (row * job.width + column) / 32u;
        var mask = 0u;
        if job.draw.holds == 1u {
            mask = held[place];
        }
        state[place] = (state[place] & mask) | (atomicLoad(&words[thread]) & ~mask);
    }
}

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

// For each factor, a line for each place in the sum. A line's spare cell keeps a column's cells in different banks.
const LINE = 33u;
var<workgroup> tiles: array<f32, 2u * 32u * LINE>;
var<workgroup> words: array<atomic<u32>, 32>;

fn word_of(side: u32, place: u32) -> u32 {
    if side == 0u {
        return left[place];
    }
    return right[place];
}

// Two threads take a row of the factor, which is a line of the tile or a column of it.
fn load(side: u32, factor: Factor, first_depth: u32, first: u32, thread: u32) {
    let summed = factor.summed == 1u;
    let row = select(first, first_depth, summed) + thread / 2u;
    let column = factor.first_column + select(first_depth, first, summed) + thread % 2u;
    let steps = select(vec2u(1u, LINE), vec2u(LINE, 1u), summed);
    let start = 32u * LINE * side + (thread / 2u) * steps.x + (thread % 2u) * steps.y;
    // Cells past the sum's end are never used, nor are those of rows that the factor lacks, unless they are its columns.
    let count = select(min(32u, job.depth - first_depth), 32u, summed);
    if row >= factor.rows && (summed || side == 0u) {
        return;
    }
    var bits = 0u;
    if row < factor.rows && factor.bits == 1u {
        bits = word_of(side, row * factor.width + column / 32u) >> (thread % 2u);
    }
    for (var k = 0u; k < count; k += 2u) {
        var cell = f32((bits >> k) & 1u);
        if row < factor.rows && factor.bits == 0u {
            cell = bitcast<f32>(word_of(side, row * factor.width + column + k));
        }
        tiles[start + k * steps.y] = cell;
    }
}

fn four(place: u32) -> vec4f {
    return vec4f(tiles[place], tiles[place + 1u], tiles[place + 2u], tiles[place + 3u]);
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
        let end = LINE * min(32u, job.depth - first);
        for (var k = 0u; k < end; k += LINE) {
            let a = four(k + 4u * (thread / 8u));
            let b = four(32u * LINE + k + 4u * (thread % 8u));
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

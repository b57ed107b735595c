// A tile of 64 by 64 of the product of matrices in any form, in floats. Each thread keeps the sums of OWN_ROWS rows and one
// panel. The sum goes in chunks of 16, and the next chunk is fetched while one is multiplied.

@group(0) @binding(3) var<storage, read> left: array<LeftCell>;
@group(0) @binding(4) var<storage, read> right: array<RightCell>;

const THREADS = 256u / OWN_ROWS;
// Four spare floats in a line spread a column over the memory banks.
const LINE = 68u;

// For each factor, a line for each place in the chunk's sum.
var<workgroup> chunks: array<f32, 2u * 16u * LINE>;

fn from_bits(word: u32) -> mat4x4f {
    var cells = mat4x4f();
    cells[{quad}] = select(vec4f(), vec4f(1.0), as_truths(word >> (4u * {quad})));
    return cells;
}

fn from_halves(words: array<vec2u, 4>) -> mat4x4f {
    var cells = mat4x4f();
    cells[{quad}] = vec4f(unpack2x16float(words[{quad}].x), unpack2x16float(words[{quad}].y));
    return cells;
}

fn from_floats(cells: mat4x4f) -> mat4x4f {
    return cells;
}

// The row and the panel of a factor that one of the first 64 threads fetches.
fn item_of(thread: u32, first: u32, depth: u32, summed: bool) -> vec2u {
    return select(vec2u(first + thread, depth / 16u), vec2u(depth + thread % 16u, first / 16u + thread / 16u), summed);
}

fn fetch_left(at: vec2u, end_depth: u32) -> mat4x4f {
    if at.x >= select(job.left_rows, end_depth, LEFT_SUMMED) {
        return mat4x4f();
    }
    if at.y < job.left_panels {
        return {from_left}(left[at.y * job.left_rows + at.x]);
    }
    let is_real = {left_is_real};
    var cells = mat4x4f();
    if STATISTICS && is_real && at.y < 2u * job.left_panels {
        let x = {from_left}(left[(at.y - job.left_panels) * job.left_rows + at.x]);
        cells[{quad}] = -0.5 * x[{quad}] * x[{quad}];
    } else {
        cells[0].x = f32(STATISTICS && at.y == select(1u, 2u, is_real) * job.left_panels);
    }
    return cells;
}

fn fetch_right(at: vec2u, end_depth: u32) -> mat4x4f {
    if at.x >= select(job.right_rows, end_depth, RIGHT_SUMMED) || at.y >= job.right_panels {
        return mat4x4f();
    }
    return {from_right}(right[at.y * job.right_rows + at.x]);
}

fn put(place: u32, step: u32, x: vec4f) {
    chunks[place + step * {quad}] = x[{quad}];
}

fn share(first: u32, thread: u32, cells: mat4x4f, summed: bool) {
    let place = first + select(thread, thread % 16u * LINE + thread / 16u * 16u, summed);
    let step = select(LINE, 1u, summed);
    put(place + 4u * step * {quad}, step, cells[{quad}]);
}

fn four(place: u32) -> vec4f {
    return vec4f(chunks[place], chunks[place + 1u], chunks[place + 2u], chunks[place + 3u]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let corner = vec2u(job.first_row + 64u * tile.y, 64u * tile.x);
    let own = vec2u(thread % (THREADS / 4u) * OWN_ROWS, thread / (THREADS / 4u) * 16u);
    let first_depth = job.first_depth + tile.z * job.slice_depth;
    let end_depth = min(first_depth + job.slice_depth, job.end_depth);

    var sums{row} = mat4x4f();
    var left_next = mat4x4f();
    var right_next = mat4x4f();
    // The first turn only fetches, and the last only multiplies.
    for (var depth = first_depth; depth < end_depth + 16u; depth += 16u) {
        if thread < 64u {
            share(0u, thread, left_next, LEFT_SUMMED);
            share(16u * LINE, thread, right_next, RIGHT_SUMMED);
        }
        workgroupBarrier();
        if thread < 64u && depth < end_depth {
            left_next = fetch_left(item_of(thread, corner.x, depth, LEFT_SUMMED), end_depth);
            right_next = fetch_right(item_of(thread, corner.y, depth, RIGHT_SUMMED), end_depth);
        }
        for (var line = 0u; line < 16u * LINE && depth > first_depth; line += LINE) {
            let place = 16u * LINE + line + own.y;
            let panel = mat4x4f(four(place), four(place + 4u), four(place + 8u), four(place + 12u));
            sums{row} += chunks[line + own.x + {row}] * panel;
        }
        workgroupBarrier();
    }

    for (var row = 0u; row < OWN_ROWS; row++) {
        var sums = mat4x4f();
        if row == {row} { sums = sums{row}; }
        var chain = begin(corner.x + own.x + row);
        finish(&chain, tile.z, (corner.y + own.y) / 16u, sums);
        end(chain);
    }
}

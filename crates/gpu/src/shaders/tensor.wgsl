// A tile of the product of bits and halves, on tensor cores.
//
// The sum goes in chunks. While one chunk is multiplied from workgroup memory, the next is on its way into registers. Each
// subgroup keeps OWN_ROWS by OWN_COLUMNS fragments of the sums.

struct Eight {
    low: vec4<f16>,
    high: vec4<f16>,
}

@group(0) @binding(3) var<storage, read> left: array<u32>;
@group(0) @binding(4) var<storage, read> right: array<Eight>;

const THREADS = LANES * GROUPS_DOWN * GROUPS_ACROSS;
const HEIGHT = FRAGMENT * OWN_ROWS * GROUPS_DOWN;
const WIDTH = FRAGMENT * OWN_COLUMNS * GROUPS_ACROSS;

// A chunk of each factor keeps that factor's own rows. Eight spare halves in a line spread a column over the memory banks.
const LEFT_ROWS = select(HEIGHT, CHUNK, LEFT_SUMMED);
const LEFT_PANELS = select(CHUNK, HEIGHT, LEFT_SUMMED) / 16u;
const LEFT_LINE = 4u * LEFT_PANELS + 2u;
const LEFT_ITEMS = LEFT_ROWS * LEFT_PANELS;
const RIGHT_ROWS = select(WIDTH, CHUNK, RIGHT_SUMMED);
const RIGHT_PANELS = select(CHUNK, WIDTH, RIGHT_SUMMED) / 16u;
const RIGHT_LINE = 4u * RIGHT_PANELS + 2u;
const RIGHT_ITEMS = 2u * RIGHT_ROWS * RIGHT_PANELS;
const LEFT_TURNS = (LEFT_ITEMS + THREADS - 1u) / THREADS;
const RIGHT_TURNS = (RIGHT_ITEMS + THREADS - 1u) / THREADS;
const SUMS_LINE = 5u;

var<workgroup> left_chunk: array<vec4<f16>, LEFT_ROWS * LEFT_LINE>;
var<workgroup> right_chunk: array<vec4<f16>, RIGHT_ROWS * RIGHT_LINE>;
// A fragment's cells are spread over the threads in an unknown way, so the sums pass through here: a line for each thread.
var<workgroup> passing: array<vec4f, THREADS * SUMS_LINE>;

var<private> left_next: array<u32, LEFT_TURNS>;
var<private> right_next: array<Eight, RIGHT_TURNS>;

// The row, the panel and the half of it. Eight neighbouring threads take eight rows, which lie in different banks.
fn right_item(item: u32) -> vec3u {
    let cell = item / 16u * 8u + item % 8u;
    return vec3u(cell % RIGHT_ROWS, cell / RIGHT_ROWS, item / 8u % 2u);
}

fn fetch(thread: u32, corner: vec2u, depth: u32, end_depth: u32) {
    let left_first = select(vec2u(corner.x, depth / 16u), vec2u(depth, corner.x / 16u), LEFT_SUMMED);
    let left_end = select(vec2u(job.left_rows, (end_depth + 15u) / 16u), vec2u(end_depth, job.left_panels), LEFT_SUMMED);
    for (var turn = 0u; turn < LEFT_TURNS; turn++) {
        let item = turn * THREADS + thread;
        let at = left_first + vec2u(item % LEFT_ROWS, item / LEFT_ROWS);
        left_next[turn] = u32(STATISTICS && at.y == job.left_panels);
        if all(at < left_end) {
            left_next[turn] = left[at.y * job.left_rows + at.x];
        }
    }
    let right_first = select(vec2u(corner.y, depth / 16u), vec2u(depth, corner.y / 16u), RIGHT_SUMMED);
    let right_end = vec2u(select(job.right_rows, min(end_depth, job.right_rows), RIGHT_SUMMED), job.right_panels);
    for (var turn = 0u; turn < RIGHT_TURNS; turn++) {
        let item = right_item(turn * THREADS + thread);
        let at = right_first + item.xy;
        right_next[turn] = Eight();
        if all(at < right_end) {
            right_next[turn] = right[2u * (at.y * job.right_rows + at.x) + item.z];
        }
    }
}

// `pairs` has each even unit in its low half, and the next unit 16 bits higher. A half's 1 is 0x3c00.
fn expanded(pairs: u32, quad: u32) -> vec4<f16> {
    let shifts = vec2u(0u, 2u) + 4u * (quad % 2u);
    let bits = vec2u(pairs >> (8u * (quad / 2u))) & (vec2u(0x10001u) << shifts);
    return bitcast<vec4<f16>>(bits * (vec2u(0x3c00u) >> shifts));
}

fn share(thread: u32) {
    for (var turn = 0u; turn < LEFT_TURNS; turn++) {
        let item = turn * THREADS + thread;
        if LEFT_ITEMS % THREADS == 0u || item < LEFT_ITEMS {
            let place = item % LEFT_ROWS * LEFT_LINE + 4u * (item / LEFT_ROWS);
            let pairs = left_next[turn] | (left_next[turn] << 15u);
            left_chunk[place + {quad}] = expanded(pairs, {quad});
        }
    }
    for (var turn = 0u; turn < RIGHT_TURNS; turn++) {
        if RIGHT_ITEMS % THREADS == 0u || turn * THREADS + thread < RIGHT_ITEMS {
            let item = right_item(turn * THREADS + thread);
            let place = item.x * RIGHT_LINE + 4u * item.y + 2u * item.z;
            right_chunk[place] = right_next[turn].low;
            right_chunk[place + 1u] = right_next[turn].high;
        }
    }
}

fn left_fragment(row: u32, depth: u32) -> LeftFragment {
    if LEFT_SUMMED {
        return coopLoad<LeftFragment>(&left_chunk[depth * LEFT_LINE + row / 4u], LEFT_LINE);
    }
    return coopLoadT<LeftFragment>(&left_chunk[row * LEFT_LINE + depth / 4u], LEFT_LINE);
}

fn right_fragment(column: u32, depth: u32) -> RightFragment {
    if RIGHT_SUMMED {
        return coopLoadT<RightFragment>(&right_chunk[depth * RIGHT_LINE + column / 4u], RIGHT_LINE);
    }
    return coopLoad<RightFragment>(&right_chunk[column * RIGHT_LINE + depth / 4u], RIGHT_LINE);
}

// Puts a fragment with the other sums of its rows, if it lies in the given band of rows and the given panel.
fn hand_over(sums: SumsFragment, at: vec2u, wanted: vec2u, group: u32) {
    let first = FRAGMENT * at;
    if all(first / vec2u(LANES, 16u) == wanted) {
        coopStoreT(sums, &passing[(LANES * group + first.x % LANES) * SUMS_LINE + first.y % 16u / 4u], SUMS_LINE);
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) tile: vec3u,
    @builtin(subgroup_id) group: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let thread = LANES * group + lane;
    let corner = vec2u(job.first_row + HEIGHT * tile.y, WIDTH * tile.x);
    let own = FRAGMENT * vec2u(OWN_ROWS * (group % GROUPS_DOWN), OWN_COLUMNS * (group / GROUPS_DOWN));
    let first_depth = job.first_depth + tile.z * job.slice_depth;
    let end_depth = min(first_depth + job.slice_depth, job.end_depth);

    var sums{row}_{column} = SumsFragment();
    fetch(thread, corner, first_depth, end_depth);
    for (var depth = first_depth; depth < end_depth; depth += CHUNK) {
        share(thread);
        workgroupBarrier();
        if depth + CHUNK < end_depth {
            fetch(thread, corner, depth + CHUNK, end_depth);
        }
        for (var k = 0u; k < CHUNK; k += FRAGMENT) {
            let left{row} = left_fragment(own.x + FRAGMENT * {row}, k);
            let right{column} = right_fragment(own.y + FRAGMENT * {column}, k);
            sums{row}_{column} = coopMultiplyAdd(left{row}, right{column}, sums{row}_{column});
        }
        workgroupBarrier();
    }

    let first_panel = (corner.y + own.y) / 16u;
    for (var band = 0u; band < FRAGMENT * OWN_ROWS / LANES; band++) {
        var chain = begin(corner.x + own.x + LANES * band + lane);
        for (var panel = 0u; panel < FRAGMENT * OWN_COLUMNS / 16u; panel++) {
            hand_over(sums{row}_{column}, vec2u({row}, {column}), vec2u(band, panel), group);
            subgroupBarrier();
            let line = thread * SUMS_LINE;
            let sums = mat4x4f(passing[line], passing[line + 1u], passing[line + 2u], passing[line + 3u]);
            subgroupBarrier();
            finish(&chain, tile.z, first_panel + panel, sums);
        }
        end(chain);
    }
}

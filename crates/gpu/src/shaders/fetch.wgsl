// One panel of one row, from the row that the job names for it. Each entry point sees the two matrices in its own forms.

// `fetch.rs` describes the fields.
struct Job {
    from_rows: u32,
    to_rows: u32,
    first_row: u32,
    end_row: u32,
    sources: u32,
    swaps: u32,
    key_low: u32,
    key_high: u32,
    layer: u32,
}

var<immediate> job: Job;

@group(0) @binding(1) var<storage, read_write> source_bits: array<u32>;
@group(0) @binding(1) var<storage, read_write> source_floats: array<mat4x4f>;
@group(0) @binding(2) var<storage, read_write> target_bits: array<u32>;
@group(0) @binding(2) var<storage, read_write> target_halves: array<vec2u>;
@group(0) @binding(2) var<storage, read_write> target_floats: array<mat4x4f>;

// A thread's cells in the source and in the target. The first is NOWHERE if there is nothing to do.
fn cells_of(at: vec3u) -> vec2u {
    let row = job.first_row + at.x;
    var source = select(NOWHERE, row, row < job.end_row);
    if source != NOWHERE && job.sources != NOWHERE {
        source = data[job.sources + at.x];
    }
    return vec2u(select(at.y * job.from_rows + source, NOWHERE, source == NOWHERE), at.y * job.to_rows + row);
}

@compute @workgroup_size(128)
fn copy_bits(@builtin(global_invocation_id) at: vec3u) {
    let cells = cells_of(at);
    if cells.x != NOWHERE {
        let word = source_bits[cells.x];
        if job.swaps == 1u {
            source_bits[cells.x] = target_bits[cells.y];
        }
        target_bits[cells.y] = word;
    }
}

@compute @workgroup_size(128)
fn copy_floats(@builtin(global_invocation_id) at: vec3u) {
    let cells = cells_of(at);
    if cells.x != NOWHERE {
        let floats = source_floats[cells.x];
        if job.swaps == 1u {
            source_floats[cells.x] = target_floats[cells.y];
        }
        target_floats[cells.y] = floats;
    }
}

@compute @workgroup_size(128)
fn round_floats(@builtin(global_invocation_id) at: vec3u) {
    let cells = cells_of(at);
    if cells.x != NOWHERE {
        let floats = source_floats[cells.x];
        target_halves[4u * cells.y + {quad}] = as_halves(floats[{quad}]);
    }
}

@compute @workgroup_size(128)
fn draw_bits(@builtin(global_invocation_id) at: vec3u) {
    let cells = cells_of(at);
    if cells.x != NOWHERE {
        let key = derived(derived(vec2u(job.key_low, job.key_high), job.first_row + at.x), job.layer);
        let chances = source_floats[cells.x];
        var word = 0u;
        word |= as_bits(drawn(key, 16u * at.y + 4u * {quad}) < vec4u(RANGE * chances[{quad}])) << (4u * {quad});
        target_bits[cells.y] = word;
    }
}

// What the shaders that multiply matrices and visit layers share.

// `visit.rs` describes the fields.
struct Job {
    left_rows: u32,
    left_panels: u32,
    right_rows: u32,
    first_depth: u32,
    end_depth: u32,
    slice_depth: u32,
    first_row: u32,
    end_row: u32,
    out_rows: u32,
    out_panels: u32,
    right_panels: u32,
    first_slice: u32,
    slice_rows: u32,
    scale: f32,
    tasks: u32,
    key_low: u32,
    key_high: u32,
    first_chain: u32,
    units: u32,
    sites: u32,
    stride: u32,
    beta: f32,
    place: u32,
    settings: u32,
    other_beta: f32,
    other_place: u32,
    sign: i32,
    counted: u32,
    weights: u32,
}

var<immediate> job: Job;

@group(0) @binding(1) var<storage, read> parameters: array<vec4f>;
@group(0) @binding(2) var<storage, read> held: array<u32>;
@group(0) @binding(8) var<storage, read_write> totals: array<atomic<i32>>;

// β, and where the layer's parameters begin.
struct Setting {
    beta: f32,
    place: u32,
}

fn has(task: u32) -> bool {
    return (job.tasks & task) != 0u;
}

fn setting_of(row: u32) -> Setting {
    if job.settings == NOWHERE {
        return Setting(job.beta, job.place);
    }
    let place = job.settings + 2u * (row - job.first_row);
    return Setting(number(place), data[place + 1u]);
}

fn other_setting() -> Setting {
    return Setting(job.other_beta, job.other_place);
}

fn key_of(row: u32) -> vec2u {
    return derived(vec2u(job.key_low, job.key_high), job.first_chain + row);
}

// A log weight in the core's `TOTAL_UNITS`. Each setting's is rounded by itself, so that a total does not depend on which
// settings were weighed together.
fn fixed(x: f32) -> vec2i {
    let coarse = round(16.0 * x);
    return vec2i(i32(coarse), i32(round((16.0 * x - coarse) * 65536.0)));
}

fn add_to_total(row: u32, amount: vec2i) {
    atomicAdd(&totals[2u * row], job.sign * amount.x);
    atomicAdd(&totals[2u * row + 1u], job.sign * amount.y);
}

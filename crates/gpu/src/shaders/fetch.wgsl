// One word of a row, from the row that the data name for it.

const SWAPPED = 1u;
const DRAWN = 2u;

struct Job {
    how: u32,
    source_width: u32,
    width: u32,
    tier: u32,
    draw: Draw,
    layer: Layer,
    data: array<u32>,
}

@group(0) @binding(4) var<storage, read_write> source: array<u32>;
@group(0) @binding(5) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) at: vec3u) {
    let row = job.data[at.y];
    if at.x >= job.width || row == 0xffffffffu {
        return;
    }
    let start = row * job.source_width;
    let place = at.y * job.width + at.x;
    var word = 0u;
    if job.how == DRAWN {
        let key = derived(key_of(job.draw, at.y), job.tier);
        for (var bit = 0u; bit < 32u; bit++) {
            let unit = 32u * at.x + bit;
            word |= u32(drawn(key, unit) < u32(bitcast<f32>(source[start + unit]) * RANGE)) << bit;
        }
    } else {
        word = source[start + at.x];
    }
    if job.how == SWAPPED {
        source[start + at.x] = out[place];
    }
    out[place] = word;
}

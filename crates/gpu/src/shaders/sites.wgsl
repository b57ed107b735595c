// Draws a colour at one site of one row.

struct Job {
    draw: Draw,
    layer: Layer,
    data: array<u32>,
}

@group(0) @binding(1) var<storage, read> inputs: array<f32>;
@group(0) @binding(2) var<storage, read> held: array<u32>;
@group(0) @binding(4) var<storage, read_write> state: array<atomic<u32>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) at: vec3u) {
    let site = at.x;
    let start = at.y * job.layer.stride;
    if site >= job.layer.sites {
        return;
    }
    if job.draw.holds == 1u && ((held[(start + site) / 32u] >> (site % 32u)) & 1u) == 1u {
        return;
    }
    let setting = setting_of(at.y);
    var peak = -3e38;
    var total = 0.0;
    for (var unit = site; unit < job.layer.units; unit += job.layer.sites) {
        let t = field(setting, unit, inputs[start + unit]);
        total = total * odds(min(peak - t, 0.0)) + odds(min(t - peak, 0.0));
        peak = max(peak, t);
    }
    var rest = total * f32(drawn(key_of(job.draw, at.y), site)) * (0.999999 / RANGE);
    var open = true;
    for (var unit = site; unit < job.layer.units; unit += job.layer.sites) {
        rest -= odds(field(setting, unit, inputs[start + unit]) - peak);
        if open && (rest <= 0.0 || unit + job.layer.sites >= job.layer.units) {
            atomicOr(&state[(start + unit) / 32u], 1u << (unit % 32u));
            open = false;
        } else {
            atomicAnd(&state[(start + unit) / 32u], ~(1u << (unit % 32u)));
        }
    }
}

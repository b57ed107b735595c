// Adds a layer's log weight to one row's total. The sum is in fixed point, so a long annealing run loses nothing to it.

struct Job {
    summed: u32,
    width: u32,
    sign: f32,
    layer: Layer,
    data: array<u32>,
}

@group(0) @binding(1) var<storage, read> cells: array<u32>;
@group(0) @binding(4) var<storage, read_write> totals: array<atomic<u32>>;

fn value(row: u32, unit: u32) -> f32 {
    return bitcast<f32>(cells[row * job.width + unit]);
}

fn term(row: u32, setting: Setting, site: u32) -> f32 {
    if job.layer.kind == GAUSSIAN {
        let gamma = precision_of(setting, site);
        let x = value(row, site);
        let t = field(setting, site, x);
        return select(x * (field(setting, site, 0.0) - 0.5 * gamma * x), 0.5 * (t * t / gamma + log(6.28318531 / gamma)), job.summed == 1u);
    }
    if job.summed == 0u {
        var sum = 0.0;
        for (var unit = site; unit < job.layer.units; unit += job.layer.sites) {
            sum += f32((cells[row * job.width + unit / 32u] >> (unit % 32u)) & 1u) * field(setting, unit, 0.0);
        }
        return sum;
    }
    // A binary unit is a site whose first colour has no field.
    var peak = select(-3e38, 0.0, job.layer.kind == BINARY);
    var total = f32(job.layer.kind == BINARY);
    for (var unit = site; unit < job.layer.units; unit += job.layer.sites) {
        let t = field(setting, unit, value(row, unit));
        let smaller = odds(-abs(t - peak));
        total = select(total + smaller, total * smaller + 1.0, t > peak);
        peak = max(peak, t);
    }
    return peak + log(total);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) at: vec3u) {
    let setting = setting_of(at.y);
    var whole = 0;
    var parts = 0u;
    for (var site = at.x; site < job.layer.sites; site += GROUP) {
        let x = job.sign * term(at.y, setting, site);
        parts += u32(round((x - floor(x)) * 16777216.0));
        whole += i32(floor(x)) + i32(parts >> 24u);
        parts &= 0xffffffu;
    }
    if at.x < job.layer.sites {
        let overflowed = atomicAdd(&totals[2u * at.y], parts) + parts < parts;
        atomicAdd(&totals[2u * at.y + 1u], bitcast<u32>(whole + select(0, 256, overflowed)));
    }
}

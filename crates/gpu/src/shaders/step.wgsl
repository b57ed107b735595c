// One row of a coupling takes its step: the core's `Terms::apply` and `Rule::step`.

struct Job {
    columns: u32,
    stride: u32,
    // Of the row in the optimiser's memory: none for plain descent, one with momentum, two for Adam.
    copies: u32,
    signed: u32,
    rate: f32,
    momentum: f32,
    square_share: f32,
    square_scale: f32,
    small: f32,
    decay: f32,
    layer: Layer,
    // What multiplies the row's mean and the weight's sign, the upper offsets, and the rows' means.
    data: array<u32>,
}

@group(0) @binding(4) var<storage, read_write> weights: array<f32>;
@group(0) @binding(5) var<storage, read_write> products: array<f32>;
@group(0) @binding(6) var<storage, read_write> memory: array<f32>;
@group(0) @binding(7) var<storage, read_write> results: array<u32>;

const TINY = 1e-15;

var<workgroup> shifts: array<f32, GROUP>;
// As bits, by which NaN is the largest of all.
var<workgroup> largest: atomic<u32>;

fn stepped(gradient: f32, place: u32) -> f32 {
    if job.copies == 0u {
        return job.rate * gradient;
    }
    let mean = job.momentum * memory[place] + select(1.0 - job.momentum, job.rate, job.copies == 1u) * gradient + TINY;
    memory[place] = mean;
    if job.copies == 1u {
        return mean;
    }
    let size = abs(gradient) + TINY;
    memory[place + job.stride] += job.square_share * (size * size - memory[place + job.stride]);
    return job.rate * mean / (sqrt(job.square_scale * memory[place + job.stride]) + job.small);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) at: vec3u) {
    let row = at.y;
    var shift = 0.0;
    var most = 0u;
    for (var column = at.x; column < job.columns; column += GROUP) {
        let place = row * job.stride + column;
        let weight = weights[place];
        var gradient = products[place] + (number(3u * job.stride + row) * number(column) - job.decay * weight);
        if job.signed == 1u {
            gradient -= bitcast<f32>(job.data[job.stride + column] | (bitcast<u32>(weight) & 0x80000000u));
        }
        let change = stepped(gradient, row * job.copies * job.stride + column);
        products[place] = change;
        weights[place] = weight + change;
        shift += change * number(2u * job.stride + column);
        most = max(most, bitcast<u32>(weight + change) & 0x7fffffffu);
    }
    shifts[at.x] = shift;
    atomicMax(&largest, most);
    workgroupBarrier();
    if at.x == 0u {
        for (var other = 1u; other < GROUP; other++) {
            shift += shifts[other];
        }
        results[2u * row] = bitcast<u32>(shift);
        results[2u * row + 1u] = atomicLoad(&largest);
    }
}

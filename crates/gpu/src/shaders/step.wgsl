// One update of a coupling, in centred parameters: the core's `train::step` and `Rule::step`. A quad is four neighbouring
// units, or their columns.
//
// Besides the weights' own, the gradient has the biases': its last column is the lower layer's, and the last row of each slice
// is the upper layer's.

// `step.rs` describes the fields.
struct Job {
    rows: u32,
    columns: u32,
    slice_rows: u32,
    data_slices: u32,
    slices: u32,
    copies: u32,
    flags: u32,
    update: u32,
    rate: f32,
    momentum: f32,
    square_share: f32,
    square_scale: f32,
    small: f32,
    decay: f32,
    l1b: f32,
    tracking: f32,
    sparsity: f32,
    sparsity_cost: f32,
    lower_scale: f32,
    upper_scale: f32,
    ceilings: u32,
}

var<immediate> job: Job;

@group(0) @binding(1) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> upper: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> lower: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> rounded: array<vec2u>;
@group(0) @binding(5) var<storage, read_write> gradient: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> memory: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> alarm: atomic<u32>;

const TINY = 1e-15;
const THREADS = 64u;

var<workgroup> partial_sums: array<mat3x4f, THREADS>;

fn has(flag: u32) -> bool {
    return (job.flags & flag) != 0u;
}

// The place of a quad in a matrix with so many rows.
fn place(rows: u32, row: u32, quad: u32) -> u32 {
    return 4u * (quad / 4u * rows + row) + quad % 4u;
}

fn gradient_place(slice: u32, row: u32, quad: u32) -> u32 {
    return place(job.slices * job.slice_rows, slice * job.slice_rows + row, quad);
}

// The places of a quad in one of the two layers' vectors, which are padded to 32 units.
fn in_lower(vector: u32, quad: u32) -> u32 {
    return vector * 8u * ((job.rows + 31u) / 32u) + quad;
}

fn in_upper(vector: u32, quad: u32) -> u32 {
    return vector * 8u * ((job.columns + 31u) / 32u) + quad;
}

fn lower_mean(row: u32) -> f32 {
    return lower[in_lower(MEANS, row / 4u)][row % 4u];
}

// Which of a quad's units exist.
fn within(quad: u32, units: u32) -> vec4<bool> {
    return 4u * quad + LANES_OF_QUAD < vec4u(units);
}

// The step for a gradient, and what the optimiser then remembers. It keeps no quad for plain descent, one with momentum, and
// two for Adam.
struct Stepped {
    step: vec4f,
    memory: mat2x4f,
}

fn stepped(slope: vec4f, old: mat2x4f) -> Stepped {
    if job.copies == 0u {
        return Stepped(job.rate * slope, old);
    }
    if job.copies == 1u {
        let velocity = job.momentum * old[0] + job.rate * slope + TINY;
        return Stepped(velocity, mat2x4f(velocity, old[1]));
    }
    let size = abs(slope) + TINY;
    let mean = job.momentum * old[0] + (1.0 - job.momentum) * slope + TINY;
    let square = old[1] + job.square_share * (size * size - old[1]);
    return Stepped(job.rate * mean / (sqrt(job.square_scale * square) + job.small), mat2x4f(mean, square));
}

// The new values of the units that exist, unless one is unusable. Sizes are compared as bits, by which NaN is the largest.
fn checked(old: vec4f, changed: vec4f, exists: vec4<bool>, least: f32) -> vec4f {
    let sizes = bitcast<vec4u>(changed) & vec4u(0x7fffffffu);
    if any(exists & ((sizes > vec4u(bitcast<u32>(LARGEST_PARAMETER))) | (changed < vec4f(least)))) {
        atomicMax(&alarm, ~job.update);
        return old;
    }
    return select(old, changed, exists);
}

// The hidden means once this batch has had its share. `data_sum` is the batch's mean less the offset.
fn tracked(quad: u32, data_sum: vec4f) -> vec4f {
    let means = upper[in_upper(MEANS, quad)];
    return means + job.tracking * (data_sum - select(means, vec4f(), has(CENTRING)));
}

fn pull(means: vec4f) -> vec4f {
    return job.sparsity_cost * (job.sparsity - means);
}

// Moves a quad of weights, and leaves their step in the gradient's first slice.
@compute @workgroup_size(256)
fn move_weights(@builtin(global_invocation_id) at: vec3u) {
    let row = at.x / 4u;
    let quad = 4u * at.y + at.x % 4u;
    if row >= job.rows || 4u * quad >= job.columns {
        return;
    }
    let own = place(job.rows, row, quad);
    let old = weights[own];
    var slope = -job.decay * old;
    var of_upper = vec4f();
    var of_data = vec4f();
    for (var slice = 0u; slice < job.slices; slice++) {
        slope += gradient[gradient_place(slice, row, quad)];
        of_upper += gradient[gradient_place(slice, job.slice_rows - 1u, quad)];
        of_data = select(of_data, of_upper, slice < job.data_slices);
    }
    if has(HAS_ENDS) {
        // Centring subtracts o times the hidden gradient. Sparsity adds its pull times v − o, whose mean is then zero.
        slope += lower_mean(row) * select(pull(tracked(quad, of_data)), -of_upper, has(CENTRING));
        let size = bitcast<vec4u>(job.l1b * upper[in_upper(MAGNITUDES, quad)]);
        slope -= bitcast<vec4f>(size | (bitcast<vec4u>(old) & vec4u(0x80000000u)));
        if row == 0u {
            upper[in_upper(OFFSETS, quad)] = upper[in_upper(MEANS, quad)];
        }
    }

    let kept = place(job.copies * job.rows, job.copies * row, quad);
    var remembered = mat2x4f();
    if job.copies > {copy} { remembered[{copy}] = memory[kept + 4u * {copy}]; }
    let result = stepped(slope, remembered);
    let exists = within(quad, job.columns);
    if job.copies > {copy} { memory[kept + 4u * {copy}] = select(vec4f(), result.memory[{copy}], exists); }
    let moved = checked(old, old + result.step, exists, -LARGEST_PARAMETER);
    weights[own] = moved;
    if has(ROUNDS) {
        rounded[own] = as_halves(moved);
    }
    let first_slice = gradient_place(0u, row, quad);
    gradient[first_slice] = select(gradient[first_slice], result.step, exists);
}

// Every thread gets the sum of all threads' parts.
fn workgroup_sum(thread: u32, part: mat3x4f) -> mat3x4f {
    workgroupBarrier();
    partial_sums[thread] = part;
    for (var apart = THREADS / 2u; apart > 0u; apart /= 2u) {
        workgroupBarrier();
        if thread < apart {
            partial_sums[thread] += partial_sums[thread + apart];
        }
    }
    workgroupBarrier();
    return partial_sums[0];
}

// For a quad of upper units, a thread's parts of ΔW' o, of the bias's gradient, and of the data's share in that.
fn upper_parts(thread: u32, quad: u32) -> mat3x4f {
    var parts = mat3x4f();
    for (var row = thread; row < select(0u, job.rows, has(CENTRING)); row += THREADS) {
        parts[0] += lower_mean(row) * gradient[gradient_place(0u, row, quad)];
    }
    for (var slice = thread; slice < job.slices; slice += THREADS) {
        let slope = gradient[gradient_place(slice, job.slice_rows - 1u, quad)];
        parts[1] += slope;
        parts[2] += select(vec4f(), slope, slice < job.data_slices);
    }
    return parts;
}

fn last_column(slice: u32, row: u32) -> f32 {
    return gradient[gradient_place(slice, row, job.columns / 4u)][job.columns % 4u];
}

// For one lower unit, a thread's parts of ΔW λ, of the bias's gradient, and of a Gaussian unit's precision's.
fn lower_parts(thread: u32, row: u32) -> vec3f {
    var parts = vec3f();
    for (var quad = thread; 4u * quad < select(0u, job.columns, has(CENTRING)); quad += THREADS) {
        parts.x += dot(gradient[gradient_place(0u, row, quad)], upper[in_upper(OFFSETS, quad)]);
    }
    for (var slice = thread; slice < job.slices; slice += THREADS) {
        parts.y += last_column(slice, row);
        parts.z += last_column(slice, row + select(0u, job.slice_rows / 2u, has(REAL_LOWER)));
    }
    return parts;
}

fn move_upper(quad: u32, sums: mat3x4f) {
    let exists = within(quad, job.columns);
    var change = -job.upper_scale * sums[0];
    if has(UPPER_STEPS) {
        let means = select(vec4f(), tracked(quad, sums[2]), exists);
        upper[in_upper(MEANS, quad)] = means;
        let old = mat2x4f(upper[in_upper(MEMORY, quad)], upper[in_upper(MEMORY + 1u, quad)]);
        let result = stepped(sums[1] + pull(means), old);
        upper[in_upper(MEMORY + {copy}, quad)] = select(vec4f(), result.memory[{copy}], exists);
        change += result.step;
    }
    let bias = in_upper(PARAMETERS, quad);
    upper[bias] = checked(upper[bias], upper[bias] + change, exists, -LARGEST_PARAMETER);
}

// The optimiser's step in the lower layer's bias (0) or precision (1).
fn lower_step(parameter: u32, quad: u32, slope: vec4f) -> vec4f {
    let first = MEMORY + parameter * job.copies;
    let result = stepped(slope, mat2x4f(lower[in_lower(first, quad)], lower[in_lower(first + 1u, quad)]));
    let exists = within(quad, job.rows);
    lower[in_lower(first + {copy}, quad)] = select(vec4f(), result.memory[{copy}], exists);
    return result.step;
}

fn move_lower(quad: u32, sums: mat3x4f) {
    let exists = within(quad, job.rows);
    var change = -job.lower_scale * sums[0];
    if has(LOWER_STEPS) {
        change += lower_step(0u, quad, sums[1]);
    }
    let bias = in_lower(PARAMETERS, quad);
    lower[bias] = checked(lower[bias], lower[bias] + change, exists, -LARGEST_PARAMETER);
    if has(REAL_LOWER) {
        // The precision moves by its logarithm, which keeps it positive.
        let gamma = lower[in_lower(PARAMETERS + 1u, quad)];
        var moved = gamma * exp(lower_step(1u, quad, gamma * sums[2]));
        if job.ceilings != NOWHERE {
            moved[{quad}] = min(moved[{quad}], number(job.ceilings + min(4u * quad + {quad}, job.rows - 1u)));
        }
        lower[in_lower(PARAMETERS + 1u, quad)] = checked(gamma, moved, exists, 1e-20);
    }
}

// After the weights, moves the layers: a workgroup takes a quad of upper units or, in the second row of workgroups, lower ones.
@compute @workgroup_size(THREADS)
fn move_layers(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let is_lower = group.y == 1u;
    for (var quad = group.x; 4u * quad < select(job.columns, job.rows, is_lower); quad += groups.x) {
        var parts = mat3x4f();
        if is_lower {
            let unit{quad} = lower_parts(thread, min(4u * quad + {quad}, job.rows - 1u));
            parts = transpose(mat4x3f(unit0, unit1, unit2, unit3));
        } else {
            parts = upper_parts(thread, quad);
        }
        let sums = workgroup_sum(thread, parts);
        if thread == 0u && is_lower {
            move_lower(quad, sums);
        } else if thread == 0u {
            move_upper(quad, sums);
        }
    }
}

// Sets the upper units' magnitudes to their sums of absolute weights, or adds those.
@compute @workgroup_size(THREADS)
fn add_magnitudes(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    for (var quad = group.x; 4u * quad < job.columns; quad += groups.x) {
        var parts = mat3x4f();
        for (var row = thread; row < job.rows; row += THREADS) {
            parts[0] += abs(weights[place(job.rows, row, quad)]);
        }
        let sums = workgroup_sum(thread, parts);
        if thread == 0u {
            let own = in_upper(MAGNITUDES, quad);
            upper[own] = sums[0] + select(vec4f(), upper[own], has(ADDS));
        }
    }
}

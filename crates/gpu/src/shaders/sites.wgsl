// Draws and weighs one site of one row in a Gaussian or categorical layer, from its stored inputs. At a categorical site,
// the unit of a colour is `colour * sites + site`.

@group(0) @binding(5) var<storage, read_write> inputs: array<f32>;
@group(0) @binding(6) var<storage, read_write> state: array<atomic<u32>>;

// The place of a unit's word in a matrix of bits, and of its value in one of floats.
fn word_place(row: u32, unit: u32) -> u32 {
    return unit / 16u * job.out_rows + row;
}

fn float_place(row: u32, unit: u32) -> u32 {
    return 16u * word_place(row, unit) + unit % 16u;
}

fn parameter(place: u32) -> f32 {
    return parameters[place / 4u][place % 4u];
}

fn field(setting: Setting, row: u32, unit: u32) -> f32 {
    return fma(setting.beta, inputs[float_place(row, unit)], parameter(setting.place + unit));
}

fn precision_of(setting: Setting, unit: u32) -> f32 {
    return parameter(setting.place + job.stride + unit);
}

fn is_on(row: u32, unit: u32) -> bool {
    return ((atomicLoad(&state[word_place(row, unit)]) >> (unit % 16u)) & 1u) == 1u;
}

fn small_exp(t: f32) -> f32 {
    return exp(max(t, -41.0));
}

// A categorical site's highest field, and its sum of exp(field − highest).
fn softmax(setting: Setting, row: u32, site: u32) -> vec2f {
    var peak = field(setting, row, site);
    var total = 1.0;
    for (var unit = site + job.sites; unit < job.units; unit += job.sites) {
        let t = field(setting, row, unit);
        let smaller = small_exp(-abs(t - peak));
        total = select(total + smaller, fma(total, smaller, 1.0), t > peak);
        peak = max(peak, t);
    }
    return vec2f(peak, total);
}

// By Box and Muller's method, as on the CPU.
fn draw_gaussian(setting: Setting, row: u32, site: u32) {
    let key = key_of(row);
    let radius = sqrt(max(0.0, -2.0 * log(f32(drawn(derived(key, 0u), site).x) / RANGE)));
    let angle = (f32(drawn(derived(key, 1u), site).x) / RANGE - 0.5) * 3.14159265;
    let gamma = precision_of(setting, site);
    let x = (field(setting, row, site) + radius * sin(angle) * sqrt(gamma)) / gamma;
    atomicStore(&state[float_place(row, site)], bitcast<u32>(x));
}

// Other threads have the other sites in a word, so only the bits that change are touched.
fn draw_colour(setting: Setting, row: u32, site: u32) {
    let sums = softmax(setting, row, site);
    var rest = sums.y * f32(drawn(key_of(row), site).x) * (0.999999 / RANGE);
    var is_open = true;
    for (var unit = site; unit < job.units; unit += job.sites) {
        rest -= small_exp(field(setting, row, unit) - sums.x);
        let is_chosen = is_open && (rest <= 0.0 || unit + job.sites >= job.units);
        is_open = is_open && !is_chosen;
        if is_chosen != is_on(row, unit) {
            atomicXor(&state[word_place(row, unit)], 1u << (unit % 16u));
        }
    }
}

fn log_weight(setting: Setting, row: u32, site: u32) -> f32 {
    if has(REAL) {
        let gamma = precision_of(setting, site);
        if has(WEIGH_INPUTS) {
            let t = field(setting, row, site);
            return 0.5 * (t * t / gamma + log(6.28318531 / gamma));
        }
        let x = bitcast<f32>(atomicLoad(&state[float_place(row, site)]));
        return x * fma(-0.5 * gamma, x, parameter(setting.place + site));
    }
    if has(WEIGH_INPUTS) {
        let sums = softmax(setting, row, site);
        return sums.x + log(sums.y);
    }
    var sum = 0.0;
    for (var unit = site; unit < job.units; unit += job.sites) {
        sum += select(0.0, parameter(setting.place + unit), is_on(row, unit));
    }
    return sum;
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) at: vec3u) {
    let site = at.x;
    let row = job.first_row + at.y;
    if site >= job.sites || row >= job.end_row {
        return;
    }
    let setting = setting_of(row);
    if has(DRAW) && !(has(HOLD) && ((held[word_place(row, site)] >> (site % 16u)) & 1u) == 1u) {
        if has(REAL) {
            draw_gaussian(setting, row, site);
        } else {
            draw_colour(setting, row, site);
        }
    }
    if has(WEIGH_INPUTS | WEIGH_STATE) {
        var amount = fixed(log_weight(setting, row, site));
        if has(WEIGH_OTHER) {
            amount -= fixed(log_weight(other_setting(), row, site));
        }
        add_to_total(row, amount);
    }
}

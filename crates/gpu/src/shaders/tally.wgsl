// Sums a statistic down one column.

const MAGNITUDE = 1u;
const MOMENTS = 2u;
const MEAN = 3u;

struct Job {
    statistic: u32,
    rows: u32,
    columns: u32,
    bits: u32,
    // Where the rows' coefficients are in the data. The columns' offsets follow them.
    coefficients: u32,
    layer: Layer,
    data: array<u32>,
}

@group(0) @binding(1) var<storage, read> cells: array<u32>;
@group(0) @binding(4) var<storage, read_write> sums: array<f32>;
@group(0) @binding(5) var<storage, read_write> responses: array<f32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) at: vec3u) {
    let column = at.x;
    if column >= job.columns || (job.statistic == MEAN && column >= job.layer.units) {
        return;
    }
    var sum = vec2f();
    for (var row = 0u; row < job.rows; row++) {
        let place = row * job.columns + column;
        let word = cells[place >> (5u * job.bits)];
        let coefficient = number(job.coefficients + row);
        var x = select(bitcast<f32>(word), f32((word >> (column % 32u)) & 1u), job.bits == 1u);
        if job.statistic == MAGNITUDE {
            x = abs(x);
        } else if job.statistic == MEAN {
            let ratio = odds(field(setting_of(row), column, x));
            x = ratio / (ratio + 1.0);
            responses[place] = coefficient * (x - number(job.coefficients + job.rows + column));
        }
        sum += coefficient * vec2f(x, -0.5 * x * x);
    }
    sums[column] += sum.x;
    if job.statistic == MOMENTS {
        sums[job.columns + column] += sum.y;
    }
}

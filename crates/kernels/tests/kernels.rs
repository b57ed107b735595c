//! Each vector back end against the scalar reference, and the reference against plain arithmetic.

use harmonium_kernels::{
    Bits, Centring, Crew, Descent, Field, Isa, Ising, Key, Listing, Lists, Matrix, Moment, Packed, Penalties,
    Rectified, Rounded, Strided, TILE, WeightRows, largest_magnitude, ones, padded,
};
use std::io::Write;
use std::sync::Once;

/// Lengths around the vector widths, the tile, and the blocks of the longer loops.
const LENGTHS: [usize; 14] = [1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 100, 257, 784, 1100];

fn isas() -> Vec<Isa> {
    static TOLD: Once = Once::new();
    let isas = Isa::available();
    let lacking = ["avx2", "avx512"].into_iter().filter(|&name| isas.iter().all(|isa| isa.name() != name));
    // Past the test harness, which hides what a passing test prints.
    TOLD.call_once(|| {
        lacking.for_each(|name| drop(writeln!(std::io::stderr(), "skipped: this CPU cannot run {name}")))
    });
    isas
}

fn random(rows: usize, columns: usize, scale: f32, seed: u64) -> Matrix {
    Matrix::from_fn(rows, columns, |i, j| scale * Key::new(seed).with(i as u64).with(j as u64).normal() as f32)
}

fn random_bits(rows: usize, columns: usize, seed: u64) -> Bits {
    let values = random(rows, columns, 1.0, seed);
    let mut bits = Bits::zeros(rows, columns);
    (0..rows).for_each(|i| (0..columns).for_each(|j| bits.set(i, j, values.row(i)[j] > 0.3)));
    bits
}

fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, isa: Isa) {
    assert_eq!(found.len(), expected.len());
    for (i, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * b.abs().max(1.0), "{}: cell {i} is {a}, not {b}", isa.name());
    }
}

fn for_each_field(check: impl Fn(Isa, Isa, Field)) {
    let isas = isas();
    for units in LENGTHS {
        for scale in [2.0, 500.0] {
            let values = random(2, units, scale, units as u64);
            let field = Field { bias: values.row(0), beta: 0.5, input: values.row(1), units };
            isas[1..].iter().for_each(|&isa| check(isas[0], isa, field));
        }
    }
}

#[test]
fn binary_activations_match_the_reference() {
    for_each_field(|reference, isa, field| {
        let run = |isa: Isa| {
            let mut bits = vec![0; field.units.div_ceil(TILE)];
            let mut means = vec![9.0; padded(field.units)];
            isa.sample_bits(field, &[Key::new(1)], &mut bits);
            isa.sigmoid(field, &mut means);
            isa.exp(&mut means);
            isa.add_to_selected(0.25, &bits, &mut means);
            (bits.clone(), means, [isa.sum_softplus(field) as f32, isa.sum_selected(field.input, &bits) as f32])
        };
        let found = run(isa);
        let expected = run(reference);
        assert_eq!(found.0, expected.0);
        assert_close(&found.1, &expected.1, 1e-6, isa);
        assert_close(&found.2, &expected.2, 2e-5, isa);
    });
}

#[test]
fn softmaxes_match_the_reference() {
    for_each_field(|reference, isa, field| {
        for colours in (2..=field.units.min(33)).filter(|colours| field.units % colours == 0) {
            let sites = field.units / colours;
            let run = |isa: Isa| {
                let mut bits = vec![7; field.units.div_ceil(TILE)];
                let mut out = Matrix::zeros(2, field.units);
                let sums = [isa.softmax(field, out.row_mut(0)), isa.site_softmax(field, sites, Some(out.row_mut(1)))];
                assert_eq!(isa.site_softmax(field, sites, None), sums[1]);
                isa.sample_sites(field, sites, &[Key::new(2)], &mut bits);
                (bits, out, sums.map(|sum| sum as f32))
            };
            let found = run(isa);
            let expected = run(reference);
            assert_eq!(found.0, expected.0);
            assert_eq!(ones(&found.0).count(), sites);
            assert_close(found.1.all(), expected.1.all(), 2e-6, isa);
            assert_close(&found.2, &expected.2, 2e-5, isa);
        }
    });
}

#[test]
fn ising_sweeps_match_the_reference() {
    for_each_field(|reference, isa, Field { bias, beta, input, units }| {
        let noise = random(units, units, 3.0 / (units as f32).sqrt(), 21);
        let weights = Matrix::from_fn(units, units, |i, j| if i == j { 0.0 } else { noise.row(i.min(j))[i.max(j)] });
        let bits = random_bits(2, units, 22);
        // These keys sweep in both directions.
        for (seed, held) in (0..4).zip([None, Some(bits.row(1))].into_iter().cycle()) {
            let run = |isa: Isa| {
                let (mut bits, mut input) = (bits.row(0).to_vec(), input.to_vec());
                let ising = Ising { bias, beta, weights: &weights, held };
                isa.sweep_ising(ising, Key::new(seed), &mut bits, &mut input, &mut vec![0.0; padded(units)]);
                (bits, input)
            };
            assert!(run(isa) == run(reference), "{}: {units} units", isa.name());
        }
    });
}

#[test]
fn rectified_moments_match_the_reference() {
    for_each_field(|reference, isa, field| {
        let noise = random(3, field.units, 1.0, 15);
        let shapes =
            Matrix::from_fn(3, field.units, |k, j| if k == 1 { noise.row(k)[j] } else { noise.row(k)[j].exp() });
        for negative in [None, Some([shapes.row(1), shapes.row(2)])] {
            let units = Rectified { field, gamma: shapes.row(0), negative };
            let run = |isa: Isa| {
                let moments =
                    [Moment::Mean, Moment::Variance, Moment::Magnitude, Moment::SquareAbove, Moment::SquareBelow];
                let mut out = Matrix::zeros(6, field.units);
                moments
                    .iter()
                    .enumerate()
                    .for_each(|(k, &moment)| isa.add_rectified_moment(units, moment, 0.5, out.row_mut(k)));
                out.row_mut(5)[0] = isa.rectified_cumulant(units) as f32;
                out
            };
            assert_close(run(isa).all(), run(reference).all(), 5e-5, isa);
        }
    });
}

/// Two neighbouring units share a word of the stream, and chains and steps have neighbouring keys.
#[test]
fn draws_are_independent_of_their_neighbours() {
    let count = 400_000;
    let cell = |key: u64, unit: usize| (Key::new(5).with(key).centred_draw(unit) as u32 >> 28) as usize;
    for (unit, keys_apart, units_apart) in
        [(0, 0, 1), (1, 0, 1), (0, 0, 2), (1, 0, 2), (0, 0, 32), (0, 1, 0), (1, 1, 0)]
    {
        let mut counts = [0.0; 256];
        for draw in 0..count {
            let (key, unit) = (2 * (draw / 100) as u64, unit + 64 * (draw % 100));
            counts[16 * cell(key, unit) + cell(key + keys_apart, unit + units_apart)] += 1.0;
        }
        let expected = count as f64 / 256.0;
        let chi_square: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
        assert!((chi_square - 255.0).abs() < 4.0 * 510f64.sqrt(), "{unit}, {keys_apart}, {units_apart}: {chi_square}");
    }
}

#[test]
fn softplus_is_exact_at_huge_fields() {
    let values = Matrix::from_fn(2, 2, |row, column| [[1000.0, -1000.0], [0.0, 0.0]][row][column]);
    for isa in isas() {
        assert_eq!(isa.sum_softplus(Field { bias: values.row(0), beta: 1.0, input: values.row(1), units: 2 }), 1000.0);
    }
}

/// The steps lie on both sides of the longest that the midpoint rule may take.
#[test]
fn softplus_changes_as_the_reference_does_over_short_and_long_steps() {
    for_each_field(|reference, isa, from| {
        for length in [1e-4, 0.03, 0.04, 3.0] {
            let noise = random(1, from.units, 1.0, 5);
            let bias = Vec::from_iter(from.bias.iter().zip(noise.all()).map(|(bias, x)| bias + length * x.cos()));
            for to in [Field { bias: &bias, ..from }, Field { beta: from.beta + length / 8.0, ..from }] {
                // Rounding leaves a few parts in ten million of each field.
                let size: f32 = (0..from.units).map(|unit| 1.0 + from.at(unit).abs() + to.at(unit).abs()).sum();
                let error = isa.softplus_change(from, to) - reference.softplus_change(from, to);
                assert!(
                    error.abs() < 2e-7 * f64::from(size),
                    "{}: {} units, {length}: {error}",
                    isa.name(),
                    from.units
                );
            }
        }
    });
}

#[test]
fn rare_events_come_at_their_rate_at_both_ends() {
    let units = 4096;
    let draws = 25_000;
    let p = 1e-6_f64;
    let logit = (p / (1.0 - p)).ln() as f32;
    let bias = Matrix::from_fn(1, units, |_, unit| if unit < units / 2 { logit } else { -logit });
    let isa = *isas().last().unwrap();
    let mut bits = vec![0u32; units / TILE];
    let mut counts = [0, 0];
    for draw in 0..draws {
        isa.sample_bits(
            Field { bias: bias.row(0), beta: 0.0, input: bias.row(0), units },
            &[Key::new(draw)],
            &mut bits,
        );
        let (off, on) = bits.split_at(bits.len() / 2);
        counts[0] += off.iter().map(|word| word.count_ones()).sum::<u32>();
        counts[1] += on.iter().map(|word| word.count_zeros()).sum::<u32>();
    }
    // Each count is Poisson with mean 51.
    let expected = p * (units / 2) as f64 * draws as f64;
    assert!(counts.iter().all(|&count| (f64::from(count) - expected).abs() < 4.5 * expected.sqrt()), "{counts:?}");
}

#[test]
fn draws_are_independent_across_positions_and_streams() {
    let trials = 160_000;
    let pairs: [fn(u64) -> [u32; 2]; 3] = [
        |n| [0, 1].map(|lag| Key::new(n).draw(5 + lag)),
        |n| [0, 16].map(|lag| Key::new(3).draw(17 * n as usize + lag)),
        |n| [0, 1].map(|lag| Key::new(3).with(2 * n + lag).draw(0)),
    ];
    for pair in pairs {
        let mut counts = [0.0_f64; 256];
        (0..trials).map(pair).for_each(|[a, b]| counts[(a >> 27 << 4 | b >> 27) as usize] += 1.0);
        let expected = trials as f64 / 256.0;
        let chi_square: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
        // 255 degrees of freedom have a standard deviation of 22.6.
        assert!((chi_square - 255.0).abs() < 4.5 * 22.6, "{chi_square}");
    }
}

#[test]
fn normals_and_grey_levels_match_the_reference() {
    for length in LENGTHS {
        let bytes: Vec<u8> = (0..=length).map(|i| [0, 255, (i * 37) as u8][i % 3]).collect();
        let run = |isa: Isa| {
            let mut bits = vec![0; length.div_ceil(TILE)];
            let mut normals = vec![0.0; padded(length)];
            isa.sample_bytes(&bytes[1..], Key::new(3), &mut bits);
            isa.normals(Key::new(4), &mut normals);
            (bits, normals)
        };
        let expected = run(isas()[0]);
        assert!(ones(&expected.0).all(|i| bytes[i + 1] > 0));
        assert!((0..length).step_by(3).all(|i| ones(&expected.0).any(|on| on == i)));
        for isa in isas() {
            assert_eq!(run(isa).0, expected.0);
            assert_close(&run(isa).1, &expected.1, 1e-4, isa);
        }
    }
}

fn product(bits: &Bits, matrix: &Matrix) -> Matrix {
    Matrix::from_fn(bits.rows(), matrix.columns(), |i, j| ones(bits.row(i)).map(|k| matrix.row(k)[j]).sum())
}

#[test]
fn row_sums_are_exact_in_both_directions_and_when_carried() {
    for (rows, columns) in LENGTHS.into_iter().zip(LENGTHS.into_iter().rev()).chain([
        (200, 130),
        (70, 190),
        (1700, 150),
        (8160, 3),
        (8200, 70),
    ]) {
        // Whole numbers of steps, with many at the limit, so that the exact sums are known.
        let noise = random(rows, columns, 8000.0, 5);
        let steps = |i: usize, j: usize| noise.row(i)[j].round().clamp(-Packed::LIMIT, Packed::LIMIT);
        let matrix = Matrix::from_fn(rows, columns, |i, j| steps(i, j) / 1024.0);
        // Many long lists go to a matrix unit, if there is one.
        for (isa, count) in isas().into_iter().map(|isa| (isa, 3)).chain(isas().pop().map(|isa| (isa, 61))) {
            let mut up = Packed::zeros(rows, columns);
            let mut down = Packed::zeros(columns, rows);
            up.step = 1.0 / 1024.0;
            down.step = 1.0 / 1024.0;
            for (mut tile, rows) in up.tiles(&mut down).into_iter().zip(matrix.all().chunks(TILE * matrix.stride())) {
                isa.pack_tile(rows, &mut tile, columns % 2 == 0);
            }
            for (packed, matrix) in [(&up, &matrix), (&down, &matrix.transposed())] {
                let old = random_bits(count, matrix.rows(), 6);
                let new = random_bits(count, matrix.rows(), 7);
                let mut lists = Lists::default();
                let mut sums = [8, 9].map(|seed| random(count, matrix.columns(), 1.0, seed));
                let mut check = |lists: &Lists, bits: &Bits| {
                    isa.add_packed_rows(packed, lists, sums[0].all_mut());
                    isa.add_float_rows(matrix, lists, sums[1].all_mut());
                    assert!(
                        sums.iter().all(|sum| sum.all() == product(bits, matrix).all()),
                        "{} {rows}x{columns}",
                        isa.name()
                    );
                };
                lists.reset(matrix.rows());
                lists.push_ones(isa, &old, true);
                check(&lists, &old);
                lists.reset(matrix.rows());
                lists.push_changes(isa, &old, &new, &Vec::from_iter((0..count).map(|i| i % 3 != 1)), true);
                check(&lists, &new);
                lists.reset(matrix.rows());
                (0..count).for_each(|_| lists.push(&[], true));
                check(&lists, &Bits::zeros(count, matrix.rows()));
                lists.reset(matrix.rows());
                lists.anchor_at(isa, &old.row(0).iter().zip(new.row(0)).map(|(a, b)| a | b).collect::<Vec<_>>());
                lists.push_ones(isa, &new, true);
                isa.add_packed_rows(packed, &lists, sums[0].all_mut());
                assert_eq!(sums[0].all(), product(&new, matrix).all(), "{} with an anchor", isa.name());
                if matrix.rows() <= 8160 {
                    lists.reset(matrix.rows());
                    lists.push_bundles(isa, &old, true);
                    isa.add_packed_rows(packed, &lists, sums[0].all_mut());
                    lists.reset(matrix.rows());
                    lists.push_bundles(isa, &new, false);
                    isa.add_packed_rows(packed, &lists, sums[0].all_mut());
                    sums[0].add(-1.0, &product(&old, matrix));
                    assert_eq!(sums[0].all(), product(&new, matrix).all(), "{} in bundles", isa.name());
                }
                lists.reset(matrix.rows());
                for i in 0..count {
                    lists.push(&Vec::from_iter(ones(new.row(i)).flat_map(|row| [row as u32; 2])), true);
                }
                isa.add_packed_rows(packed, &lists, sums[0].all_mut());
                sums[0].scale(0.5);
                assert_eq!(sums[0].all(), product(&new, matrix).all(), "{} with repeats", isa.name());
            }
        }
    }
}

#[test]
fn lists_of_columns_transpose_the_bits() {
    for rows in LENGTHS {
        let bits = random_bits(rows, 40, 10);
        let matrix = random(rows, 3, 1.0, 11);
        let mut transposed = Bits::zeros(8, rows);
        (0..8).for_each(|j| (0..rows).for_each(|i| transposed.set(j, i, bits.get(i, TILE + j))));
        for isa in isas() {
            let mut lists = Lists::default();
            let mut sums = Matrix::zeros(8, 3);
            lists.set_to_columns(isa, &bits, 1, false);
            isa.add_float_rows(&matrix, &lists, sums.all_mut());
            assert_close(sums.all(), product(&transposed, &matrix).all(), 1e-4, isa);
        }
    }
}

/// Columns that resemble their neighbours, most others, or none.
#[test]
fn packed_sums_over_columns_are_exact_whatever_they_begin_from() {
    for rows in LENGTHS {
        let noise = random_bits(rows, 3 * TILE, 10);
        let mut columns = Bits::zeros(TILE, rows);
        let mut bits = Bits::zeros(rows, TILE);
        for (i, j) in (0..rows).flat_map(|i| (0..TILE).map(move |j| (i, j))) {
            let is_rare = noise.get(i, TILE + j) && noise.get(i, 2 * TILE + j) && i % 3 == 0;
            let usual = if j % 8 < 6 { i % 2 == 0 } else { j != 6 && noise.get(i, j / 8) };
            bits.set(i, j, usual != is_rare);
            columns.set(j, i, usual != is_rare);
        }
        let noise = random(rows, 70, 2000.0, 11);
        let matrix = Matrix::from_fn(rows, 70, |i, j| noise.row(i)[j].round().clamp(-Packed::LIMIT, Packed::LIMIT));
        for isa in isas() {
            let mut packed = Packed::zeros(rows, 70);
            let mut band = packed.bands([rows].into_iter()).remove(0);
            (0..rows).for_each(|row| isa.pack_row(matrix.row(row), &mut band, row));
            let mut lists = Lists::default();
            let mut sums = random(TILE, 70, 1.0, 12);
            lists.set_to_columns(isa, &bits, 0, true);
            isa.add_packed_rows(&packed, &lists, sums.all_mut());
            assert_eq!(sums, product(&columns, &matrix), "{}: {rows} rows", isa.name());
        }
    }
}

#[test]
fn only_long_lists_for_wide_matrices_are_bundled() {
    let dense = random_bits(16, 500, 13);
    let mut sparse = Bits::zeros(16, 500);
    (0..16).for_each(|i| (0..20).for_each(|j| sparse.set(i, 20 * i + j, true)));
    let is_bundled =
        |bits: &Bits, columns| matches!(Listing::choose(Isa::PORTABLE, bits, columns), Listing::Bundled(_));
    assert_eq!([is_bundled(&dense, 800), is_bundled(&dense, 8), is_bundled(&sparse, 800)], [true, false, false]);
    assert!(!is_bundled(&random_bits(3, 500, 13), 800) && !is_bundled(&random_bits(16, 8200, 13), 800));
}

#[test]
fn rows_drawn_together_are_those_drawn_apart() {
    for (isa, units) in isas().into_iter().flat_map(|isa| [6, 100, 1100].map(|units| (isa, units))) {
        // So many rows have several batches of close calls.
        let inputs = random(90, units, 2.0, 23);
        let keys = Vec::from_iter((0..90).map(Key::new));
        let field = Field { bias: inputs.row(0), beta: 0.5, input: inputs.all(), units };
        let [mut together, mut apart] = [(); 2].map(|()| [(); 2].map(|()| random_bits(90, units, 24)));
        isa.sample_bits(field, &keys, together[0].all_mut());
        isa.sample_sites(field, units / 2, &keys, together[1].all_mut());
        for (row, key) in keys.chunks(1).enumerate() {
            let field = Field { input: inputs.row(row), ..field };
            isas()[0].sample_bits(field, key, apart[0].row_mut(row));
            isa.sample_sites(field, units / 2, key, apart[1].row_mut(row));
        }
        assert!(together == apart, "{}: {units} units", isa.name());
    }
}

#[test]
fn dense_products_match_the_definition_however_rows_are_split() {
    for (rows, depth, columns) in [(1, 1, 1), (9, 97, 33), (15, 200, 100)] {
        let left = random(rows, depth, 1.0, 12);
        let right = random(depth, columns, 1.0, 13);
        let expected =
            Matrix::from_fn(rows, columns, |i, j| (0..depth).map(|k| left.row(i)[k] * right.row(k)[j]).sum());
        for isa in isas() {
            let mut whole = Matrix::zeros(rows, columns);
            let mut single = Matrix::zeros(rows, columns);
            isa.add_product(Strided::rows_of(&left), &right, whole.all_mut());
            assert_close(whole.all(), expected.all(), 1e-4, isa);
            (0..rows)
                .for_each(|i| isa.add_product(Strided::columns_of(&left.transposed(), i), &right, single.row_mut(i)));
            assert_eq!(single, whole);
            let mut twice = Matrix::zeros(2, columns);
            isa.add_to_rows(right.row(0), &[1, 1], &mut twice);
            assert_eq!(twice.all(), Matrix::from_fn(2, columns, |i, j| 2.0 * i as f32 * right.row(0)[j]).all());
            assert_close(&[isa.dot(left.row(0), right.transposed().row(0)) as f32], &expected.row(0)[..1], 1e-4, isa);
        }
    }
}

/// A single row is never listed, and many are.
#[test]
fn leaving_out_zeros_changes_no_bit_of_a_product() {
    for (rows, depth, columns) in [(9, 97, 128), (40, 200, 150), (8, 5, 200)] {
        let full = random(rows, depth, 1.0, 12);
        let right = random(depth, columns, 1.0, 13);
        let left = Matrix::from_fn(rows, depth, |i, k| if i == 3 { 0.0 } else { (full.row(i)[k] - 0.8).max(0.0) });
        for isa in isas() {
            let [mut listed, mut turned, mut single] = [(); 3].map(|()| random(rows, columns, 1.0, 14));
            isa.add_product(Strided::rows_of(&left), &right, listed.all_mut());
            isa.add_product(Strided::columns_of(&left.transposed(), 0), &right, turned.all_mut());
            (0..rows).for_each(|i| isa.add_product(Strided::rows_from(&left, i), &right, single.row_mut(i)));
            assert!(listed == single && turned == single && single != random(rows, columns, 1.0, 14), "{isa:?}");
        }
    }
}

#[test]
fn rough_products_lose_only_the_low_bits_of_their_factors() {
    for (rows, depth, columns) in [(1, 1, 1), (9, 97, 33), (15, 385, 100), (7, 400, 64), (70, 50, 1100), (49, 530, 40)]
    {
        let left = random(rows, depth, 1.0, 12);
        let right = random(depth, columns, 1.0, 13);
        let short = |all: &Matrix| Matrix::from_fn(all.rows(), all.columns(), |i, j| (32.0 * all.row(i)[j]).round());
        // Rounding gives a product of two standard normal numbers an error of 0.0024; this is six standard errors.
        let rounding = 6.0 * 0.0024 * (depth as f32).sqrt();
        for (left, right, tolerance) in [(short(&left), short(&right), 0.0), (left, right, rounding)] {
            for isa in isas() {
                let [mut exact, mut whole, mut single] = [(); 3].map(|()| Matrix::zeros(rows, columns));
                isa.add_product(Strided::rows_of(&left), &right, exact.all_mut());
                isa.rough().add_product(Strided::rows_of(&left), &right, whole.all_mut());
                assert!(whole.all().iter().zip(exact.all()).all(|(a, b)| (a - b).abs() <= tolerance), "{isa:?}");
                for i in 0..rows {
                    isa.rough().add_product(Strided::columns_of(&left.transposed(), i), &right, single.row_mut(i));
                }
                assert_eq!(single, whole);
            }
        }
    }
}

#[test]
fn factors_that_are_rounded_once_give_the_same_product() {
    let shapes = [(1, 1, 1), (9, 97, 33), (15, 385, 100), (70, 50, 1100), (49, 530, 200)];
    for ((rows, depth, columns), least) in shapes.into_iter().flat_map(|shape| [(shape, f32::MIN), (shape, 1.0)]) {
        let full = random(rows, depth, 1.0, 12);
        let left = Matrix::from_fn(rows, depth, |i, j| if full.row(i)[j] < least { 0.0 } else { full.row(i)[j] });
        let right = random(depth, columns, 1.0, 13);
        for isa in isas().into_iter().map(Isa::rough).filter(|isa| isa.has_fixed_products()) {
            let slices = right.all().chunks(Rounded::TERMS * right.stride());
            let rounded = Vec::from_iter(slices.map(|rows| isa.round(rows, right.stride())));
            let [mut expected, mut found] = [(); 2].map(|()| random(rows, columns, 1.0, 14));
            isa.add_product(Strided::rows_of(&left), &right, expected.all_mut());
            isa.add_rounded_product(&left, &rounded, found.all_mut());
            assert_eq!(found, expected, "{isa:?}");
        }
    }
}

#[test]
fn dropout_matches_the_reference_and_keeps_the_mean() {
    let count = 1 << 16;
    for share in [0.0, 0.3, 0.95] {
        let dropped = |isa: Isa| {
            let mut values = vec![1.0; count];
            isa.drop_out(share, Key::new(2), &mut values);
            values
        };
        let expected = dropped(isas()[0]);
        isas().into_iter().for_each(|isa| assert!(dropped(isa) == expected, "{}", isa.name()));
        let mean = expected.iter().map(|&value| f64::from(value)).sum::<f64>() / count as f64;
        let error = (f64::from(share / (1.0 - share)) / count as f64).sqrt();
        assert!((mean - 1.0).abs() <= 4.0 * error, "{share} leaves a mean of {mean}");
    }
}

#[test]
fn the_largest_magnitude_sees_signs_and_nans() {
    assert_eq!(largest_magnitude(&[1.0, -3.0, 2.0]), 3.0);
    assert!(largest_magnitude(&[f32::INFINITY, f32::NAN, 2.0]).is_nan());
}

#[test]
fn a_crew_shares_items_in_order_and_survives_a_panic() {
    for size in 1..=3 {
        let crew = Crew::new(size);
        for count in [0, 1, 2, 7] {
            let runs = crew.share((0..count).collect(), |run: Vec<usize>| run);
            assert_eq!((runs.len(), runs.concat()), (size, (0..count).collect()));
        }
        let fail = || crew.share(vec![1], |run| assert!(run.is_empty(), "this panic is expected"));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(fail)).is_err());
        assert_eq!(crew.share(vec![2, 3], |run| run.iter().sum::<i32>()).iter().sum::<i32>(), 5);
    }
}

#[test]
#[should_panic(expected = "a crew takes one step at a time")]
fn a_crew_refuses_work_from_its_own_members() {
    let crew = Crew::new(2);
    crew.share(vec![1, 2], |run| crew.share(run, |_| ()));
}

#[test]
#[should_panic(expected = "the left factor is too small")]
fn a_stride_that_wraps_round_is_refused() {
    let left = Strided { values: &[0.0; 32], row_stride: 1 << (usize::BITS - 1), column_stride: 1 };
    isas().pop().unwrap().add_product(left, &Matrix::zeros(1, 1), Matrix::zeros(3, 1).all_mut());
}

#[test]
fn the_majority_is_found_only_where_it_saves_work() {
    let isa = *isas().last().unwrap();
    let sparse = random_bits(15, 70, 14);
    let mut dense = Bits::zeros(15, 70);
    (0..15).for_each(|i| (0..70).for_each(|j| dense.set(i, j, j % 2 == 0 || !sparse.get(i, j))));
    let expected = (0..70).filter(|&j| (0..15).filter(|&i| dense.get(i, j)).count() >= 8);
    assert!(ones(&dense.majority(isa).unwrap()).eq(expected));
    assert_eq!(sparse.majority(isa), None);
}

#[test]
fn columns_are_written_as_rows() {
    for (rows, columns) in LENGTHS[..12].iter().flat_map(|&rows| [1, 17, 100].map(|columns| (rows, columns))) {
        let matrix = random(rows, columns, 1.0, 3);
        let first = columns / 3;
        for isa in isas() {
            let mut out = Matrix::zeros(columns - first, rows);
            isa.write_columns(&matrix, first, out.all_mut());
            assert_eq!(out, Matrix::from_fn(columns - first, rows, |i, j| matrix.row(j)[first + i]), "{}", isa.name());
        }
    }
}

#[test]
fn products_with_a_few_rows_match_the_definition() {
    for (rows, depth, columns) in [(1, 1, 1), (7, 33, 97), (10, 50, 170)] {
        let left = random(rows, depth, 1.0, 1);
        let right = random(depth, columns, 1.0, 2);
        let few = random(rows, columns, 1.0, 3);
        let entries = |i: usize| Vec::from_iter((0..).zip(left.row(i)[..depth].iter().copied()));
        let times = |a: &Matrix, b: &Matrix| {
            Matrix::from_fn(a.rows(), b.columns(), |i, j| (0..b.rows()).map(|k| a.row(i)[k] * b.row(k)[j]).sum())
        };
        for isa in isas() {
            let [mut gathered, mut scattered, mut dots] =
                [(rows, columns), (depth, columns), (rows, depth)].map(|(rows, columns)| Matrix::zeros(rows, columns));
            for i in 0..rows {
                isa.gather_rows(&right, &entries(i), gathered.row_mut(i));
                isa.scatter_row(few.row(i), &entries(i), &mut scattered);
            }
            isa.dots(&few, &right, &mut dots);
            assert_close(gathered.all(), times(&left, &right).all(), 1e-4, isa);
            assert_close(scattered.all(), times(&left.transposed(), &few).all(), 1e-4, isa);
            assert_close(dots.all(), times(&few, &right.transposed()).all(), 1e-4, isa);
        }
    }
}

/// The weights, the optimiser's memory and the two shifts after three steps on the same gradients.
fn descended(isa: Isa, descent: Descent, copies: usize, columns: usize, [is_centred, by_sign]: [bool; 2]) -> Vec<f32> {
    let rows = 5;
    let mut weights = random(rows, columns, 1.0, 1);
    let gradients = random(rows, columns, 1.0, 2);
    let by_column = random(2, columns, 0.3, 3);
    let by_row = random(2, rows, 0.3, 4);
    let sizes = Matrix::from_fn(1, columns, |_, column| 0.01 * (column % 7) as f32);
    let mut memory = Matrix::zeros(copies * rows, columns);
    let mut lower_shifts = vec![0.0; rows];
    let mut upper_shifts = vec![0.0; padded(columns)];
    let mut largest = 0.0;
    for _ in 0..3 {
        let centring = is_centred.then(|| Centring {
            means: by_row.row(0),
            by_mean: by_column.row(0),
            lower_offsets: by_row.row(1),
            upper_offsets: by_column.row(1),
            lower_shifts: &mut lower_shifts,
            upper_shifts: &mut upper_shifts,
        });
        let penalties = Penalties { decay: 0.1, by_sign: by_sign.then(|| sizes.all()) };
        let gradients = gradients.all();
        let rows = WeightRows { columns, weights: weights.all_mut(), gradients, memory: memory.all_mut(), centring };
        largest = isa.descend(descent, penalties, rows);
    }
    assert_eq!(largest, largest_magnitude(weights.all()));
    assert!((0..rows).all(|row| weights.row(row)[columns..].iter().all(|&padding| padding == 0.0)));
    weights.cells().chain(memory.cells()).chain(lower_shifts).chain(upper_shifts).collect()
}

#[test]
fn optimiser_steps_match_the_reference() {
    let isas = isas();
    let adam = Descent::Adam { rate: 0.01, momentum: 0.9, fresh: 0.001, square_scale: 400.0, small: 0.01 };
    let descents = [Descent::Plain { rate: 0.01 }, Descent::Momentum { rate: 0.01, momentum: 0.9 }, adam];
    for (copies, descent) in descents.into_iter().enumerate() {
        for (columns, terms) in LENGTHS.into_iter().flat_map(|columns| [0, 1, 2, 3].map(|terms| (columns, terms))) {
            let run = |isa: Isa| descended(isa, descent, copies, columns, [terms & 1 != 0, terms & 2 != 0]);
            isas[1..].iter().for_each(|&isa| assert_close(&run(isa), &run(isas[0]), 1e-5, isa));
        }
    }
}

#[test]
fn a_step_reports_a_gradient_that_is_no_number() {
    for isa in isas() {
        let mut weights = random(3, 40, 1.0, 1);
        let gradients = Matrix::from_fn(3, 40, |row, column| if (row, column) == (1, 37) { f32::NAN } else { 1.0 });
        let gradients = gradients.all();
        let rows = WeightRows { columns: 40, weights: weights.all_mut(), gradients, memory: &mut [], centring: None };
        assert!(isa.descend(Descent::UNCHANGED, Penalties::default(), rows).is_nan(), "{}", isa.name());
    }
}

#[test]
fn a_matrix_is_made_of_the_bands_that_were_cleared() {
    let made = Matrix::from_blanks(5, 40, 2, |bands| {
        bands.into_iter().enumerate().for_each(|(band, blank)| blank.zeros()[3] = band as f32)
    });
    let expected = |row: usize, column| if row.is_multiple_of(2) && column == 3 { (row / 2) as f32 } else { 0.0 };
    assert_eq!(made.all(), Matrix::from_fn(5, 40, expected).all());
}

#[test]
fn a_matrix_keeps_its_cells_and_its_cache_lines_as_it_grows() {
    let whole = random(300, 37, 1.0, 1);
    let mut grown = Matrix::default();
    // Small allocations in between make the memory move, and by odd amounts.
    let mut others = Vec::new();
    for row in 0..whole.rows() {
        grown.append(&whole.select([row]));
        others.push(vec![1u8; 1 + 16 * row]);
        assert_eq!(grown, whole.select(0..=row));
        assert!([&grown, &grown.clone()].iter().all(|matrix| matrix.all().as_ptr().addr().is_multiple_of(64)));
    }
    assert_eq!(grown.into_cells(), Vec::from_iter(whole.cells()));
}

#[test]
#[should_panic(expected = "a band was left blank")]
fn a_matrix_with_a_blank_band_is_refused() {
    Matrix::from_blanks(5, 40, 2, |bands| bands.into_iter().skip(1).for_each(|blank| _ = blank.zeros()));
}

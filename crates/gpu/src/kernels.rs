//! Each operation as dispatches of a shader, one for each piece of its matrices. The arguments are in the order of the
//! shader's `Job`.

use crate::bands::{bands, pieces, slice, stretches};
use crate::queue::{Dispatch, Queue, Shader};
use harmonium_core::device::{Backend, Draw, Factor, Later, Remote, Setting, Source, Statistic};
use harmonium_core::train::Terms;
use harmonium_core::units::Units;
use harmonium_kernels::{Key, TILE};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// The threads in every shader's workgroup.
const GROUP: usize = 64;

/// The longest sum in one dispatch of a product, which takes at most 2³⁴ multiplications.
const DEPTH: usize = 1024;

pub struct Gpu(pub Arc<Queue>);

fn words<const N: usize>(numbers: [usize; N]) -> Vec<u32> {
    numbers.map(|number| number as u32).into()
}

fn floats(values: &[f32]) -> &[u32] {
    bytemuck::cast_slice(values)
}

/// The shaders' `Layer`, which ends each `Job`, and then what it points to: each row's factor and where its parameters are.
fn layer(settings: &[Setting], rows: &Range<usize>) -> Vec<u32> {
    let Some(&(_, first)) = settings.first() else { return vec![0; 5] };
    let kind = match first.units {
        Units::Gaussian => 2,
        Units::Categorical(_) => 3,
        _ => 1,
    };
    let own = if settings.len() == 1 { settings } else { &settings[rows.clone()] };
    let mut table = words([kind, first.size(), first.columns, first.bias().len(), usize::from(settings.len() > 1)]);
    let (mut parameters, mut places) = (Vec::new(), HashMap::new());
    for &(beta, layer) in own {
        let place = *places.entry(std::ptr::from_ref(layer)).or_insert_with(|| {
            let place = 2 * own.len() + parameters.len();
            parameters.extend(floats(layer.parameters.all()));
            place
        });
        table.extend([beta.to_bits(), place as u32]);
    }
    [table, parameters].concat()
}

/// The shaders' `Draw`, and its `Layer`.
fn drawing(draw: Option<Draw>, rows: &Range<usize>) -> Vec<u32> {
    let Some(Draw { settings, key, first, held, .. }) = draw else { return [vec![0; 4], layer(&[], rows)].concat() };
    [key.halves().into(), words([first + rows.start, usize::from(held.is_some())]), layer(settings, rows)].concat()
}

impl Gpu {
    /// With `keep`, the products are added to what `out` has. Sites need all their colours, and are drawn afterwards.
    fn multiply(&self, terms: &[[Factor; 2]], (out, keep): (&Remote, bool), draw: Option<Draw>) {
        let drawn = || draw.iter().flat_map(|draw| [Some(draw.state), draw.held]).flatten();
        let with_rows_along = |factor: usize, transposed: bool| {
            terms.iter().map(move |term| term[factor]).filter(move |each| each.1 == transposed).map(|each| each.0)
        };
        let sites = draw.map(|draw| draw.settings[0].1).filter(|layer| matches!(layer.units, Units::Categorical(_)));
        let mut parts = Vec::new();
        for &[(left, left_transposed), (right, right_transposed)] in terms {
            // For each, whether its rows are what is summed over.
            let pair = [(left, left_transposed), (right, !right_transposed)];
            let extents = pair.map(|(matrix, summed)| if summed { matrix.rows } else { matrix.columns() });
            let heights = pair.into_iter().filter(|each| each.1).map(|each| bands(each.0).height);
            parts.extend(
                stretches(extents[0].min(extents[1]), heights.fold(DEPTH, usize::min)).map(|depth| (pair, depth)),
            );
        }
        if parts.is_empty() && !(keep && sites.is_some()) {
            parts.push(([(out, true); 2], 0..0));
        }
        for rows in pieces(out.rows, with_rows_along(0, false).chain([out]).chain(drawn())) {
            let [state, held] =
                [draw.map(|draw| draw.state), draw.and_then(|draw| draw.held)].map(|each| slice(each?, &rows));
            for columns in pieces(out.width, with_rows_along(1, true)) {
                for (index, (pair, depth)) in parts.iter().enumerate() {
                    let (mut arguments, mut read) = (Vec::new(), Vec::new());
                    for (&(matrix, summed), other) in pair.iter().zip([&rows, &columns]) {
                        let (own, first) = if summed { (depth, other.start) } else { (other, depth.start) };
                        let count = own.end.min(matrix.rows).saturating_sub(own.start);
                        arguments.extend(words([matrix.width, matrix.bits.into(), summed.into(), count, first]));
                        read.push(slice(matrix, own));
                    }
                    arguments.extend(words([
                        depth.len(),
                        rows.len(),
                        out.width,
                        columns.start,
                        (keep || index > 0).into(),
                    ]));
                    arguments.extend(drawing(draw.filter(|_| index + 1 == parts.len() && sites.is_none()), &rows));
                    read.push(held.clone());
                    let (changed, groups) =
                        (vec![slice(out, &rows), state.clone()], [columns.len() / TILE, rows.len().div_ceil(TILE)]);
                    let work = rows.len() * columns.len() * (depth.len() + 32);
                    self.0.dispatch(Dispatch { shader: Shader::Product, read, changed, groups, work }, &arguments);
                }
            }
            if let Some(layer) = sites {
                let (read, groups) = (vec![slice(out, &rows), held], [layer.columns.div_ceil(GROUP), rows.len()]);
                let work = 64 * rows.len() * out.width;
                self.0.dispatch(
                    Dispatch { shader: Shader::Sites, read, changed: vec![state], groups, work },
                    &drawing(draw, &rows),
                );
            }
        }
    }
}

impl Backend for Gpu {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn fault(&self) -> Option<String> {
        self.0.fault.get().map(|fault| fault.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn zeros(&self, rows: usize, width: usize, bits: bool) -> Remote {
        Remote { rows, width, bits, memory: Box::new(self.0.zeros(rows, width)) }
    }

    fn write(&self, to: &Remote, words: &[u32]) {
        self.0.write(bands(to), words);
    }

    fn read(&self, from: &Remote) -> Later {
        let (queue, copies) = (Arc::clone(&self.0), self.0.copy_out(bands(from)));
        Box::new(move || queue.collect(&copies))
    }

    fn clear(&self, matrix: &Remote) {
        self.0.clear(bands(matrix));
    }

    fn product(&self, terms: &[[Factor; 2]], out: &Remote, draw: Option<Draw>) {
        self.multiply(terms, (out, false), draw);
    }

    fn draw(&self, inputs: &Remote, draw: Draw) {
        self.multiply(&[], (inputs, true), Some(draw));
    }

    fn weigh(&self, settings: &[Setting], (of, summed): (&Remote, bool), sign: f32, totals: &Remote) {
        for rows in pieces(of.rows, [of, totals]) {
            let arguments = [words([summed.into(), of.width]), vec![sign.to_bits()], layer(settings, &rows)].concat();
            let (read, changed, work) =
                (vec![slice(of, &rows)], vec![slice(totals, &rows)], 64 * rows.len() * of.columns());
            self.0
                .dispatch(Dispatch { shader: Shader::Weigh, read, changed, groups: [1, rows.len()], work }, &arguments);
        }
    }

    fn fetch(&self, from: &Remote, sources: &[Option<usize>], how: Source, to: &Remote) {
        let (how, key, tier) = match how {
            Source::Copied => (0, Key::new(0), 0),
            Source::Swapped => (1, Key::new(0), 0),
            Source::Drawn { key, layer } => (2, key, layer),
        };
        for rows in pieces(to.rows, [to]) {
            for band in stretches(from.rows, bands(from).height) {
                let place =
                    |source: &Option<usize>| source.filter(|row| band.contains(row)).map(|row| row - band.start);
                let places = Vec::from_iter(
                    sources[rows.clone()].iter().map(|row| place(row).map_or(u32::MAX, |row| row as u32)),
                );
                if places.iter().any(|&place| place != u32::MAX) {
                    let sizes = words([how, from.width, to.width, tier]);
                    let arguments =
                        [sizes, key.halves().into(), words([rows.start, 0]), layer(&[], &rows), places].concat();
                    let (changed, groups) =
                        (vec![slice(from, &band), slice(to, &rows)], [to.width.div_ceil(GROUP), rows.len()]);
                    let work = 8 * rows.len() * from.width;
                    self.0.dispatch(
                        Dispatch { shader: Shader::Fetch, read: Vec::new(), changed, groups, work },
                        &arguments,
                    );
                }
            }
        }
    }

    fn tally(&self, of: &Remote, coefficients: &[f32], statistic: Statistic, sums: &Remote) {
        let (kind, setting, offsets, responses) = match statistic {
            Statistic::Value => (0, None, &[][..], None),
            Statistic::Magnitude => (1, None, &[][..], None),
            Statistic::Moments => (2, None, &[][..], None),
            Statistic::Mean { setting, offsets, responses } => (3, Some(setting), offsets, Some(responses)),
        };
        for rows in pieces(of.rows, responses.into_iter().chain([of])) {
            let layer = layer(setting.as_slice(), &rows);
            let sizes = words([kind, rows.len(), of.columns(), of.bits.into(), layer.len() - 5]);
            let arguments = [&sizes, &layer, floats(&coefficients[rows.clone()]), floats(offsets)].concat();
            let (read, changed) =
                (vec![slice(of, &rows)], vec![slice(sums, &(0..1)), responses.and_then(|out| slice(out, &rows))]);
            let (groups, work) = ([of.columns().div_ceil(GROUP), 1], 64 * rows.len() * of.columns());
            self.0.dispatch(Dispatch { shader: Shader::Tally, read, changed, groups, work }, &arguments);
        }
    }

    fn step(&self, matrices: [&Remote; 4], columns: usize, means: &[f32], terms: &Terms) {
        let [weights, _, memory, _] = matrices;
        let sizes = words([columns, weights.width, memory.width / weights.width, terms.by_sign.is_some().into()]);
        let (numbers, by_sign) =
            ([&terms.rule.numbers()[..], &[terms.decay]].concat(), terms.by_sign.unwrap_or(terms.by_mean));
        for rows in pieces(weights.rows, matrices) {
            let vectors = [terms.by_mean, by_sign, terms.upper_offsets, &means[rows.clone()]].concat();
            let arguments = [&sizes, floats(&numbers), &layer(&[], &rows), floats(&vectors)].concat();
            let (changed, work) = (matrices.map(|matrix| slice(matrix, &rows)).into(), 64 * rows.len() * weights.width);
            self.0.dispatch(
                Dispatch { shader: Shader::Step, read: Vec::new(), changed, groups: [1, rows.len()], work },
                &arguments,
            );
        }
    }
}

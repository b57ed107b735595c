//! The dispatches of products, and of the visits to a layer that follow them.

use crate::flags::{CENTRE, DRAW, HOLD, KEEP, REAL, RESPOND, WEIGH_INPUTS, WEIGH_OTHER, WEIGH_STATE, raised};
use crate::matrix::panels;
use crate::queue::{Data, Dispatch, NOWHERE, Queue, UNIT_COST};
use crate::shader::{Product, Shader, Tile};
use bytemuck::{Pod, Zeroable};
use harmonium_core::backend::{Factor, Form, PANEL, Remote, Visit, statistics};
use harmonium_core::units::Units;
use std::collections::HashMap;
use std::ops::Range;

/// Tensor cores multiply at least this many times as fast.
const TENSOR_GAIN: usize = 8;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Job {
    left_rows: u32,
    left_panels: u32,
    right_rows: u32,
    /// This dispatch's stretch of the sum. Each slice takes `slice_depth` terms of it.
    first_depth: u32,
    end_depth: u32,
    slice_depth: u32,
    /// This dispatch's rows of the result.
    first_row: u32,
    end_row: u32,
    /// The shape of the matrices that are written.
    out_rows: u32,
    out_panels: u32,
    right_panels: u32,
    /// Each slice's sums are stored so many rows below the last one's.
    first_slice: u32,
    slice_rows: u32,
    /// The factor by which sums are multiplied before they are stored.
    scale: f32,
    tasks: u32,
    key: [u32; 2],
    first_chain: u32,
    /// The layer's units, its sites, and the padded length of each of its vectors.
    units: u32,
    sites: u32,
    stride: u32,
    /// The β and the offset of the layer's parameters, if all rows share them.
    beta: f32,
    place: u32,
    /// If the rows differ, the offset in the data of a β and a parameter offset for each row of this dispatch.
    settings: u32,
    other_beta: f32,
    other_place: u32,
    sign: i32,
    counted: u32,
    /// The place in the data of the weights of this dispatch's rows.
    weights: u32,
}

/// Where the sums of a product go.
#[derive(Clone, Copy)]
enum Target<'a> {
    Stored(&'a Remote),
    /// The sums of statistics are scaled, and stored in so many slices from the `first` on.
    Gradient {
        out: &'a Remote,
        scale: f32,
        first: usize,
        slices: usize,
    },
    Binary(&'a Visit<'a>),
}

/// Chooses the largest tile that still gives enough workgroups to fill a large card. Small tiles finish sooner, and
/// large ones read less.
fn tile(queue: &Queue, forms: [Form; 2], cells: usize) -> Tile {
    let Some(cores) = queue.tensor_cores.filter(|_| forms == [Form::Bits, Form::Halves]) else {
        return Tile::Plain { own_rows: if cells >= 1 << 20 { 4 } else { 1 } };
    };
    match cells {
        ..0x20_0000 => Tile::Tensor { cores, groups: [2, 2], own: [2, 2], chunk: 64 },
        _ => Tile::Tensor { cores, groups: [2, 2], own: [4, 4], chunk: 32 },
    }
}

/// The parts of a job that tell a shader what to do with some rows of a layer.
fn visiting(visit: &Visit, rows: &Range<usize>, data: &mut Data, job: Job) -> Job {
    let (beta, layer) = visit.settings[0];
    let mut job = Job {
        units: layer.size() as u32,
        sites: layer.columns as u32,
        stride: layer.bias().len() as u32,
        beta,
        settings: NOWHERE,
        weights: NOWHERE,
        ..job
    };
    if visit.settings.len() > 1 {
        let mut places = HashMap::new();
        let table = Vec::from_iter(visit.settings[rows.clone()].iter().map(|&(beta, layer)| {
            let place = places.entry(std::ptr::from_ref(layer)).or_insert_with(|| data.add(layer.parameters.all()));
            [beta.to_bits(), *place]
        }));
        job.settings = data.add(&table);
    } else if visit.vectors.is_none() {
        job.place = data.add(layer.parameters.all());
    }
    if let Some(draw) = visit.draw {
        job.key = draw.key.halves();
        job.first_chain = draw.first as u32;
    }
    if let Some(weigh) = visit.weigh {
        job.sign = weigh.sign;
        if let Some((beta, other)) = weigh.other {
            job.other_beta = beta;
            job.other_place = data.add(other.parameters.all());
        }
    }
    if let Some(respond) = visit.respond {
        job.counted = respond.counted as u32;
        if rows.start < respond.weights.len() {
            job.weights = data.add(&respond.weights[rows.start..rows.end.min(respond.weights.len())]);
        }
    }
    job
}

fn tasks(visit: &Visit) -> u32 {
    raised([
        (DRAW, visit.draw.is_some()),
        (HOLD, visit.draw.is_some_and(|draw| draw.held.is_some())),
        (WEIGH_INPUTS, visit.weigh.is_some_and(|weigh| weigh.summed)),
        (WEIGH_STATE, visit.weigh.is_some_and(|weigh| !weigh.summed)),
        (WEIGH_OTHER, visit.weigh.is_some_and(|weigh| weigh.other.is_some())),
        (RESPOND, visit.respond.is_some()),
        (CENTRE, visit.respond.is_some_and(|respond| respond.centring)),
        (REAL, visit.state.form == Form::Floats),
    ])
}

/// The bindings of a visit, in the order of the shaders.
fn bindings<'a>(visit: &Visit<'a>, factors: [Option<&'a Remote>; 2], with_inputs: bool) -> [Option<&'a Remote>; 8] {
    [
        visit.vectors,
        visit.draw.and_then(|draw| draw.held),
        factors[0],
        factors[1],
        with_inputs.then_some(visit.inputs),
        Some(visit.state),
        visit.respond.map(|respond| respond.responses),
        visit.weigh.map(|weigh| weigh.totals),
    ]
}

/// Dispatches one stretch of one product or, with no `part`, just the visit. With `keep`, the sums are added to the
/// stored ones.
fn multiply(queue: &Queue, part: Option<([Factor; 2], Range<usize>)>, keep: bool, target: Target) {
    let factors = [0, 1].map(|side| part.as_ref().map(|(term, _)| term[side].0));
    let forms = part.as_ref().map_or([Form::Bits, Form::Floats], |(term, _)| term.map(|(matrix, _)| matrix.form));
    let summed = part.as_ref().map_or([false, true], |([left, right], _)| [left.1, !right.1]);
    let depth = part.map_or(0..0, |(_, depth)| depth);
    let [left_rows, right_rows] = factors.map(|factor| factor.map_or(0, |matrix| matrix.rows as u32));
    let [left_panels, right_panels] = factors.map(|factor| factor.map_or(0, |matrix| panels(matrix) as u32));
    let mut job = Job { left_rows, right_rows, left_panels, right_panels, scale: 1.0, ..Job::default() };
    job.tasks = raised([(KEEP, keep)]);

    let stored = |out| [None, None, factors[0], factors[1], Some(out), None, None, None];
    let (out, rows, slices, bindings) = match target {
        Target::Stored(out) => (out, out.rows, 1, stored(out)),
        Target::Gradient { out, scale, first, slices } => {
            let rows = statistics(factors[0].map_or(0, |states| states.columns), forms[0] == Form::Floats);
            job = Job { scale, first_slice: first as u32, slice_rows: rows as u32, ..job };
            (out, rows, slices, stored(out))
        }
        Target::Binary(visit) => {
            job.tasks |= tasks(visit);
            let widest = visit.respond.map_or(visit.state, |respond| respond.responses);
            (widest, widest.rows, 1, bindings(visit, factors, keep))
        }
    };
    let job = Job {
        first_depth: depth.start as u32,
        end_depth: depth.end as u32,
        slice_depth: depth.len().div_ceil(slices).next_multiple_of(PANEL) as u32,
        out_rows: out.rows as u32,
        out_panels: panels(out) as u32,
        units: out.columns as u32,
        ..job
    };
    let tile = tile(queue, forms, rows * out.columns * slices);
    let statistics = matches!(target, Target::Gradient { .. });
    let stores = !matches!(target, Target::Binary(_));
    let shader = Shader::Product(Product { tile, forms, summed, statistics, stores });
    let [height, width] = tile.size();
    let gain = if matches!(tile, Tile::Tensor { .. }) { TENSOR_GAIN } else { 1 };
    let row_work = out.columns * (depth.len() / gain + UNIT_COST);
    for rows in queue.pieces(rows, height, row_work) {
        let groups = [out.columns.div_ceil(width), rows.len().div_ceil(height), slices];
        let job = Job { first_row: rows.start as u32, end_row: rows.end as u32, ..job };
        queue.dispatch(Dispatch { shader, bindings: &bindings, groups, work: rows.len() * row_work }, |data| {
            if let Target::Binary(visit) = target { visiting(visit, &rows, data, job) } else { job }
        });
    }
}

/// Cuts the products into stretches of their sums. Each stretch is divided among `slices` slices.
fn parts<'a>(queue: &Queue, terms: &[[Factor<'a>; 2]], slices: usize) -> Vec<([Factor<'a>; 2], Range<usize>)> {
    let longest = queue.limits.depth * slices;
    let stretches = |&term: &[Factor<'a>; 2]| {
        let (left, is_transposed) = term[0];
        let depth = if is_transposed { left.rows } else { left.columns };
        (0..depth).step_by(longest).map(move |first| (term, first..depth.min(first + longest)))
    };
    terms.iter().flat_map(stretches).collect()
}

pub fn store(queue: &Queue, terms: &[[Factor; 2]], out: &Remote) {
    for (index, part) in parts(queue, terms, 1).into_iter().enumerate() {
        multiply(queue, Some(part), index > 0, Target::Stored(out));
    }
}

pub fn gradient(queue: &Queue, [states, responses]: [&Remote; 2], scale: f32, out: &Remote, slices: Range<usize>) {
    let target = Target::Gradient { out, scale, first: slices.start, slices: slices.len() };
    for (index, part) in parts(queue, &[[(states, true), (responses, false)]], slices.len()).into_iter().enumerate() {
        multiply(queue, Some(part), index > 0, target);
    }
}

/// Binary units are visited by the last product itself. A site needs all its colours, so its inputs are stored first.
pub fn visit(queue: &Queue, terms: &[[Factor; 2]], visit: &Visit) {
    let layer = visit.settings[0].1;
    let needs_inputs = tasks(visit) & (DRAW | WEIGH_INPUTS | RESPOND) != 0;
    if matches!(layer.units, Units::Binary | Units::Spin) {
        let mut parts = parts(queue, terms, 1);
        let last = parts.pop();
        let keep = needs_inputs && (last.is_none() || !parts.is_empty());
        for (index, part) in parts.into_iter().enumerate() {
            multiply(queue, Some(part), index > 0, Target::Stored(visit.inputs));
        }
        return multiply(queue, last, keep, Target::Binary(visit));
    }
    store(queue, terms, visit.inputs);
    let bindings = &bindings(visit, [None; 2], needs_inputs);
    let row_work = UNIT_COST * layer.size();
    for rows in queue.pieces(visit.state.rows, 16, row_work) {
        let job = Job {
            first_row: rows.start as u32,
            end_row: rows.end as u32,
            out_rows: visit.state.rows as u32,
            tasks: tasks(visit),
            ..Job::default()
        };
        let groups = [layer.columns.div_ceil(16), rows.len().div_ceil(16), 1];
        let dispatch = Dispatch { shader: Shader::Sites, bindings, groups, work: rows.len() * row_work };
        queue.dispatch(dispatch, |data| visiting(visit, &rows, data, job));
    }
}

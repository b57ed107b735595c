//! The dispatches of an update.

use crate::flags::{ADDS, CENTRING, HAS_ENDS, LOWER_STEPS, REAL_LOWER, ROUNDS, UPPER_STEPS, raised};
use crate::matrix::panels;
use crate::queue::{Dispatch, NOWHERE, Queue, UNIT_COST};
use crate::shader::Shader;
use bytemuck::{Pod, Zeroable};
use harmonium_core::backend::{Remote, Step};

/// The arguments of a step's shader. [`Step`] and its ends describe most of the fields.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Job {
    /// The shape of the weights.
    rows: u32,
    columns: u32,
    slice_rows: u32,
    data_slices: u32,
    slices: u32,
    /// The numbers that the optimiser remembers for each weight.
    copies: u32,
    flags: u32,
    update: u32,
    rule: [f32; 5],
    decay: f32,
    l1b: f32,
    tracking: f32,
    sparsity: [f32; 2],
    scales: [f32; 2],
    /// The offset in the data of the ceilings on the precisions.
    ceilings: u32,
}

/// A workgroup for every four units, up to the most that a dispatch may have.
fn quads(units: usize) -> usize {
    units.div_ceil(4).min(u16::MAX.into())
}

pub fn magnitudes(queue: &Queue, weights: &[&Remote], vectors: &Remote) {
    for (index, &weights) in weights.iter().enumerate() {
        let dispatch = Dispatch {
            shader: Shader::Step("add_magnitudes"),
            bindings: &[Some(weights), Some(vectors)],
            groups: [quads(weights.columns), 1, 1],
            work: UNIT_COST * weights.rows * weights.columns,
        };
        let flags = raised([(ADDS, index > 0)]);
        queue.dispatch(dispatch, |_| Job {
            rows: weights.rows as u32,
            columns: weights.columns as u32,
            flags,
            ..Job::default()
        });
    }
}

pub fn step(queue: &Queue, step: &Step) {
    let weights = &step.link.exact;
    let slices = step.slices[0] + step.slices[1];
    let mut job = Job {
        rows: weights.rows as u32,
        columns: weights.columns as u32,
        slice_rows: (step.gradient.rows / slices) as u32,
        data_slices: step.slices[0] as u32,
        slices: slices as u32,
        copies: (step.memory.rows / weights.rows) as u32,
        flags: raised([(ROUNDS, step.link.rounded.is_some())]),
        update: step.update,
        rule: step.rule,
        decay: step.decay,
        ..Job::default()
    };
    if let Some(ends) = step.ends {
        job.flags |= raised([
            (HAS_ENDS, true),
            (LOWER_STEPS, ends.steps[0]),
            (UPPER_STEPS, ends.steps[1]),
            (REAL_LOWER, ends.is_gaussian),
            (CENTRING, ends.centring),
        ]);
        job = Job { l1b: ends.l1b, tracking: ends.tracking, sparsity: ends.sparsity, scales: ends.scales, ..job };
    }
    let [lower, upper] = [0, 1].map(|end| step.ends.map(|ends| ends.vectors[end]));
    let rounded = step.link.rounded.as_ref();
    let bindings = &[Some(weights), upper, lower, rounded, Some(step.gradient), Some(step.memory), Some(step.alarm)];
    let work = UNIT_COST * weights.rows * weights.columns;

    let groups = [weights.rows.div_ceil(64), panels(weights), 1];
    queue.dispatch(Dispatch { shader: Shader::Step("move_weights"), bindings, groups, work: work * slices }, |_| job);
    if let Some(ends) = step.ends {
        let groups = [quads(weights.rows.max(weights.columns)), 2, 1];
        queue.dispatch(Dispatch { shader: Shader::Step("move_layers"), bindings, groups, work }, |data| Job {
            ceilings: if ends.ceilings.is_empty() { NOWHERE } else { data.add(ends.ceilings) },
            ..job
        });
    }
}

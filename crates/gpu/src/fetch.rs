//! The dispatches that move rows from one matrix to another.

use crate::matrix::panels;
use crate::queue::{Dispatch, NOWHERE, Queue, UNIT_COST};
use crate::shader::Shader;
use bytemuck::{Pod, Zeroable};
use harmonium_core::backend::{Form, Remote, Source};

const THREADS: usize = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    from_rows: u32,
    to_rows: u32,
    /// The target's rows in this dispatch.
    first_row: u32,
    end_row: u32,
    /// The place in the data of those rows' sources.
    sources: u32,
    swaps: u32,
    key: [u32; 2],
    layer: u32,
}

pub fn fetch(queue: &Queue, from: &Remote, sources: Option<&[u32]>, how: Source, to: &Remote) {
    let entry_point = match (from.form, to.form) {
        (Form::Bits, _) => "copy_bits",
        (_, Form::Bits) => "draw_bits",
        (_, Form::Halves) => "round_floats",
        (_, Form::Floats) => "copy_floats",
    };
    let (key, layer) = if let Source::Drawn { key, layer } = how { (key.halves(), layer as u32) } else { ([0; 2], 0) };
    let row_work = UNIT_COST * to.columns;
    for rows in queue.pieces(to.rows, THREADS, row_work) {
        let dispatch = Dispatch {
            shader: Shader::Fetch(entry_point),
            bindings: &[Some(from), Some(to)],
            groups: [rows.len().div_ceil(THREADS), panels(to), 1],
            work: rows.len() * row_work,
        };
        queue.dispatch(dispatch, |data| Job {
            from_rows: from.rows as u32,
            to_rows: to.rows as u32,
            first_row: rows.start as u32,
            end_row: rows.end as u32,
            sources: sources.map_or(NOWHERE, |sources| data.add(&sources[rows.clone()])),
            swaps: matches!(how, Source::Swapped).into(),
            key,
            layer,
        });
    }
}

//! The back end for a graphics card, in terms of the operations that an [`Accelerator`] supplies.

mod accelerator;
mod chains;
mod mirror;
mod weights;

pub(crate) use accelerator::fill;
pub use accelerator::{
    Accelerator, Draw, Ends, Factor, Form, Later, NO_ROW, PANEL, Remote, RemoteLink, Respond, Setting, Source, Step,
    TOTAL_UNITS, Visit, Weigh, statistics, vectors,
};
pub(crate) use chains::{RemoteRows, RowWeights, Stimulus};
pub use mirror::Pending;
pub(crate) use mirror::{Mirror, States};
pub use weights::Gpu;
pub(crate) use weights::{Learning, Workspace};

//! Whether a model's samples pass for data. Each measure is also taken between two halves of the data, which shows what a
//! perfect model would reach with as many rows.

mod axes;
mod moments;
mod neighbours;
mod points;
mod units;

pub use axes::{Axes, largest_share_gap};
pub use moments::{Fit, moments};
pub use neighbours::{Accuracy, adversarial_accuracy, share_of_copies};
pub use points::{Space, draw_rows};
pub use units::{autocorrelations, dead_units};

//! Internal to `harmonium`: results as drawings, and as one HTML page that needs no script and no network.
//!
//! Nothing is computed here. All markup comes from the templates, which escape whatever they are given, so a user's
//! names and words stay text.

mod axis;
mod bars;
mod chart;
mod drawing;
mod heat;
mod logo;
mod page;
mod table;
mod tiles;

pub use bars::paired_bars;
pub use chart::{Chart, Mark, Series};
pub use drawing::{Drawing, Ink};
pub use heat::HeatMap;
pub use logo::Logo;
pub use page::{Block, Figure, Page, Section};
pub use table::Table;
pub use tiles::Tiles;

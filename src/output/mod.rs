//! Result files: pictures and series for ParaView, plots, and replacing a file without risk to the old one.

mod cells;
mod chart;
mod collection;
mod file;
mod folder;
mod pieces;
mod plot;
mod series;
mod vtu;

pub use cells::CellStyle;
pub use file::{check_destination, save};
pub use plot::{convergence_plot, study_plot};
pub use series::Series;
pub use vtu::{Vtu, write_vtu};

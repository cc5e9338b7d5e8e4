//! Result files: pictures for ParaView, plots, and replacing a file without risk to the old one.

mod cells;
mod file;
mod plot;
mod vtu;

pub use cells::CellStyle;
pub use file::{check_destination, save};
pub use plot::convergence_plot;
pub use vtu::{Vtu, write_vtu};

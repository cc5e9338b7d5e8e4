//! The jobs that can be run on a problem, and what they find.

mod bench;
mod boundaries;
mod dirichlet;
mod equation;
mod floating;
mod footprint;
mod load;
mod norms;
mod picture;
mod placement;
mod regions;
mod report;
mod settings;
mod solution;
mod steady;
mod system;

pub use bench::{Task, bench};
pub use footprint::{Footprint, footprint};
pub use picture::{Picture, PictureField};
pub use report::{BenchReport, BoundaryReport, Cycle, ErrorNorms, RegionReport, Report, Seconds};
pub use settings::{Device, Observer, Preconditioner, Settings};
pub use solution::Solution;
pub use steady::solve;

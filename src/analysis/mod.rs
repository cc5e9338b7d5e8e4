//! The jobs that can be run on a problem, and what they find.

mod adapt;
mod bench;
mod boundaries;
mod cycle;
mod dirichlet;
mod equation;
mod estimate;
mod floating;
mod footprint;
mod load;
mod marking;
mod norms;
mod picture;
mod placement;
mod refinement;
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

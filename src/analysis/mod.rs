//! The jobs that can be run on a problem, and what they find.

mod adapt;
mod bench;
mod boundaries;
mod cycle;
mod datum;
mod dirichlet;
mod drift;
mod eigen;
mod equation;
mod estimate;
mod extrapolation;
mod floating;
mod footprint;
mod history;
mod load;
mod marking;
mod norms;
mod picture;
mod placement;
mod quantity;
mod refinement;
mod regions;
mod report;
mod run;
mod settings;
mod solution;
mod steady;
mod study;
mod system;
mod transient;

pub use bench::{Task, bench};
pub use extrapolation::Limit;
pub use footprint::{Footprint, footprint};
pub use history::Moment;
pub use picture::{Picture, PictureField};
pub use quantity::{Quantity, QuantityKind};
pub use refinement::refined_footprint;
pub use report::{
    BenchReport, BoundaryReport, Cycle, ErrorNorms, RegionReport, Report, Seconds, TransientReport,
};
pub use run::solve;
pub use settings::{Device, Observer, Preconditioner, Settings};
pub use solution::Solution;
pub use study::{Level, Study, Trend, study};

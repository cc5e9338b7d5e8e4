//! The jobs that can be run on a problem, and what they find.

mod report;

pub use report::{BenchReport, BoundaryReport, Cycle, ErrorNorms, RegionReport, Report, Seconds};

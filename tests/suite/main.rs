//! The integration tests, in one binary so that they link once.

mod adapt;
mod agreement;
mod algorithms;
mod backends;
mod cells;
mod cli;
mod command;
mod effectivity;
mod eigen;
mod examples;
mod faults;
mod gmsh;
mod manual;
#[cfg(target_os = "linux")]
mod memory;
mod msh;
mod multigrid;
mod problem;
mod ranks;
mod scatter_views;
mod seeded;
mod shapes;
mod steady;
mod study;
mod transient;
mod user_operators;
mod validity;
mod views;

use backends::on_both_backends;
// Where that macro finds the backends.
use fem_solve::device;

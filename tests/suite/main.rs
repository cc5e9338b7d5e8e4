//! The integration tests, in one binary so that they link once.

mod backends;
mod cells;
mod shapes;

use backends::on_both_backends;

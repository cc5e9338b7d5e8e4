//! The integration tests, in one binary so that they link once.

mod backends;

use backends::on_both_backends;

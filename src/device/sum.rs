//! Numbers that stay on the device between the steps of an iteration.

use super::{Backend, Vector};
use crate::Result;
use crate::comm::Comm;

/// The result of a sum over vectors, kept in the backend's memory until it is asked for.
#[derive(Debug)]
pub struct Sum<B: Backend> {
    /// The value, and on a GPU the partial sums that make it.
    pub(super) cells: Vector<f64, B>,
}

impl<B: Backend> Sum<B> {
    /// A sum of no terms.
    pub fn new(backend: &B) -> Result<Self> {
        let len = 1;
        #[cfg(feature = "cuda")]
        let len = backend.cuda().map_or(len, super::Cuda::sum_cells);
        Ok(Self { cells: Vector::zeros(backend, "sum", [len])? })
    }

    /// Reads the value. On a GPU this waits for all earlier work.
    pub fn get(&self) -> Result<f64> {
        self.cells.get(0)
    }

    /// Reads the value, and adds those of the other ranks.
    pub(crate) fn total(&self, comm: Comm) -> Result<f64> {
        Ok(comm.sum(self.get()?))
    }

    /// Replaces each of `sums` by its total over the ranks, in one exchange. A lone rank does not wait.
    pub(crate) fn complete(comm: Comm, sums: &mut [&mut Self]) -> Result<()> {
        if comm.is_alone() {
            return Ok(());
        }
        let mut values = sums.iter().map(|sum| sum.get()).collect::<Result<Vec<_>>>()?;
        comm.add_up(&mut values);
        sums.iter_mut().zip(values).try_for_each(|(sum, value)| sum.set(value))
    }

    /// Replaces the value.
    pub fn set(&mut self, value: f64) -> Result<()> {
        self.cells.view_mut().slice(0, ..1)?.fill(value)
    }
}

/// A scalar argument of an [`elementwise!`](super::elementwise) function: an `f64`, or the
/// quotient of two [`Sum`]s.
#[derive(Clone)]
pub(crate) enum Scalar<'a, B: Backend> {
    Value(f64),
    /// Zero if the divisor is zero, so that an iteration which has converged stays put.
    Quotient(&'a Sum<B>, &'a Sum<B>),
}

impl<B: Backend> Copy for Scalar<'_, B> {}

impl<B: Backend> Scalar<'_, B> {
    /// Reads the value. On a GPU a quotient waits for all earlier work.
    pub(crate) fn get(self) -> Result<f64> {
        Ok(match self {
            Self::Value(value) => value,
            Self::Quotient(dividend, divisor) => match divisor.get()? {
                0.0 => 0.0,
                divisor => dividend.get()? / divisor,
            },
        })
    }
}

impl<B: Backend> From<f64> for Scalar<'_, B> {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

//! The null space of an operator with floating bodies.

use std::cell::RefCell;

use rayon::prelude::*;

#[cfg(feature = "cuda")]
use super::card;
use super::csr::Csr;
use super::matrix::SparseMatrix;
use crate::Result;
use crate::comm::Comm;
use crate::device::{Backend, Vector, ViewRef};

/// Runs are cut at this length, so that one large body still spreads over all threads.
const LONGEST_RUN: usize = 2048;

const RUNS_PER_TASK: usize = 16;

/// The vectors that are constant on one floating body and zero elsewhere.
pub struct NullSpace<B: Backend> {
    len: usize,
    /// Cuts a vector into runs of entries that belong to one body, or to none.
    run_starts: Vector<usize, B>,
    /// From the sums of runs to the means of bodies.
    average: Csr<f64, B>,
    /// From bodies to their runs.
    spread: Csr<f64, B>,
    /// A value for each run and for each body.
    scratch: RefCell<[Vector<f64, B>; 2]>,
    comm: Comm,
}

impl<B: Backend> NullSpace<B> {
    /// The constants of `bodies` bodies. `body_of_dof` is `u32::MAX` for an entry in none of them.
    pub fn new(backend: &B, body_of_dof: Vec<u32>, bodies: usize) -> Result<Self> {
        Self::shared(backend, body_of_dof, bodies, Comm::default())
    }

    /// The same for bodies that may reach over all ranks.
    pub(crate) fn shared(
        backend: &B,
        body_of_dof: Vec<u32>,
        bodies: usize,
        comm: Comm,
    ) -> Result<Self> {
        let runs: Vec<&[u32]> =
            body_of_dof.chunk_by(u32::eq).flat_map(|run| run.chunks(LONGEST_RUN)).collect();
        let spread = SparseMatrix::from_rows(runs.len(), bodies, |run, row| {
            if runs[run][0] != u32::MAX {
                row.add(runs[run][0], 1.0);
            }
        });
        let members = spread.transposed();
        let mut sizes: Vec<usize> = members
            .map_rows(|body| members.row(body).map(|(run, _)| runs[run as usize].len()).sum());
        comm.add_up(&mut sizes);
        let average = SparseMatrix::from_rows(bodies, runs.len(), |body, row| {
            members.row(body).for_each(|(run, _)| row.add(run, 1.0 / sizes[body] as f64));
        });
        let mut starts = vec![0];
        runs.iter().for_each(|run| starts.push(starts[starts.len() - 1] + run.len()));
        Ok(Self {
            len: body_of_dof.len(),
            run_starts: Vector::from_vec(backend, "runs", [starts.len()], starts)?,
            average: Csr::new(backend, average)?,
            spread: Csr::new(backend, spread)?,
            scratch: RefCell::new([
                Vector::zeros(backend, "run sums", [runs.len()])?,
                Vector::zeros(backend, "body means", [bodies])?,
            ]),
            comm,
        })
    }

    /// Subtracts from each floating body the mean of its entries.
    pub fn project(&self, vector: &mut Vector<f64, B>) -> Result<()> {
        vector.expect_extents([self.len])?;
        let [runs, bodies] = &mut *self.scratch.borrow_mut();
        self.sum_runs(vector, runs)?;
        self.average.multiply(runs, bodies)?;
        if !self.comm.is_alone() {
            let mut means = bodies.to_vec()?;
            self.comm.add_up(&mut means);
            bodies.copy_from(&ViewRef::from_slice("body means", [means.len()], &means)?)?;
        }
        self.spread.multiply(bodies, runs)?;
        self.shift_runs(runs, vector)
    }

    fn sum_runs(&self, vector: &Vector<f64, B>, sums: &mut Vector<f64, B>) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let Some(cuda) = vector.backend().cuda() {
            // SAFETY: the runs tile `vector`, and each has a sum.
            return unsafe {
                card::launch::<f64>(
                    cuda,
                    "sum_runs",
                    sums.len(),
                    self.len,
                    &[&self.run_starts, vector, &*sums],
                )
            };
        }

        let values = vector.host_slice();
        let runs = self.run_starts.host_slice().par_windows(2).zip(sums.host_slice_mut());
        runs.with_min_len(RUNS_PER_TASK)
            .for_each(|(run, sum)| *sum = values[run[0]..run[1]].iter().sum());
        Ok(())
    }

    fn shift_runs(&self, shifts: &Vector<f64, B>, vector: &mut Vector<f64, B>) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let Some(cuda) = vector.backend().cuda() {
            // SAFETY: the runs tile `vector`, and each has a shift.
            return unsafe {
                card::launch::<f64>(
                    cuda,
                    "shift_runs",
                    shifts.len(),
                    self.len,
                    &[&self.run_starts, shifts, &*vector],
                )
            };
        }

        let mut rest = vector.host_slice_mut();
        let lengths = self.run_starts.host_slice().windows(2).map(|run| run[1] - run[0]);
        let runs: Vec<_> = lengths.filter_map(|length| rest.split_off_mut(..length)).collect();
        let runs = runs.into_par_iter().zip(shifts.host_slice()).with_min_len(RUNS_PER_TASK);
        runs.for_each(|(run, shift)| run.iter_mut().for_each(|entry| *entry -= shift));
        Ok(())
    }
}

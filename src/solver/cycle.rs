//! The multigrid V-cycle.

use super::chebyshev::{Chebyshev, Iterate, Smoothing};
use super::direct::Direct;
use super::preconditioner::invert;
use super::spectrum::largest_eigenvalue;
use super::{LinearOperator, Relaxation};
use crate::Result;
use crate::device::{Backend, Real, Vector};

/// How hard to look for a level's largest eigenvalue.
#[derive(Clone, Copy)]
struct Search {
    steps: usize,
    /// Covers what the steps have missed: a smoother amplifies whatever lies well beyond its bound.
    margin: f64,
}

const QUICK_SEARCH: Search = Search { steps: 8, margin: 1.15 };
const THOROUGH_SEARCH: Search = Search { steps: 30, margin: 1.1 };

/// A prolongation from the next coarser level, and its transpose.
pub(crate) trait LevelTransfer<T: Real, B: Backend> {
    /// Adds the prolongation of `coarse` to `fine`.
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()>;

    /// Sets `coarse` to the restriction of `fine`.
    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()>;
}

/// A level above the bottom.
pub(crate) struct Level<T, B> {
    operator: Box<dyn LinearOperator<T, B>>,
    transfer: Box<dyn LevelTransfer<T, B>>,
    smoothing: Smoothing,
    /// Of the operator over its diagonal, as far as is known.
    pub largest_eigenvalue: f64,
    smoother: Chebyshev<T, B>,
    rhs: Vector<T, B>,
    iterate: Iterate<T, B>,
}

impl<T: Real, B: Backend> Level<T, B> {
    /// The level of an `operator` with this `diagonal`. Its largest eigenvalue is searched for, unless
    /// it is `expected`.
    pub fn new(
        operator: Box<dyn LinearOperator<T, B>>,
        mut diagonal: Vector<T, B>,
        transfer: Box<dyn LevelTransfer<T, B>>,
        smoothing: Smoothing,
        expected: Option<f64>,
    ) -> Result<Self> {
        invert(0.0, 1.0, &mut diagonal)?;
        let (backend, smoother) = (&diagonal.backend().clone(), Chebyshev::new(diagonal));
        let vector = |label| Vector::zeros(backend, label, [operator.len()]);
        let rhs = vector("level right-hand side")?;
        let iterate = Iterate {
            solution: vector("level solution")?,
            spare: vector("level residual")?,
            product: vector("level product")?,
        };
        let mut level =
            Self { operator, transfer, smoothing, largest_eigenvalue: 0.0, smoother, rhs, iterate };
        match expected {
            Some(largest) => level.fit(largest, QUICK_SEARCH),
            None => level.search_and_fit(QUICK_SEARCH)?,
        }
        Ok(level)
    }

    fn search_and_fit(&mut self, search: Search) -> Result<()> {
        let Iterate { solution, spare, product } = &mut self.iterate;
        let scratch = [&mut self.rhs, solution, spare, product];
        let largest = largest_eigenvalue(
            &*self.operator,
            &self.smoother.inverse_diagonal,
            search.steps,
            scratch,
        )?;
        self.fit(largest, search);
        Ok(())
    }

    fn fit(&mut self, largest: f64, search: Search) {
        self.largest_eigenvalue = largest;
        self.smoother.fit(self.smoothing, search.margin * largest);
    }
}

/// A symmetric positive approximation of the inverse of its finest operator.
pub(crate) struct VCycle<T, B: Backend> {
    /// Finest first.
    levels: Vec<Level<T, B>>,
    bottom: Direct<T, B>,
    /// The cycle's launches, recorded by its first run: small levels take less time than a launch.
    #[cfg(feature = "cuda")]
    graph: Option<crate::device::cuda::Graph>,
}

impl<T: Real, B: Backend> VCycle<T, B> {
    pub(super) fn new(levels: Vec<Level<T, B>>, bottom: Direct<T, B>) -> Self {
        Self {
            levels,
            bottom,
            #[cfg(feature = "cuda")]
            graph: None,
        }
    }

    /// Puts `level` on top.
    pub fn add_finer(&mut self, level: Level<T, B>) {
        #[cfg(feature = "cuda")]
        self.graph.take();
        self.levels.insert(0, level);
    }

    /// The right-hand side of the next [`run`](Self::run).
    pub fn rhs(&mut self) -> &mut Vector<T, B> {
        top_rhs(&mut self.levels, &mut self.bottom)
    }

    /// Runs one cycle from zero, and returns its solution. The host waits for the device only to
    /// talk to other ranks.
    pub fn run(&mut self) -> Result<&Vector<T, B>> {
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.bottom.rhs.backend().cuda().cloned()
            && self.levels.iter().all(|level| level.operator.comm().is_alone())
        {
            let graph = match &mut self.graph {
                Some(graph) => graph,
                None => self.graph.insert(
                    cuda.capture(|| descend(&mut self.levels, &mut self.bottom).map(drop))?,
                ),
            };
            // SAFETY: the graph uses only the views of the levels and the bottom, which live as long.
            unsafe { graph.replay() }?;
            return Ok(self
                .levels
                .first()
                .map_or(&self.bottom.solution, |finest| &finest.iterate.solution));
        }
        descend(&mut self.levels, &mut self.bottom)
    }

    /// Full multigrid: each level starts from the solution of the one below. For smooth data that
    /// comes closer than a cycle from zero and costs less, but it is not symmetric.
    pub fn run_nested(&mut self) -> Result<&Vector<T, B>> {
        // Smoothing swaps the vectors that the graph has recorded.
        #[cfg(feature = "cuda")]
        self.graph.take();
        nest(&mut self.levels, &mut self.bottom)
    }

    /// Fits the smoothers to a `share` of their eigenvalues, as a failed search would.
    #[cfg(test)]
    pub fn underestimate(&mut self, share: f64) {
        self.levels
            .iter_mut()
            .for_each(|level| level.fit(share * level.largest_eigenvalue, QUICK_SEARCH));
    }

    /// Fits the smoothers again, after a longer search for the eigenvalues that bound them.
    pub fn refit_smoothers(&mut self) -> Result<()> {
        #[cfg(feature = "cuda")]
        self.graph.take();
        self.levels.iter_mut().try_for_each(|level| level.search_and_fit(THOROUGH_SEARCH))
    }
}

/// A V-cycle from zero.
fn descend<'a, T: Real, B: Backend>(
    levels: &'a mut [Level<T, B>],
    bottom: &'a mut Direct<T, B>,
) -> Result<&'a Vector<T, B>> {
    let Some((level, coarser)) = levels.split_first_mut() else { return bottom.solve() };
    level.smoother.start(&*level.operator, &level.rhs, &mut level.iterate)?;
    correct(level, coarser, bottom)
}

/// The rest of a V-cycle, from the smoothed solution of `level`.
fn correct<'a, T: Real, B: Backend>(
    level: &'a mut Level<T, B>,
    coarser: &mut [Level<T, B>],
    bottom: &mut Direct<T, B>,
) -> Result<&'a Vector<T, B>> {
    let Level { operator, transfer, smoother, rhs, iterate, .. } = level;
    let Iterate { solution, spare, product } = iterate;
    operator.relax(Relaxation::residual(rhs), solution, product, spare)?;
    transfer.restrict(spare, top_rhs(coarser, bottom))?;
    transfer.prolong(descend(coarser, bottom)?, solution)?;
    smoother.resume(&**operator, rhs, iterate)?;
    Ok(&iterate.solution)
}

/// Solves on the coarser levels, and smooths their solution on the finest.
fn nest<'a, T: Real, B: Backend>(
    levels: &'a mut [Level<T, B>],
    bottom: &'a mut Direct<T, B>,
) -> Result<&'a Vector<T, B>> {
    let Some((level, coarser)) = levels.split_first_mut() else { return bottom.solve() };
    let Level { operator, transfer, smoother, rhs, iterate, .. } = level;
    transfer.restrict(rhs, top_rhs(coarser, bottom))?;
    nest(coarser, bottom)?;
    let coarse = match coarser.split_first_mut() {
        Some((next, rest)) => correct(next, rest, bottom)?,
        None => &bottom.solution,
    };
    iterate.solution.fill(T::ZERO)?;
    transfer.prolong(coarse, &mut iterate.solution)?;
    smoother.resume(&**operator, rhs, iterate)?;
    Ok(&iterate.solution)
}

fn top_rhs<'a, T, B: Backend>(
    levels: &'a mut [Level<T, B>],
    bottom: &'a mut Direct<T, B>,
) -> &'a mut Vector<T, B> {
    levels.first_mut().map_or(&mut bottom.rhs, |finest| &mut finest.rhs)
}

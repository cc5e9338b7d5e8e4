//! Moves entries of a backend's vectors between ranks, through host memory.

use crate::Result;
use crate::comm::Route;
use crate::device::{Backend, Picks, Real, Vector};
use crate::space::{Space, Stage};

/// A [`Route`], with its two ends in the vectors of a backend.
struct Carrier<T, B> {
    route: Route,
    sources: Picks<T, B>,
    targets: Picks<T, B>,
}

impl<T: Real, B: Backend> Carrier<T, B> {
    fn new(backend: &B, route: Route, from: &Space, to: &Space) -> Result<Self> {
        let sources = Picks::new(backend, from.dofs(), &route.sources.indices)?;
        let targets = Picks::new(backend, to.dofs(), &route.targets.indices)?;
        Ok(Self { route, sources, targets })
    }
}

/// Hides the traffic of a space's ghosts behind its cell loops.
pub(super) struct Halo<T, B>(Carrier<T, B>);

impl<T: Real, B: Backend> Halo<T, B> {
    pub fn new(backend: &B, space: &Space) -> Result<Self> {
        Carrier::new(backend, space.ghost_route().clone(), space, space).map(Self)
    }

    /// Runs a cell loop that reads `src`, if any, and adds to `sums`. `work` is given each stage.
    ///
    /// The ghosts of `src` hold their owners' values only during [`Stage::Border`]. Those of both vectors
    /// end as zero.
    pub fn overlap(
        &self,
        src: Option<&Vector<T, B>>,
        sums: &mut Vector<T, B>,
        mut work: impl FnMut(Stage, &mut Vector<T, B>) -> Result<()>,
    ) -> Result<()> {
        let Carrier { route, sources: lent, targets: ghosts } = &self.0;
        if route.is_empty() {
            return work(Stage::Early, sums);
        }
        let mut outcome = Ok(());
        match src {
            Some(src) => {
                let values =
                    route.forward(&lent.read(src)?, 1, || outcome = work(Stage::Early, sums));
                outcome?;
                self.with_ghosts(&values, src, || work(Stage::Border, sums))?;
            }
            None => {
                [Stage::Early, Stage::Border].into_iter().try_for_each(|stage| work(stage, sums))?
            }
        }
        let mut outcome = Ok(());
        let returned = route.backward(&ghosts.read(sums)?, 1, || outcome = work(Stage::Late, sums));
        outcome?;
        // SAFETY: `sums` is borrowed mutably.
        unsafe { ghosts.update(None, sums).and_then(|()| lent.update(Some(&returned), sums)) }
    }

    /// Calls `work` while the ghosts of `src` hold their owners' values.
    pub fn read(&self, src: &Vector<T, B>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let values = self.0.route.forward(&self.0.sources.read(src)?, 1, || {});
        self.with_ghosts(&values, src, work)
    }

    fn with_ghosts(
        &self,
        values: &[T],
        src: &Vector<T, B>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the ghosts of a vector are the scratch of the loop that reads it. A rank runs one
        // loop at a time, as every rank must run them in one order, and this one is between stages.
        let update = |values| unsafe { self.0.targets.update(values, src) };
        update(None)?;
        update(Some(values))?;
        work()?;
        update(None)
    }
}

/// Moves vectors between two spaces that differ only in their partition.
pub(crate) struct Migration<T, B>(Carrier<T, B>);

impl<T: Real, B: Backend> Migration<T, B> {
    /// The way `from` one space `to` the other.
    pub fn new(backend: &B, from: &Space, to: &Space) -> Result<Self> {
        Carrier::new(backend, from.route_to(to), from, to).map(Self)
    }

    /// Sets `to` to the function `from`.
    pub fn forward(&self, from: &Vector<T, B>, to: &mut Vector<T, B>) -> Result<()> {
        let Carrier { route, sources, targets } = &self.0;
        let values = route.forward(&sources.read(from)?, 1, || {});
        to.fill(T::ZERO)?;
        // SAFETY: `to` is borrowed mutably.
        unsafe { targets.update(Some(&values), to) }
    }

    /// Adds the function `to` to `from`.
    pub fn add_back(&self, to: &Vector<T, B>, from: &mut Vector<T, B>) -> Result<()> {
        let Carrier { route, sources, targets } = &self.0;
        let values = route.backward(&targets.read(to)?, 1, || {});
        // SAFETY: `from` is borrowed mutably.
        unsafe { sources.update(Some(&values), from) }
    }
}

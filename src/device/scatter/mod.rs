//! Many writers combining values into the same elements.

mod access;
mod coloring;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{array, iter};

pub use access::Access;
#[cfg(feature = "cuda")]
pub(super) use coloring::Color;
pub use coloring::Coloring;

use super::element::with_known_combine;
use super::host::{for_chunks, map_chunks};
use super::view::storage::{Storage, StorageMut};
use super::view::{Walk, refuse};
use super::{Backend, Combine, Element, Layout, View, ViewId, ViewRef};
use crate::{Error, Result};

/// How writers that may meet are kept apart. Those with a [`Coloring`] need neither way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// `Duplicated` on the CPU and `Atomic` on a GPU.
    #[default]
    Auto,
    /// Atomic updates of one copy: no more memory, but slow where writers crowd.
    Atomic,
    /// A copy for each CPU thread, or on a GPU a few that are updated atomically. Combining them
    /// costs a pass over each.
    Duplicated,
}

/// An array into which many writers at once combine values, as in the assembly of a load vector.
///
/// Floating-point sums and products depend on the order of the updates in their last bits, except
/// with a [`Coloring`].
///
/// ```
/// use fem_solve::device::{Combine, Cpu, ScatterView, Strategy, Vector};
///
/// let bins = Vector::from_vec(&Cpu, "bins", [4], vec![2, 0, 2, 2])?;
/// let weights = Vector::from_vec(&Cpu, "weights", [4], vec![1.0, 5.0, 2.0, 4.0])?;
/// let mut totals = ScatterView::new(&Cpu, "totals", [3], Combine::Sum, Strategy::Auto)?;
/// totals.scatter(&bins, &weights)?;
/// assert_eq!(totals.into_view()?.as_slice(), [5.0, 0.0, 7.0]);
/// # Ok::<(), fem_solve::Error>(())
/// ```
#[derive(Debug)]
pub struct ScatterView<T, const RANK: usize, B: Backend> {
    /// The copy that atomic and coloured updates go to.
    main: View<T, RANK, B>,
    /// The other copies, made when first needed. An [`Access`] takes one out while it lives.
    duplicates: Mutex<Vec<View<T, RANK, B>>>,
    combine: Combine,
    duplicated: bool,
}

impl<T: Element, const RANK: usize, B: Backend> ScatterView<T, RANK, B> {
    /// A scatter view that starts at the identity of `combine`.
    pub fn new(
        backend: &B,
        label: &str,
        layout: impl Into<Layout<RANK>>,
        combine: Combine,
        strategy: Strategy,
    ) -> Result<Self> {
        Ok(Self::from_view(blank(backend, label, layout.into(), combine)?, combine, strategy))
    }

    /// A scatter view that starts at the contents of `view`, and takes over its storage.
    pub fn from_view(view: View<T, RANK, B>, combine: Combine, strategy: Strategy) -> Self {
        let duplicated =
            strategy == Strategy::Duplicated || strategy == Strategy::Auto && B::ON_HOST;
        Self { main: view, duplicates: Mutex::default(), combine, duplicated }
    }

    /// The number of indices in each dimension.
    pub fn extents(&self) -> [usize; RANK] {
        self.main.extents()
    }

    /// Combines each of `values` into the element at the matching one of `indices`, which count
    /// elements in the order of the layout.
    ///
    /// An index past the end is an error; the values at valid indices are still combined.
    pub fn scatter<const N: usize>(
        &mut self,
        indices: &View<u32, N, B, impl Storage>,
        values: &View<T, N, B, impl Storage>,
    ) -> Result<()> {
        values.expect_extents(indices.extents())?;
        let walk = Walk::new(&indices.layout(), &values.layout());
        let (from_index, from_value) = (indices.address(), values.address());
        let check = |beyond: Option<u32>| match beyond {
            Some(index) => Err(past_the_end(indices.label(), index, &self.main)),
            None => Ok(()),
        };
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.main.backend().cuda() {
            let mut duplicates = self.duplicates();
            while self.duplicated && 1 + duplicates.len() < super::cuda::COPIES {
                duplicates.push(self.blank_with(self.extents())?);
            }
            let copies = iter::once(&self.main).chain(&*duplicates);
            let copies: Vec<_> = copies.map(|copy| copy.address().at(0)).collect();
            let updates = (&walk, indices.as_ptr(), values.as_ptr());
            // SAFETY: the walk covers the two views, and the copies are ours; all are on the card.
            return check(unsafe {
                cuda.scatter(self.combine, updates, &copies, self.main.len())
            }?);
        }
        let strides = (walk.target_strides[0], walk.source_strides[0]);
        let beyond = map_chunks(walk.len, &|steps| {
            let (mut access, mut beyond) = (Access::new(self), None);
            walk.rows(steps, |at_index, at_value, count| {
                // SAFETY: the walk covers the two views, which are on the host.
                let updates = (0..count).map(|i| unsafe {
                    (
                        *from_index.at(at_index + i * strides.0),
                        *from_value.at(at_value + i * strides.1),
                    )
                });
                beyond = beyond.max(access.update_all(updates));
            });
            beyond
        });
        check(beyond.max().flatten())
    }

    /// Combines `values[[w, k]]` into the `k`th target of writer `w`, one colour after another,
    /// with neither atomics nor copies. The result is the same bits on every run, for any number
    /// of threads and on both backends.
    pub fn scatter_colored(
        &mut self,
        coloring: &Coloring<B>,
        values: &View<T, 2, B, impl Storage>,
    ) -> Result<()> {
        values.expect_extents(coloring.extents())?;
        coloring.check_targets(&self.main)?;
        let (combine, target) = (self.combine, self.main.address());
        let (strides, values) = (values.layout().strides(), values.address());
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.main.backend().cuda() {
            let values = (values.at(0).cast_const(), strides);
            // SAFETY: each writer has a row of values, its targets are ours, and all are on the card.
            return unsafe {
                cuda.scatter_colors(combine, coloring.colors(), values, target.at(0))
            };
        }
        for color in coloring.colors() {
            // SAFETY: each writer has a row of values, and targets that are ours and that no other
            // writer of its colour has. All are on the host.
            for_chunks(color.count, &|range| unsafe {
                for i in range {
                    let row = *color.writers.at(i) as usize * strides[0];
                    for k in 0..color.width {
                        let element = target.at(*color.indices.at(i * color.width + k) as usize);
                        *element = combine.apply(*element, *values.at(row + k * strides[1]));
                    }
                }
            });
        }
        Ok(())
    }

    /// Combines the contents into `target`, and keeps them.
    pub fn contribute_into(
        &mut self,
        target: &mut View<T, RANK, B, impl StorageMut>,
    ) -> Result<()> {
        target.expect_extents(self.extents())?;
        let duplicates = self.duplicates();
        let mut copies = iter::once(&self.main).chain(&*duplicates);
        copies.try_for_each(|copy| contribute(self.combine, target, copy))
    }

    /// The contents, with all copies combined. Later updates add to them.
    pub fn combined(&mut self) -> Result<ViewRef<'_, T, RANK, B>> {
        self.merge()?;
        self.reset_except(self.main.id())?;
        Ok(self.main.view())
    }

    /// The contents, with all copies combined, in the storage that the scatter view began with.
    pub fn into_view(mut self) -> Result<View<T, RANK, B>> {
        self.merge()?;
        Ok(self.main)
    }

    /// Sets the contents to the identity.
    pub fn reset(&mut self) -> Result<()> {
        let identity = self.combine.identity();
        self.copies_mut().try_for_each(|copy| copy.fill(identity))
    }

    /// Like [`reset`](Self::reset), but spares the storage of the view `kept`, if that was given to
    /// [`from_view`](Self::from_view). Updates that are still in other copies are dropped: call
    /// [`combined`](Self::combined) first to keep them.
    pub fn reset_except(&mut self, kept: ViewId) -> Result<()> {
        let identity = self.combine.identity();
        self.copies_mut().filter(|copy| copy.id() != kept).try_for_each(|copy| copy.fill(identity))
    }

    /// Changes the extents, and keeps the contents at the indices that remain.
    pub fn resize(&mut self, extents: [usize; RANK]) -> Result<()> {
        let mut resized = self.blank_with(extents)?;
        let kept: [usize; RANK] = array::from_fn(|d| extents[d].min(self.extents()[d]));
        let (mut to, mut from) = (resized.view_mut(), self.combined()?);
        for (dimension, kept) in kept.into_iter().enumerate() {
            (to, from) = (to.slice(dimension, ..kept)?, from.slice(dimension, ..kept)?);
        }
        to.copy_from(&from)?;
        (self.main, self.duplicates) = (resized, Mutex::default());
        Ok(())
    }

    /// Changes the extents, and sets the contents to the identity.
    pub fn reallocate(&mut self, extents: [usize; RANK]) -> Result<()> {
        (self.main, self.duplicates) = (self.blank_with(extents)?, Mutex::default());
        Ok(())
    }

    /// Combines the duplicates into the main copy, and leaves them as they are.
    fn merge(&mut self) -> Result<()> {
        let duplicates = self.duplicates.get_mut().unwrap_or_else(PoisonError::into_inner);
        duplicates.iter().try_for_each(|copy| contribute(self.combine, &mut self.main, copy))
    }

    fn duplicates(&self) -> MutexGuard<'_, Vec<View<T, RANK, B>>> {
        self.duplicates.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn copies_mut(&mut self) -> impl Iterator<Item = &mut View<T, RANK, B>> {
        let duplicates = self.duplicates.get_mut().unwrap_or_else(PoisonError::into_inner);
        iter::once(&mut self.main).chain(duplicates)
    }

    fn blank_with(&self, extents: [usize; RANK]) -> Result<View<T, RANK, B>> {
        let layout = self.main.layout().with_extents(extents);
        blank(self.main.backend(), self.main.label(), layout, self.combine)
    }
}

/// A view that holds the identity of `combine`.
fn blank<T: Element, const RANK: usize, B: Backend>(
    backend: &B,
    label: &str,
    layout: Layout<RANK>,
    combine: Combine,
) -> Result<View<T, RANK, B>> {
    let mut view = View::zeros(backend, label, layout)?;
    if combine != Combine::Sum {
        view.fill(combine.identity())?;
    }
    Ok(view)
}

/// Combines each element of `source` into `target`, which has the same extents.
fn contribute<T: Element, const RANK: usize, B: Backend>(
    combine: Combine,
    target: &mut View<T, RANK, B, impl StorageMut>,
    source: &View<T, RANK, B>,
) -> Result<()> {
    let walk = Walk::new(&target.layout(), &source.layout());
    let (target, from) = (target.address(), source.address());
    #[cfg(feature = "cuda")]
    if let Some(cuda) = source.backend().cuda() {
        // SAFETY: the walk covers the two views, which are on the card.
        return unsafe { cuda.contribute(combine, &walk, target.at(0), from.at(0)) };
    }
    let (s, t) = (walk.target_strides[0], walk.source_strides[0]);
    for_chunks(walk.len, &|steps| {
        // SAFETY: the walk covers the two views, which are on the host. Each row has one task.
        walk.rows(steps, |at_target, at_source, count| unsafe {
            let (to, from) = (target.at(at_target), from.at(at_source));
            with_known_combine!(combine => for i in 0..count {
                *to.add(i * s) = combine.apply(*to.add(i * s), *from.add(i * t));
            })
        })
    });
    Ok(())
}

fn past_the_end<T: Element, const RANK: usize, B: Backend>(
    indices: &str,
    index: u32,
    target: &View<T, RANK, B>,
) -> Error {
    let (label, len) = (target.label(), target.len());
    refuse(indices, format!("index {index} is past the {len} elements of `{label}`"))
}

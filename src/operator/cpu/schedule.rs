//! Runs the blocks of a space on threads, each adding its cells' results into one vector.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::lanes::Lanes;
use crate::Result;
use crate::device::{Access, Combine, Cpu, Real, ScatterView, Strategy, Vector};
use crate::operator::Scatter;
use crate::operator::exchange::Halo;
use crate::space::Space;

/// Entries in one task of a plain pass over a vector.
const CHUNK: usize = 1 << 15;

/// A vector that several threads write to, at places that they have agreed not to share.
#[derive(Clone, Copy)]
pub(super) struct Shared<'a, T>(*mut T, PhantomData<&'a mut [T]>);

// SAFETY: every access is an unsafe call whose caller vouches that no other thread is at that place.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T: Real> Shared<'a, T> {
    pub fn new(entries: &'a mut [T]) -> Self {
        Self(entries.as_mut_ptr(), PhantomData)
    }

    /// # Safety
    /// `range` lies in the vector, and nothing else uses it while the slice lives.
    #[inline(always)]
    pub unsafe fn slice(self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: as the caller vouches.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(range.start), range.len()) }
    }
}

/// Where a thread adds the results of its cells.
pub(super) enum Sink<'a, T: Real> {
    /// Straight into the vector, where a colouring keeps the threads apart.
    Direct(Shared<'a, T>),
    /// Atomically, or into the thread's own copy.
    Guarded(Access<'a, T, 1>),
}

impl<T: Real> Sink<'_, T> {
    /// Adds the lanes of each row to the consecutive unknowns that start at its index.
    ///
    /// # Safety
    /// The unknowns are those of cells of the block that this sink was given for.
    #[inline(always)]
    pub unsafe fn add_consecutive<'a, V: Lanes<Real = T>>(
        &mut self,
        rows: impl Iterator<Item = (u32, &'a V)>,
    ) {
        match self {
            &mut Self::Direct(vector) => {
                for (first, &values) in rows {
                    // SAFETY: the run is in the vector, and no block of this colour shares it.
                    let run = unsafe { vector.slice(first as usize..first as usize + V::COUNT) };
                    run.copy_from_slice((values.load(run, 0) + values).lanes());
                }
            }
            Self::Guarded(access) => {
                let updates =
                    rows.flat_map(|(first, values)| (first as usize..).zip(values.lanes()));
                updates.for_each(|(index, &value)| access.update(index, value));
            }
        }
    }

    /// Adds the lanes of each row to the unknowns that it lists.
    ///
    /// # Safety
    /// As for [`Self::add_consecutive`].
    #[inline(always)]
    pub unsafe fn add_scattered<'a, V: Lanes<Real = T>>(
        &mut self,
        rows: impl Iterator<Item = (&'a [u32], &'a V)>,
    ) {
        match self {
            &mut Self::Direct(Shared(vector, _)) => {
                for (indices, values) in rows {
                    for (&index, &value) in indices[..V::COUNT].iter().zip(values.lanes()) {
                        // SAFETY: the index is in the vector, and no block of this colour shares it.
                        unsafe { *vector.add(index as usize) += value };
                    }
                }
            }
            Self::Guarded(access) => {
                let updates = rows.flat_map(|(indices, values)| indices.iter().zip(values.lanes()));
                updates.for_each(|(&index, &value)| access.update(index as usize, value));
            }
        }
    }
}

/// Called on each range of free unknowns, with their sums, as soon as those are complete.
pub(super) type Finish<'a, T> = &'a (dyn Fn(Range<usize>, &[T]) + Sync);

/// Adds up what the cells of one block contribute, given scratch memory.
pub(super) type Visit<'a, V> = &'a (dyn Fn(usize, &mut [V], &mut Sink<<V as Lanes>::Real>) + Sync);

/// The order in which the blocks of a space run, and how their results add up.
pub(super) struct Schedule<T> {
    pub space: Arc<Space>,
    scatter: Scatter,
    halo: Halo<T, Cpu>,
}

impl<T: Real> Schedule<T> {
    pub fn new(space: &Arc<Space>, scatter: Scatter) -> Result<Self> {
        Ok(Self { space: space.clone(), scatter, halo: Halo::new(&Cpu, space)? })
    }

    /// Sets `sums` to the total of what `visit` scatters for each block, on all ranks. It may read `src`,
    /// but must borrow its entries anew for each block.
    ///
    /// With colours, a block's private unknowns are zeroed just before and finished just after, while they
    /// are in cache.
    pub fn sum<V: Lanes<Real = T>>(
        &self,
        src: Option<&Vector<T, Cpu>>,
        sums: &mut Vector<T, Cpu>,
        scratch: impl Fn() -> Vec<V> + Sync + Send,
        visit: Visit<V>,
        finish: Finish<T>,
    ) -> Result<()> {
        let space = &*self.space;
        sums.expect_extents([space.dofs()])?;
        let strategy = match self.scatter {
            Scatter::Auto | Scatter::Colored => None,
            Scatter::Atomic => Some(Strategy::Atomic),
            Scatter::Duplicated => Some(Strategy::Duplicated),
        };
        let unfinished = if strategy.is_none() { space.shared() } else { 0..space.shared().end };
        sums.view_mut().slice(0, unfinished.start..)?.fill(T::ZERO)?;
        self.halo.overlap(src, sums, |stage, sums| {
            let colours = space.colouring().colours();
            let own = space.in_stage(stage, colours.len());
            let colours = colours.take(own.end).skip(own.start);
            let Some(strategy) = strategy else {
                let target = Shared::new(sums.as_mut_slice());
                for colour in colours {
                    colour.par_iter().for_each_init(&scratch, |scratch, &block| {
                        let private = space.private(block as usize);
                        // SAFETY: no other block touches these unknowns, and the slice ends here.
                        unsafe { target.slice(private.clone()) }.fill(T::ZERO);
                        visit(block as usize, scratch, &mut Sink::Direct(target));
                        // SAFETY: as above.
                        finish(private.clone(), unsafe { target.slice(private) });
                    });
                }
                return Ok(());
            };
            let mut blocks = Vec::from_iter(colours.flatten());
            blocks.sort_unstable();
            let so_far = std::mem::replace(sums, Vector::zeros(&Cpu, "placeholder", [0])?);
            let target = ScatterView::from_view(so_far, Combine::Sum, strategy);
            blocks.into_par_iter().for_each_init(
                || (scratch(), Sink::Guarded(target.access())),
                |(scratch, sink), &block| visit(block as usize, scratch, sink),
            );
            *sums = target.into_view()?;
            Ok(())
        })?;
        sums.as_slice()[unfinished.clone()].par_chunks(CHUNK).enumerate().for_each(
            |(index, chunk)| {
                let start = unfinished.start + index * CHUNK;
                finish(start..start + chunk.len(), chunk);
            },
        );
        Ok(())
    }
}

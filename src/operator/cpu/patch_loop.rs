//! Transfers between two spaces, a batch of coarse cells at a time.

use rayon::prelude::*;

use super::cell_loop::{distribute, resolve};
use super::lanes::Lanes;
use super::schedule::{Schedule, Shared, Sink};
use super::sweep::Tall;
use crate::Result;
use crate::basis::with_node_count;
use crate::device::{Cpu, Vector};
use crate::operator::executor::{PatchJob, PatchLoop};
use crate::operator::patches::{NOT_OWNED, Patches};
use crate::space::Constraints;

pub(super) struct CpuPatches<V: Lanes> {
    zero: V,
    /// Of the coarse space.
    schedule: Schedule<V::Real>,
    fine_dofs: usize,
    parts: Vec<(Patches<Cpu>, Tall<V::Real>)>,
    constraints: Constraints<V::Real>,
}

/// One batch of [`Patches`], with its table.
struct Batch<'a, T> {
    table: &'a Tall<T>,
    coarse: &'a [u32],
    masks: &'a [u32],
    fine: &'a [u32],
}

impl<V: Lanes> CpuPatches<V> {
    pub fn new(zero: V, job: PatchJob) -> Result<Self> {
        let PatchJob { coarse, fine, scatter } = job;
        let all = super::by_block(coarse, |grouping| {
            Patches::all(&Cpu, coarse, fine, grouping, V::COUNT)
        })?;
        let with_table = |patches: Patches<Cpu>| {
            let table = Tall::new(&patches.table);
            (patches, table)
        };
        let parts = all.into_iter().map(with_table).collect();
        let constraints = Constraints::new(coarse.mesh().dimension(), coarse.degree());
        Ok(Self {
            zero,
            schedule: Schedule::new(coarse, scatter)?,
            fine_dofs: fine.dofs(),
            parts,
            constraints,
        })
    }

    #[inline(always)]
    fn batches(&self, block: usize) -> impl Iterator<Item = Batch<'_, V::Real>> {
        self.parts.iter().flat_map(move |(patches, table)| {
            let [coarse, fine] =
                [&patches.coarse, &patches.fine].map(|view| view.extents()[1] * V::COUNT);
            let flags = if patches.masks.is_empty() { 0 } else { V::COUNT };
            patches.lineup.batches(block).map(move |batch| Batch {
                table,
                coarse: &patches.coarse.as_slice()[batch * coarse..][..coarse],
                masks: &patches.masks.as_slice()[batch * flags..][..flags],
                fine: &patches.fine.as_slice()[batch * fine..][..fine],
            })
        })
    }

    /// Two lattices of the largest patch.
    fn scratch(&self) -> Vec<V> {
        let nodes = self.parts.iter().map(|(patches, _)| patches.fine.extents()[1]).max();
        vec![self.zero; 2 * nodes.unwrap_or(0)]
    }

    #[inline(always)]
    fn prolong_block(
        &self,
        block: usize,
        coarse: &[V::Real],
        fine: Shared<V::Real>,
        scratch: &mut [V],
    ) {
        let n = self.schedule.space.degree() + 1;
        for batch in self.batches(block) {
            let (mut from, mut to) = scratch.split_at_mut(scratch.len() / 2);
            let mut len = self.schedule.space.cell_nodes();
            for (indices, value) in batch.coarse.chunks_exact(V::COUNT).zip(&mut *from) {
                // SAFETY: the indices are the coarse space's, and `prolong` checked the vector's length.
                *value = unsafe { value.gather(coarse, indices) };
            }
            resolve(&self.constraints, batch.masks, from);
            for _ in 0..self.schedule.space.mesh().dimension() {
                with_node_count!(n, N => batch.table.expand::<V, N>(&from[..len], to));
                len = len / n * batch.table.rows;
                (from, to) = (to, from);
            }
            for (indices, values) in batch.fine.chunks_exact(V::COUNT).zip(&*from) {
                for (&index, &value) in indices.iter().zip(values.lanes()) {
                    if index != NOT_OWNED {
                        // SAFETY: the index is the fine space's, and one patch owns it.
                        let entry = unsafe { fine.slice(index as usize..index as usize + 1) };
                        entry[0] += value;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn restrict_block(
        &self,
        block: usize,
        fine: &[V::Real],
        coarse: &mut Sink<V::Real>,
        scratch: &mut [V],
    ) {
        let n = self.schedule.space.degree() + 1;
        for batch in self.batches(block) {
            let (mut from, mut to) = scratch.split_at_mut(scratch.len() / 2);
            let mut len = batch.fine.len() / V::COUNT;
            for (indices, value) in batch.fine.chunks_exact(V::COUNT).zip(&mut *from) {
                *value = value.with_lanes(
                    #[inline(always)]
                    |lane| fine.get(indices[lane] as usize).copied().unwrap_or_default(),
                );
            }
            for _ in 0..self.schedule.space.mesh().dimension() {
                with_node_count!(n, N => batch.table.reduce::<V, N>(&from[..len], to));
                len = len / batch.table.rows * n;
                (from, to) = (to, from);
            }
            distribute(&self.constraints, batch.masks, from);
            // SAFETY: the indices are the coarse space's, of cells of this block.
            unsafe { coarse.add_scattered(batch.coarse.chunks_exact(V::COUNT).zip(&*from)) };
        }
    }
}

impl<V: Lanes> PatchLoop<V::Real, Cpu> for CpuPatches<V> {
    fn prolong(
        &self,
        coarse: &Vector<V::Real, Cpu>,
        fine: &mut Vector<V::Real, Cpu>,
    ) -> Result<()> {
        assert_eq!((coarse.len(), fine.len()), (self.schedule.space.dofs(), self.fine_dofs));
        let (coarse, fine) = (coarse.as_slice(), Shared::new(fine.as_mut_slice()));
        (0..self.schedule.space.block_count()).into_par_iter().for_each_init(
            || self.scratch(),
            |scratch, block| {
                self.zero.vectorize(
                    #[inline(always)]
                    || self.prolong_block(block, coarse, fine, scratch),
                );
            },
        );
        Ok(())
    }

    fn restrict(
        &self,
        fine: &Vector<V::Real, Cpu>,
        coarse: &mut Vector<V::Real, Cpu>,
    ) -> Result<()> {
        let visit = |block, scratch: &mut [V], sink: &mut Sink<V::Real>| {
            self.zero.vectorize(
                #[inline(always)]
                || self.restrict_block(block, fine.as_slice(), sink, scratch),
            );
        };
        self.schedule.sum(None, coarse, || self.scratch(), &visit, &|_, _| {})
    }
}

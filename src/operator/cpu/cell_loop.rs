//! The loop over batches: gather, resolve hanging nodes, the cell kernel, and back.

use super::cell::{self, Kernel, Recipe};
use super::diagonal::Diagonal;
use super::lanes::{Lanes, prefetch};
use super::rows::{BatchRows, Rows};
use super::schedule::{Finish, Schedule, Shared, Sink};
use super::step::Step;
use crate::Result;
use crate::device::{Cpu, Vector, View};
use crate::operator::Relaxation;
use crate::operator::batches::{Batches, Lineup};
use crate::operator::executor::{CellJob, CellLoop};
use crate::space::{Constraints, Mask};

pub(super) struct CpuCells<V: Lanes> {
    zero: V,
    schedule: Schedule<V::Real>,
    parts: Vec<Part<V>>,
}

/// The cells of one kind, with their kernel.
pub(super) struct Part<V: Lanes> {
    lineup: Lineup,
    rows: Rows,
    masks: Vector<u32, Cpu>,
    factors: View<V::Real, 3, Cpu>,
    pub recipe: Recipe<V>,
    kernel: Kernel<V>,
    pub step: Step<V>,
    constraints: Constraints<V::Real>,
}

/// One batch of a [`Part`].
#[derive(Clone, Copy)]
pub(super) struct Batch<'a, T> {
    rows: BatchRows<'a>,
    /// Empty unless the kind hangs.
    pub masks: &'a [u32],
    pub factors: &'a [T],
}

impl<V: Lanes> Part<V> {
    /// The batches of `block`. It starts to fetch the factors of later ones, unless they would come in
    /// too long a burst and are better left to the pointwise step.
    #[inline(always)]
    fn batches(&self, block: usize) -> impl Iterator<Item = Batch<'_, V::Real>> {
        const LEAD_BYTES: usize = 4096;
        let Self { lineup, rows, masks, factors, recipe: Recipe { kind, .. }, .. } = self;
        let (batches, masks, factors) =
            (lineup.batches(block), masks.as_slice(), factors.as_slice());
        let [flags, count] = [kind.hanging.into(), kind.factors()].map(|n: usize| n * V::COUNT);
        rows.of(batches.clone()).zip(batches).map(move |(rows, batch)| {
            let factors = &factors[batch * count..][..count];
            if size_of_val(factors) <= LEAD_BYTES {
                prefetch(factors, LEAD_BYTES / size_of::<V::Real>(), count);
            }
            Batch { rows, masks: &masks[batch * flags..][..flags], factors }
        })
    }

    /// Takes a batch's gathered unknowns to what it scatters.
    #[inline(always)]
    pub fn apply(&self, batch: Batch<V::Real>, nodes: &mut [V], spare: &mut [V]) {
        resolve(&self.constraints, batch.masks, nodes);
        (self.kernel)(&self.recipe, batch.factors, nodes, spare);
        distribute(&self.constraints, batch.masks, nodes);
    }
}

/// Resolves the hanging nodes of each lane.
#[inline(always)]
pub(super) fn resolve<V: Lanes>(
    constraints: &Constraints<V::Real>,
    masks: &[u32],
    nodes: &mut [V],
) {
    for (lane, &mask) in masks.iter().enumerate() {
        constraints.resolve(Mask(mask as u16), nodes, |node| &mut node.lanes_mut()[lane]);
    }
}

/// The transpose of [`resolve`].
#[inline(always)]
pub(super) fn distribute<V: Lanes>(
    constraints: &Constraints<V::Real>,
    masks: &[u32],
    nodes: &mut [V],
) {
    for (lane, &mask) in masks.iter().enumerate() {
        constraints.distribute(Mask(mask as u16), nodes, |node| &mut node.lanes_mut()[lane]);
    }
}

impl<V: Lanes> CpuCells<V> {
    pub fn new(zero: V, job: CellJob) -> Result<Self> {
        let all = super::by_block(job.space, |grouping| {
            Batches::all(job.integrand, grouping, |_| V::COUNT)
        });
        let part = |batches: Batches| {
            let kind = batches.kind;
            let (kernel, step) = cell::select(kind);
            Ok(Part {
                factors: batches.factors(&Cpu, job)?,
                rows: Rows::new(job.space, &batches)?,
                masks: batches.masks(&Cpu, job.integrand)?,
                lineup: batches.lineup,
                recipe: Recipe::new(zero, kind),
                kernel,
                step,
                constraints: Constraints::new(kind.dimension, kind.degree),
            })
        };
        Ok(Self {
            zero,
            schedule: Schedule::new(job.space, job.scatter)?,
            parts: all.into_iter().map(part).collect::<Result<_>>()?,
        })
    }

    /// Sums over all batches the nodal values that `compute` leaves for each. It is given the part's
    /// number, the batch, the entries of `src`, the nodal values, and `lattices` lattices of quadrature points as scratch.
    fn sum(
        &self,
        src: Option<&Vector<V::Real, Cpu>>,
        sums: &mut Vector<V::Real, Cpu>,
        lattices: usize,
        finish: Finish<V::Real>,
        compute: impl Fn(usize, Batch<V::Real>, &[V::Real], &mut [V], &mut [V]) + Sync,
    ) -> Result<()> {
        let points = self.parts.iter().map(|part| part.recipe.kind.points()).max().unwrap_or(0);
        let visit = |block, scratch: &mut [V], sink: &mut Sink<V::Real>| {
            let src = src.map_or(&[][..], Vector::as_slice);
            self.zero.vectorize(
                #[inline(always)]
                || {
                    for (index, part) in self.parts.iter().enumerate() {
                        let (nodes, spare) = scratch.split_at_mut(part.recipe.kind.nodes());
                        for batch in part.batches(block) {
                            compute(index, batch, src, nodes, spare);
                            // SAFETY: the rows and nodes are this part's, and the batch is of this block.
                            unsafe { batch.rows.scatter(nodes, sink) };
                        }
                    }
                },
            );
        };
        let scratch = || vec![self.zero; (1 + lattices) * points];
        self.schedule.sum(src, sums, scratch, &visit, finish)
    }

    fn multiply(
        &self,
        src: &Vector<V::Real, Cpu>,
        dst: &mut Vector<V::Real, Cpu>,
        finish: Finish<V::Real>,
    ) -> Result<()> {
        assert_eq!(src.len(), self.schedule.space.dofs());
        self.sum(
            Some(src),
            dst,
            2,
            finish,
            #[inline(always)]
            |part, batch, src, nodes, spare| {
                // SAFETY: the rows and nodes are this part's, and `src` has the space's length.
                unsafe { batch.rows.gather(src, nodes) };

                self.parts[part].apply(batch, nodes, spare);
            },
        )
    }
}

impl<V: Lanes> CellLoop<V::Real, Cpu> for CpuCells<V> {
    fn apply(&self, src: &Vector<V::Real, Cpu>, dst: &mut Vector<V::Real, Cpu>) -> Result<()> {
        self.multiply(src, dst, &|_, _| {})
    }

    fn relax(
        &self,
        step: Relaxation<V::Real, Cpu>,
        src: &Vector<V::Real, Cpu>,
        product: &mut Vector<V::Real, Cpu>,
        out: &mut Vector<V::Real, Cpu>,
    ) -> Result<()> {
        out.expect_extents([self.schedule.space.dofs()])?;
        let out = Shared::new(out.as_mut_slice());
        self.multiply(src, product, &|range, product| {
            // SAFETY: each range of the space's unknowns is finished once.
            let out = unsafe { out.slice(range.clone()) };
            self.zero.vectorize(
                #[inline(always)]
                || step.finish_range(range.clone(), &src.as_slice()[range], product, out),
            );
        })
    }

    fn diagonal(&self, diagonal: &mut Vector<V::Real, Cpu>) -> Result<()> {
        let makers: Vec<Diagonal<V>> = self.parts.iter().map(Diagonal::new).collect();
        self.sum(
            None,
            diagonal,
            Diagonal::<V>::LATTICES,
            &|_, _| {},
            |part, batch, _, nodes, spare| {
                makers[part].of_batch(batch, nodes, spare);
            },
        )
    }
}

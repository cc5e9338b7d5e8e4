//! How the cells of a space add their results into one vector. See `kernels/operator/target.cuh`.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::compilation::Compilation;
use super::source::{self, Context};
use crate::Result;
use crate::device::cuda::{Argument, Launch};
use crate::device::{Cuda, Real, Vector};
use crate::operator::batches::Grouping;
use crate::operator::exchange::Halo;
use crate::operator::{Relaxation, Scatter, clear_fixed};
use crate::space::Space;

/// The copies of the result under [`Scatter::Duplicated`].
pub(super) const COPIES: usize = 4;

/// The threads in a block of a pass over a vector, and the entries that each has in flight.
pub(super) const PASS_THREADS: usize = 256;
pub(super) const PASS_UNROLL: usize = 4;

/// Where a kernel puts its results.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Target {
    vector: usize,
    copies: usize,
    copy_stride: usize,
    private_end: u32,
}

impl Argument for Target {}

impl Target {
    /// For kernels that come after the cells', and must add to every unknown.
    pub fn adding(self) -> Self {
        Self { private_end: 0, ..self }
    }
}

/// A [`Relaxation`] as the kernels take it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Update<T> {
    rhs: usize,
    scale: usize,
    weights: [T; 3],
    free_end: u32,
}

impl<T> Argument for Update<T> {}

impl<T: Real> Update<T> {
    /// Leaves the product as it is, in the fixed rows too.
    pub const NONE: Self = Self { rhs: 0, scale: 0, weights: [T::ZERO; 3], free_end: u32::MAX };
}

/// Calls `build` with the groups of leaves that are launched one after another. Each stage has
/// equally many.
///
/// Kernels always add atomically, which is quicker than reading and writing. Within a colour no two
/// cells meet, so the order of every sum is then fixed.
pub(super) fn by_launch<R>(
    space: &Space,
    scatter: Scatter,
    build: impl FnOnce(Grouping) -> R,
) -> R {
    if scatter != Scatter::Colored {
        let stages = space.stages();
        return build(Grouping {
            count: space.stage_count(),
            of_leaf: &|leaf| stages[leaf] as usize,
        });
    }
    let mut colour_of = vec![0; space.forest().cell_count()];
    for (colour, leaves) in space.colouring().colours().enumerate() {
        leaves.iter().for_each(|&leaf| colour_of[leaf as usize] = colour);
    }
    build(Grouping { count: space.colouring().colours().len(), of_leaf: &|leaf| colour_of[leaf] })
}

/// What the kernels that scatter into `space` are compiled for.
pub(super) fn context(cuda: &Cuda, space: &Space, scatter: Scatter) -> Context {
    let mesh = space.mesh();
    let meets_itself = |root| {
        let entities = mesh.entities(root);
        (1..entities.len()).any(|slot| entities[..slot].contains(&entities[slot]))
    };
    let takes_turns = scatter == Scatter::Colored && (0..mesh.cell_count()).any(meets_itself);
    let is_one_launch = scatter != Scatter::Colored && space.stage_count() == 1;
    let in_families = is_one_launch && space.forest().is_in_families();
    Context { architecture: cuda.limits().architecture, takes_turns, in_families }
}

/// Prepares and completes the vectors that kernels scatter into.
pub(super) struct Summation<T> {
    space: Arc<Space>,
    /// The unknowns below this are each set by one cell, so they need no zeroing and no atomics.
    private_end: usize,
    /// One after another, under [`Scatter::Duplicated`].
    copies: Option<Mutex<Vector<T, Cuda>>>,
    /// The groups of [`by_launch`].
    groups: usize,
    halo: Halo<T, Cuda>,
    passes: Compilation<2>,
}

impl<T: Real> Summation<T> {
    /// For kernels that visit this many of the `cells` of `space`, once each.
    pub fn new(cuda: &Cuda, space: &Arc<Space>, scatter: Scatter, cells: usize) -> Result<Self> {
        assert_eq!(space.block_cells(), 1, "the space is laid out for a GPU");
        let copies = (scatter == Scatter::Duplicated)
            .then(|| Vector::zeros(cuda, "scatter copies", [COPIES * space.dofs()]));
        Ok(Self {
            space: space.clone(),
            private_end: if cells == space.forest().cell_count() {
                space.shared().start
            } else {
                0
            },
            copies: copies.transpose()?.map(Mutex::new),
            groups: match scatter {
                Scatter::Colored => space.colouring().colours().len(),
                _ => space.stage_count(),
            },
            halo: Halo::new(cuda, space)?,
            passes: Compilation::start(
                cuda,
                ["start_relaxation", "add_copies"],
                source::passes::<T>,
            ),
        })
    }

    /// Sets `sums` to the total of what `launch` scatters on all ranks, given each run of groups. It may
    /// read `src`.
    pub fn sum(
        &self,
        src: Option<&Vector<T, Cuda>>,
        sums: &mut Vector<T, Cuda>,
        launch: impl Fn(Target, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        sums.expect_extents([self.space.dofs()])?;
        sums.view_mut().slice(0, self.private_end..)?.fill(T::ZERO)?;
        self.halo.overlap(src, sums, |stage, sums| {
            self.add(sums, |target| launch(target, self.space.in_stage(stage, self.groups)))
        })
    }

    /// Makes `step`, given that `launch` scatters the product with `src` under the update that it gets.
    pub fn relax(
        &self,
        step: Relaxation<T, Cuda>,
        src: &Vector<T, Cuda>,
        product: &mut Vector<T, Cuda>,
        out: &mut Vector<T, Cuda>,
        launch: impl Fn(Target, Range<usize>, Update<T>) -> Result<()>,
    ) -> Result<()> {
        // The kernels weigh each share of the product, but only its owner knows the weight of a ghost.
        if self.space.stage_count() > 1 {
            self.sum(Some(src), product, |target, groups| launch(target, groups, Update::NONE))?;
            clear_fixed(&self.space, product)?;
            return step.finish(src, product, out);
        }
        for vector in [src, out, step.rhs, step.scale.unwrap_or(src)] {
            vector.expect_extents([self.space.dofs()])?;
        }
        let update = Update {
            rhs: step.rhs.as_ptr().addr(),
            scale: step.scale.map_or(0, |scale| scale.as_ptr().addr()),
            weights: [step.keep_src, step.keep_out, step.gain].map(T::from_f64),
            free_end: self.space.fixed().start as u32,
        };
        let (first, len) = (self.private_end, self.space.dofs() - self.private_end);
        let shape = Launch::new(len.div_ceil(PASS_THREADS * PASS_UNROLL), PASS_THREADS);
        let [start, _] = self.passes.kernels()?;
        // SAFETY: these are the kernel's arguments, and all vectors have the space's length.
        unsafe { start.launch(shape, &[&first, &len, &update, src, out]) }?;
        self.add(out, |target| launch(target, 0..self.groups, update))
    }

    fn add(
        &self,
        sums: &mut Vector<T, Cuda>,
        launch: impl FnOnce(Target) -> Result<()>,
    ) -> Result<()> {
        let (vector, private_end) = (sums.as_mut_ptr().addr(), self.private_end as u32);
        let direct = Target { vector, copies: vector, copy_stride: 0, private_end };
        let Some(copies) = &self.copies else { return launch(direct) };

        let mut copies = copies.lock().unwrap_or_else(PoisonError::into_inner);
        copies.fill(T::ZERO)?;
        let target =
            Target { copies: copies.as_mut_ptr().addr(), copy_stride: sums.len(), ..direct };
        launch(target)?;
        let [_, add_copies] = self.passes.kernels()?;
        let shape = Launch::new(sums.len().div_ceil(PASS_THREADS), PASS_THREADS);
        // SAFETY: the vector and each copy have the length of the stride, and are ours to write.
        unsafe { add_copies.launch(shape, &[&target]) }
    }
}

//! How indices map to memory.

use std::array;

/// The largest rank of a view.
pub(super) const MAX_RANK: usize = 7;

/// The extents of a view, and the distance in elements between neighbours in each dimension.
///
/// An array of extents converts to the row-major layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout<const RANK: usize> {
    pub(super) extents: [usize; RANK],
    pub(super) strides: [usize; RANK],
}

impl<const RANK: usize> Layout<RANK> {
    /// The last index runs fastest, as in C.
    pub fn row_major(extents: [usize; RANK]) -> Self {
        Self::ordered(extents, array::from_fn(|d| RANK - 1 - d))
    }

    /// The first index runs fastest, as in Fortran.
    pub fn column_major(extents: [usize; RANK]) -> Self {
        Self::ordered(extents, array::from_fn(|d| d))
    }

    /// Any strides. A view that owns its memory needs them to leave no gaps, and one that writes
    /// needs each to step past the dimensions of smaller stride.
    pub fn strided(extents: [usize; RANK], strides: [usize; RANK]) -> Self {
        const { assert!(1 <= RANK && RANK <= MAX_RANK, "views have ranks 1 to 7") };
        Self { extents, strides }
    }

    /// The number of indices in each dimension.
    pub fn extents(&self) -> [usize; RANK] {
        self.extents
    }

    /// The distance in elements between neighbours in each dimension.
    pub fn strides(&self) -> [usize; RANK] {
        self.strides
    }

    /// Leaves no gaps, with the dimensions of `order` running from fastest to slowest.
    fn ordered(extents: [usize; RANK], order: [usize; RANK]) -> Self {
        let mut strides = [0; RANK];
        let mut stride = 1usize;
        for d in order {
            strides[d] = stride;
            stride = stride.saturating_mul(extents[d].max(1));
        }
        Self::strided(extents, strides)
    }

    /// The dimensions from fastest to slowest.
    pub(super) fn order(&self) -> [usize; RANK] {
        let mut order = array::from_fn(|d| RANK - 1 - d);
        // A dimension of extent 1 shares its stride with the next slower one.
        order.sort_by_key(|&d| (self.strides[d], self.extents[d] > 1));
        order
    }

    /// The same extents in the same order, without gaps.
    pub(super) fn packed(&self) -> Self {
        self.with_extents(self.extents)
    }

    /// Other extents in the same order, without gaps.
    pub(in crate::device) fn with_extents(&self, extents: [usize; RANK]) -> Self {
        Self::ordered(extents, self.order())
    }

    /// The number of elements. It saturates, at a size that no memory has.
    pub(super) fn len(&self) -> usize {
        self.extents.iter().fold(1, |len, &extent| len.saturating_mul(extent))
    }

    /// The number of elements from the first to the last, gaps included. It saturates too.
    pub(super) fn span(&self) -> usize {
        if self.len() == 0 {
            return 0;
        }
        let reach = |d: usize| (self.extents[d] - 1).saturating_mul(self.strides[d]);
        (0..RANK).map(reach).fold(1, usize::saturating_add)
    }

    /// Whether each stride steps past all faster dimensions, so that no two indices meet.
    pub(super) fn is_nested(&self) -> bool {
        let mut span = 1usize;
        self.len() == 0
            || self.order().into_iter().filter(|&d| self.extents[d] > 1).all(|d| {
                let steps_past = self.strides[d] >= span;
                span = span.saturating_add((self.extents[d] - 1).saturating_mul(self.strides[d]));
                steps_past
            })
    }

    /// Whether the elements fill one piece of memory.
    pub(super) fn is_contiguous(&self) -> bool {
        self.is_nested() && self.span() == self.len()
    }
}

impl<const RANK: usize> From<[usize; RANK]> for Layout<RANK> {
    fn from(extents: [usize; RANK]) -> Self {
        Self::row_major(extents)
    }
}

/// One loop nest over two layouts of equal extents, in the order of the target's memory, with as
/// few loops as can be. It mirrors `Walk` in `kernels/walk.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(in crate::device) struct Walk {
    pub len: usize,
    pub rank: usize,
    pub extents: [usize; MAX_RANK],
    pub target_strides: [usize; MAX_RANK],
    pub source_strides: [usize; MAX_RANK],
}

impl Walk {
    pub fn new<const RANK: usize>(target: &Layout<RANK>, source: &Layout<RANK>) -> Self {
        let ones = [1; MAX_RANK];
        let len = target.len();
        let mut walk =
            Self { len, rank: 0, extents: ones, target_strides: ones, source_strides: ones };
        for d in target.order().into_iter().filter(|&d| len > 0 && target.extents[d] > 1) {
            let continues = |last: &usize| {
                target.strides[d] == walk.extents[*last] * walk.target_strides[*last]
                    && source.strides[d] == walk.extents[*last] * walk.source_strides[*last]
            };
            if let Some(last) = walk.rank.checked_sub(1).filter(continues) {
                walk.extents[last] *= target.extents[d];
            } else {
                walk.extents[walk.rank] = target.extents[d];
                walk.target_strides[walk.rank] = target.strides[d];
                walk.source_strides[walk.rank] = source.strides[d];
                walk.rank += 1;
            }
        }
        walk
    }

    /// Whether both sides are one piece of memory in the same order.
    #[cfg(feature = "cuda")]
    pub fn is_contiguous(&self) -> bool {
        self.rank <= 1 && self.target_strides[0] == 1 && self.source_strides[0] == 1
    }

    /// Calls `row(target offset, source offset, count)` for each run of the innermost loop that
    /// falls in the given range of steps.
    pub fn rows(&self, steps: std::ops::Range<usize>, mut row: impl FnMut(usize, usize, usize)) {
        let mut step = steps.start;
        while step < steps.end {
            let (mut rest, mut target, mut source) = (step, 0, 0);
            for d in 0..self.rank {
                target += rest % self.extents[d] * self.target_strides[d];
                source += rest % self.extents[d] * self.source_strides[d];
                rest /= self.extents[d];
            }
            let count = (self.extents[0] - step % self.extents[0]).min(steps.end - step);
            row(target, source, count);
            step += count;
        }
    }
}

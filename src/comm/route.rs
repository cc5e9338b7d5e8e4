//! An exchange between neighbours that is planned once and made many times.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::{Comm, Parcels};

/// Pairs entries of the ranks' arrays: each *source* on one rank with a *target* on another.
#[derive(Clone, Default)]
pub(crate) struct Route {
    /// The ranks that it runs between.
    pub comm: Comm,
    /// The entries that [`Self::forward`] sends.
    pub sources: Ends,
    /// The entries that it receives for.
    pub targets: Ends,
}

/// One end of each pair of a [`Route`], rank after rank.
#[derive(Clone, Default)]
pub(crate) struct Ends {
    /// The place of each in this rank's array. One place may recur for different ranks.
    pub indices: Vec<u32>,
    /// Each rank at the other end, with its part of `indices`.
    pub links: Vec<(usize, Range<usize>)>,
}

impl Ends {
    fn new(lists: Parcels<u32>) -> Self {
        let mut ends = Self::default();
        for (rank, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            ends.links.push((rank, ends.indices.len()..ends.indices.len() + list.len()));
            ends.indices.extend(list);
        }
        ends
    }

    /// The rank at the other end of each pair, and the place on this one.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        self.links.iter().flat_map(|(rank, part)| {
            self.indices[part.clone()].iter().map(|&index| (*rank, index as usize))
        })
    }
}

impl Route {
    /// What one rank lists in `sources` for another, that one lists in `targets`, in the same order.
    pub fn new(comm: Comm, sources: Parcels<u32>, targets: Parcels<u32>) -> Self {
        Self { comm, sources: Ends::new(sources), targets: Ends::new(targets) }
    }

    /// Whether this rank has no part in it.
    pub fn is_empty(&self) -> bool {
        self.sources.indices.is_empty() && self.targets.indices.is_empty()
    }

    /// Sends `width` of `values` for each source, calls `meanwhile`, and returns as many for each target.
    pub fn forward<T: Pod>(&self, values: &[T], width: usize, meanwhile: impl FnMut()) -> Vec<T> {
        self.carry(&self.sources, &self.targets, values, width, meanwhile)
    }

    /// The same from the targets to the sources.
    pub fn backward<T: Pod>(&self, values: &[T], width: usize, meanwhile: impl FnMut()) -> Vec<T> {
        self.carry(&self.targets, &self.sources, values, width, meanwhile)
    }

    fn carry<T: Pod>(
        &self,
        from: &Ends,
        to: &Ends,
        values: &[T],
        width: usize,
        mut meanwhile: impl FnMut(),
    ) -> Vec<T> {
        let mut arrived = vec![T::zeroed(); to.indices.len() * width];
        let mut rest = &mut arrived[..];
        let receives = to.links.iter().filter_map(|(rank, part)| {
            Some((*rank, cast_slice_mut(rest.split_off_mut(..part.len() * width)?)))
        });
        let sends = (from.links.iter())
            .map(|(rank, part)| (*rank, cast_slice(&values[part.start * width..part.end * width])));
        self.comm.exchange(sends.collect(), receives.collect(), &mut meanwhile);
        arrived
    }
}

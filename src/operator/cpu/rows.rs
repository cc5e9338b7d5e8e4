//! The unknowns of batches' nodes, and the gather and scatter that follow them.

use std::ops::Range;

use rayon::prelude::*;

use super::lanes::{Lanes, prefetch};
use super::schedule::Sink;
use crate::Result;
use crate::device::{Cpu, Vector, host_zeros};
use crate::operator::batches::{Batches, Member};
use crate::operator::kind::Kind;
use crate::space::{Run, Space};

/// For each batch and node, a *row*: the unknowns that the lanes read there.
///
/// A space interleaves its strands so that most rows are consecutive unknowns, which take one vector
/// load in place of one load per lane. A batch lists how many of its rows are like that, then each of
/// them as `[node, first unknown]`, then each other row as `[node, the unknown of each lane]`.
pub(super) struct Rows {
    lists: Vector<u32, Cpu>,
    starts: Vec<usize>,
}

/// The rows of one batch.
#[derive(Clone, Copy)]
pub(super) struct BatchRows<'a> {
    consecutive: &'a [[u32; 2]],
    scattered: &'a [u32],
}

impl Rows {
    pub fn new(space: &Space, batches: &Batches) -> Result<Self> {
        let (kind, lanes, members) = (batches.kind, batches.lineup.lanes, &batches.members);
        let list_all = |members: &[(Member, bool)]| {
            let (mut lister, mut lengths) = (Lister::default(), Vec::new());
            lister.list.reserve(members.len() / lanes * (1 + kind.nodes() * (1 + lanes)));
            for batch in members.chunks(lanes) {
                let start = lister.list.len();
                lister.add_batch(space, kind, batch);
                lengths.push(lister.list.len() - start);
            }
            (lister.list.to_vec(), lengths)
        };
        let task = (16 * 1024 / kind.nodes()).next_multiple_of(lanes);
        let (parts, lengths): (Vec<Vec<u32>>, Vec<Vec<usize>>) =
            members.par_chunks(task).map(list_all).unzip();
        let mut starts: Vec<usize> = lengths.into_iter().flatten().chain([0]).collect();
        let total = crate::device::exclusive_scan_in_place(&mut starts[..], 0)?;
        let mut lists = host_zeros(total);
        let mut rest = &mut lists[..];
        let targets: Vec<_> =
            parts.iter().filter_map(|part| rest.split_off_mut(..part.len())).collect();
        targets.into_par_iter().zip(parts).for_each(|(target, part)| target.copy_from_slice(&part));
        Ok(Self { lists: Vector::from_vec(&Cpu, "cell indices", [total], lists)?, starts })
    }

    /// The rows of each of `batches`. It starts to fetch later ones as it goes.
    #[inline(always)]
    pub fn of(&self, batches: Range<usize>) -> impl Iterator<Item = BatchRows<'_>> {
        const LEAD: usize = 512;
        let lists = self.lists.as_slice();
        self.starts[batches.start..=batches.end].array_windows().map(move |&[start, end]| {
            let list = &lists[start..end];
            prefetch(list, list.len().max(LEAD), list.len());
            let (consecutive, scattered) = list[1..].split_at(2 * list[0] as usize);
            BatchRows { consecutive: consecutive.as_chunks().0, scattered }
        })
    }
}

#[derive(Default)]
struct Lister {
    list: Vec<u32>,
    runs: Vec<[Run; 27]>,
    dofs: Vec<u32>,
}

impl Lister {
    fn add_batch(&mut self, space: &Space, kind: Kind, members: &[(Member, bool)]) {
        let start = self.list.len();
        self.list.push(0);
        if kind.nodes() < space.cell_nodes() {
            let width = 1 + members.len();
            self.list
                .extend((0..kind.nodes() as u32).flat_map(|node| std::iter::repeat_n(node, width)));
            for (lane, (member, _)) in members.iter().enumerate() {
                member.dofs(space, kind, &mut self.dofs);
                let rows = self.list[start + 1..].chunks_exact_mut(width);
                rows.zip(&self.dofs).for_each(|(row, &dof)| row[1 + lane] = dof);
            }
            return;
        }
        self.runs.clear();
        self.runs.extend(members.iter().map(|(member, _)| space.runs(member.leaf())));
        let runs = &self.runs;
        let is_consecutive: [bool; 27] = std::array::from_fn(|slot| {
            let lead = runs[0][slot];
            runs.iter().zip(lead.first..).all(|(own, first)| own[slot] == Run { first, ..lead })
        });
        for (node, place) in
            (0..).zip(space.node_places()).filter(|(_, place)| is_consecutive[place.slot()])
        {
            self.list.extend([node, place.dof(&runs[0])]);
            self.list[start] += 1;
        }
        for (node, place) in
            (0..).zip(space.node_places()).filter(|(_, place)| !is_consecutive[place.slot()])
        {
            self.list.push(node);
            self.list.extend(runs.iter().map(|runs| place.dof(runs)));
        }
    }
}

impl BatchRows<'_> {
    /// Reads the batch's `nodes` from `vector`.
    ///
    /// # Safety
    /// `vector` is one of the rows' space, `nodes` are those of their kind, and `V` has their lanes.
    #[inline(always)]
    pub unsafe fn gather<V: Lanes>(self, vector: &[V::Real], nodes: &mut [V]) {
        // Later batches read on from where this one stops.
        const LEAD_BYTES: usize = 4096;
        let any = nodes[0];
        // SAFETY: the rows hold nodes of the kind and unknowns of the space.
        unsafe {
            for &[node, first] in self.consecutive {
                let run = vector.get_unchecked(first as usize..first as usize + V::COUNT);
                *nodes.get_unchecked_mut(node as usize) = any.load(run, 0);
                prefetch(run, LEAD_BYTES / size_of::<V::Real>(), 1);
            }
            for row in self.scattered.chunks_exact(1 + V::COUNT) {
                *nodes.get_unchecked_mut(row[0] as usize) = any.gather(vector, &row[1..]);
            }
        }
    }

    /// Adds the batch's `nodes` to `sink`.
    ///
    /// # Safety
    /// As for [`Self::gather`], and the batch is of the block that `sink` was given for.
    #[inline(always)]
    pub unsafe fn scatter<V: Lanes>(self, nodes: &[V], sink: &mut Sink<V::Real>) {
        // SAFETY: the rows hold nodes of the kind, and unknowns of the block.
        unsafe {
            let values = |node: u32| nodes.get_unchecked(node as usize);
            sink.add_consecutive(
                self.consecutive.iter().map(|&[node, first]| (first, values(node))),
            );
            let rows = self.scattered.chunks_exact(1 + V::COUNT);
            sink.add_scattered(rows.map(|row| (&row[1..], values(row[0]))));
        }
    }
}

//! Sorts cells by kind and interleaves their factors, as a backend's kernels read them.

use std::ops::Range;

use rayon::prelude::*;

use super::executor::CellJob;
use super::factors::{Factory, Integrand};
use super::kind::Kind;
use crate::Result;
use crate::device::{Backend, Real, Vector, View, host_zeros};
use crate::mesh::Face;
use crate::space::Space;

/// Cells in batches of `lanes`, in groups that each start a new batch.
///
/// A group is what a backend treats as one piece of work: a block on the CPU, and on a GPU a colour
/// or all cells at once. The spare lanes of a group's last batch repeat its last cell.
pub(crate) struct Lineup {
    /// The cells of a batch.
    pub lanes: usize,
    /// The places of each group's cells, counted in lanes, without the spare ones.
    pub groups: Vec<Range<usize>>,
}

/// Says which group each leaf belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Grouping<'a> {
    /// The number of groups.
    pub count: usize,
    /// The group of a leaf.
    pub of_leaf: &'a (dyn Fn(usize) -> usize + Sync),
}

impl Lineup {
    /// Lines up `members`, and returns each lane's member and whether the lane is real.
    pub fn new<M: Copy + Send>(
        mut members: Vec<M>,
        leaf: impl Fn(&M) -> usize + Sync,
        grouping: Grouping,
        lanes: usize,
    ) -> (Self, Vec<(M, bool)>) {
        let group_of = |member: &M| (grouping.of_leaf)(leaf(member));
        members.par_sort_by_key(group_of);
        let (mut groups, mut filled) =
            (vec![0..0; grouping.count], Vec::with_capacity(members.len()));
        for group in members.chunk_by(|a, b| group_of(a) == group_of(b)) {
            groups[group_of(&group[0])] = filled.len()..filled.len() + group.len();
            filled.extend(group.iter().map(|&member| (member, true)));
            filled.resize(filled.len().next_multiple_of(lanes), (group[group.len() - 1], false));
        }
        (Self { lanes, groups }, filled)
    }

    /// The batches of `group`.
    pub fn batches(&self, group: usize) -> Range<usize> {
        self.groups[group].start / self.lanes..self.groups[group].end.div_ceil(self.lanes)
    }
}

/// Writes `values` to one lane of a batch laid out as `[value][lane]`.
pub(super) fn fill_lane<T>(
    batch: &mut [T],
    lanes: usize,
    lane: usize,
    values: impl Iterator<Item = T>,
) {
    batch.chunks_exact_mut(lanes).zip(values).for_each(|(row, value)| row[lane] = value);
}

/// All cells of one kind, or all faces.
pub(crate) struct Batches {
    /// The kernel that they need.
    pub kind: Kind,
    /// Where each group's cells are.
    pub lineup: Lineup,
    /// The member in each lane, and whether the lane is real.
    pub members: Vec<(Member, bool)>,
}

/// A cell, or with a side and label, one of its faces.
#[derive(Clone, Copy)]
pub(crate) enum Member {
    /// A leaf.
    Cell(u32),
    /// A side of a leaf.
    Face(Face),
}

impl Member {
    /// The leaf that it is, or is a side of.
    pub fn leaf(&self) -> usize {
        let (Self::Cell(leaf) | Self::Face(Face { cell: leaf, .. })) = self;
        *leaf as usize
    }

    /// Sets `dofs` to the unknowns of the nodes that a kernel of `kind` sees.
    pub fn dofs(&self, space: &Space, kind: Kind, dofs: &mut Vec<u32>) {
        match self {
            Self::Face(face) if kind.nodes() < space.cell_nodes() => {
                space.side_dofs(self.leaf(), face.side.into(), dofs)
            }
            _ => {
                dofs.clear();
                dofs.extend(space.cell_dofs(self.leaf()));
            }
        }
    }
}

impl Batches {
    /// The batches of `integrand`. Kinds of cells come before kinds of faces.
    pub fn all(
        integrand: &Integrand,
        grouping: Grouping,
        lanes: impl Fn(Kind) -> usize,
    ) -> Vec<Self> {
        let forest = integrand.space.forest();
        let cells = (0..forest.cell_count())
            .into_par_iter()
            .map(|turn| integrand.space.strands().leaf_at(turn));
        let cells =
            by_kind(cells.map(|leaf| (integrand.cell_kind(leaf), Member::Cell(leaf as u32))));
        let faces = forest.faces(|label| integrand.form.has_surface(label)).into_par_iter();
        let faces = by_kind(faces.map(|face| (integrand.face_kind(face), Member::Face(face))));
        let line_up = |(kind, members)| {
            let (lineup, members) = Lineup::new(members, Member::leaf, grouping, lanes(kind));
            Self { kind, lineup, members }
        };
        cells.into_iter().chain(faces).map(line_up).collect()
    }

    /// `[batch][lane]`, and empty unless the kind hangs.
    pub fn masks<B: Backend>(&self, backend: &B, integrand: &Integrand) -> Result<Vector<u32, B>> {
        let mask = |(member, _): &(Member, bool)| match *member {
            Member::Cell(leaf) => u32::from(integrand.space.mask(leaf as usize).0),
            Member::Face(face) => u32::from(integrand.face_mask(face).0),
        };
        let masks: Vec<u32> =
            if self.kind.hanging { self.members.iter().map(mask).collect() } else { Vec::new() };
        Vector::from_vec(backend, "cell masks", [masks.len()], masks)
    }

    /// `[batch][factor][lane]`. Spare lanes have a shape but contribute zero.
    pub fn factors<T: Real, B: Backend>(&self, backend: &B, job: CellJob) -> Result<View<T, 3, B>> {
        let Self { kind, lineup, members } = self;
        interleave_factors(
            backend,
            job,
            *kind,
            members.len(),
            lineup.lanes,
            |place, factory, own| {
                let (member, is_real) = members[place];
                match member {
                    Member::Cell(leaf) => factory.cell(leaf as usize, *kind, own)?,
                    Member::Face(face) => factory.face(face, own)?,
                }
                Ok(is_real)
            },
        )
    }
}

/// The factors of `kind` at a number of `places`, times the job's scale, as `[batch][factor][lane]`.
/// `compute` sets those of one place, and says whether it is to contribute.
pub(super) fn interleave_factors<T: Real, B: Backend>(
    backend: &B,
    job: CellJob,
    kind: Kind,
    places: usize,
    lanes: usize,
    compute: impl Fn(usize, &mut Factory, &mut [f64]) -> Result<bool> + Sync,
) -> Result<View<T, 3, B>> {
    let (count, task) = (kind.factors(), (16 * 1024 / kind.nodes()).next_multiple_of(lanes));
    let fill = |(index, factors): (usize, &mut [T])| {
        let (mut factory, mut own) = (job.integrand.factory(), vec![0.0; count]);
        for (batch, factors) in factors.chunks_exact_mut(lanes * count).enumerate() {
            for lane in 0..lanes {
                let is_real = compute(index * task + batch * lanes + lane, &mut factory, &mut own)?;
                let scale = if is_real { job.scale } else { 0.0 };
                own[kind.diffusion_offset()..].iter_mut().for_each(|factor| *factor *= scale);
                fill_lane(factors, lanes, lane, own.iter().map(|&factor| T::from_f64(factor)));
            }
        }
        Ok(())
    };
    let mut factors = host_zeros(places * count);
    let outcomes = factors.par_chunks_mut(task * count).enumerate().map(fill);
    outcomes.find_first(Result::is_err).unwrap_or(Ok(()))?;
    View::from_vec(backend, "cell factors", [places / lanes, count, lanes], factors)
}

/// The members of each kind that does any work, in order of first appearance.
fn by_kind(members: impl ParallelIterator<Item = (Kind, Member)>) -> Vec<(Kind, Vec<Member>)> {
    fn list_of(lists: &mut Vec<(Kind, Vec<Member>)>, kind: Kind) -> &mut Vec<Member> {
        let index = lists.iter().position(|(known, _)| *known == kind).unwrap_or_else(|| {
            lists.push((kind, Vec::new()));
            lists.len() - 1
        });
        &mut lists[index].1
    }
    let working = members.filter(|(kind, _)| kind.factors() > 0);
    let parts = working.fold(Vec::new, |mut lists, (kind, member)| {
        list_of(&mut lists, kind).push(member);
        lists
    });
    parts.reduce(Vec::new, |mut lists, later| {
        later.into_iter().for_each(|(kind, members)| list_of(&mut lists, kind).extend(members));
        lists
    })
}

//! The sparse matrices that stand between a space and algebraic multigrid or a direct solver.

use rayon::prelude::*;

use crate::mesh::slots;
use crate::operator::SubCells;
use crate::solver::SparseMatrix;
use crate::space::Space;
use crate::{Error, Result};

/// The matrix of the `sub_cells` of `space`.
/// The rows and columns of fixed unknowns are empty.
///
/// Each floating body is pinned at one node. That makes this matrix and all that are derived from it
/// positive definite, and changes the solution for a balanced load by only a constant.
pub(super) fn assemble(space: &Space, mut sub_cells: SubCells) -> Result<SparseMatrix> {
    let nodes = Nodes::new(space);
    for leaf in first_leaves_of_floating_bodies(space, &nodes, &sub_cells) {
        sub_cells.pin(leaf);
    }
    let corners: Vec<u32> = match space.degree() {
        1 => nodes.ids,
        _ => nodes
            .ids
            .par_chunks(space.cell_nodes())
            .flat_map_iter(|ids| sub_cells.nodes.iter().map(|&node| ids[node]))
            .collect(),
    };
    if u32::try_from(corners.len()).is_err() {
        return Err(Error::TooLarge(format!(
            "{} cells in one sparse matrix",
            corners.len() / sub_cells.corners
        )));
    }
    let (count, fixed) = (space.dofs() + nodes.hanging.len(), space.fixed());
    let (starts, places) = places_by_id(&corners, count);
    let size = sub_cells.corners as u32;
    let matrix = SparseMatrix::from_rows(count, count, |id, row| {
        for &place in if fixed.contains(&id) {
            &[]
        } else {
            &places[starts[id] as usize..starts[id + 1] as usize]
        } {
            let (sub_cell, corner) = ((place / size) as usize, (place % size) as usize);
            for (value, &other) in
                sub_cells.row(sub_cell, corner).zip(&corners[sub_cell * sub_cells.corners..])
            {
                if value != 0.0 && !fixed.contains(&(other as usize)) {
                    row.add(other, value);
                }
            }
        }
    });
    drop((sub_cells, corners, places));
    if nodes.hanging.is_empty() {
        return Ok(matrix);
    }
    let resolution = resolution(space, &nodes.hanging);
    Ok(resolution.transposed().times(&matrix.times(&resolution)))
}

/// A number for each node of each leaf: its unknown, or if it hangs, one beyond the unknowns.
struct Nodes {
    ids: Vec<u32>,
    /// The leaf and the node of each number beyond the unknowns.
    hanging: Vec<(usize, usize)>,
}

impl Nodes {
    fn new(space: &Space) -> Self {
        let (leaves, nodes) = (space.forest().cell_count(), space.cell_nodes());
        let mut ids = vec![0; leaves * nodes];
        ids.par_chunks_mut(nodes).enumerate().with_min_len(256).for_each(|(leaf, ids)| {
            ids.iter_mut().zip(space.cell_dofs(leaf)).for_each(|(id, dof)| *id = dof);
        });
        let mut hanging = Vec::new();
        for leaf in (0..leaves).filter(|&leaf| space.mask(leaf).hangs()) {
            let borrowed = space.mask(leaf).borrowed_slots();
            for node in (0..nodes).filter(|&node| borrowed >> space.slot_of(node) & 1 == 1) {
                ids[leaf * nodes + node] = (space.dofs() + hanging.len()) as u32;
                hanging.push((leaf, node));
            }
        }
        Self { ids, hanging }
    }
}

/// The matrix that takes the free unknowns to themselves and to the `hanging` nodes.
fn resolution(space: &Space, hanging: &[(usize, usize)]) -> SparseMatrix {
    let free = space.fixed().start;
    SparseMatrix::from_rows(space.dofs() + hanging.len(), space.dofs(), |id, row| {
        if id < free {
            row.add(id as u32, 1.0);
        } else if let Some(index) = id.checked_sub(space.dofs()) {
            let (leaf, node) = hanging[index];
            let mut weights = vec![0.0; space.cell_nodes()];
            weights[node] = 1.0;
            space.constraints().distribute(space.mask(leaf), &mut weights, |weight| weight);
            let sources = space.cell_dofs(leaf).zip(weights);
            sources
                .filter(|&(dof, weight)| weight != 0.0 && (dof as usize) < free)
                .for_each(|(dof, weight)| row.add(dof, weight));
        }
    })
}

/// Where in `ids` each of `0..count` occurs: `places[starts[id]..starts[id + 1]]`.
fn places_by_id(ids: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; count + 1];
    ids.iter().for_each(|&id| starts[id as usize] += 1);
    (0..count).for_each(|id| starts[id + 1] += starts[id]);
    let mut places = vec![0; ids.len()];
    for (place, &id) in ids.iter().enumerate().rev() {
        starts[id as usize] -= 1;
        places[starts[id as usize] as usize] = place as u32;
    }
    (starts, places)
}

/// One leaf of each body that has neither a fixed unknown nor a term in values.
fn first_leaves_of_floating_bodies(
    space: &Space,
    nodes: &Nodes,
    sub_cells: &SubCells,
) -> Vec<usize> {
    let (mesh, fixed) = (space.mesh(), space.fixed());
    let (mut first, mut is_held) = (vec![None; mesh.body_count()], vec![false; mesh.body_count()]);
    for (leaf, ids) in nodes.ids.chunks(space.cell_nodes()).enumerate() {
        let body = mesh.body(space.forest().cell(leaf).root as usize);
        first[body].get_or_insert(leaf);
        is_held[body] = is_held[body]
            || sub_cells.leaves[leaf].is_held
            || ids.iter().any(|&id| fixed.contains(&(id as usize)));
    }
    first
        .into_iter()
        .zip(is_held)
        .filter_map(|(first, is_held)| first.filter(|_| !is_held))
        .collect()
}

/// The prolongation to `space`, of degree 1, from the linear functions of the cells that were cut to
/// make its mesh. There is none if no cells were cut, if any are refined, or on a rank that lacks some.
pub(super) fn from_uncut_cells(space: &Space) -> Option<SparseMatrix> {
    let mesh = space.mesh();
    if space.degree() > 1 || !mesh.is_cut() || space.forest().cell_count() != mesh.cell_count() {
        return None;
    }
    let (free, corners) = (space.fixed().start, space.cell_nodes());
    let mut owners = vec![(0, 0); free];
    for (cell, corner) in
        (0..mesh.cell_count()).flat_map(|cell| (0..corners).map(move |corner| (cell, corner)))
    {
        let dof = space.vertex_dof(mesh.entities(cell)[slots::of_corner(corner)]);
        if let Some(owner) = owners.get_mut(dof as usize) {
            *owner = (cell as u32, corner as u8);
        }
    }
    let among_unknowns = SparseMatrix::from_rows(space.dofs(), free, |dof, row| {
        let Some(&(cell, corner)) = owners.get(dof) else { return };
        let parents = mesh
            .corner_parents(cell as usize, corner.into())
            .map(|(vertex, weight)| (space.vertex_dof(vertex), weight));
        parents
            .filter(|&(parent, _)| (parent as usize) < free)
            .for_each(|(parent, weight)| row.add(parent, weight));
    });
    Some(among_unknowns.without_empty_columns())
}

//! The values of the unknowns that Dirichlet conditions fix.

use rayon::prelude::*;

use super::equation::Equation;
use crate::Result;
use crate::basis::Rule;
use crate::mesh::{CellPoints, faces_in};
use crate::space::{Space, slot_of_node};

impl Equation<'_> {
    /// The values of [`Space::fixed`]. Where conditions meet, each counts once towards the mean.
    pub fn fixed_values(&self, space: &Space) -> Result<Vec<f64>> {
        let forest = space.forest();
        let fields: Vec<_> =
            self.problem.conditions.iter().map(|condition| condition.dirichlet.as_ref()).collect();
        // One condition can reach several labels, which the first of them then stands for.
        let place = |label: usize| fields[label].map(|field| (field.place(), field));
        let origin =
            |label: usize| (0..label).find(|&other| place(other) == place(label)).unwrap_or(label);
        let origins: Vec<u32> = (0..fields.len()).map(|label| origin(label) as u32).collect();

        let faces = forest.faces(|label| self.is_fixed(label));
        let nodes = Rule::lobatto(space.degree() + 1);
        let of_runs = space.map_runs(|leaves| {
            let on_side = |side| CellPoints::quadrature(space.mesh(), nodes, Some(side));
            let mut sides: Vec<_> = (0..2 * space.mesh().dimension()).map(on_side).collect();
            let (mut found, mut values) = (Vec::new(), Vec::new());
            for face in faces_in(&faces, leaves) {
                let (leaf, side, label) =
                    (face.cell as usize, usize::from(face.side), face.label as usize);
                let Some(field) = fields[label] else { continue };
                let dofs: Vec<u32> = space.cell_dofs(leaf).collect();
                let borrowed = space.mask(leaf).borrowed_slots();
                let id = forest.leaves()[leaf];
                // A hanging node reads the unknown that stands at the parent's node.
                let lender = forest.trees().parent(id).filter(|_| borrowed != 0);
                for (cell, slots) in
                    [(id, !borrowed)].into_iter().chain(lender.map(|id| (id, borrowed)))
                {
                    sides[side].place(forest.trees().cell(cell));
                    self.sample(field, &sides[side].positions, &mut values)?;
                    for (node, &value) in space.side_nodes(side).zip(&values) {
                        if slots >> slot_of_node(space.degree(), node) & 1 == 1 {
                            found.push((dofs[node], [origins[label].into(), value]));
                        }
                    }
                }
            }
            Ok(found)
        })?;

        let mut found = of_runs.concat();
        space.send_to_owners(&mut found);
        found.par_sort_by_key(|&(dof, [origin, _])| (dof, origin as u32));
        found.dedup_by_key(|&mut (dof, [origin, _])| (dof, origin));
        let mean = |at_dof: &[(u32, [f64; 2])]| {
            at_dof.iter().map(|(_, [_, value])| value / at_dof.len() as f64).sum()
        };
        Ok(found.chunk_by(|a, b| a.0 == b.0).map(mean).collect())
    }
}

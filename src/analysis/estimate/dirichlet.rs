//! The error of Dirichlet data between the nodes that interpolate them.

use std::ops::Range;

use super::faces::Sides;
use super::lattice_weights;
use crate::Result;
use crate::analysis::equation::Equation;
use crate::basis::{Rule, Table, contract};
use crate::mesh::faces_in;
use crate::space::{Evaluator, Space};

impl Equation<'_> {
    /// Adds to `errors` the energy that it takes to let the miss on each fixed face fade into its cell.
    pub(super) fn add_dirichlet_errors(
        &self,
        space: &Space,
        solution: &[f64],
        sides: &Sides,
        errors: &mut [f64],
    ) -> Result<()> {
        let (forest, dimension) = (space.forest(), space.mesh().dimension());
        let fields = self.problem.conditions.iter().filter_map(|c| c.dirichlet.as_ref());
        let mut values = fields.map(|field| field.as_constant());
        if values.next().is_none_or(|first| first.is_some() && values.all(|v| v == first)) {
            return Ok(());
        }
        let (faces, rule) = (forest.faces(|l| self.is_fixed(l)), Rule::gauss(space.degree() + 2));
        let weights = lattice_weights(rule, dimension - 1);
        let tables = [Table::values, Table::slopes].map(|table| table(&rule.points, &rule.points));
        let mean_square =
            |values: &[f64]| values.iter().zip(&weights).map(|(v, w)| w * v * v).sum();

        let of_run = |leaves: Range<usize>| {
            let (mut evaluators, mut found) = (Evaluator::on_sides(space, rule), Vec::new());
            let (mut miss, mut slopes, mut spare) = (Vec::new(), Vec::new(), Vec::new());
            for face in faces_in(&faces, leaves) {
                let (leaf, side) = (face.cell as usize, usize::from(face.side));
                let Some(field) = &self.problem.conditions[face.label as usize].dirichlet else {
                    continue;
                };
                let (at, means) = (&mut evaluators[side], &sides.means[leaf]);
                at.gather(leaf, solution);
                at.interpolate();
                at.points.place(forest.cell(leaf));
                self.sample(field, &at.points.positions, &mut miss)?;
                miss.iter_mut().zip(&at.values).for_each(|(miss, value)| *miss -= value);

                let size: f64 = mean_square(&miss);
                let (mut along, across) = (means[3] * size, means[side / 2] * size);
                for (rank, axis) in (0..dimension).filter(|&axis| axis != side / 2).enumerate() {
                    slopes.clone_from(&miss);
                    let chosen =
                        (0..dimension - 1).map(|other| &tables[usize::from(other == rank)]);
                    contract(chosen, &mut slopes, &mut spare);
                    along += means[axis] * mean_square(&slopes);
                }
                // Fading at the best rate costs the geometric mean, unless the cell ends sooner.
                found.push((leaf, along.min(along.sqrt() * across.sqrt())));
            }
            Ok(found)
        };
        space.map_runs(of_run)?.into_iter().flatten().for_each(|(leaf, e)| errors[leaf] += e);
        Ok(())
    }
}

//! Tells when coefficients have moved so far in time that a preconditioner no longer fits them.

use std::ops::Range;

use super::equation::Equation;
use crate::Result;
use crate::basis::Rule;
use crate::mesh::{CellPoints, faces_in};
use crate::operator::Form;
use crate::space::Space;

/// A preconditioner that is off by this factor costs about one more iteration.
const FAR: f64 = 1.3;

/// The coefficients that depend on time, at the centres of their cells and faces. None is negative.
pub(super) struct Drift(Vec<f64>);

impl Drift {
    pub fn new(equation: Equation, space: &Space) -> Result<Self> {
        let (problem, forest) = (equation.problem, space.forest());
        let robin = |label: usize| problem.conditions[label].robin.as_ref();
        let faces = forest.faces(|label| robin(label).is_some_and(|r| r.h.depends_on_time()));
        let centre = |side| CellPoints::quadrature(space.mesh(), Rule::gauss(1), side);
        let of_run = |leaves: Range<usize>| {
            let (mut samples, mut values, mut cell) = (Vec::new(), Vec::new(), centre(None));
            for leaf in leaves.clone() {
                let label = forest.label(leaf);
                let material = &problem.materials[label];
                if material.reaction.depends_on_time() || material.capacity.depends_on_time() {
                    cell.place(forest.cell(leaf));
                    equation.masses(label, &cell.positions, &mut values)?;
                    samples.push(values[0]);
                }
                if material.conductivity.depends_on_time() {
                    cell.place(forest.cell(leaf));
                    for k in equation.conductivities(label, &cell.positions)? {
                        // Along each axis, and along a diagonal between each two.
                        let along = |(i, j)| k[(i, i)] + k[(j, j)] + 2.0 * k[(i, j)];
                        samples.extend([(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)].map(along));
                    }
                }
            }
            for face in faces_in(&faces, leaves) {
                let (mut side, mut h) = (centre(Some(face.side.into())), [0.0]);
                side.place(forest.cell(face.cell as usize));
                equation.evaluate_surface(face.label as usize, &side.positions, &mut h)?;
                samples.extend(h);
            }
            Ok(samples)
        };
        Ok(Self(space.map_runs(of_run)?.concat()))
    }

    pub fn is_far_from(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(&a, &b)| a.max(b) > FAR * a.min(b))
    }
}

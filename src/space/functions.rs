//! From functions of position to vectors of a space, and back.

use std::ops::Range;

use rayon::prelude::*;

use super::{Assembler, Evaluator, Space};
use crate::basis::{self, Quadrature};
use crate::mesh::{CellPoints, Location, Point};
use crate::{Error, Result};

/// A function at one point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// Its value.
    pub value: f64,
    /// Its gradient, in the axes of the mesh file.
    pub gradient: [f64; 3],
}

impl Space {
    /// The unknowns of the function that equals `function` at the nodes.
    pub fn interpolate(&self, function: impl Fn(Point) -> f64 + Sync) -> Vec<f64> {
        let mut values = self.assemble_all(|leaves, vector| {
            let mut nodes = CellPoints::new(self.mesh(), [basis::nodes(self.degree); 3]);
            for leaf in leaves {
                nodes.place(self.forest.cell(leaf));
                self.owned_dofs(leaf)
                    .for_each(|(node, dof)| vector.add(dof, function(nodes.positions[node])));
            }
        });
        self.update_ghosts(&mut values);
        values
    }

    /// The integral of `function` times each shape function, those of fixed unknowns included.
    pub fn integrate(
        &self,
        quadrature: Quadrature,
        function: impl Fn(Point) -> f64 + Sync,
    ) -> Vec<f64> {
        self.assemble_all(|leaves, vector| {
            let mut cell = Evaluator::in_cells(self, quadrature.rule(self.degree));
            for leaf in leaves {
                cell.points.place(self.forest.cell(leaf));
                cell.points.weigh(self.forest.cell(leaf));
                let points = cell.points.positions.iter().zip(&cell.points.volumes);
                cell.values.clear();
                cell.values.extend(points.map(|(&position, volume)| volume * function(position)));
                cell.integrate(leaf).for_each(|(dof, value)| vector.add(dof, value));
            }
        })
    }

    /// The function with the unknowns `values` at each of `points`, or `None` outside the mesh.
    pub fn sample(&self, values: &[f64], points: &[Point]) -> Result<Vec<Option<Sample>>> {
        self.check_length("values", values)?;
        let locations = self.forest.locate(points);
        let inside = Vec::from_iter(locations.iter().flatten().copied());
        let mut samples = self.sample_at(values, &inside).into_iter();
        Ok(locations.iter().map(|location| location.and_then(|_| samples.next())).collect())
    }

    /// The function with the unknowns `values` at each of `locations`, on whichever rank that lies.
    pub(crate) fn sample_at(&self, values: &[f64], locations: &[Location]) -> Vec<Sample> {
        let own = |at: &Location| {
            at.leaf.map_or([0.0; 4], |leaf| self.sample_in(values, leaf, at.reference))
        };
        let mut samples: Vec<[f64; 4]> = locations.par_iter().map(own).collect();
        self.comm().add_up(samples.as_flattened_mut());
        samples.into_iter().map(|[value, gradient @ ..]| Sample { value, gradient }).collect()
    }

    /// The value and the gradient at a point of `leaf`.
    fn sample_in(&self, values: &[f64], leaf: usize, reference: [f64; 3]) -> [f64; 4] {
        let point = CellPoints::new(self.mesh(), reference.each_ref().map(std::slice::from_ref));
        let mut at = Evaluator::new(self, point);
        at.points.measure(self.forest.cell(leaf));
        at.gather(leaf, values);
        at.differentiate_to_the_edge(leaf);
        at.gradient(0).insert_row(0, at.values[0]).into()
    }

    /// Refuses `values` that are not a vector of this space.
    pub(crate) fn check_length(&self, label: &str, values: &[f64]) -> Result<()> {
        let (found, expected) = (values.len(), self.dofs());
        if found == expected {
            Ok(())
        } else {
            Err(Error::Extent { label: label.into(), dimension: 0, found, expected })
        }
    }

    fn assemble_all(&self, visit: impl Fn(Range<usize>, &mut Assembler) + Sync) -> Vec<f64> {
        let assembled = self.assemble(|leaves, vector| {
            visit(leaves, vector);
            Ok(())
        });
        assembled.expect("no run fails").0
    }
}

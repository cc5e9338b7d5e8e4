//! The flux that is unaccounted for at each face: jumps, and the Neumann and Robin residuals.

use std::ops::Range;

use super::neighbours::Neighbours;
use super::{Estimate, lattice_weights};
use crate::Result;
use crate::analysis::equation::Equation;
use crate::basis::Rule;
use crate::mesh::{CellPoints, Face, faces_in};
use crate::operator::Form;
use crate::space::{Evaluator, Space};

/// What the cells say about their sides. Side `s` of a leaf has the number `2 d leaf + s`.
pub(super) struct Sides {
    /// The points on one side.
    pub side_points: usize,
    /// Conductivity du/dn per reference area, at the points of each side, first remaining axis fastest.
    pub outflows: Vec<f64>,
    /// The mean stiffness of each leaf along each axis, and its mean reaction.
    pub means: Vec<[f64; 4]>,
}

impl Sides {
    pub fn outflow(&self, number: usize) -> &[f64] {
        &self.outflows[number * self.side_points..][..self.side_points]
    }

    /// The flux with which `side` of `leaf` answers an error of 1 on it. The factor makes the estimate
    /// exact for the Legendre polynomial that leads the error, and the root is a thin layer's.
    pub fn conductance(&self, degree: usize, leaf: usize, side: usize) -> f64 {
        let (factor, means) = ((4 * degree + 2) as f64, &self.means[leaf]);
        factor * means[side / 2] + (means[side / 2] * means[3]).sqrt()
    }
}

impl Equation<'_> {
    /// Adds the error that each face causes to `estimate`, half to either side.
    pub(super) fn add_face_residuals(
        &self,
        space: &Space,
        rule: &Rule,
        solution: &[f64],
        sides: &mut Sides,
        estimate: &mut Estimate,
    ) -> Result<()> {
        let (mesh, side_count) = (space.mesh(), 2 * space.mesh().dimension());
        let faces = space.forest().faces(|_| true);
        let transfers = self.subtract_inflows(space, rule, solution, &faces, sides)?;
        for (face, transfer) in faces.iter().zip(&transfers) {
            let stiffness = sides.means[face.cell as usize][usize::from(face.side / 2)];
            estimate.dominance = estimate.dominance.max(transfer / stiffness);
        }
        estimate.dominance = space.comm().merged(estimate.dominance, f64::max);
        let neighbours = Neighbours::new(space, rule, sides);
        let weights = lattice_weights(rule, mesh.dimension() - 1);

        let of_run = |leaves: Range<usize>| {
            let first = faces.partition_point(|face| (face.cell as usize) < leaves.start);
            let mut labelled = faces[first..].iter().zip(&transfers[first..]).peekable();
            let (mut own, mut others) = (vec![0.0; leaves.len()], Vec::new());
            let (mut across, mut spare) = (Vec::new(), Vec::new());
            for (leaf, side) in leaves.clone().flat_map(|l| (0..side_count).map(move |s| (l, s))) {
                let label = labelled
                    .next_if(|(face, _)| (face.cell as usize, face.side.into()) == (leaf, side))
                    .map(|(face, &transfer)| (face.label as usize, transfer));
                if label.is_some_and(|(label, _)| self.is_fixed(label)) {
                    continue;
                }
                let mut inward = sides.conductance(space.degree(), leaf, side);
                let neighbour = neighbours.find(leaf, side);
                match &neighbour {
                    Some(other) if other.is_coarser || other.is_later => {
                        let area = neighbours.read(leaf, side, other, &mut across, &mut spare);
                        inward += area * other.conductance;
                    }
                    None if label.is_some_and(|(l, _)| mesh.face_labels()[l].share() == 1.0) => {
                        across.clear();
                        across.resize(weights.len(), 0.0);
                    }
                    // The finer side, or else the earlier one, answers for the face.
                    _ => continue,
                }
                let outward = inward + label.map_or(0.0, |(_, transfer)| transfer);
                let (outflow, scale) = (sides.outflow(leaf * side_count + side), 1.0 / outward);
                let jumps = outflow.iter().zip(&across).map(|(own, other)| (own + other) * scale);
                let error = inward * jumps.zip(&weights).map(|(j, w)| w * j * j).sum::<f64>();
                match neighbour {
                    Some(other) => {
                        own[leaf - leaves.start] += error / 2.0;
                        match own.get_mut(other.leaf.wrapping_sub(leaves.start)) {
                            Some(sum) => *sum += error / 2.0,
                            None => others.push((other.leaf, error / 2.0)),
                        }
                    }
                    None => own[leaf - leaves.start] += error,
                }
            }
            Ok((leaves, own, others))
        };
        estimate.cells.resize(neighbours.leaf_count(), 0.0);
        for (leaves, own, others) in space.map_runs(of_run)? {
            leaves.zip(own).chain(others).for_each(|(leaf, error)| estimate.cells[leaf] += error);
        }
        neighbours.hand_back(&mut estimate.cells);
        Ok(())
    }

    /// Takes what the conditions let in off the outflows of `faces`, and returns the mean transfer
    /// coefficient of each, per reference area.
    fn subtract_inflows(
        &self,
        space: &Space,
        rule: &Rule,
        solution: &[f64],
        faces: &[Face],
        sides: &mut Sides,
    ) -> Result<Vec<f64>> {
        let (mesh, points) = (space.mesh(), sides.side_points);
        let weights = lattice_weights(rule, mesh.dimension() - 1);
        let of_run = |leaves: Range<usize>| {
            let mut evaluators = Evaluator::on_sides(space, rule);
            let (mut inflows, mut transfers, mut h) = (Vec::new(), Vec::new(), vec![0.0; points]);
            for &face in faces_in(faces, leaves) {
                let (side, label) = (usize::from(face.side), face.label as usize);
                let mut transfer = 0.0;
                if self.has_inflow(label) {
                    let at = &mut evaluators[side];
                    at.gather(face.cell as usize, solution);
                    at.interpolate();
                    self.weighted_inflow(space, face, at)?;
                    inflows.extend(at.values.iter().zip(&weights).map(|(total, w)| total / w));
                    self.evaluate_surface(label, &at.points.positions, &mut h)?;
                    transfer = integrate_on_side(&at.points, side, &h);
                }
                transfers.push(transfer);
            }
            Ok((inflows, transfers))
        };
        let (inflows, transfers): (Vec<_>, Vec<_>) = space.map_runs(of_run)?.into_iter().unzip();
        let open = faces.iter().filter(|face| self.has_inflow(face.label as usize));
        for (face, inflow) in open.zip(inflows.iter().flat_map(|run| run.chunks(points))) {
            let number = face.cell as usize * 2 * mesh.dimension() + usize::from(face.side);
            let outflow = sides.outflows[number * points..].iter_mut();
            outflow.zip(inflow).for_each(|(outflow, inflow)| *outflow -= inflow);
        }
        Ok(transfers.concat())
    }
}

fn integrate_on_side(points: &CellPoints, side: usize, values: &[f64]) -> f64 {
    values.iter().enumerate().map(|(point, value)| value * points.surface(side, point).0).sum()
}

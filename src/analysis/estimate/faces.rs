//! The flux that is unaccounted for at each face: jumps, and the Neumann and Robin residuals.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Estimate, lattice_weights};
use crate::Result;
use crate::analysis::equation::Equation;
use crate::basis::{Rule, Table, contract};
use crate::mesh::{CellPoints, Face, faces_in, slots};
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
    fn outflow(&self, number: usize) -> &[f64] {
        &self.outflows[number * self.side_points..][..self.side_points]
    }
}

/// Finds the side across a face, and reads it in the order of the side that asks.
struct Neighbours<'a> {
    space: &'a Space,
    /// For each entity, the exclusive or of one plus the number of each side that it is. A side
    /// takes its own out to find the other's.
    sides_of: Vec<AtomicU32>,
    /// For two sides' orientations to their face, where the second has each point of the first.
    matches: Vec<Vec<usize>>,
    /// From the points of a line to those of each of its halves.
    halves: [Table; 2],
}

/// What lies across a side.
struct Neighbour {
    leaf: usize,
    side: usize,
    is_coarser: bool,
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
        let (sides, neighbours) = (&*sides, Neighbours::new(space, rule));
        let weights = lattice_weights(rule, mesh.dimension() - 1);
        // The flux with which a side answers an error of 1 on it. The factor makes the estimate
        // exact for the Legendre polynomial that leads the error, and the root is a thin layer's.
        let factor = (4 * space.degree() + 2) as f64;
        let conductance = |leaf: usize, side: usize| {
            let means = &sides.means[leaf];
            factor * means[side / 2] + (means[side / 2] * means[3]).sqrt()
        };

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
                let mut inward = conductance(leaf, side);
                let neighbour = neighbours.find(leaf, side);
                match &neighbour {
                    Some(other) if other.is_coarser || (leaf, side) < (other.leaf, other.side) => {
                        let area =
                            neighbours.read(sides, leaf, side, other, &mut across, &mut spare);
                        inward += area * conductance(other.leaf, other.side);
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
        for (leaves, own, others) in space.map_runs(of_run)? {
            leaves.zip(own).chain(others).for_each(|(leaf, error)| estimate.cells[leaf] += error);
        }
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

impl<'a> Neighbours<'a> {
    fn new(space: &'a Space, rule: &Rule) -> Self {
        let (forest, dimension) = (space.forest(), space.mesh().dimension());
        let entities = (0..forest.trees().entity_count()).into_par_iter();
        let sides_of: Vec<AtomicU32> = entities.map(|_| 0.into()).collect();
        forest.leaves().par_iter().enumerate().with_min_len(256).for_each(|(leaf, &id)| {
            let entities = forest.trees().entities(id);
            for side in 0..2 * dimension {
                let entity = entities[slots::of_side(dimension, side)] as usize;
                sides_of[entity].fetch_xor((leaf * 2 * dimension + side + 1) as u32, Relaxed);
            }
        });

        // The side across the last axis spans the first ones, and so stands for any.
        let (n, slot) = (rule.points.len(), slots::of_side(dimension, 2 * dimension - 2));
        let in_face = |orientation: u8| {
            let points = 0..n.pow(dimension as u32 - 1);
            points.map(move |k| slots::index_in_entity(slot, orientation, n, [k % n, k / n, 0]))
        };
        let matching = |pair: u8| {
            let find = |place| in_face(pair % 8).position(|other| other == place);
            in_face(pair / 8).filter_map(find).collect()
        };
        let half = |half: f64| {
            let points: Vec<f64> = rule.points.iter().map(|x| (half + x) / 2.0).collect();
            Table::values(&rule.points, &points)
        };
        let matches = (0..64).map(matching).collect();
        Self { space, sides_of, matches, halves: [0.0, 1.0].map(half) }
    }

    /// What is across `side` of `leaf`, unless that is finer leaves or nothing.
    fn find(&self, leaf: usize, side: usize) -> Option<Neighbour> {
        let (forest, dimension) = (self.space.forest(), self.space.mesh().dimension());
        let (trees, id, count) = (forest.trees(), forest.leaves()[leaf], 2 * dimension);
        let slot = slots::of_side(dimension, side);
        let posted = |id: u32| self.sides_of[trees.entities(id)[slot] as usize].load(Relaxed);
        let (other, is_coarser) = match posted(id) ^ (leaf * count + side + 1) as u32 {
            0 if self.space.mask(leaf).borrowed_slots() >> slot & 1 == 1 => {
                (posted(trees.parent(id)?), true)
            }
            other => (other, false),
        };
        let (number, count) = (other.checked_sub(1)?, count as u32);
        Some(Neighbour {
            leaf: (number / count) as usize,
            side: (number % count) as usize,
            is_coarser,
        })
    }

    /// Sets `across` to the outflow of `other` at the points of `side`, per its reference area.
    /// Returns that area as a share of the other's.
    fn read(
        &self,
        sides: &Sides,
        leaf: usize,
        side: usize,
        other: &Neighbour,
        across: &mut Vec<f64>,
        spare: &mut Vec<f64>,
    ) -> f64 {
        let (forest, dimension) = (self.space.forest(), self.space.mesh().dimension());
        let (trees, id) = (forest.trees(), forest.leaves()[leaf]);
        let orientation =
            |id: u32, side| usize::from(trees.orientations(id)[slots::of_side(dimension, side)]);
        let peer = if other.is_coarser { trees.parent(id).unwrap_or(id) } else { id };
        let pair =
            8 * orientation(peer, side) + orientation(forest.leaves()[other.leaf], other.side);
        let outflow = sides.outflow(other.leaf * 2 * dimension + other.side);
        let area = if other.is_coarser { 1.0 / f64::from(1 << (dimension - 1)) } else { 1.0 };
        across.clear();
        across.extend(self.matches[pair].iter().map(|&point| area * outflow[point]));
        if other.is_coarser {
            let (position, axes) = (trees.cell(id).position(), 0..dimension);
            let along = axes.filter(|&axis| axis != side / 2);
            contract(along.map(|axis| &self.halves[position >> axis & 1]), across, spare);
        }
        area
    }
}

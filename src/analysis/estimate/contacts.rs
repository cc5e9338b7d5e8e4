//! Where good conductors touch only at a corner, as on a chequerboard, or in 3D along an edge.
//!
//! The continuous space lets a current through there that the true solution does not carry. The cells
//! at the contact see its residual, but its error spreads over every scale from theirs to the body's.

use std::collections::HashSet;
use std::f64::consts::FRAC_PI_4;
use std::iter::zip;

use rayon::prelude::*;

use crate::Result;
use crate::analysis::equation::Equation;
use crate::mesh::{CellPoints, Forest, Mesh, Vec3, slots};
use crate::space::Space;

/// Below this contrast the residuals are near enough as they are.
const LEAST_CONTRAST: f64 = 2.0;

/// The error in a factor e of distance from a contact, over the estimate of the cells at it, times the
/// degree. It is fitted to Kellogg's solutions.
const SPREAD: f64 = 6.0;

/// A *hinge* is where two sides of a cell meet. This is one cell's part in the ring around one.
#[derive(Clone, Copy)]
struct Wedge {
    hinge: u32,
    root: u32,
    sides: [usize; 2],
    conductivity: f64,
}

impl Equation<'_> {
    /// Raises the `errors` of the leaves at each contact between cells of the mesh.
    pub(super) fn weigh_contacts(&self, space: &Space, errors: &mut [f64]) -> Result<()> {
        let (mesh, forest, degree) = (space.mesh(), space.forest(), space.degree() as f64);
        let mut tensors = self.problem.materials.iter().map(|m| m.conductivity.as_constant());
        let first = tensors.next().flatten();
        if first.is_some() && tensors.all(|tensor| tensor == first) {
            return Ok(());
        }
        let fixed = mesh.faces().iter().filter(|face| self.is_fixed(face.label as usize));
        let fixed =
            HashSet::from_iter(fixed.map(|face| side_of(mesh, face.cell, face.side.into())));
        let [low, high] = mesh.bounding_box().map(Vec3::from);
        let mut weights = vec![1.0_f64; errors.len()];
        for ring in self.wedges(forest)?.chunk_by(|a, b| a.hinge == b.hinge) {
            let contrast = bottleneck_contrast(mesh, ring, &fixed);
            if contrast < LEAST_CONTRAST {
                continue;
            }
            // The solution goes as the distance to this power.
            let exponent = contrast.sqrt().recip().atan() / FRAC_PI_4;
            for wedge in ring {
                let corners = mesh.corners(wedge.root as usize).map(Vec3::from);
                let diagonal = (corners[(1 << mesh.dimension()) - 1] - corners[0]).norm();
                for leaf in forest.leaves_of(wedge.root) {
                    let cell = forest.cell(leaf);
                    if wedge.sides.iter().all(|&side| cell.touches_root_side(side)) {
                        let spacing = diagonal * cell.size() / degree.powi(2);
                        let within = (spacing / (high - low).norm()).powf(2.0 * exponent);
                        let scales = ((1.0 - within) / exponent - 1.0) / 2.0;
                        weights[leaf] = weights[leaf].max(1.0 + SPREAD * scales / degree);
                    }
                }
            }
        }
        zip(errors, weights).for_each(|(error, weight)| *error *= weight);
        Ok(())
    }

    /// The wedges of the hinges at which conductivities differ, ring after ring.
    fn wedges(&self, forest: &Forest) -> Result<Vec<Wedge>> {
        // A point just inside each slot, since a formula may jump between cells.
        const INSIDE: [f64; 3] = [1e-6, 0.5, 1.0 - 1e-6];
        let (mesh, dimension) = (forest.mesh(), forest.mesh().dimension());
        let pairs = (0..2 * dimension).flat_map(|a| (0..a / 2 * 2).map(move |b| [a, b]));
        let hinges = Vec::from_iter(pairs.map(|sides| {
            let [a, b] = sides.map(|side| slots::of_side(dimension, side));
            (sides, a + b - slots::count(dimension) / 2)
        }));
        let mut conductivities = vec![0.0; mesh.cell_count() * hinges.len()];
        let of_roots = conductivities.par_chunks_mut(hinges.len().max(1)).enumerate();
        let sample = |points: &mut CellPoints, (root, own): (usize, &mut [f64])| {
            points.place(forest.trees().cell(root as u32));
            let places = Vec::from_iter(hinges.iter().map(|&(_, slot)| points.positions[slot]));
            let tensors = self.conductivities(mesh.cell_label(root), &places)?;
            zip(own, tensors).for_each(|(own, tensor)| *own = tensor.trace());
            Ok(())
        };
        let outcomes = of_roots.map_init(|| CellPoints::new(mesh, [&INSIDE; 3]), sample);
        outcomes.find_first(Result::is_err).unwrap_or(Ok(()))?;

        let wedges = || {
            conductivities.iter().enumerate().map(|(index, &conductivity)| {
                let (root, (sides, slot)) = (index / hinges.len(), hinges[index % hinges.len()]);
                Wedge { hinge: mesh.entities(root)[slot], root: root as u32, sides, conductivity }
            })
        };
        let mut ranges = vec![(f64::MAX, 0.0_f64); mesh.entity_count()];
        for Wedge { hinge, conductivity, .. } in wedges() {
            let (least, most) = ranges[hinge as usize];
            ranges[hinge as usize] = (least.min(conductivity), most.max(conductivity));
        }
        let mut mixed = Vec::from_iter(wedges().filter(|wedge| {
            let (least, most) = ranges[wedge.hinge as usize];
            most >= LEAST_CONTRAST * least
        }));
        mixed.sort_by_key(|wedge| wedge.hinge);
        Ok(mixed)
    }
}

/// The most that a wedge of `ring` conducts better than its best way round does. The way leads to a
/// `fixed` side if the ring has one, and otherwise to its best conductor.
fn bottleneck_contrast(mesh: &Mesh, ring: &[Wedge], fixed: &HashSet<u32>) -> f64 {
    let sides = |wedge: &Wedge| wedge.sides.map(|side| side_of(mesh, wedge.root, side));
    let is_held = |wedge: &Wedge| sides(wedge).iter().any(|side| fixed.contains(side));
    let mut ways = Vec::from_iter(
        ring.iter().map(|wedge| if is_held(wedge) { wedge.conductivity } else { 0.0 }),
    );
    if !ring.iter().any(is_held) {
        let better = |&a: &usize, &b: &usize| ring[a].conductivity.total_cmp(&ring[b].conductivity);
        let best = (0..ring.len()).max_by(better).expect("a ring has a wedge");
        ways[best] = ring[best].conductivity;
    }
    let pairs = (0..ring.len()).flat_map(|a| (0..ring.len()).map(move |b| (a, b)));
    let touch =
        |&(a, b): &(usize, usize)| sides(&ring[a]).iter().any(|s| sides(&ring[b]).contains(s));
    let neighbours = Vec::from_iter(pairs.filter(touch));
    for &(a, b) in ring.iter().flat_map(|_| &neighbours) {
        ways[a] = ways[a].max(ways[b].min(ring[a].conductivity));
    }
    // Cells that share nothing but the hinge have no way round at all.
    zip(ring, ways).map(|(wedge, way)| wedge.conductivity / way).fold(1.0, f64::max).min(1e16)
}

/// The entity on `side` of `root`.
fn side_of(mesh: &Mesh, root: u32, side: usize) -> u32 {
    mesh.entities(root as usize)[slots::of_side(mesh.dimension(), side)]
}

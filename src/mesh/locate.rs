//! Finds the leaf that holds a point.

use rayon::prelude::*;
use rstar::primitives::GeomWithData;
use rstar::{AABB, RTree};

use super::{Cell, CellPoints, Forest, Mesh, Point, Vec3};

/// A typed point is rarely on the meshed boundary, so it counts as inside up to these shares of the
/// cell's shortest edge, of its longest, and of how far it bulges, whichever is most.
const SLACK: [f64; 3] = [1e-3, 1e-4, 0.25];

const NEWTON_STEPS: usize = 40;

/// A point of a forest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    /// The leaf that holds it, unless that is another rank's.
    pub leaf: Option<usize>,
    /// Its reference coordinates in that leaf.
    pub reference: [f64; 3],
}

impl Forest {
    /// Where each of `points` lies, or `None` for those outside the mesh.
    pub(crate) fn locate(&self, points: &[Point]) -> Vec<Option<Location>> {
        if points.is_empty() {
            return Vec::new();
        }
        // Cells outnumber points, so the points get the index.
        let numbered =
            points.iter().enumerate().map(|(index, &point)| GeomWithData::new(point, index));
        let index = RTree::bulk_load(numbered.collect());
        let mesh = self.mesh();
        let hits = (0..mesh.cell_count() as u32).into_par_iter().flat_map_iter(|root| {
            let (bounds, slack) = surroundings(mesh, root as usize);
            index.locate_in_envelope(bounds).filter_map(move |point| {
                let (reference, miss) = nearest_reference_point(mesh, root, *point.geom());
                (miss <= slack).then_some((point.data, miss, root, reference))
            })
        });
        let mut hits: Vec<_> = hits.collect();
        hits.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut locations = vec![None; points.len()];
        for (point, _, root, reference) in hits {
            locations[point].get_or_insert_with(|| self.descend(root, reference));
        }
        locations
    }

    fn descend(&self, root: u32, in_root: [f64; 3]) -> Location {
        let (dimension, level) = (self.mesh().dimension(), Self::MAX_LEVEL as u8);
        let along =
            |axis: usize| ((in_root[axis] * f64::from(1 << level)) as u32).min((1 << level) - 1);
        let anchor = [0, 1, 2].map(|axis| if axis < dimension { along(axis) } else { 0 });
        let point = Cell { root, level, anchor };
        let after =
            self.leaves().partition_point(|&id| self.trees().cell(id).order() <= point.order());
        let leaf = after
            .checked_sub(1)
            .filter(|&leaf| point.ancestor(self.cell(leaf).level) == self.cell(leaf));
        let mut reference = in_root;
        if let Some(cell) = leaf.map(|leaf| self.cell(leaf)) {
            for axis in 0..dimension {
                reference[axis] = in_root[axis] / cell.size() - f64::from(cell.anchor[axis]);
            }
        }
        Location { leaf, reference }
    }
}

/// A box around `root`, and how far outside the cell a point may be.
fn surroundings(mesh: &Mesh, root: usize) -> (AABB<Point>, f64) {
    let corners = mesh.corners(root).map(Vec3::from);
    let corners = &corners[..1 << mesh.dimension()];
    let edges = (0..mesh.dimension()).map(|axis| {
        let lengths = (0..corners.len()).map(|k| (corners[k] - corners[k ^ 1 << axis]).norm());
        lengths.fold(0.0, f64::max)
    });
    let offsets = mesh.curvature(root).map_or(&[][..], |curvature| curvature.offsets);
    let bulge = offsets.iter().map(|&offset| Vec3::from(offset).norm()).fold(0.0, f64::max);
    let lengths =
        Vec3::new(edges.clone().fold(f64::INFINITY, f64::min), edges.fold(0.0, f64::max), bulge);
    let slack =
        lengths.component_mul(&Vec3::from(SLACK)).max() + 8.0 * f64::EPSILON * corners[0].amax();
    // Between its nodes an interpolant can overshoot.
    let margin = slack + 2.0 * bulge;
    let low = corners.iter().fold(corners[0], |low, corner| low.inf(corner));
    let high = corners.iter().fold(corners[0], |high, corner| high.sup(corner));
    let (low, high) = (low.add_scalar(-margin), high.add_scalar(margin));
    (AABB::from_corners(low.into(), high.into()), slack)
}

/// Newton's method, kept inside the reference cell. Returns its best point and the distance left.
fn nearest_reference_point(mesh: &Mesh, root: u32, target: Point) -> ([f64; 3], f64) {
    let cell = Cell { root, level: 0, anchor: [0; 3] };
    let mut reference = [0.5; 3];
    let mut best = (reference, f64::INFINITY);
    for _ in 0..NEWTON_STEPS {
        let mut at = CellPoints::new(mesh, reference.each_ref().map(std::slice::from_ref));
        at.place(cell);
        at.measure(cell);
        let gap = Vec3::from(target) - Vec3::from(at.positions[0]);
        if gap.norm() < best.1 {
            best = (reference, gap.norm());
        }
        let previous = reference;
        for axis in 0..mesh.dimension() {
            // Short steps keep clear of flat corners, where the Jacobian is singular.
            let step = at.duals(0)[axis].dot(&gap).clamp(-0.3, 0.3);
            reference[axis] = (reference[axis] + step).clamp(0.0, 1.0);
        }
        if (Vec3::from(reference) - Vec3::from(previous)).amax() <= 4.0 * f64::EPSILON {
            break;
        }
    }
    best
}

//! The map from a forest cell's reference box into space, evaluated on lattices of points.

use std::f64::consts::TAU;

use nalgebra::Vector3;

use super::{Cell, CellKind, Mesh, Point};
use crate::basis::{self, Rule, Table, contract};

/// A vector in the file's axes.
pub(crate) type Vec3 = Vector3<f64>;

/// In a nearly flat cell the Jacobian determinant counts as at least this share of its central value.
const FLATTEST: f64 = 1e-6;

/// The monomial coefficients of the multilinear part of a cell's map, about the cell's centre.
///
/// Entry `k` multiplies the product of `x_a - 1/2` over the bits `a` of `k`. Entry 0 is zero, so
/// that nothing depends on the distance from the origin.
pub(crate) fn monomials(mesh: &Mesh, cell: Cell) -> [Vec3; 8] {
    let corners = mesh.corners(cell.root as usize).map(Vec3::from);
    let (mut terms, count) = (corners.map(|corner| corner - corners[0]), 1 << mesh.dimension());
    for axis in 0..mesh.dimension() {
        for low in (0..count).filter(|term| term >> axis & 1 == 0) {
            let slope = terms[low | 1 << axis] - terms[low];
            terms[low] += cell.in_root(axis, 0.5) * slope;
            terms[low | 1 << axis] = cell.size() * slope;
        }
    }
    terms[0] = Vec3::zeros();
    terms[count..].fill(Vec3::zeros());
    // Unit normals stand in for the axes that a line or a quadrilateral lacks, so that one
    // three-dimensional formula serves all.
    let axes = mesh.axes().map(Vec3::from);
    match mesh.dimension() {
        1 => (terms[2], terms[4]) = (axes[1], axes[0].cross(&axes[1])),
        2 => terms[4] = axes[0].cross(&axes[1]),
        _ => {}
    }
    terms
}

/// A tensor-product lattice of reference points, first axis fastest, and its image in one cell.
#[derive(Clone)]
pub(crate) struct CellPoints<'a> {
    mesh: &'a Mesh,
    reference: [Vec<f64>; 3],
    weights: Vec<f64>,
    /// Set by [`Self::place`].
    pub positions: Vec<Point>,
    /// The gradient of each reference coordinate. Set by [`Self::measure`].
    pub duals: Vec<[Vec3; 3]>,
    /// The volume that each point stands for, over the full turn if the mesh is axisymmetric. Set by
    /// [`Self::measure`] and [`Self::weigh`].
    pub volumes: Vec<f64>,
    uniform_duals: Option<[Vec3; 3]>,
    values: Vec<f64>,
    spare: Vec<f64>,
}

impl<'a> CellPoints<'a> {
    /// The lattice with these coordinates along each axis, and no weights.
    pub fn new(mesh: &'a Mesh, reference: [&[f64]; 3]) -> Self {
        let kept = |axis: usize| if axis < mesh.dimension() { reference[axis] } else { &[0.5] };
        let reference = [0, 1, 2].map(|axis| kept(axis).to_vec());
        let weights = vec![1.0; reference.iter().map(Vec::len).product()];
        let (positions, duals, volumes, values, spare) = Default::default();
        Self {
            mesh,
            reference,
            weights,
            positions,
            duals,
            volumes,
            uniform_duals: None,
            values,
            spare,
        }
    }

    /// The quadrature points of a cell, or with `Some(2 * axis + end)`, of that side.
    pub fn quadrature(mesh: &'a Mesh, rule: &Rule, side: Option<usize>) -> Self {
        let end = [side.map_or(0.0, |side| (side % 2) as f64)];
        let is_spanned = |axis| axis < mesh.dimension() && side.is_none_or(|side| side / 2 != axis);
        let along = |axis| if is_spanned(axis) { &rule.points[..] } else { &end[..] };
        let weights = (0..3).filter(|&axis| is_spanned(axis)).fold(vec![1.0], |inner, _| {
            rule.weights.iter().flat_map(|outer| inner.iter().map(move |w| w * outer)).collect()
        });
        Self { weights, ..Self::new(mesh, [0, 1, 2].map(along)) }
    }

    /// The same lattice, drawn in from the sides by `margin`, without weights.
    pub fn inset(&self, margin: f64) -> Self {
        let inside = |x: &f64| x.clamp(margin, 1.0 - margin);
        let reference =
            self.reference.each_ref().map(|axis| axis.iter().map(inside).collect::<Vec<_>>());
        Self::new(self.mesh, reference.each_ref().map(Vec::as_slice))
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// The reference coordinates along each axis of the mesh.
    pub fn reference(&self) -> &[Vec<f64>] {
        &self.reference[..self.mesh.dimension()]
    }

    /// The area that `point` stands for, and the outward normal, if the lattice lies on `side`.
    pub fn surface(&self, side: usize, point: usize) -> (f64, Vec3) {
        let dual = self.duals[point][side / 2];
        let (length, outward) = (dual.norm(), if side % 2 == 1 { 1.0 } else { -1.0 });
        // A side that has collapsed to a line has no area and no normal.
        (self.volumes[point] * length, dual * (outward / length.max(f64::MIN_POSITIVE)))
    }

    /// Sets the positions of the points in `cell`.
    pub fn place(&mut self, cell: Cell) {
        let corners = self.mesh.corners(cell.root as usize).map(Vec3::from);
        let along = |axis: usize| {
            let is_real = axis < self.mesh.dimension();
            self.reference[axis]
                .iter()
                .map(move |&x| if is_real { cell.in_root(axis, x) } else { 0.0 })
        };
        self.positions.clear();
        for z in along(2) {
            let plane = [0, 1, 2, 3].map(|corner| between(corners[corner], corners[corner + 4], z));
            for y in along(1) {
                let (start, end) = (between(plane[0], plane[2], y), between(plane[1], plane[3], y));
                self.positions.extend(along(0).map(|x| Point::from(between(start, end, x))));
            }
        }
        let mut positions = std::mem::take(&mut self.positions);
        self.add_curvature(cell, &[None], |_, point, axis, offset| {
            positions[point][axis] += offset
        });
        self.positions = positions;
    }

    /// Sets the duals and volumes of the points in `cell`.
    pub fn measure(&mut self, cell: Cell) {
        let terms = monomials(self.mesh, cell);
        let central = [terms[1], terms[2], terms[4]];
        self.volumes.clear();
        if self.mesh.kind(cell.root as usize) <= CellKind::Affine {
            let (duals, determinant) = invert(&central, 0.0);
            // The children of one root have the same duals, which then need no rewriting.
            if self.uniform_duals.replace(duals) != Some(duals) {
                self.duals.clear();
                self.duals.extend(self.weights.iter().map(|_| duals));
            }
            self.volumes.extend(self.weights.iter().map(|weight| weight * determinant));
        } else {
            self.uniform_duals = None;
            let floor = self.least_determinant(cell);
            self.set_tangents(cell, &terms);
            self.volumes.extend(self.duals.iter_mut().zip(&self.weights).map(|(duals, weight)| {
                let determinant;
                (*duals, determinant) = invert(duals, floor);
                weight * determinant
            }));
        }
        self.revolve(cell);
    }

    /// Sets the volumes alone, which is quicker than [`Self::measure`].
    pub fn weigh(&mut self, cell: Cell) {
        let root = cell.root as usize;
        if self.mesh.kind(root) == CellKind::Curved || self.mesh.is_nearly_flat(root) {
            return self.measure(cell);
        }
        self.volumes.clone_from(&self.weights);
        let mut rows = self.volumes.chunks_exact_mut(self.reference[0].len());
        Row::for_each(&self.reference, &monomials(self.mesh, cell), |Row { along, across, up }| {
            let normal = [along.cross(&across[0]), along.cross(&across[1])];
            let middle = normal[0].dot(&up[1]) + normal[1].dot(&up[0]);
            let (constant, square) = (normal[0].dot(&up[0]), normal[1].dot(&up[1]));
            for (volume, x) in rows.next().unwrap_or_default().iter_mut().zip(&self.reference[0]) {
                *volume *= constant + (x - 0.5) * (middle + (x - 0.5) * square);
            }
        });
        self.revolve(cell);
    }

    fn revolve(&mut self, cell: Cell) {
        if self.mesh.is_axisymmetric() {
            self.place(cell);
            for (volume, position) in self.volumes.iter_mut().zip(&self.positions) {
                *volume *= TAU * position[0].max(0.0);
            }
        }
    }

    fn least_determinant(&self, cell: Cell) -> f64 {
        if !self.mesh.is_nearly_flat(cell.root as usize) {
            return 0.0;
        }
        let root = monomials(self.mesh, Cell { level: 0, anchor: [0; 3], ..cell });
        let central = root[1].cross(&root[2]).dot(&root[4]).abs();
        FLATTEST * central * cell.size().powi(self.mesh.dimension() as i32)
    }

    /// Leaves the columns of the Jacobian in `duals`.
    fn set_tangents(&mut self, cell: Cell, terms: &[Vec3; 8]) {
        let mut tangents = std::mem::take(&mut self.duals);
        tangents.clear();
        Row::for_each(&self.reference, terms, |Row { along, across, up }| {
            let centred = self.reference[0].iter().map(|x| x - 0.5);
            tangents.extend(centred.map(|x| [along, across[0] + x * across[1], up[0] + x * up[1]]));
        });
        let directions = &[Some(0), Some(1), Some(2)][..self.mesh.dimension()];
        self.add_curvature(cell, directions, |direction, point, axis, slope| {
            tangents[point][direction][axis] += slope * cell.size();
        });
        self.duals = tangents;
    }

    /// Passes each component of a curved root's offset from its multilinear part to
    /// `add(derivative, point, component, value)`, differentiated along each of `derivatives`.
    fn add_curvature(
        &mut self,
        cell: Cell,
        derivatives: &[Option<usize>],
        mut add: impl FnMut(usize, usize, usize, f64),
    ) {
        let Some(curvature) = self.mesh.curvature(cell.root as usize) else { return };
        let nodes = basis::nodes(curvature.order);
        let tables = self.reference().iter().enumerate().map(|(axis, own)| {
            let points: Vec<f64> = own.iter().map(|&x| cell.in_root(axis, x)).collect();
            [Table::values(nodes, &points), Table::slopes(nodes, &points)]
        });
        let tables: Vec<[Table; 2]> = tables.collect();
        for (index, &derivative) in derivatives.iter().enumerate() {
            let choose = |axis: usize| &tables[axis][usize::from(derivative == Some(axis))];
            for component in 0..3 {
                self.values.clear();
                self.values.extend(curvature.offsets.iter().map(|offset| offset[component]));
                contract((0..tables.len()).map(choose), &mut self.values, &mut self.spare);
                for (point, &value) in self.values.iter().enumerate() {
                    add(index, point, component, value);
                }
            }
        }
    }
}

/// The multilinear tangents on one row of a lattice. Two of them are linear in `x - 1/2`.
struct Row {
    along: Vec3,
    across: [Vec3; 2],
    up: [Vec3; 2],
}

impl Row {
    #[inline]
    fn for_each(reference: &[Vec<f64>; 3], terms: &[Vec3; 8], mut visit: impl FnMut(Self)) {
        for z in reference[2].iter().map(|z| z - 0.5) {
            let (along, twist) = (terms[1] + z * terms[5], terms[3] + z * terms[7]);
            let across = [terms[2] + z * terms[6], twist];
            for y in reference[1].iter().map(|y| y - 0.5) {
                visit(Self {
                    along: along + y * twist,
                    across,
                    up: [terms[4] + y * terms[6], terms[5] + y * terms[7]],
                });
            }
        }
    }
}

/// Interpolates exactly at both ends, so that a formula sees the file's own boundary coordinates.
fn between(start: Vec3, end: Vec3, t: f64) -> Vec3 {
    if t <= 0.5 { start + t * (end - start) } else { end - (1.0 - t) * (end - start) }
}

/// The dual basis of `tangents`, and their determinant, taken as at least `floor`.
pub(crate) fn invert([a, b, c]: &[Vec3; 3], floor: f64) -> ([Vec3; 3], f64) {
    let normals = [b.cross(c), c.cross(a), a.cross(b)];
    let determinant = a.dot(&normals[0]).abs().max(floor);
    let inverse = 1.0 / determinant;
    (normals.map(|normal| normal * inverse), determinant)
}

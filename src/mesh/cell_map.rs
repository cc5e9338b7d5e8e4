//! The map from a forest cell's reference box into space, evaluated on lattices of points.

use std::array::from_fn;
use std::f64::consts::TAU;

use fearless_simd::{Level, Simd, dispatch, f64x8, prelude::*};
use nalgebra::Vector3;

use super::offsets::Offsets;
use super::{Cell, CellKind, Mesh, Point, StraightMaps};
use crate::basis::Rule;
use crate::basis::batch::{Batch, WIDTH};
use crate::basis::triple::{Triple, batch_of, vector_at};

/// A vector in the file's axes.
pub(crate) type Vec3 = Vector3<f64>;

/// In a nearly flat cell the Jacobian determinant counts as at least this share of its central value.
const FLATTEST: f64 = 1e-6;

/// A tensor-product lattice of reference points, first axis fastest, and its image in one cell.
#[derive(Clone)]
pub(crate) struct CellPoints<'a> {
    mesh: &'a Mesh,
    reference: [Vec<f64>; 3],
    /// The points in batches, measured from the middle of the cell.
    centred: Vec<[Batch; 3]>,
    weights: Vec<f64>,
    /// Set by [`Self::place`].
    pub positions: Vec<Point>,
    /// The volume that each point stands for, over the full turn if the mesh is axisymmetric. Set by
    /// [`Self::measure`] and [`Self::weigh`].
    pub volumes: Vec<f64>,
    duals: Vec<[[Batch; 3]; 3]>,
    uniform_duals: Option<[Vec3; 3]>,
    straight: StraightMaps<'a>,
    offsets: Offsets,
}

impl<'a> CellPoints<'a> {
    /// The lattice with these coordinates along each axis, and no weights.
    pub fn new(mesh: &'a Mesh, reference: [&[f64]; 3]) -> Self {
        let kept = |axis: usize| if axis < mesh.dimension() { reference[axis] } else { &[0.5] };
        let reference = [0, 1, 2].map(|axis| kept(axis).to_vec());
        Self {
            mesh,
            weights: vec![1.0; reference.iter().map(Vec::len).product()],
            positions: Vec::new(),
            volumes: Vec::new(),
            duals: Vec::new(),
            uniform_duals: None,
            straight: StraightMaps::new(mesh),
            offsets: Offsets::default(),
            reference,
            centred: Vec::new(),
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

    /// The gradient of each reference coordinate at `point`. Set by [`Self::measure`].
    #[inline]
    pub fn duals(&self, point: usize) -> [Vec3; 3] {
        let [a, b, c] = &self.duals[point / WIDTH];
        [vector_at(a, point), vector_at(b, point), vector_at(c, point)]
    }

    /// The same for each batch of points.
    pub fn batched_duals(&self) -> &[[[Batch; 3]; 3]] {
        &self.duals
    }

    /// The area that `point` stands for, and the outward normal, if the lattice lies on `side`.
    pub fn surface(&self, side: usize, point: usize) -> (f64, Vec3) {
        let dual = self.duals(point)[side / 2];
        let (length, outward) = (dual.norm(), if side % 2 == 1 { 1.0 } else { -1.0 });
        // A side that has collapsed to a line has no area and no normal.
        (self.volumes[point] * length, dual * (outward / length.max(f64::MIN_POSITIVE)))
    }

    /// Sets the positions of the points in `cell`.
    pub fn place(&mut self, cell: Cell) {
        let corners = self.straight.root_corners(cell);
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
        if let Some(curvature) = self.mesh.curvature(cell.root as usize) {
            let reference = &self.reference[..self.mesh.dimension()];
            let offsets = self.offsets.values(curvature, cell, reference);
            for (axis, offsets) in offsets.chunks_exact(self.positions.len()).enumerate() {
                self.positions.iter_mut().zip(offsets).for_each(|(at, offset)| at[axis] += offset);
            }
        }
    }

    /// Sets the duals and volumes of the points in `cell`.
    pub fn measure(&mut self, cell: Cell) {
        self.make_batches();
        let terms = self.straight.monomials(cell);
        if self.mesh.kind(cell.root as usize) <= CellKind::Affine {
            let (duals, determinant) = invert(&terms);
            // The children of one root have the same duals, which then need no rewriting.
            if self.uniform_duals.replace(duals) != Some(duals) {
                self.duals.fill(duals.map(|dual| from_fn(|axis| Batch([dual[axis]; WIDTH]))));
            }
            self.volumes.clear();
            self.volumes.extend(self.weights.iter().map(|weight| weight * determinant));
            return self.revolve(cell);
        }
        self.uniform_duals = None;
        let floor = self.least_determinant(cell);
        dispatch!(Level::new(), simd => self.measure_each(simd, cell, &terms, floor));
        self.revolve(cell);
    }

    #[inline(always)]
    fn measure_each<S: Simd>(&mut self, simd: S, cell: Cell, terms: &[Vec3; 8], floor: f64) {
        let (curvature, count) = (self.mesh.curvature(cell.root as usize), self.len());
        let reference = &self.reference[..self.mesh.dimension()];
        let bends =
            curvature.map_or(&[][..], |curvature| self.offsets.slopes(curvature, cell, reference));
        let size = f64x8::splat(simd, cell.size());
        self.volumes.resize(self.centred.len() * WIDTH, 0.0);
        for (batch, volumes) in self.volumes.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let mut columns = tangents(terms, Triple::load(simd, &self.centred[batch]));
            for (column, bends) in columns.iter_mut().zip(bends) {
                for (component, bends) in column.0.iter_mut().zip(bends.chunks_exact(count)) {
                    *component += batch_of(simd, bends, batch) * size;
                }
            }
            let [a, b, c] = columns;
            let [bc, ca, ab] = [b.cross(c), c.cross(a), a.cross(b)];
            let determinant = a.dot(bc).abs().max(floor);
            // Spare lanes lack the bends, and the straight map alone may be singular.
            let (weights, zero) = (batch_of(simd, &self.weights, batch), f64x8::splat(simd, 0.0));
            let inverse = weights.simd_gt(zero).select(f64x8::splat(simd, 1.0) / determinant, zero);
            self.duals[batch] =
                [(bc * inverse).store(), (ca * inverse).store(), (ab * inverse).store()];
            *volumes = (determinant * weights).into();
        }
        self.volumes.truncate(count);
    }

    /// Sets the volumes alone, which is quicker than [`Self::measure`].
    pub fn weigh(&mut self, cell: Cell) {
        let root = cell.root as usize;
        if self.mesh.kind(root) == CellKind::Curved || self.mesh.is_nearly_flat(root) {
            return self.measure(cell);
        }
        self.make_batches();
        let terms = self.straight.monomials(cell);
        dispatch!(Level::new(), simd => self.weigh_each(simd, &terms));
        self.revolve(cell);
    }

    #[inline(always)]
    fn weigh_each<S: Simd>(&mut self, simd: S, terms: &[Vec3; 8]) {
        self.volumes.resize(self.centred.len() * WIDTH, 0.0);
        for (batch, volumes) in self.volumes.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let [a, b, c] = tangents(terms, Triple::load(simd, &self.centred[batch]));
            *volumes = (a.dot(b.cross(c)) * batch_of(simd, &self.weights, batch)).into();
        }
        self.volumes.truncate(self.weights.len());
    }

    /// Not done sooner, since many lattices are only ever placed.
    fn make_batches(&mut self) {
        if !self.centred.is_empty() {
            return;
        }
        let [nx, ny, _] = self.reference.each_ref().map(Vec::len);
        let coordinate = |axis: usize, point: usize| {
            let along = &self.reference[axis];
            along[point / [1, nx, nx * ny][axis] % along.len()] - 0.5
        };
        let batch = |first| from_fn(|axis| Batch(from_fn(|lane| coordinate(axis, first + lane))));
        self.centred = (0..self.len()).step_by(WIDTH).map(batch).collect();
        self.duals = vec![Default::default(); self.centred.len()];
    }

    fn revolve(&mut self, cell: Cell) {
        if self.mesh.is_axisymmetric() {
            self.place(cell);
            for (volume, position) in self.volumes.iter_mut().zip(&self.positions) {
                *volume *= TAU * position[0].max(0.0);
            }
        }
    }

    fn least_determinant(&mut self, cell: Cell) -> f64 {
        if !self.mesh.is_nearly_flat(cell.root as usize) {
            return 0.0;
        }
        let root = self.straight.monomials(Cell { level: 0, anchor: [0; 3], ..cell });
        let central = root[1].cross(&root[2]).dot(&root[4]).abs();
        FLATTEST * central * cell.size().powi(self.mesh.dimension() as i32)
    }
}

/// The columns of the Jacobian of the multilinear map with these `terms`, at a batch of points.
#[inline(always)]
fn tangents<S: Simd>(terms: &[Vec3; 8], Triple([x, y, z]): Triple<S>) -> [Triple<S>; 3] {
    #[inline(always)]
    fn line<S: Simd>(middle: Vec3, slope: Vec3, t: f64x8<S>) -> Triple<S> {
        Triple::splat(t.simd, middle) + Triple::splat(t.simd, slope) * t
    }
    let twist = line(terms[3], terms[7], z);
    [
        line(terms[1], terms[5], z) + twist * y,
        line(terms[2], terms[6], z) + twist * x,
        line(terms[4], terms[6], y) + line(terms[5], terms[7], y) * x,
    ]
}

/// Interpolates exactly at both ends, so that a formula sees the file's own boundary coordinates.
fn between(start: Vec3, end: Vec3, t: f64) -> Vec3 {
    if t <= 0.5 { start + t * (end - start) } else { end - (1.0 - t) * (end - start) }
}

/// The duals and the determinant at the centre of the map with these monomial `terms`.
pub(crate) fn invert(&[_, a, b, _, c, ..]: &[Vec3; 8]) -> ([Vec3; 3], f64) {
    let normals = [b.cross(&c), c.cross(&a), a.cross(&b)];
    let determinant = a.dot(&normals[0]).abs();
    (normals.map(|normal| normal * determinant.recip()), determinant)
}

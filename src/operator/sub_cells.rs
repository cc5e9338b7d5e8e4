//! A form on the multilinear cells between a space's nodes, which algebraic multigrid assembles.

use nalgebra::{Matrix3, Matrix4, Vector4};
use rayon::prelude::*;

use super::factors::{Factory, Integrand};
use super::form::Form;
use super::whole_cells::WholeCell;
use crate::Result;
use crate::basis::batch::vectorized;
use crate::basis::{self, Quadrature, Rule};
use crate::device::host_zeros;
use crate::mesh::Face;
use crate::space::Space;

const SUB_CELLS_PER_TASK: usize = 1024;

/// The matrices of the p^d sub-cells of each leaf, first axis fastest.
///
/// At degree 1 they are the form's own. At a higher degree they are integrated at their corners,
/// and their sum is spectrally close to the form's matrix however stretched the cells are.
pub(crate) struct SubCells {
    /// For each sub-cell of a leaf, the leaf's node at each of its corners.
    pub nodes: Vec<usize>,
    /// The corners of a sub-cell.
    pub corners: usize,
    /// The lower triangle of each sub-cell's matrix, row by row.
    entries: Vec<f64>,
    /// What multigrid must know of each leaf.
    pub leaves: Vec<LeafTraits>,
}

/// The character of a form in one leaf.
#[derive(Clone, Copy, Default)]
pub(crate) struct LeafTraits {
    /// Whether there is a term in values, which gives constants some energy.
    pub is_held: bool,
    /// 1 in a cube of isotropic material. It grows with the square of the aspect ratio, and with
    /// shear and anisotropy.
    pub distortion: f32,
}

/// Integrates a form over the sub-cells of one leaf.
pub(super) trait Integrator: Sync {
    /// Sets the `entries` of a leaf's sub-cells from its weighted `matrices`.
    fn cell(&self, matrices: &[Matrix4<f64>], entries: &mut [f64]);

    /// Adds the term of `face` to the `entries` of its leaf, and returns whether it is not zero.
    fn face(&self, factory: &mut Factory, face: Face, entries: &mut [f64]) -> Result<bool>;
}

/// The entries in the lower triangle of a matrix with this many rows.
const fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

impl SubCells {
    /// The matrices of the symmetric part of `form` on `space`, whose cells use `quadrature`.
    pub fn new(space: &Space, form: &dyn Form, quadrature: Quadrature) -> Result<Self> {
        let (dimension, degree) = (space.mesh().dimension(), space.degree());
        // The coefficients at a node are taken from the quadrature point of the same index.
        let sampling = if (degree, quadrature) == (1, Quadrature::Lobatto) {
            quadrature
        } else {
            Quadrature::Gauss
        };
        let lattice = Lattice::new(dimension, degree, sampling.rule(degree));
        let integrand = Integrand::new(space, form, sampling);
        Self::integrate(&integrand, &lattice, lattice.nodes.clone(), lattice.corners())
    }

    /// The form's own matrices at any degree: each leaf is one sub-cell, with every node a corner.
    pub fn whole(space: &Space, form: &dyn Form, quadrature: Quadrature) -> Result<Self> {
        let cell = WholeCell::new(space.mesh().dimension(), space.degree(), quadrature);
        let (integrand, nodes) = (Integrand::new(space, form, quadrature), space.cell_nodes());
        Self::integrate(&integrand, &cell, (0..nodes).collect(), nodes)
    }

    fn integrate(
        integrand: &Integrand,
        integrator: &impl Integrator,
        nodes: Vec<usize>,
        corners: usize,
    ) -> Result<Self> {
        let Integrand { space, form, .. } = integrand;
        let dimension = space.mesh().dimension();
        let faces = space.forest().faces(|label| form.has_surface(label));

        let per_leaf = nodes.len() / corners * triangle(corners);
        let mut entries = host_zeros(space.forest().cell_count() * per_leaf);
        let mut leaves = vec![LeafTraits::default(); space.forest().cell_count()];
        let task = SUB_CELLS_PER_TASK.div_ceil(space.degree().pow(dimension as u32));
        let fill = |(index, (entries, leaves)): (usize, (&mut [f64], &mut [LeafTraits]))| {
            let mut factory = integrand.factory();
            let mut faces =
                &faces[faces.partition_point(|face| (face.cell as usize) < index * task)..];
            for (leaf, (entries, traits)) in
                (index * task..).zip(entries.chunks_mut(per_leaf).zip(leaves))
            {
                let matrices = factory.reference_matrices(leaf)?;
                traits.distortion = distortion(dimension, &matrices.iter().sum());
                traits.is_held = matrices.iter().any(|matrix| matrix[(0, 0)] != 0.0);
                integrator.cell(matrices, entries);
                while let [face, rest @ ..] = faces
                    && face.cell as usize == leaf
                {
                    traits.is_held |= integrator.face(&mut factory, *face, entries)?;
                    faces = rest;
                }
            }
            Ok(())
        };
        let tasks = entries.par_chunks_mut(task * per_leaf).zip(leaves.par_chunks_mut(task));
        tasks.enumerate().map(fill).find_first(Result::is_err).unwrap_or(Ok(()))?;
        Ok(Self { corners, nodes, entries, leaves })
    }

    /// The row of `corner` in the matrix of `sub_cell`, counted through all leaves.
    #[inline]
    pub fn row(&self, sub_cell: usize, corner: usize) -> impl Iterator<Item = f64> {
        let entries = &self.entries[sub_cell * triangle(self.corners)..];
        (0..self.corners).map(move |other| entries[triangle(corner.max(other)) + corner.min(other)])
    }

    /// Scales the matrices so that their traces are centred on 1, and returns the factor with the
    /// ratio of the largest trace to the least.
    pub fn normalise(&mut self) -> (f64, f64) {
        let len = triangle(self.corners);
        let trace =
            |entries: &[f64]| (1..=self.corners).map(|row| entries[triangle(row) - 1]).sum::<f64>();
        let traces = self.entries.par_chunks(len).with_min_len(SUB_CELLS_PER_TASK).map(trace);
        let ranges = traces.filter(|&trace| trace > 0.0).map(|trace| (trace, trace));
        let (least, largest) =
            ranges.reduce_with(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0));
        let scale = 1.0 / (least.sqrt() * largest.sqrt());
        let tasks = self.entries.par_chunks_mut(len * SUB_CELLS_PER_TASK);
        tasks.for_each(|entries| entries.iter_mut().for_each(|entry| *entry *= scale));
        (scale, largest / least)
    }

    /// Doubles one diagonal entry of `leaf`, as a spring from its first node to the ground would.
    pub fn pin(&mut self, leaf: usize) {
        self.entries[leaf * self.nodes.len() / self.corners * triangle(self.corners)] *= 2.0;
    }
}

/// What the sub-cells of all leaves have in common. A sub-cell has one point near each corner.
struct Lattice {
    dimension: usize,
    degree: usize,
    nodes: Vec<usize>,
    /// For each point of each sub-cell and each axis: its weight over that of its node's sample.
    weights: Vec<[f64; 3]>,
    /// For each sub-cell, what turns its own values and slopes into the leaf's.
    stretches: Vec<Vector4<f64>>,
    /// The value and the slopes of each corner's function at each point: `[point][corner]`.
    shapes: Vec<Vec<Vector4<f64>>>,
    /// For each point and each entry of the lower triangle of its coefficients, a sub-cell matrix.
    products: Vec<f64>,
}

impl Lattice {
    fn new(dimension: usize, degree: usize, samples: &Rule) -> Self {
        let (line, corners) = (basis::nodes(degree), 1 << dimension);
        let (mut nodes, mut weights, mut stretches) = (Vec::new(), Vec::new(), Vec::new());
        for sub_cell in 0..degree.pow(dimension as u32) {
            let start = [0, 1, 2].map(|axis| sub_cell / degree.pow(axis) % degree);
            let widths = start.map(|i| line[i + 1] - line[i]);
            stretches.push(Vector4::new(1.0, 1.0 / widths[0], 1.0 / widths[1], 1.0 / widths[2]));
            for corner in 0..corners {
                let index = [0, 1, 2].map(|axis| start[axis] + (corner >> axis & 1));
                nodes.push(index[0] + line.len() * (index[1] + line.len() * index[2]));
                let weight = |axis: usize| widths[axis] / 2.0 / samples.weights[index[axis]];
                weights
                    .push([0, 1, 2].map(|axis| if axis < dimension { weight(axis) } else { 1.0 }));
            }
        }
        let inset = if degree == 1 { samples.points[0] } else { 0.0 };
        let shape = |point: usize, corner: usize| {
            let factor = |component: usize, axis: usize| match axis + 1 == component {
                true => {
                    if corner >> axis & 1 == 1 {
                        1.0
                    } else {
                        -1.0
                    }
                }
                false => {
                    if (corner ^ point) >> axis & 1 == 1 {
                        inset
                    } else {
                        1.0 - inset
                    }
                }
            };
            Vector4::from_fn(|component, _| {
                (0..dimension).map(|axis| factor(component, axis)).product()
            })
        };
        let shapes: Vec<Vec<_>> = (0..corners)
            .map(|point| (0..corners).map(|corner| shape(point, corner)).collect())
            .collect();
        let mut products = Vec::new();
        for shapes in &shapes {
            for (a, b) in lower_triangle(dimension + 1) {
                let product = |(i, j): (usize, usize)| {
                    shapes[i][a] * shapes[j][b] + shapes[i][b] * shapes[j][a]
                };
                products.extend(
                    lower_triangle(corners)
                        .map(|pair| product(pair) / if a == b { 4.0 } else { 2.0 }),
                );
            }
        }
        Self { dimension, degree, nodes, weights, stretches, shapes, products }
    }

    fn corners(&self) -> usize {
        1 << self.dimension
    }

    /// Sets the `entries` of a leaf's sub-cells, `LEN` each, from its weighted `matrices`.
    #[inline(always)]
    fn integrate_cell<const D: usize, const LEN: usize>(
        &self,
        matrices: &[Matrix4<f64>],
        entries: &mut [f64],
    ) {
        for (sub_cell, entries) in entries.as_chunks_mut::<LEN>().0.iter_mut().enumerate() {
            let (mut sum, stretch) = ([0.0; LEN], &self.stretches[sub_cell]);
            let products = self.products.as_chunks::<LEN>().0.chunks_exact(triangle(D + 1));
            for (point, products) in (sub_cell << D..).zip(products) {
                let (matrix, weight) =
                    (&matrices[self.nodes[point]], self.weights[point].iter().product::<f64>());
                for a in 0..D + 1 {
                    for b in 0..a + 1 {
                        let coefficient = matrix[(a, b)] + matrix[(b, a)];
                        // Round-off in the geometry must not fill in the stencil of orthogonal cells.
                        if coefficient.abs() > 1e-9 * matrix[(a, a)].min(matrix[(b, b)]) {
                            let coefficient = coefficient * weight * stretch[a] * stretch[b];
                            for (sum, product) in sum.iter_mut().zip(&products[triangle(a) + b]) {
                                *sum += coefficient * product;
                            }
                        }
                    }
                }
            }
            *entries = sum;
        }
    }
}

impl Integrator for Lattice {
    fn cell(&self, matrices: &[Matrix4<f64>], entries: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || match self.dimension {
                1 => self.integrate_cell::<1, { triangle(2) }>(matrices, entries),
                2 => self.integrate_cell::<2, { triangle(4) }>(matrices, entries),
                _ => self.integrate_cell::<3, { triangle(8) }>(matrices, entries),
            },
        );
    }

    fn face(&self, factory: &mut Factory, face: Face, entries: &mut [f64]) -> Result<bool> {
        let (normal, end, n) =
            (usize::from(face.side / 2), usize::from(face.side % 2), self.degree + 1);
        let stride = n.pow(normal as u32);
        let mut samples = vec![0.0; n.pow(self.dimension as u32 - 1)];
        factory.face(face, &mut samples)?;
        for (point, &node) in self.nodes.iter().enumerate() {
            if node / stride % n != end * self.degree {
                continue;
            }
            let along = (0..3).filter(|&axis| axis != normal).map(|axis| self.weights[point][axis]);
            let weight =
                samples[node % stride + node / (stride * n) * stride] * along.product::<f64>();
            // On the face, a corner's function has the value that it and its opposite share inside.
            let shapes = &self.shapes[point % self.corners()];
            let value = |corner: usize| {
                if corner >> normal & 1 == end {
                    shapes[corner][0] + shapes[corner ^ 1 << normal][0]
                } else {
                    0.0
                }
            };
            let entries = &mut entries[point / self.corners() * triangle(self.corners())..];
            for (entry, (i, j)) in entries.iter_mut().zip(lower_triangle(self.corners())) {
                *entry += weight * value(i) * value(j);
            }
        }
        Ok(samples.iter().any(|&sample| sample != 0.0))
    }
}

/// The mean eigenvalue of the diffusion in `matrix`, over their harmonic mean.
fn distortion(dimension: usize, matrix: &Matrix4<f64>) -> f32 {
    let mean = (1..=dimension).map(|axis| matrix[(axis, axis)]).sum::<f64>() / dimension as f64;
    let entry = |a: usize, b: usize| {
        if a.max(b) < dimension { matrix[(a + 1, b + 1)] / mean } else { f64::from(a == b) }
    };
    let inverse = Matrix3::from_fn(entry).try_inverse().filter(|_| mean > 0.0);
    inverse.map_or(1.0, |inverse| (inverse.trace() - (3 - dimension) as f64) / dimension as f64)
        as f32
}

pub(super) fn lower_triangle(rows: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

//! Chooses each cell's kind of kernel, and computes the factors that the kernel reads.

use nalgebra::{Matrix3, Matrix4};

use super::form::{Coefficient, Form, Terms, point_matrix};
use super::kind::{Diffusion, Kind, Mass, symmetric_entry};
use crate::Result;
use crate::basis::Quadrature;
use crate::mesh::{Cell, CellKind, CellPoints, Face, Mesh, StraightMaps, Vec3, invert};
use crate::space::{Mask, Space};

/// `G` counts as diagonal if its other entries are below this share of the diagonal ones.
const ORTHOGONALITY: f64 = 1e-10;

/// A form on a space, ready to give the kind and the factors of any cell or face.
pub(crate) struct Integrand<'a> {
    /// The space of both the trial and the test functions.
    pub space: &'a Space,
    /// The coefficients.
    pub form: &'a dyn Form,
    /// Whether the kinds are for the CPU's kernels, which are bound by arithmetic more than a card's.
    pub on_host: bool,
    quadrature: Quadrature,
    materials: Vec<Material>,
}

/// What the cells of one label share.
struct Material {
    terms: Terms,
    is_isotropic: bool,
    /// Takes the file's axes to those of the mesh in which a constant diffusion is the identity.
    stretch: Matrix3<f64>,
}

impl Material {
    fn new(mesh: &Mesh, terms: Terms) -> Self {
        let axes = Matrix3::from_columns(&mesh.axes().map(Vec3::from));
        let along_mesh = match terms.diffusion {
            Coefficient::Constant(tensor) => along_mesh(mesh, &tensor),
            _ => Matrix3::identity(),
        };
        let isotropic = Matrix3::from_diagonal_element(along_mesh[(0, 0)]);
        let is_isotropic = (along_mesh - isotropic).amax() <= ORTHOGONALITY * along_mesh.amax();
        let stretch = along_mesh
            .cholesky()
            .and_then(|root| root.l().solve_lower_triangular(&axes.transpose()));
        Self {
            terms,
            is_isotropic,
            stretch: stretch.expect("a constant diffusion is positive definite"),
        }
    }
}

/// `tensor` in the axes of the mesh. Axes that point out of the mesh get its first entry.
pub(super) fn along_mesh(mesh: &Mesh, tensor: &Matrix3<f64>) -> Matrix3<f64> {
    let axes = Matrix3::from_columns(&mesh.axes().map(Vec3::from));
    let turned = axes.transpose() * tensor * axes;
    let outside = Matrix3::from_diagonal_element(turned[(0, 0)]);
    Matrix3::from_fn(
        |i, j| if i.max(j) < mesh.dimension() { turned[(i, j)] } else { outside[(i, j)] },
    )
}

impl<'a> Integrand<'a> {
    /// `form` on `space`, integrated by `quadrature`.
    pub fn new(space: &'a Space, form: &'a dyn Form, quadrature: Quadrature) -> Self {
        let mesh = space.mesh();
        let labels = 0..mesh.cell_labels().len();
        let materials = labels.map(|label| Material::new(mesh, form.terms(label))).collect();
        Self { space, form, on_host: false, quadrature, materials }
    }

    /// The cheapest kernel that is exact for `leaf`.
    pub fn cell_kind(&self, leaf: usize) -> Kind {
        let (mesh, cell) = (self.space.mesh(), self.space.forest().cell(leaf));
        let root = cell.root as usize;
        let Material { terms, is_isotropic, .. } = &self.materials[mesh.cell_label(root)];
        // The radius and the guard against flat corners vary from point to point, as curvature does.
        let is_plain = !mesh.is_axisymmetric() && !mesh.is_nearly_flat(root);
        let is_small = mesh.dimension() == 3
            && self.space.degree() == 1
            && self.quadrature != Quadrature::Over;
        let shape = match mesh.kind(root) {
            // Storing the factors of 8 points is twice as fast there, for twice the memory.
            CellKind::Multilinear if is_small && self.on_host => CellKind::Curved,
            shape if is_plain => shape,
            _ => CellKind::Curved,
        };
        let is_simplex =
            self.on_host && is_plain && cell.level == 0 && mesh.is_of_straight_simplex(root);
        let diffusion = match (&terms.diffusion, shape) {
            _ if terms.is_general => Diffusion::General,
            (Coefficient::Absent, _) => Diffusion::Absent,
            (Coefficient::Constant(_), _) if is_simplex => Diffusion::Simplex,
            (Coefficient::Varying, _) | (_, CellKind::Curved) => Diffusion::Stored,
            (_, CellKind::Multilinear) => Diffusion::Multilinear,
            (_, CellKind::Orthogonal) if *is_isotropic => Diffusion::Orthogonal,
            (Coefficient::Constant(tensor), _) => {
                let g = affine_metric(&StraightMaps::new(mesh).monomials(cell), tensor).0;
                let is_small = |a, b| g[(a, b)].abs() <= ORTHOGONALITY * g[(a, a)].min(g[(b, b)]);
                let is_diagonal = (0..mesh.dimension()).all(|a| (0..a).all(|b| is_small(a, b)));
                if is_diagonal { Diffusion::Orthogonal } else { Diffusion::Affine }
            }
        };
        let mass = match (terms.mass, shape) {
            _ if terms.is_general => Mass::Absent,
            (Coefficient::Absent, _) => Mass::Absent,
            (Coefficient::Varying, _) | (_, CellKind::Curved) => Mass::Stored,
            (_, CellKind::Multilinear) => Mass::Multilinear,
            _ => Mass::Affine,
        };
        let (dimension, degree) = (mesh.dimension(), self.space.degree());
        let hanging = self.space.mask(leaf).hangs();
        Kind { dimension, degree, quadrature: self.quadrature, diffusion, mass, hanging }
    }

    /// The kernel for the surface term of `face`.
    ///
    /// The end of a line is taken as the whole line with Lobatto points, of which only the one at that
    /// end has weight. So no kernel is needed for dimension 0.
    pub fn face_kind(&self, face: Face) -> Kind {
        let (dimension, quadrature) = match self.space.mesh().dimension() {
            1 => (1, Quadrature::Lobatto),
            dimension => (dimension - 1, self.quadrature),
        };
        let (degree, hanging) = (self.space.degree(), self.face_mask(face).hangs());
        Kind {
            dimension,
            degree,
            quadrature,
            diffusion: Diffusion::Absent,
            mass: Mass::Stored,
            hanging,
        }
    }

    /// The mask that goes with [`Self::face_kind`].
    pub fn face_mask(&self, face: Face) -> Mask {
        self.space.mask(face.cell as usize).of_side(face.side.into())
    }

    /// Scratch memory for one thread.
    pub fn factory(&self) -> Factory<'_> {
        let (mesh, rule) = (self.space.mesh(), self.quadrature.rule(self.space.degree()));
        let points = CellPoints::quadrature(mesh, rule, None);
        let sides =
            (0..2 * mesh.dimension()).map(|side| CellPoints::quadrature(mesh, rule, Some(side)));
        let (straight, sides) = (StraightMaps::new(mesh), sides.collect());
        Factory { integrand: self, straight, points, sides, matrices: Vec::new() }
    }
}

/// Computes factors, one cell or face at a time.
pub(crate) struct Factory<'a> {
    integrand: &'a Integrand<'a>,
    straight: StraightMaps<'a>,
    points: CellPoints<'a>,
    sides: Vec<CellPoints<'a>>,
    matrices: Vec<Matrix4<f64>>,
}

impl Factory<'_> {
    /// Sets the factors of `leaf`, which is of `kind`.
    pub fn cell(&mut self, leaf: usize, kind: Kind, factors: &mut [f64]) -> Result<()> {
        self.straight_cell(self.integrand.space.forest().cell(leaf), kind, factors);
        if !kind.has_stored_term() {
            return Ok(());
        }
        let (d, count) = (kind.dimension, kind.points());
        let (rest, mass) = factors.split_at_mut(kind.mass_offset());
        let diffusion = &mut rest[kind.diffusion_offset()..];
        for (point, matrix) in self.reference_matrices(leaf)?.iter().enumerate() {
            if kind.diffusion == Diffusion::Stored {
                for (entry, (row, column)) in upper_triangle(d).enumerate() {
                    diffusion[entry * count + point] = matrix[(row + 1, column + 1)];
                }
            } else if kind.diffusion == Diffusion::General {
                for entry in 0..(d + 1) * (d + 1) {
                    diffusion[entry * count + point] = matrix[(entry / (d + 1), entry % (d + 1))];
                }
            }
            if kind.mass == Mass::Stored {
                mass[point] = matrix[(0, 0)];
            }
        }
        Ok(())
    }

    /// Sets those factors of `cell`, which need not be a leaf, that are not stored for each point.
    pub fn straight_cell(&mut self, cell: Cell, kind: Kind, factors: &mut [f64]) {
        let (mesh, d) = (self.integrand.space.mesh(), kind.dimension);
        let material = &self.integrand.materials[mesh.cell_label(cell.root as usize)];
        let (shape, rest) = factors.split_at_mut(kind.diffusion_offset());
        let (diffusion, mass) = rest.split_at_mut(kind.mass_offset() - kind.diffusion_offset());
        let ((tensor, density), mut terms) =
            (constants(&material.terms), self.straight.monomials(cell));

        if !shape.is_empty() {
            let (size, volume) = unit_shape(mesh, &terms, &material.stretch, shape);
            if kind.diffusion == Diffusion::Multilinear {
                diffusion[0] = volume / (size * size);
            }
            if kind.mass == Mass::Multilinear {
                mass[0] = volume * density;
            }
        }
        if kind.diffusion == Diffusion::Simplex {
            let corners = self.straight.root_corners(cell);
            (0..d).for_each(|axis| terms[1 << axis] = corners[1 << axis] - corners[0]);
        }
        let is_affine = matches!(
            kind.diffusion,
            Diffusion::Orthogonal | Diffusion::Affine | Diffusion::Simplex
        );
        if is_affine || kind.mass == Mass::Affine {
            let (metric, volume) = affine_metric(&terms, &tensor);
            for (row, column) in upper_triangle(d).take(if is_affine { diffusion.len() } else { 0 })
            {
                diffusion[symmetric_entry(d, row, column)] = metric[(row, column)];
            }
            if kind.mass == Mass::Affine {
                mass[0] = volume * density;
            }
        }
    }

    /// At each quadrature point of `leaf`, the weighted matrix on `(u, reference gradient)`.
    pub fn reference_matrices(&mut self, leaf: usize) -> Result<&[Matrix4<f64>]> {
        let Integrand { space, form, materials, .. } = self.integrand;
        let (cell, label) = (space.forest().cell(leaf), space.forest().label(leaf));
        let terms = &materials[label].terms;
        let (tensor, density) = constants(terms);
        self.points.measure(cell);
        self.matrices.clear();
        self.matrices.resize(self.points.len(), point_matrix(density, &tensor));
        if terms.is_general
            || terms.diffusion == Coefficient::Varying
            || terms.mass == Coefficient::Varying
        {
            self.points.place(cell);
            form.evaluate(leaf, label, &self.points, &mut self.matrices)?;
        }
        for (point, matrix) in self.matrices.iter_mut().enumerate() {
            let duals = Matrix3::from_columns(&self.points.duals(point));
            let volume = self.points.volumes[point];
            *matrix = if terms.is_general {
                let to_space = point_matrix(1.0, &duals);
                (to_space.transpose() * volume) * (*matrix * to_space)
            } else {
                let flux = matrix.fixed_view::<3, 3>(1, 1) * duals * volume;
                point_matrix(matrix[(0, 0)] * volume, &(duals.transpose() * flux))
            };
        }
        Ok(&self.matrices)
    }

    /// Sets the factors of the surface term of `face`.
    pub fn face(&mut self, face: Face, factors: &mut [f64]) -> Result<()> {
        let Integrand { space, form, .. } = self.integrand;
        let (side, label) = (usize::from(face.side), face.label as usize);
        let (points, cell) = (&mut self.sides[side], space.forest().cell(face.cell as usize));
        points.measure(cell);
        points.place(cell);
        factors.fill(0.0);
        // Only the end of a line has fewer points than factors.
        let first = side % 2 * (factors.len() - points.len());
        let factors = &mut factors[first..][..points.len()];
        form.evaluate_surface(label, &points.positions, factors)?;
        let share = space.mesh().face_labels()[label].share();
        for (point, factor) in factors.iter_mut().enumerate() {
            *factor *= share * points.surface(side, point).0;
        }
        Ok(())
    }
}

/// The diffusion and mass coefficients where they are constant, and zero where not.
fn constants(terms: &Terms) -> (Matrix3<f64>, f64) {
    fn or_zero<T: Default + Copy>(coefficient: &Coefficient<T>) -> T {
        if let Coefficient::Constant(value) = coefficient { *value } else { T::default() }
    }
    (or_zero(&terms.diffusion), or_zero(&terms.mass))
}

/// The entries of a symmetric matrix, in the order of [`symmetric_entry`].
fn upper_triangle(dimension: usize) -> impl Iterator<Item = (usize, usize)> {
    let entries = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];
    entries.into_iter().filter(move |&(_, column)| column < dimension)
}

/// `G` and the volume of a cell with parallel sides and these monomial `terms`.
fn affine_metric(terms: &[Vec3; 8], tensor: &Matrix3<f64>) -> (Matrix3<f64>, f64) {
    let (duals, volume) = invert(terms);
    let duals = Matrix3::from_columns(&duals);
    (duals.transpose() * volume * (tensor * duals), volume)
}

/// Sets the stretched and scaled `shape` of a multilinear cell. Returns the stretched size that was
/// divided out, and the cell's volume per unit of the shape's.
fn unit_shape(
    mesh: &Mesh,
    terms: &[Vec3; 8],
    stretch: &Matrix3<f64>,
    shape: &mut [f64],
) -> (f64, f64) {
    let d = mesh.dimension();
    let terms = terms.map(|term| stretch * term);
    let size = (0..d).map(|axis| terms[1 << axis].amax()).fold(0.0, f64::max);
    let shrink = size.recip();
    for (factors, term) in shape.chunks_exact_mut(d).zip(&terms[1..]) {
        factors.iter_mut().zip(term).for_each(|(factor, component)| *factor = component * shrink);
    }
    let axes = mesh.axes().map(Vec3::from);
    (size, (0..d).map(|axis| size / stretch.row(axis).transpose().dot(&axes[axis])).product())
}

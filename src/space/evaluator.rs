//! Evaluates and integrates functions of a space on the host, one cell at a time.

use fearless_simd::{Level, Simd, dispatch};

use super::Space;
use crate::basis::batch::{Batch, WIDTH};
use crate::basis::triple::{Triple, batch_of, vector_at};
use crate::basis::{self, Rule, Table, contract};
use crate::mesh::{CellPoints, Vec3};

/// A function of a space, seen on a lattice of points in one leaf after another.
pub(crate) struct Evaluator<'a> {
    space: &'a Space,
    /// The lattice. Gradients need it measured in the same leaf.
    pub points: CellPoints<'a>,
    /// The values, slopes and transposed values of the shape functions along each axis.
    tables: Vec<[Table; 3]>,
    /// The function at the leaf's nodes. Set by [`Self::gather`].
    pub nodal: Vec<f64>,
    /// Set by [`Self::interpolate`] and [`Self::differentiate`], and the input of [`Self::integrate`].
    pub values: Vec<f64>,
    /// Of each batch of points. Set by [`Self::differentiate`].
    pub gradients: Vec<[Batch; 3]>,
    /// Along each reference axis. Zero along those that the mesh lacks.
    slopes: [Vec<f64>; 3],
    spare: Vec<f64>,
}

impl<'a> Evaluator<'a> {
    /// An evaluator on any lattice.
    pub fn new(space: &'a Space, points: CellPoints<'a>) -> Self {
        let nodes = basis::nodes(space.degree());
        let along = |points: &Vec<f64>| {
            let values = Table::values(nodes, points);
            let transposed = values.transposed();
            [values, Table::slopes(nodes, points), transposed]
        };
        let tables = points.reference().iter().map(along).collect();
        let slopes = [0; 3].map(|_| vec![0.0; points.len()]);
        let gradients = vec![Default::default(); points.len().div_ceil(WIDTH)];
        let (nodal, values, spare) = Default::default();
        Self { space, points, tables, nodal, values, gradients, slopes, spare }
    }

    /// An evaluator on the quadrature points of cells.
    pub fn in_cells(space: &'a Space, rule: &Rule) -> Self {
        Self::new(space, CellPoints::quadrature(space.mesh(), rule, None))
    }

    /// An evaluator on the quadrature points of each side of cells.
    pub fn on_sides(space: &'a Space, rule: &Rule) -> Vec<Self> {
        let on_side =
            |side| Self::new(space, CellPoints::quadrature(space.mesh(), rule, Some(side)));
        (0..2 * space.mesh().dimension()).map(on_side).collect()
    }

    /// Reads the part of `vector` that lives on `leaf`.
    pub fn gather(&mut self, leaf: usize, vector: &[f64]) {
        self.nodal.clear();
        self.nodal.extend(self.space.cell_dofs(leaf).map(|dof| vector[dof as usize]));
        self.space.constraints().resolve(self.space.mask(leaf), &mut self.nodal, |value| value);
    }

    /// Evaluates the gathered function at the points.
    pub fn interpolate(&mut self) {
        self.values.clone_from(&self.nodal);
        contract(self.tables.iter().map(|tables| &tables[0]), &mut self.values, &mut self.spare);
    }

    /// Evaluates it and its gradient at the points.
    pub fn differentiate(&mut self) {
        self.values.clone_from(&self.nodal);
        // The slope along an axis branches off from the values when their sweeps reach that axis.
        for (axis, [values, slopes, _]) in self.tables.iter().enumerate().rev() {
            slopes.sweep(&self.values, &mut self.slopes[axis]);
            for lattice in
                self.slopes[axis + 1..self.tables.len()].iter_mut().chain([&mut self.values])
            {
                values.sweep(lattice, &mut self.spare);
                std::mem::swap(lattice, &mut self.spare);
            }
        }
        dispatch!(Level::new(), simd => self.turn_slopes_to_gradients(simd));
    }

    #[inline(always)]
    fn turn_slopes_to_gradients<S: Simd>(&mut self, simd: S) {
        let [dx, dy, dz] = &self.slopes;
        for (batch, [x, y, z]) in self.points.batched_duals().iter().enumerate() {
            let gradient = Triple::load(simd, x) * batch_of(simd, dx, batch)
                + Triple::load(simd, y) * batch_of(simd, dy, batch)
                + Triple::load(simd, z) * batch_of(simd, dz, batch);
            self.gradients[batch] = gradient.store();
        }
    }

    /// The gradient at `point`. Set by [`Self::differentiate`].
    #[inline]
    pub fn gradient(&self, point: usize) -> Vec3 {
        vector_at(&self.gradients[point / WIDTH], point)
    }

    /// Like [`Self::differentiate`], for points that may lie on the edge of `leaf`. In a nearly flat
    /// cell the gradient has no meaning there, and is taken from a little further in.
    pub fn differentiate_to_the_edge(&mut self, leaf: usize) {
        const MARGIN: f64 = 1e-3;
        let cell = self.space.forest().cell(leaf);
        self.differentiate();
        if self.space.mesh().is_nearly_flat(cell.root as usize) {
            let mut inside =
                Self::new(self.space, self.points.inset((MARGIN / cell.size()).min(0.25)));
            inside.points.measure(cell);
            inside.nodal.clone_from(&self.nodal);
            inside.differentiate();
            self.gradients = inside.gradients;
        }
    }

    /// Sums `self.values` times each shape function of `leaf` over the points, and yields each sum
    /// with its unknown. The values must hold their weights already.
    pub fn integrate(&mut self, leaf: usize) -> impl Iterator<Item = (u32, f64)> {
        contract(self.tables.iter().map(|tables| &tables[2]), &mut self.values, &mut self.spare);
        self.space.constraints().distribute(self.space.mask(leaf), &mut self.values, |value| value);
        self.space.cell_dofs(leaf).zip(self.values.iter().copied())
    }
}

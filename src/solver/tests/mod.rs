//! Tests on Q1 matrices of a lattice, which need no mesh.

mod cg;
mod multigrid;

use super::SparseMatrix;
use super::noise::fill_with_noise;
use crate::device::{Backend, Vector};

/// A box of unit cubes with a diagonal conductivity in each.
struct Lattice {
    cells: [usize; 3],
    conductivity: Box<dyn Fn([usize; 3]) -> [f64; 3] + Sync>,
    reaction: f64,
    /// Whether the nodes of the face x = 0 are held.
    held: bool,
}

impl Lattice {
    fn cube(cells: usize) -> Self {
        Self { cells: [cells; 3], conductivity: Box::new(|_| [1.0; 3]), reaction: 0.0, held: true }
    }

    fn with(self, conductivity: impl Fn([usize; 3]) -> [f64; 3] + Sync + 'static) -> Self {
        Self { conductivity: Box::new(conductivity), ..self }
    }

    fn matrix(&self) -> SparseMatrix {
        let [nx, ny, nz] = self.cells.map(|cells| cells + 1);
        let corner = |index: usize| [0, 1, 2].map(|axis| (index >> axis) & 1);
        SparseMatrix::from_rows(nx * ny * nz, nx * ny * nz, |i, row| {
            let node = [i % nx, i / nx % ny, i / (nx * ny)];
            for (own, other) in (0..64).map(|pair| (corner(pair / 8), corner(pair % 8))) {
                let cell = [0, 1, 2].map(|axis| node[axis].wrapping_sub(own[axis]));
                if (0..3).any(|axis| cell[axis] >= self.cells[axis]) {
                    continue;
                }
                let [x, y, z] = [0, 1, 2].map(|axis| cell[axis] + other[axis]);
                if self.held && (node[0] == 0 || x == 0) {
                    continue;
                }
                let mass = [0, 1, 2]
                    .map(|axis| if own[axis] == other[axis] { 1.0 / 3.0 } else { 1.0 / 6.0 });
                let stiffness =
                    [0, 1, 2].map(|axis| if own[axis] == other[axis] { 1.0 } else { -1.0 });
                let conductivity = (self.conductivity)(cell);
                let diffusion: f64 =
                    (0..3).map(|axis| conductivity[axis] * stiffness[axis] / mass[axis]).sum();
                row.add(
                    (x + nx * (y + ny * z)) as u32,
                    (diffusion + self.reaction) * mass.iter().product::<f64>(),
                );
            }
        })
    }
}

/// A right-hand side with every frequency in it, which is zero where `matrix` is.
fn load<B: Backend>(backend: &B, matrix: &SparseMatrix, scale: f64) -> Vector<f64, B> {
    let mut load = Vector::<f64, B>::zeros(backend, "load", [matrix.height()]).unwrap();
    fill_with_noise(&mut load).unwrap();
    let entries = load.to_vec().unwrap().into_iter().zip(matrix.diagonal());
    let values =
        entries.map(|(noise, diagonal)| if diagonal == 0.0 { 0.0 } else { scale * (0.5 + noise) });
    Vector::from_vec(backend, "load", [matrix.height()], values.collect()).unwrap()
}

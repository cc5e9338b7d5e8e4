//! Meshes, forests and forms that between them reach every kernel.

use std::collections::HashMap;

use fastrand::Rng;
use nalgebra::{Matrix3, Matrix4};

use crate::Result;
use crate::mesh::{
    CellKind, CellPoints, ElementType, Forest, Mesh, Point, ReadOptions, Shape, Vec3,
};
use crate::operator::{Coefficient, Form, Terms, point_matrix};

pub const CELL_KINDS: [CellKind; 4] =
    [CellKind::Orthogonal, CellKind::Affine, CellKind::Multilinear, CellKind::Curved];

/// A block of cells of `kind`, where cell `k` lists its nodes under symmetry `turn(k)` of the 48.
pub fn mesh(cells: &[usize], kind: CellKind, mut turn: impl FnMut(usize) -> usize) -> Mesh {
    let dimension = cells.len();
    let order = if kind == CellKind::Curved { 2 } else { 1 };
    let element = ElementType::complete(Shape::tensor(dimension), order).unwrap();
    let map = |[x, y, z]: Point| {
        let image = match kind {
            CellKind::Orthogonal => [0.8 * x, 1.3 * y, 0.6 * z],
            CellKind::Affine => {
                [x + 0.3 * y - 0.1 * z, 0.2 * x + y + 0.25 * z, 0.15 * x - 0.2 * y + z]
            }
            CellKind::Multilinear => {
                [x + 0.07 * y * (z + x), y + 0.05 * x * (z + y), z + 0.04 * x * y * (1.0 + z)]
            }
            CellKind::Curved => {
                [x + 0.05 * (x * x + y * y), y + 0.06 * (x * x - z * y), z + 0.05 * y * y]
            }
        };
        std::array::from_fn(|axis| if axis < dimension { image[axis] } else { 0.0 })
    };
    let (mut builder, mut known) = (Mesh::builder("sample"), HashMap::new());
    for cell in 0..cells.iter().product() {
        let turn = turn(cell);
        let mut axes: Vec<usize> = (0..dimension).collect();
        axes.rotate_left(turn / 8 % dimension);
        if turn >= 24 {
            axes.reverse();
        }
        let node = |reference: Point| {
            let mut place = [0; 3];
            for axis in 0..dimension {
                let own = (reference[axes[axis]] * order as f64).round() as usize;
                let first = cell / cells[..axis].iter().product::<usize>() % cells[axis] * order;
                place[axis] = first + if turn >> axis & 1 == 1 { order - own } else { own };
            }
            *known
                .entry(place)
                .or_insert_with(|| builder.node(map(place.map(|k| k as f64 / order as f64))))
        };
        let nodes: Vec<usize> = element.reference_nodes().into_iter().map(node).collect();
        builder.element(element, &nodes, &[]);
    }
    builder.build(&ReadOptions::default()).unwrap()
}

/// Two straight triangles or tetrahedra that share a side. They are listed opposite ways round.
pub fn simplices(shape: Shape) -> Mesh {
    let points =
        [[0.1, 0.0, 0.1], [1.0, 0.2, 0.0], [0.3, 0.9, 0.2], [1.2, 1.1, 0.3], [0.6, 0.5, 1.0]];
    let (mut builder, is_solid) = (Mesh::builder("sample"), shape.dimension() == 3);
    let nodes = points.map(|[x, y, z]| builder.node([x, y, if is_solid { z } else { 0.0 }]));
    for apex in [0, 3] {
        let vertices = [apex, 1, 2, 4].map(|vertex| nodes[vertex]);
        builder.element(ElementType::linear(shape), &vertices[..=shape.dimension()], &[]);
    }
    builder.build(&ReadOptions::default()).unwrap()
}

/// `forest` after `rounds` of splitting each leaf with probability `chance`.
pub fn refined_at_random(forest: Forest, rounds: usize, chance: f64, random: &mut Rng) -> Forest {
    (0..rounds).fold(forest, |forest, _| {
        let certain = random.usize(..forest.cell_count());
        let marks: Vec<bool> =
            (0..forest.cell_count()).map(|leaf| leaf == certain || random.f64() < chance).collect();
        forest.refined(|leaf| marks[leaf]).unwrap()
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SampleForm {
    Laplace,
    Mass,
    /// Constant and anisotropic, with a mass term and Robin faces.
    Helmholtz,
    VaryingMass,
    /// Both terms vary.
    Varying,
    /// Every entry of the point matrix, with no symmetry.
    General,
}

impl SampleForm {
    pub const ALL: [Self; 6] = [
        Self::Laplace,
        Self::Mass,
        Self::Helmholtz,
        Self::VaryingMass,
        Self::Varying,
        Self::General,
    ];

    pub fn at(&self, position: Vec3) -> Matrix4<f64> {
        let tensor = Matrix3::new(3.0, 0.5, -0.4, 0.5, 2.0, 0.3, -0.4, 0.3, 1.5);
        let wave = 2.0 + position.sum().sin();
        match self {
            Self::Laplace => point_matrix(0.0, &Matrix3::from_diagonal_element(1.7)),
            Self::Mass => point_matrix(0.6, &Matrix3::zeros()),
            Self::Helmholtz => point_matrix(4.0, &tensor),
            Self::VaryingMass => point_matrix(wave, &Matrix3::identity()),
            Self::Varying => point_matrix(wave, &(tensor * wave)),
            Self::General => Matrix4::from_fn(|i, j| (wave + (4 * i + j) as f64).cos()),
        }
    }

    /// The coefficient on Robin faces.
    pub fn transfer(position: Vec3) -> f64 {
        3.0 + position.sum().cos()
    }
}

impl Form for SampleForm {
    fn terms(&self, _: usize) -> Terms {
        let matrix = self.at(Vec3::zeros());
        let diffusion = match self {
            Self::Mass => Coefficient::Absent,
            Self::Varying | Self::General => Coefficient::Varying,
            _ => Coefficient::Constant(matrix.fixed_view::<3, 3>(1, 1).into()),
        };
        let mass = match self {
            Self::Laplace => Coefficient::Absent,
            Self::Mass | Self::Helmholtz => Coefficient::Constant(matrix[(0, 0)]),
            _ => Coefficient::Varying,
        };
        Terms { diffusion, mass, is_general: *self == Self::General }
    }

    fn evaluate(
        &self,
        _: usize,
        _: usize,
        points: &CellPoints,
        matrices: &mut [Matrix4<f64>],
    ) -> Result<()> {
        matrices
            .iter_mut()
            .zip(&points.positions)
            .for_each(|(matrix, &at)| *matrix = self.at(at.into()));
        Ok(())
    }

    fn has_surface(&self, _: usize) -> bool {
        *self == Self::Helmholtz
    }

    fn evaluate_surface(&self, _: usize, positions: &[Point], values: &mut [f64]) -> Result<()> {
        values
            .iter_mut()
            .zip(positions)
            .for_each(|(value, &at)| *value = Self::transfer(at.into()));
        Ok(())
    }
}

//! A dense matrix for any form, assembled the plain way.
//!
//! It takes from the product only the positions of points in cells and of unknowns. Shape functions,
//! Jacobians, continuity and hanging-node constraints are all worked out here, from positions alone.

use nalgebra::{DMatrix, DVector, Matrix3, Matrix4};

use super::samples::SampleForm;
use crate::basis::{self, Quadrature, Rule};
use crate::mesh::{CellPoints, Vec3};
use crate::operator::Form;
use crate::space::Space;

/// The sample meshes' maps are polynomials of at most this degree.
const MAP_DEGREE: usize = 3;

/// The value, and the slope along each axis, of each tensor Lagrange polynomial of `degree` at `at`.
fn shapes(dimension: usize, degree: usize, at: Vec3) -> DMatrix<f64> {
    let nodes = basis::nodes(degree);
    let others = |own: usize| (0..=degree).filter(move |&k| k != own);
    let ratio = |own: usize, k: usize, x: f64| (x - nodes[k]) / (nodes[own] - nodes[k]);
    let value = |own, x| others(own).map(|k| ratio(own, k, x)).product::<f64>();
    let slope = |own: usize, x| {
        let term = |m: usize| {
            others(own).filter(|&k| k != m).map(|k| ratio(own, k, x)).product::<f64>()
                / (nodes[own] - nodes[m])
        };
        others(own).map(term).sum::<f64>()
    };
    let along = |axis: usize| {
        (0..=degree).map(|own| [value(own, at[axis]), slope(own, at[axis])]).collect()
    };
    let factors: Vec<Vec<[f64; 2]>> = (0..dimension).map(along).collect();
    DMatrix::from_fn(4, (degree + 1).pow(dimension as u32), |row, node| {
        let factor = |axis: usize| {
            factors[axis][node / (degree + 1).pow(axis as u32) % (degree + 1)]
                [usize::from(row == axis + 1)]
        };
        if row > dimension { 0.0 } else { (0..dimension).map(factor).product() }
    })
}

/// The positions of the nodes of `degree` in `leaf`.
fn nodes(space: &Space, leaf: usize, degree: usize) -> Vec<Vec3> {
    let mut points = CellPoints::new(space.mesh(), [basis::nodes(degree); 3]);
    points.place(space.forest().cell(leaf));
    points.positions.into_iter().map(Vec3::from).collect()
}

/// The position of each unknown.
pub fn dof_positions(space: &Space) -> Vec<Vec3> {
    let mut positions = vec![Vec3::repeat(f64::NAN); space.dofs()];
    for leaf in 0..space.forest().cell_count() {
        let nodes = nodes(space, leaf, space.degree());
        space.owned_dofs(leaf).for_each(|(node, dof)| positions[dof as usize] = nodes[node]);
    }
    positions
}

struct CellMap {
    dimension: usize,
    nodes: Vec<Vec3>,
}

impl CellMap {
    fn new(space: &Space, leaf: usize) -> Self {
        Self { dimension: space.mesh().dimension(), nodes: nodes(space, leaf, MAP_DEGREE) }
    }

    fn at(&self, reference: Vec3) -> (Vec3, Matrix3<f64>) {
        let shapes = shapes(self.dimension, MAP_DEGREE, reference);
        let sum = |row: usize| {
            self.nodes
                .iter()
                .zip(&shapes.row(row))
                .map(|(node, weight)| node * *weight)
                .sum::<Vec3>()
        };
        let column =
            |axis: usize| if axis < self.dimension { sum(axis + 1) } else { Vec3::ith(axis, 1.0) };
        (sum(0), Matrix3::from_columns(&[0, 1, 2].map(column)))
    }

    /// The reference coordinates of `point`, if the cell holds it.
    fn find(&self, point: Vec3) -> Option<Vec3> {
        let (first, last) = (self.nodes[0], self.nodes[self.nodes.len() - 1]);
        if (point - (first + last) / 2.0).norm() > (last - first).norm() {
            return None;
        }
        let mut reference = Vec3::repeat(0.5);
        for _ in 0..8 {
            let (position, jacobian) = self.at(reference);
            reference = (reference + jacobian.try_inverse()? * (point - position))
                .map(|x| x.clamp(0.0, 1.0));
        }
        ((self.at(reference).0 - point).norm() < 1e-10).then_some(reference)
    }
}

/// The value at `point` of a cell of `level`, as weights of unknowns: a coarser cell dictates it if
/// there is one, and otherwise an unknown stands there.
fn continuity(
    space: &Space,
    maps: &[CellMap],
    dofs: &[Vec3],
    point: Vec3,
    level: usize,
) -> Vec<(usize, f64)> {
    let mut coarser = (0..maps.len()).filter(|&leaf| space.forest().level(leaf) < level);
    let Some((leaf, reference)) = coarser.find_map(|leaf| Some((leaf, maps[leaf].find(point)?)))
    else {
        return vec![(
            dofs.iter().position(|dof| (dof - point).norm() < 1e-10).expect("an unknown"),
            1.0,
        )];
    };
    let weights = shapes(space.mesh().dimension(), space.degree(), reference);
    let mut terms = Vec::new();
    for (node, &weight) in nodes(space, leaf, space.degree()).into_iter().zip(&weights.row(0)) {
        if weight.abs() > 1e-13 {
            let inner = continuity(space, maps, dofs, node, space.forest().level(leaf));
            terms.extend(inner.into_iter().map(|(dof, inner)| (dof, weight * inner)));
        }
    }
    terms
}

/// The points and weights of `rule` in the cell, or on one side of it.
fn lattice(dimension: usize, rule: &Rule, side: Option<usize>) -> Vec<(Vec3, f64)> {
    (0..dimension).fold(vec![(Vec3::zeros(), 1.0)], |points, axis| {
        let along: Vec<(f64, f64)> = match side {
            Some(side) if side / 2 == axis => vec![((side % 2) as f64, 1.0)],
            _ => rule.points.iter().copied().zip(rule.weights.iter().copied()).collect(),
        };
        along
            .iter()
            .flat_map(|&(x, w)| {
                points.iter().map(move |(point, weight)| (point + Vec3::ith(axis, x), weight * w))
            })
            .collect()
    })
}

/// `C' A C`, with the rows and columns of fixed unknowns kept.
pub fn matrix(space: &Space, form: &SampleForm, quadrature: Quadrature) -> DMatrix<f64> {
    let (dimension, degree, rule) =
        (space.mesh().dimension(), space.degree(), quadrature.rule(space.degree()));
    let maps: Vec<_> =
        (0..space.forest().cell_count()).map(|leaf| CellMap::new(space, leaf)).collect();
    let (dofs, faces) =
        (dof_positions(space), space.forest().faces(|label| form.has_surface(label)));
    let mut whole = DMatrix::zeros(space.dofs(), space.dofs());
    for (leaf, map) in maps.iter().enumerate() {
        let sides = faces
            .iter()
            .filter(|face| face.cell as usize == leaf)
            .map(|face| Some(face.side.into()));
        let points = [None].into_iter().chain(sides).flat_map(|side| {
            lattice(dimension, rule, side).into_iter().map(move |point| (side, point))
        });
        let (mut tests, mut trials) = (Vec::<f64>::new(), Vec::<f64>::new());
        for (side, (reference, weight)) in points {
            let (position, jacobian) = map.at(reference);
            let inverse = jacobian.try_inverse().expect("a valid cell");
            let mut to_space = Matrix4::identity();
            to_space.fixed_view_mut::<3, 3>(1, 1).copy_from(&inverse.transpose());
            let on_side =
                |side: usize| SampleForm::transfer(position) * inverse.row(side / 2).norm();
            let coefficients = side
                .map_or(form.at(position), |side| Matrix4::from_partial_diagonal(&[on_side(side)]));
            let shapes = to_space * shapes(dimension, degree, reference);
            trials.extend(
                (coefficients * (weight * jacobian.determinant().abs()) * &shapes)
                    .transpose()
                    .iter(),
            );
            tests.extend(shapes.transpose().iter());
        }
        let [tests, trials] = [tests, trials].map(|entries| {
            DMatrix::from_vec(space.cell_nodes(), entries.len() / space.cell_nodes(), entries)
        });
        let own: DMatrix<f64> = tests * trials.transpose();
        let constrain = |node| continuity(space, &maps, &dofs, node, space.forest().level(leaf));
        let constraints: Vec<_> = nodes(space, leaf, degree).into_iter().map(constrain).collect();
        for (column, trial) in constraints.iter().enumerate() {
            let mut tested = DVector::zeros(space.dofs());
            for (row, test) in constraints.iter().enumerate() {
                test.iter().for_each(|&(dof, weight)| tested[dof] += weight * own[(row, column)]);
            }
            trial
                .iter()
                .for_each(|&(dof, weight)| whole.column_mut(dof).axpy(weight, &tested, 1.0));
        }
    }
    whole
}

//! A problem's coefficients, in the shape that operators ask for.

use std::vec;

use nalgebra::{Matrix3, Matrix4};

use crate::Result;
use crate::mesh::{CellPoints, Point, Vec3};
use crate::operator::{Coefficient, Form, Terms, point_matrix};
use crate::problem::{Field, Problem};
use crate::space::Space;

/// A problem at one instant. As a [`Form`] it is conduction, reaction, inertia and the Robin faces.
#[derive(Clone, Copy)]
pub(super) struct Equation<'a> {
    pub problem: &'a Problem,
    pub time: f64,
    /// What du/dt is taken to be per unit of u. The capacity times this adds to the reaction. For a
    /// mode it is minus the eigenvalue.
    pub inertia: f64,
    /// The value that u is measured from, in loads, conditions and the report of the boundaries.
    pub datum: f64,
}

/// The form of the mass operator, `capacity u v`.
pub(super) struct Capacity<'a>(pub Equation<'a>);

impl<'a> Equation<'a> {
    pub fn steady(problem: &'a Problem) -> Self {
        Self { problem, time: 0.0, inertia: 0.0, datum: 0.0 }
    }

    /// Sets `values` to `field` at `positions`.
    pub fn sample(&self, field: &Field, positions: &[Point], values: &mut Vec<f64>) -> Result<()> {
        values.resize(positions.len(), 0.0);
        field.evaluate(positions, self.time, values)
    }

    /// Sets `values` to the coefficient of u at `positions` in a cell of `label`.
    pub fn masses(&self, label: usize, positions: &[Point], values: &mut Vec<f64>) -> Result<()> {
        let material = &self.problem.materials[label];
        self.sample(&material.reaction, positions, values)?;
        if self.inertia != 0.0 {
            let mut capacities = Vec::new();
            self.sample(&material.capacity, positions, &mut capacities)?;
            values.iter_mut().zip(capacities).for_each(|(value, c)| *value += self.inertia * c);
        }
        Ok(())
    }

    /// The conductivity at `positions` in a cell of `label`.
    pub fn conductivities(
        &self,
        label: usize,
        positions: &[Point],
    ) -> Result<vec::IntoIter<Matrix3<f64>>> {
        let mut tensors = vec![Default::default(); positions.len()];
        self.problem.materials[label].conductivity.evaluate(positions, self.time, &mut tensors)?;
        Ok(tensors.into_iter().map(Matrix3::from).collect::<Vec<_>>().into_iter())
    }

    /// The conductivity of `leaf` at placed and measured `points` that may lie on its boundary. It is taken from just
    /// inside, because a formula may jump or vanish there.
    pub fn conductivities_near(
        &self,
        space: &Space,
        leaf: usize,
        points: &CellPoints,
    ) -> Result<vec::IntoIter<Matrix3<f64>>> {
        const INSET: f64 = 1e-9;
        const ROUNDINGS: f64 = 16.0;
        let label = space.forest().label(leaf);
        if self.problem.materials[label].conductivity.as_constant().is_some() {
            return self.conductivities(label, &points.positions);
        }
        let distance = Vec3::from(points.positions[0]).amax();
        let duals = &points.duals(points.len() / 2)[..space.mesh().dimension()];
        let rounding = f64::EPSILON * distance * duals.iter().map(Vec3::norm).fold(0.0, f64::max);
        let mut inside = points.inset((ROUNDINGS * rounding).clamp(INSET, 0.1));
        inside.place(space.forest().cell(leaf));
        self.conductivities(label, &inside.positions)
    }

    /// Whether faces of `label` have a Dirichlet condition.
    pub fn is_fixed(&self, label: usize) -> bool {
        self.problem.conditions[label].dirichlet.is_some()
    }
}

impl Form for Equation<'_> {
    fn terms(&self, label: usize) -> Terms {
        let material = &self.problem.materials[label];
        let diffusion = material.conductivity.as_uniform(self.time).map(Matrix3::from);
        let capacity =
            if self.inertia == 0.0 { Some(0.0) } else { material.capacity.as_uniform(self.time) };
        let constants = material.reaction.as_uniform(self.time).zip(capacity);
        let mass = match constants.map(|(reaction, capacity)| reaction + self.inertia * capacity) {
            Some(0.0) => Coefficient::Absent,
            constant => constant.map_or(Coefficient::Varying, Coefficient::Constant),
        };
        Terms {
            diffusion: diffusion.map_or(Coefficient::Varying, Coefficient::Constant),
            mass,
            is_general: false,
        }
    }

    fn evaluate(
        &self,
        _leaf: usize,
        label: usize,
        points: &CellPoints,
        matrices: &mut [Matrix4<f64>],
    ) -> Result<()> {
        let mut masses = Vec::new();
        self.masses(label, &points.positions, &mut masses)?;
        let coefficients = masses.into_iter().zip(self.conductivities(label, &points.positions)?);
        for (matrix, (mass, conductivity)) in matrices.iter_mut().zip(coefficients) {
            *matrix = point_matrix(mass, &conductivity);
        }
        Ok(())
    }

    fn has_surface(&self, label: usize) -> bool {
        self.problem.conditions[label].robin.as_ref().is_some_and(|robin| !robin.h.is_zero())
    }

    fn evaluate_surface(
        &self,
        label: usize,
        positions: &[Point],
        values: &mut [f64],
    ) -> Result<()> {
        values.fill(0.0);
        let robin = self.problem.conditions[label].robin.as_ref();
        robin.map_or(Ok(()), |robin| robin.h.evaluate(positions, self.time, values))
    }
}

impl Form for Capacity<'_> {
    fn terms(&self, label: usize) -> Terms {
        let capacity = self.0.problem.materials[label].capacity.as_uniform(self.0.time);
        Terms {
            diffusion: Coefficient::Absent,
            mass: capacity.map_or(Coefficient::Varying, Coefficient::Constant),
            is_general: false,
        }
    }

    fn evaluate(
        &self,
        _leaf: usize,
        label: usize,
        points: &CellPoints,
        matrices: &mut [Matrix4<f64>],
    ) -> Result<()> {
        let (capacity, mut values) = (&self.0.problem.materials[label].capacity, Vec::new());
        self.0.sample(capacity, &points.positions, &mut values)?;
        for (matrix, value) in matrices.iter_mut().zip(values) {
            *matrix = point_matrix(value, &Matrix3::zeros());
        }
        Ok(())
    }
}

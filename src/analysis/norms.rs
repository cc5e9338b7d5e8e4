//! The distance of a solution from an exact one.

use std::ops::Range;

use super::ErrorNorms;
use super::equation::Equation;
use super::regions::Integrator;
use crate::Result;
use crate::mesh::Vec3;
use crate::problem::Field;
use crate::space::Space;

/// The error is small at the p + 1 Gauss points, so those alone would understate it.
const EXTRA_POINTS: usize = 2;

impl Equation<'_> {
    /// The norms of `exact - solution`.
    pub fn error_norms(
        &self,
        space: &Space,
        solution: &[f64],
        exact: &Field,
    ) -> Result<ErrorNorms> {
        let mesh = space.mesh();
        let derivatives = [0, 1, 2].map(|axis| exact.formula().derivative(axis));
        let tangents = &mesh.axes().map(Vec3::from)[..mesh.dimension()];
        let of_run = |leaves: Range<usize>| {
            let mut integrator = Integrator::new(space, EXTRA_POINTS);
            let (mut values, mut slopes) = (Vec::new(), [const { Vec::new() }; 3]);
            let (mut l2, mut h1) = (0.0, 0.0);
            for leaf in leaves {
                let cell = integrator.visit(leaf, None, solution);
                cell.interpolate();
                cell.differentiate();
                cell.points.place(space.forest().cell(leaf));
                self.sample(exact, &cell.points.positions, &mut values)?;
                for (axis, slopes) in slopes.iter_mut().enumerate() {
                    slopes.resize(values.len(), 0.0);
                    if tangents.iter().any(|tangent| tangent[axis] != 0.0) {
                        derivatives[axis].evaluate(&cell.points.positions, self.time, slopes);
                    }
                }
                for (point, volume) in cell.points.volumes.iter().enumerate() {
                    let miss = Vec3::from_fn(|axis, _| slopes[axis][point]) - cell.gradients[point];
                    l2 += volume * (values[point] - cell.values[point]).powi(2);
                    h1 += volume
                        * tangents.iter().map(|tangent| tangent.dot(&miss).powi(2)).sum::<f64>();
                }
            }
            Ok((l2, h1))
        };
        let (l2, h1): (Vec<f64>, Vec<f64>) = space.map_runs(of_run)?.into_iter().unzip();
        let [l2, h1] = [l2, h1].map(|squares| squares.iter().sum::<f64>().sqrt());
        Ok(ErrorNorms { l2, h1 })
    }
}

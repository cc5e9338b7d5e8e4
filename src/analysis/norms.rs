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

/// The integrals of `conductivity grad v . grad v + reaction v^2` for an error and an exact solution.
pub(super) struct Energies {
    error: f64,
    exact: f64,
}

impl Energies {
    /// The relative error, unless the exact solution has no energy.
    pub fn relative(&self) -> Option<f64> {
        (self.exact > 0.0).then(|| (self.error / self.exact).sqrt())
    }
}

impl Equation<'_> {
    /// The norms of `exact - solution`, and if the problem adapts, the energies.
    pub fn errors(
        &self,
        space: &Space,
        solution: &[f64],
        exact: &Field,
    ) -> Result<(ErrorNorms, Energies)> {
        let mesh = space.mesh();
        let with_gradient = exact.formula().with_gradient();
        let tangents = &mesh.axes().map(Vec3::from)[..mesh.dimension()];
        // Across the mesh, a derivative need not even be finite.
        let is_spanned = [0, 1, 2].map(|axis| tangents.iter().any(|tangent| tangent[axis] != 0.0));
        let of_run = |leaves: Range<usize>| {
            let mut integrator = Integrator::new(space, EXTRA_POINTS);
            let (mut values, mut slopes) = (Vec::new(), Vec::new());
            let (mut reactions, [mut l2, mut h1, mut error, mut whole]) = (Vec::new(), [0.0; 4]);
            for leaf in leaves {
                let cell = integrator.visit(leaf, None, solution);
                cell.differentiate();
                cell.points.place(space.forest().cell(leaf));
                values.resize(cell.points.len(), 0.0);
                slopes.resize(cell.points.len(), [0.0; 3]);
                with_gradient.evaluate(&cell.points.positions, self.time, &mut values, &mut slopes);
                if !values.iter().all(|value| value.is_finite()) {
                    // The checked evaluation names the place.
                    self.sample(exact, &cell.points.positions, &mut values)?;
                }
                let (label, positions) = (space.forest().label(leaf), &cell.points.positions);
                let mut tensors = Vec::new().into_iter();
                if self.problem.adapt.is_some() {
                    tensors = self.conductivities(label, positions)?;
                    self.sample(
                        &self.problem.materials[label].reaction,
                        positions,
                        &mut reactions,
                    )?;
                }
                for (point, volume) in cell.points.volumes.iter().enumerate() {
                    let (value, slope) = (
                        values[point],
                        Vec3::from_fn(
                            |axis, _| if is_spanned[axis] { slopes[point][axis] } else { 0.0 },
                        ),
                    );
                    let gradient: Vec3 = tangents.iter().map(|t| t * t.dot(&slope)).sum();
                    let (gap, miss) =
                        (value - cell.values[point], gradient - cell.gradients[point]);
                    l2 += volume * gap * gap;
                    h1 += volume * miss.norm_squared();
                    if let Some(tensor) = tensors.next() {
                        let energy =
                            |v: f64, g: Vec3| g.dot(&(tensor * g)) + reactions[point] * v * v;
                        error += volume * energy(gap, miss);
                        whole += volume * energy(value, gradient);
                    }
                }
            }
            Ok([l2, h1, error, whole])
        };
        let runs = space.map_runs(of_run)?;
        let [l2, h1, error, exact] =
            [0, 1, 2, 3].map(|k| runs.iter().map(|run| run[k]).sum::<f64>());
        Ok((ErrorNorms { l2: l2.sqrt(), h1: h1.sqrt() }, Energies { error, exact }))
    }
}

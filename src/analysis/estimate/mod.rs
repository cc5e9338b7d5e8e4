//! Estimates each cell's share of the error in the energy norm, from the residuals of a solution.
//!
//! The flux is sampled on a lattice of Gauss points in each cell and taken as the polynomial through
//! those samples. Its divergence gives the cell's residual and its ends give the jumps, so curved
//! cells, varying tensors and the radius of an axisymmetric problem need no derivatives of their own.
//! Everything is a density on the reference cell.

mod cells;
mod contacts;
mod dirichlet;
mod faces;
mod modes;
mod neighbours;

use super::equation::Equation;
use crate::Result;
use crate::basis::Rule;
use crate::comm::Comm;
use crate::mesh::CellKind;
use crate::space::Space;

/// The estimated error of a function. The energies of several functions add up.
pub(super) struct Estimate {
    /// The energy of the error in each leaf of this rank.
    pub cells: Vec<f64>,
    /// The energy of the function.
    pub energy: f64,
    /// The energy of noise as large as the function's values. Round-off is relative to it.
    pub magnitude: f64,
    /// How many times stiffer than its cell the stiffest Robin face is, and at least 1.
    pub dominance: f64,
    /// The ranks that share the leaves. They must all ask for any total at once.
    pub comm: Comm,
}

impl Estimate {
    /// The energy of the whole error.
    pub fn total(&self) -> f64 {
        self.comm.sum(self.cells.iter().sum())
    }

    /// The energy that errors are relative to: the exact solution's, as far as it is known.
    pub fn reference(&self) -> f64 {
        (self.energy + self.total()).max(f64::MIN_POSITIVE)
    }

    /// About the relative residual at which a solver leaves an error as large as this one. Stiff
    /// Robin faces swell the right-hand side that it is relative to.
    pub fn matching_residual(&self) -> f64 {
        (self.total() / self.magnitude.max(f64::MIN_POSITIVE)).sqrt() / self.dominance
    }

    /// Whether the error is lost in round-off.
    pub fn is_round_off(&self) -> bool {
        const ROUND_OFF: f64 = 1e-13;
        self.total() <= ROUND_OFF.powi(2) * self.magnitude
    }

    /// The relative error. That of a constant, which has no energy, is zero.
    pub fn relative(&self) -> f64 {
        let is_constant = self.is_round_off() && self.energy <= 1e4 * self.total();
        if is_constant { 0.0 } else { (self.total() / self.reference()).sqrt() }
    }
}

impl Equation<'_> {
    /// Estimates the error of `solution`.
    pub fn estimate(&self, space: &Space, solution: &[f64]) -> Result<Estimate> {
        let rule = Rule::gauss(space.degree() + 1 + usize::from(self.needs_extra_point()));
        let (mut estimate, mut sides) = self.cell_residuals(space, rule, solution)?;
        self.add_dirichlet_errors(space, solution, &sides, &mut estimate.cells)?;
        self.add_face_residuals(space, rule, solution, &mut sides, &mut estimate)?;
        self.weigh_contacts(space, &mut estimate.cells)?;
        Ok(estimate)
    }

    /// Whether p + 1 points fall short. They must carry the flux of any polynomial of degree p without
    /// loss, and the error that a dominant reaction leaves vanishes at just those points.
    fn needs_extra_point(&self) -> bool {
        let (mesh, materials) = (&self.problem.mesh, &self.problem.materials);
        let simple = if mesh.dimension() == 3 { CellKind::Affine } else { CellKind::Multilinear };
        mesh.is_axisymmetric()
            || self.inertia != 0.0
            || materials.iter().any(|material| !material.reaction.is_zero())
            || materials.iter().any(|material| material.conductivity.as_constant().is_none())
            || (0..mesh.cell_count()).any(|cell| mesh.kind(cell) > simple)
    }
}

/// The weights of the product of `rule` along `axes` axes, first axis fastest.
fn lattice_weights(rule: &Rule, axes: usize) -> Vec<f64> {
    (0..axes).fold(vec![1.0], |inner, _| {
        rule.weights.iter().flat_map(|outer| inner.iter().map(move |w| w * outer)).collect()
    })
}

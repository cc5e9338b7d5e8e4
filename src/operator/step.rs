//! The step at a quadrature point, which is all that tells one operator from another.

use nalgebra::Vector3;

use crate::mesh::Point;

/// A value and a gradient, in the axes of the mesh file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Jet {
    /// The value.
    pub value: f64,
    /// The gradient. On a 1D or 2D mesh, what points out of the mesh has no effect.
    pub gradient: Vector3<f64>,
}

/// The quadrature point at which a [`Step`] is taken.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Site<'a> {
    /// Where it is.
    pub position: Point,
    /// The groups of its cell, as indices into [`Mesh::groups`](crate::mesh::Mesh::groups).
    pub groups: &'a [usize],
    /// The fields that the operator was built with, at this point.
    pub fields: &'a [Jet],
}

/// Defines the bilinear form whose integrand is `out.value * v + out.gradient . grad v`, where `out` is
/// the step applied to u. Any closure of the same signature is one.
///
/// The step must be linear in u. It runs only while an [`Operator`](super::Operator) is built, to
/// find its coefficients, so its own speed hardly matters and it needs no CUDA version. Coefficients
/// that turn out to be constant take the fastest kernels, and the others are stored per point.
pub trait Step: Sync {
    /// What multiplies the test function and its gradient at `site`.
    fn apply(&self, site: &Site, u: Jet) -> Jet;

    /// Promises that the step depends on nothing in a [`Site`] but its groups. That spares a visit to
    /// every point.
    fn is_uniform(&self) -> bool {
        false
    }
}

impl<F: Fn(&Site, Jet) -> Jet + Sync> Step for F {
    fn apply(&self, site: &Site, u: Jet) -> Jet {
        self(site, u)
    }
}

/// The operator `-diffusion * Laplace u + mass * u`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Helmholtz {
    /// Multiplies the gradient.
    pub diffusion: f64,
    /// Multiplies the value.
    pub mass: f64,
}

impl Helmholtz {
    /// The stiffness matrix.
    pub const LAPLACE: Self = Self { diffusion: 1.0, mass: 0.0 };
    /// The mass matrix.
    pub const MASS: Self = Self { diffusion: 0.0, mass: 1.0 };
}

impl Step for Helmholtz {
    fn apply(&self, _: &Site, u: Jet) -> Jet {
        Jet { value: self.mass * u.value, gradient: self.diffusion * u.gradient }
    }

    fn is_uniform(&self) -> bool {
        true
    }
}

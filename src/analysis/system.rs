//! The linear system of an equation on one space, which every regime solves.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::equation::Equation;
use super::floating::Floating;
use super::{BoundaryReport, Preconditioner, Settings};
use crate::Result;
use crate::device::{Vector, ViewRef, elementwise};
use crate::hierarchy::Multigrid;
use crate::mesh::Forest;
use crate::operator::{Executor, Operator, clear_fixed};
use crate::solver::{self, Cg, Convergence, Identity, Jacobi, NullSpace};
use crate::space::{Blocking, Space};

/// A solution on one forest.
pub(super) struct Solved {
    pub space: Arc<Space>,
    /// The unknowns, fixed ones included, and the values of the ghosts.
    pub values: Vec<f64>,
    pub boundaries: BTreeMap<String, BoundaryReport>,
    pub convergence: Convergence,
}

impl Equation<'_> {
    /// The problem's space on `forest`, laid out for backend `B`.
    pub fn space<B: Executor>(&self, forest: Forest) -> Result<Arc<Space>> {
        Space::new(forest, self.problem.degree, |label| self.is_fixed(label), Blocking::of::<B>())
            .map(Arc::new)
    }
}

/// An operator, and the means to invert it.
pub(super) struct System<'a, B: Executor> {
    pub operator: Operator<f64, B>,
    pub preconditioner: Box<dyn solver::Preconditioner<B> + 'a>,
    pub null_space: Option<NullSpace<B>>,
    pub cg: Cg,
}

/// What [`System::lift`] sets aside of the fixed unknowns.
pub(super) struct Fixed<'a> {
    values: &'a [f64],
    loads: Vec<f64>,
}

impl<'a, B: Executor> System<'a, B> {
    pub fn new(
        backend: &B,
        equation: Equation<'a>,
        space: &Arc<Space>,
        floating: Option<&Floating>,
        settings: &Settings,
    ) -> Result<Self> {
        let (problem, options) = (equation.problem, settings.operator());
        let operator = Operator::from_form(backend, space, &equation, 1.0, options)?;
        let null_space = floating.map(|floating| floating.null_space(backend)).transpose()?;
        let preconditioner: Box<dyn solver::Preconditioner<B>> = match settings.preconditioner {
            Preconditioner::Multigrid => {
                Box::new(Multigrid::new(backend, space, equation, options)?)
            }
            Preconditioner::Jacobi => {
                Box::new(Jacobi::new(backend, operator.diagonal()?.into_vec()?)?)
            }
            Preconditioner::None => Box::new(Identity),
        };
        let cg = Cg { tolerance: problem.tolerance, max_iterations: problem.max_iterations };
        Ok(Self { operator, preconditioner, null_space, cg })
    }

    /// Turns `load` into the right-hand side of the free unknowns, given the `values` of the fixed.
    pub fn lift<'v>(&self, values: &'v [f64], load: &mut Vector<f64, B>) -> Result<Fixed<'v>> {
        let (operator, space) = (&self.operator, self.operator.space());
        let loads = load.view().slice(0, space.fixed())?.to_vec()?;
        clear_fixed(space, load)?;
        if space.comm().any(values.iter().any(|&value| value != 0.0)) {
            let (mut lifting, mut product) =
                (operator.vector("lifting")?, operator.vector("product")?);
            set_fixed(space, values, &mut lifting)?;
            operator.apply(&lifting, &mut product)?;
            subtract(&product, load)?;
        }
        Ok(Fixed { values, loads })
    }

    /// Solves for the free unknowns, from the guess in `solution`, and leaves the fixed ones zero.
    pub fn solve(
        &mut self,
        rhs: &Vector<f64, B>,
        solution: &mut Vector<f64, B>,
        progress: &mut dyn FnMut(usize, f64),
    ) -> Result<Convergence> {
        let Self { operator, preconditioner, null_space, cg } = self;
        clear_fixed(operator.space(), solution)?;
        cg.solve(operator, &mut **preconditioner, null_space.as_ref(), rhs, solution, progress)
    }

    /// Puts the fixed values into `solution`, and returns what flows in at each fixed unknown: the
    /// residual of its equation.
    pub fn complete(
        &self,
        Fixed { values, loads }: Fixed,
        solution: &mut Vector<f64, B>,
        scratch: &mut Vector<f64, B>,
    ) -> Result<Vec<f64>> {
        let space = self.operator.space();
        set_fixed(space, values, solution)?;
        self.operator.apply_all_rows(solution, scratch)?;
        let mut supplies = scratch.view().slice(0, space.fixed())?.to_vec()?;
        supplies.iter_mut().zip(loads).for_each(|(supply, load)| *supply -= load);
        Ok(supplies)
    }
}

/// Writes `values` to the fixed unknowns of `vector`.
fn set_fixed<B: Executor>(
    space: &Space,
    values: &[f64],
    vector: &mut Vector<f64, B>,
) -> Result<()> {
    let values = ViewRef::from_slice("fixed values", [values.len()], values)?;
    vector.view_mut().slice(0, space.fixed())?.copy_from(&values)
}

elementwise! {
    fn subtract(; term; total) { total -= term; }
}

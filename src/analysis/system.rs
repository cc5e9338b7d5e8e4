//! Sets up and solves the linear system of a steady problem on one forest.

use std::sync::Arc;
use std::time::Instant;

use super::equation::Equation;
use super::floating::Floating;
use super::{Observer, Preconditioner, Seconds, Settings};
use crate::Result;
use crate::device::{Vector, elementwise};
use crate::hierarchy::Multigrid;
use crate::mesh::Forest;
use crate::operator::{Executor, Operator, clear_fixed};
use crate::solver::{self, Cg, Convergence, Identity, Jacobi, NullSpace};
use crate::space::Space;

/// A solution on one forest.
pub(super) struct Solved {
    pub space: Arc<Space>,
    /// The unknowns, fixed ones included.
    pub values: Vec<f64>,
    /// What flows in at each fixed unknown: the residual of its equation.
    pub supplies: Vec<f64>,
    pub convergence: Convergence,
}

impl Equation<'_> {
    /// The problem's space on `forest`, laid out for backend `B`.
    pub fn space<B: Executor>(&self, forest: Forest) -> Result<Arc<Space>> {
        Space::new(forest, self.problem.degree, |label| self.is_fixed(label), B::BLOCKING)
            .map(Arc::new)
    }

    /// Solves on `space`, from zero or from a `guess` that is zero where fixed, and adds the time
    /// taken to `seconds`.
    pub fn solve<B: Executor>(
        &self,
        backend: &B,
        space: Arc<Space>,
        guess: Option<Vector<f64, B>>,
        settings: &Settings,
        observer: &mut dyn Observer,
        seconds: &mut Seconds,
    ) -> Result<Solved> {
        let start = Instant::now();
        let (problem, rule) = (self.problem, settings.quadrature.rule(space.degree()));
        let mut load = self.load(&space, rule)?;
        let floating = Floating::find(*self, &space, settings.quadrature)?;
        if let Some(floating) = &floating {
            let place = problem.inputs.first().map(|path| path.display().to_string());
            floating.balance(&space, place.as_deref().unwrap_or(space.mesh().name()), &mut load)?;
        }
        let fixed_values = self.fixed_values(&space)?;
        let fixed_loads = load.vector[space.fixed()].to_vec();

        let operator = Operator::from_form(backend, &space, self, 1.0, settings.operator())?;
        let mut rhs = Vector::from_vec(backend, "right-hand side", [space.dofs()], load.vector)?;
        clear_fixed(&space, &mut rhs)?;
        if fixed_values.iter().any(|&value| value != 0.0) {
            let (mut lifting, mut product) =
                (operator.vector("lifting")?, operator.vector("product")?);
            set_fixed(&space, &fixed_values, &mut lifting)?;
            operator.apply(&lifting, &mut product)?;
            subtract(&product, &mut rhs)?;
        }
        let null_space = floating.as_ref().map(|floating| {
            NullSpace::new(backend, floating.body_of_dof.clone(), floating.bodies.len())
        });
        let null_space = null_space.transpose()?;
        let mut preconditioner: Box<dyn solver::Preconditioner<B>> = match settings.preconditioner {
            Preconditioner::Multigrid => {
                Box::new(Multigrid::new(backend, &space, *self, settings.operator())?)
            }
            Preconditioner::Jacobi => {
                Box::new(Jacobi::new(backend, operator.diagonal()?.into_vec()?)?)
            }
            Preconditioner::None => Box::new(Identity),
        };
        let mut solution = guess.map_or_else(|| operator.vector("solution"), Ok)?;
        backend.synchronize()?;
        seconds.setup += start.elapsed().as_secs_f64();

        observer.stage("solving");
        let start = Instant::now();
        let cg = Cg { tolerance: problem.tolerance, max_iterations: problem.max_iterations };
        let mut progress = |count, residual| observer.iteration(count, residual);
        let convergence = cg.solve(
            &operator,
            &mut *preconditioner,
            null_space.as_ref(),
            &rhs,
            &mut solution,
            &mut progress,
        )?;
        seconds.solve += start.elapsed().as_secs_f64();

        let start = Instant::now();
        drop(preconditioner);
        set_fixed(&space, &fixed_values, &mut solution)?;
        let mut product = rhs;
        operator.apply_all_rows(&solution, &mut product)?;
        let mut supplies = product.view().slice(0, space.fixed())?.to_vec()?;
        supplies.iter_mut().zip(fixed_loads).for_each(|(supply, load)| *supply -= load);
        let mut values = solution.into_vec()?;
        if let Some(floating) = &floating {
            floating.remove_means(&mut values);
        }
        seconds.report += start.elapsed().as_secs_f64();
        Ok(Solved { space, values, supplies, convergence })
    }
}

/// Writes `values` to the fixed unknowns of `vector`.
fn set_fixed<B: Executor>(
    space: &Space,
    values: &[f64],
    vector: &mut Vector<f64, B>,
) -> Result<()> {
    let values = crate::device::ViewRef::from_slice("fixed values", [values.len()], values)?;
    vector.view_mut().slice(0, space.fixed())?.copy_from(&values)
}

elementwise! {
    fn subtract(; term; total) { total -= term; }
}

//! The last resort: a Cholesky factor of the operator's own matrix, and what that costs.
//!
//! Costs are in the time of one flop of a dense product on one core. They are counted, never timed,
//! and take no account of threads, so that a solve takes the same path on every run.

use std::sync::Arc;

use super::assembly::assemble;
use super::levels::Recipe;
use crate::device::{Backend, Cpu, Vector, available_memory};
use crate::operator::{Executor, Migration, SubCells};
use crate::solver::{Cholesky, Elimination};
use crate::space::Space;
use crate::{Error, Result};

/// The cost of an iteration for each unknown, on the CPU and on a GPU.
const UNKNOWN_COST: [f64; 2] = [2000.0, 30.0];

/// The cost of an iteration however few the unknowns are.
const ITERATION_COST: f64 = 4e6;

/// The cost of assembling and ordering, for each entry of each cell's matrix.
const ENTRY_COST: f64 = 500.0;

/// The cost of an entry of the factor, besides its flops.
const FILL_COST: f64 = 200.0;

/// The peak of memory for each entry of each cell's matrix.
const ENTRY_BYTES: usize = 48;

/// The same for each entry of the factor, with its scratch.
const FILL_BYTES: usize = 16;

/// The cost of one iteration of multigrid.
pub(super) fn iteration_cost<B: Backend>(recipe: &Recipe<B>) -> f64 {
    ITERATION_COST + recipe.space.total_dofs() as f64 * UNKNOWN_COST[usize::from(!B::ON_HOST)]
}

/// The inverse of an operator, applied on the host of rank 0.
pub(super) struct Exact {
    cholesky: Cholesky,
    /// What the matrix was multiplied by.
    scale: f64,
    /// The way to rank 0 and the length of a vector there, unless the space lies there already.
    gathering: Option<(Migration<f64, Cpu>, usize)>,
}

/// The answer to a request for an [`Exact`].
pub(super) enum Offer {
    Built(Box<Exact>),
    /// The budget below which it is no use to ask again; infinite if none would do.
    Costs(f64),
}

impl Exact {
    /// Factors the operator of `recipe`, if that fits in `budget` and in memory.
    pub fn within<B: Executor>(budget: f64, recipe: &Recipe<B>) -> Result<Offer> {
        let Recipe { space, options, .. } = recipe;
        let dimension = space.mesh().dimension();
        let entries = space.forest().total_cells() * space.cell_nodes().pow(2);
        let points = options.quadrature.rule(space.degree()).points.len().pow(dimension as u32);
        let assembly = entries as f64 * (ENTRY_COST + (2 * (dimension + 1) * points) as f64);
        // The fill is unknown until the assembly is paid for, so only half the budget is risked.
        if 2.0 * assembly > budget {
            return Ok(Offer::Costs(2.0 * assembly));
        }
        if entries > recipe.first_rank_memory() / ENTRY_BYTES {
            return Ok(Offer::Costs(f64::INFINITY));
        }
        let gathered = space.spread_over(1)?;
        let offer = match Self::factor(budget, recipe, gathered.as_ref().unwrap_or(space), assembly)
        {
            Err(Error::TooLarge(_) | Error::NotPositive { .. }) => Offer::Costs(f64::INFINITY),
            offer => offer?,
        };
        let cost = if let Offer::Costs(cost) = offer { cost } else { 0.0 };
        Ok(match (offer, space.comm().merged(cost, f64::max)) {
            (Offer::Built(exact), 0.0) => {
                let way =
                    |to: Arc<Space>| Migration::new(&Cpu, space, &to).map(|way| (way, to.dofs()));
                Offer::Built(Box::new(Self { gathering: gathered.map(way).transpose()?, ..*exact }))
            }
            (_, cost) => Offer::Costs(cost),
        })
    }

    /// The part of [`Self::within`] that a rank does alone, on `space`, whose `assembly` has this cost.
    fn factor<B>(budget: f64, recipe: &Recipe<B>, space: &Space, assembly: f64) -> Result<Offer> {
        let entries = space.forest().cell_count() * space.cell_nodes().pow(2);
        let mut cells = SubCells::whole(space, &*recipe.form, recipe.options.quadrature)?;
        let (scale, _) = cells.normalise();
        let elimination = Elimination::new(&assemble(space, cells)?)?;
        let factoring = elimination.flops() + elimination.fill() as f64 * FILL_COST;
        Ok(if elimination.fill() + entries > available_memory() / FILL_BYTES {
            Offer::Costs(f64::INFINITY)
        } else if factoring > budget {
            Offer::Costs(assembly + factoring)
        } else {
            Offer::Built(Box::new(Self { cholesky: elimination.factor()?, scale, gathering: None }))
        })
    }

    /// Sets `correction` to the inverse times `residual`.
    pub fn apply<B: Backend>(
        &self,
        residual: &Vector<f64, B>,
        correction: &mut Vector<f64, B>,
    ) -> Result<()> {
        let mut vector = residual.copy_to(&Cpu)?;
        match &self.gathering {
            None => vector = self.solve(&vector)?,
            Some((way, len)) => {
                let mut gathered = Vector::zeros(&Cpu, "gathered residual", [*len])?;
                way.forward(&vector, &mut gathered)?;
                vector.fill(0.0)?;
                way.add_back(&self.solve(&gathered)?, &mut vector)?;
            }
        }
        correction.copy_from(&vector)
    }

    fn solve(&self, residual: &Vector<f64, Cpu>) -> Result<Vector<f64, Cpu>> {
        let mut solution = vec![0.0; residual.len()];
        self.cholesky.solve(residual.as_slice(), &mut solution);
        solution.iter_mut().for_each(|value| *value *= self.scale);
        Vector::from_vec(&Cpu, "exact correction", [residual.len()], solution)
    }
}

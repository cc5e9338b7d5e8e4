//! Chooses the levels of a space, and builds their V-cycle.

use std::sync::Arc;

use rayon::prelude::*;

use super::assembly::{assemble, from_uncut_cells};
use super::transfers::{SameNodes, Way, chain};
use crate::Result;
use crate::basis::Quadrature;
use crate::device::available_memory;
use crate::operator::{
    Coefficient, Executor, Form, Migration, Operator, Options, Precision, SubCells, Transfer,
};
use crate::solver::{Level, Smoothing, SparseMatrix, VCycle};
use crate::space::Space;

/// A coarser forest is a level only if it has at most this share of the leaves. Local refinement
/// would otherwise give many levels that each cost as much as the finest.
const LEAF_SHARE: f64 = 0.6;

/// A forest with no more leaves is left to the direct solver, once its degree is 1.
const FEW_LEAVES: usize = 600;

/// A coarse level has a rank for each this many unknowns. Fewer would take less time than a message.
const DOFS_PER_RANK: usize = 8192;

/// A cell with more distortion than this, as at an aspect ratio of 7, is stretched.
const STRETCHED: f32 = 12.0;

/// Smoothers suit all cells but this share, the most distorted.
const OUTLIERS: f64 = 0.1;

const SMOOTHING: Smoothing = Smoothing { degree: 4, least: 0.18 };
const STRETCHED_SMOOTHING: Smoothing = Smoothing { degree: 6, least: 0.065 };

/// In distorted cells the modes that the coarse level misses lie lower in the spectrum: at about this
/// over the distortion. A wider range than down to [`LOWEST_DAMPED`] gains no more.
const FIRST_MISSED: f64 = 0.2;
const LOWEST_DAMPED: f64 = 0.035;

/// Aggregates are coarser than merged cells, and their levels are small.
const AGGREGATE_SMOOTHING: Smoothing = Smoothing { degree: 4, least: 0.1 };

/// With [`Coarsening::Algebraic`] it is the coarse functions that limit convergence.
const LIGHT_SMOOTHING: Smoothing = Smoothing { degree: 2, least: 0.35 };

/// Largest eigenvalues that agree to this share have settled under refinement.
const SETTLED: f64 = 0.03;

/// How the levels below the finest are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coarsening {
    /// Through the forest, then in degree, then by aggregation.
    Geometric,
    /// By aggregation of the cells between the finest nodes. It costs several times as much, and
    /// follows the strong direction of stretched cells and anisotropic materials.
    Algebraic,
}

/// All that the levels are made from.
pub(super) struct Recipe<'a, B> {
    pub backend: B,
    pub space: Arc<Space>,
    pub form: Box<dyn Form + 'a>,
    pub options: Options,
}

/// The levels, before a precision is chosen for them.
pub(super) struct Plan {
    /// Finest first.
    rungs: Vec<Rung>,
    /// The last space on rank 0 alone, unless it lies there already.
    gathered: Option<Arc<Space>>,
    /// Of the last space, times the scale. Only rank 0 has any of it.
    matrix: SparseMatrix,
    pub survey: Survey,
}

/// The space of a level.
struct Rung {
    space: Arc<Space>,
    /// The same with each cell on the rank that has its finer cells, unless they lie so in `space`.
    inherited: Option<Arc<Space>>,
}

/// How the levels were made, and what their coarsest cells say of the problem.
#[derive(Clone, Copy, Debug)]
pub(super) struct Survey {
    pub coarsening: Coarsening,
    /// Multiplies the operators and centres them on 1, so that no choice of units overflows `f32`.
    pub scale: f64,
    /// The ratio of the stiffest cell to the softest.
    pub contrast: f64,
    /// The share of the cells that are stretched.
    pub stretched: f64,
    /// The greatest distortion of a cell that is not among the [`OUTLIERS`].
    distortion: f64,
}

impl Survey {
    /// The smoother of geometric levels. A mass term may lift the low modes, and a wider range
    /// then costs more than it could gain otherwise.
    fn smoothing(&self, has_mass: bool) -> Smoothing {
        let usual =
            if self.distortion > STRETCHED.into() { STRETCHED_SMOOTHING } else { SMOOTHING };
        let lowest = if has_mass { usual.least } else { LOWEST_DAMPED };
        Smoothing { least: (FIRST_MISSED / self.distortion).max(lowest).min(usual.least), ..usual }
    }
}

impl<B: Executor> Recipe<'_, B> {
    /// The bytes that rank 0 can still allocate.
    pub fn first_rank_memory(&self) -> usize {
        self.space.comm().merged(available_memory(), |first, _| first)
    }

    pub fn plan(&self, coarsening: Coarsening) -> Result<Plan> {
        let comm = self.space.comm();
        let mut rungs = vec![Rung { space: self.space.clone(), inherited: None }];
        while coarsening == Coarsening::Geometric
            && let Some(next) = coarser(&rungs[rungs.len() - 1].space)?.map(Arc::new)
        {
            let ranks = (next.total_dofs() / DOFS_PER_RANK).clamp(1, comm.size());
            rungs.push(match next.spread_over(ranks)? {
                Some(space) => Rung { space, inherited: Some(next) },
                None => Rung { space: next, inherited: None },
            });
        }
        let last = &rungs[rungs.len() - 1].space;
        let gathered = last.spread_over(1)?;
        let last = gathered.as_ref().unwrap_or(last);
        let mut sub_cells = SubCells::new(last, &*self.form, self.options.quadrature)?;
        let (scale, contrast) = sub_cells.normalise();
        let mut distortions = Vec::from_iter(sub_cells.leaves.iter().map(|leaf| leaf.distortion));
        distortions.par_sort_unstable_by(|a, b| b.total_cmp(a));
        let count = distortions.len() as f64;
        let stretched = distortions.partition_point(|&own| own > STRETCHED) as f64 / count;
        let distortion =
            distortions.get((OUTLIERS * count) as usize).map_or(1.0, |&own| own.into());
        let matrix = assemble(last, sub_cells)?;
        let [scale, contrast, stretched, distortion] =
            comm.merged([scale, contrast, stretched, distortion], |first, _| first);
        Ok(Plan {
            rungs,
            gathered,
            matrix,
            survey: Survey { coarsening, scale, contrast, stretched, distortion },
        })
    }

    pub fn cycle<T: Precision>(&self, plan: Plan) -> Result<VCycle<T, B>> {
        let Self { backend, form, options, .. } = self;
        let Plan { rungs, gathered, matrix, survey } = plan;
        let mut labels = 0..self.space.mesh().cell_labels().len();
        let has_mass = labels.any(|label| form.terms(label).mass != Coefficient::Absent);
        let (smoothing, aggregate_smoothing) = match survey.coarsening {
            Coarsening::Algebraic => (LIGHT_SMOOTHING, LIGHT_SMOOTHING),
            Coarsening::Geometric => (survey.smoothing(has_mass), AGGREGATE_SMOOTHING),
        };
        // More points would make a closer operator, but no better a smoother.
        let quadrature = if options.quadrature == Quadrature::Over {
            Quadrature::Gauss
        } else {
            options.quadrature
        };
        let level = |space, transfer: Way<T, B>, smoothing, expected| {
            let options = Options { quadrature, ..*options };
            let operator = Operator::from_form(backend, space, &**form, survey.scale, options)?;
            let diagonal = operator.diagonal()?;
            Level::new(Box::new(operator), diagonal, transfer, smoothing, expected)
        };

        let last = &rungs[rungs.len() - 1].space;
        let known = from_uncut_cells(gathered.as_ref().unwrap_or(last));
        let algebraic =
            |matrix, known| VCycle::algebraic(backend, matrix, known, aggregate_smoothing);
        let gather = |to: &Space| Migration::new(backend, last, to).map(Box::new);
        let (mut cycle, top) = match &gathered {
            None if last.degree() == 1 => (algebraic(matrix, known)?, None),
            None => {
                (algebraic(matrix, known)?, Some((Box::new(SameNodes) as Way<T, B>, smoothing)))
            }
            // The matrix is the operator's own, so all ranks can smooth the largest algebraic level.
            Some(gathered) if last.degree() == 1 && last.comm().any(matrix.needs_levels()) => {
                let (aggregation, coarse) = matrix.coarsen(backend, known)?;
                drop(matrix);
                let way = chain(backend, gather(gathered)?, gathered.dofs(), aggregation)?;
                (algebraic(coarse, None)?, Some((way, aggregate_smoothing)))
            }
            Some(gathered) => {
                (algebraic(matrix, known)?, Some((gather(gathered)? as Way<T, B>, smoothing)))
            }
        };
        if let Some((way, smoothing)) = top {
            cycle.add_finer(level(last, way, smoothing, None)?);
        }
        // The largest eigenvalues of the latest run of uniform refinements. Once they settle, the
        // finer levels, where a search would cost most, need none.
        let mut eigenvalues: Vec<f64> = Vec::new();
        for [Rung { space: fine, .. }, coarse] in rungs.array_windows().rev() {
            if fine.forest().total_cells()
                != coarse.space.forest().total_cells() << fine.mesh().dimension()
            {
                eigenvalues.clear();
            }
            let settled = eigenvalues.last_chunk().filter(|&&[a, b]| (a / b - 1.0).abs() < SETTLED);
            let level =
                level(fine, self.way(fine, coarse)?, smoothing, settled.map(|&[a, b]| a.max(b)))?;
            eigenvalues.push(level.largest_eigenvalue);
            cycle.add_finer(level);
        }
        Ok(cycle)
    }

    fn way<T: Precision>(&self, fine: &Space, coarse: &Rung) -> Result<Way<T, B>> {
        let transfer =
            |coarse| Transfer::new(&self.backend, coarse, fine, self.options.scatter).map(Box::new);
        let Some(inherited) = &coarse.inherited else { return Ok(transfer(&coarse.space)?) };
        let migration = Box::new(Migration::new(&self.backend, inherited, &coarse.space)?);
        chain(&self.backend, transfer(inherited)?, inherited.dofs(), migration)
    }
}

/// The next level. Merging cells comes first, since operators are faster at the higher degree.
fn coarser(space: &Space) -> Result<Option<Space>> {
    let (forest, degree) = (space.forest(), space.degree());
    let most_leaves = (LEAF_SHARE * forest.total_cells() as f64) as usize;
    if forest.total_cells() > FEW_LEAVES
        && let Some(coarse) = forest.coarsened()
        && coarse.total_cells() <= most_leaves
    {
        return space.on(coarse, degree).map(Some);
    }
    (degree > 1).then(|| space.on(forest.clone(), degree.div_ceil(2))).transpose()
}

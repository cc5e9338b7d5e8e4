//! Chooses the levels of a space, and builds their V-cycle.

use std::sync::Arc;

use super::assembly::{assemble, from_uncut_cells};
use crate::Result;
use crate::basis::Quadrature;
use crate::device::{Vector, convert, elementwise};
use crate::operator::{Executor, Form, Operator, Options, Precision, SubCells, Transfer};
use crate::solver::{Level, LevelTransfer, Smoothing, SparseMatrix, VCycle};
use crate::space::Space;

/// A coarser forest is a level only if it has at most this share of the leaves. Local refinement
/// would otherwise give many levels that each cost as much as the finest.
const LEAF_SHARE: f64 = 0.6;

/// A forest with no more leaves is left to the direct solver, once its degree is 1.
const FEW_LEAVES: usize = 600;

/// A cell with more distortion than this, as at an aspect ratio of 7, is stretched.
const STRETCHED: f32 = 12.0;

/// Where more than this share of the cells is stretched, smoothers take more steps.
const MANY_STRETCHED: f64 = 0.1;

const SMOOTHING: Smoothing = Smoothing { degree: 4, least: 0.18 };
const STRETCHED_SMOOTHING: Smoothing = Smoothing { degree: 6, least: 0.065 };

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
    spaces: Vec<Arc<Space>>,
    /// Of the last space, times the scale.
    matrix: SparseMatrix,
    pub survey: Survey,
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
}

impl<B: Executor> Recipe<'_, B> {
    pub fn plan(&self, coarsening: Coarsening) -> Result<Plan> {
        let mut spaces = vec![self.space.clone()];
        while coarsening == Coarsening::Geometric
            && let Some(next) = coarser(&spaces[spaces.len() - 1])?
        {
            spaces.push(Arc::new(next));
        }
        let last = &spaces[spaces.len() - 1];
        let mut sub_cells = SubCells::new(last, &*self.form, self.options.quadrature)?;
        let (scale, contrast) = sub_cells.normalise();
        let stretched = sub_cells.leaves.iter().filter(|leaf| leaf.distortion > STRETCHED).count();
        let stretched = stretched as f64 / sub_cells.leaves.len() as f64;
        let matrix = assemble(last, sub_cells)?;
        Ok(Plan { spaces, matrix, survey: Survey { coarsening, scale, contrast, stretched } })
    }

    pub fn cycle<T: Precision>(&self, plan: Plan) -> Result<VCycle<T, B>> {
        let Self { backend, form, options, .. } = self;
        let Plan { spaces, matrix, survey } = plan;
        let (smoothing, aggregate_smoothing) = match survey.coarsening {
            Coarsening::Algebraic => (LIGHT_SMOOTHING, LIGHT_SMOOTHING),
            _ if survey.stretched > MANY_STRETCHED => (STRETCHED_SMOOTHING, AGGREGATE_SMOOTHING),
            _ => (SMOOTHING, AGGREGATE_SMOOTHING),
        };
        // More points would make a closer operator, but no better a smoother.
        let quadrature = if options.quadrature == Quadrature::Over {
            Quadrature::Gauss
        } else {
            options.quadrature
        };
        let level = |space, transfer: Box<dyn LevelTransfer<T, B>>, expected| {
            let options = Options { quadrature, ..*options };
            let operator = Operator::from_form(backend, space, &**form, survey.scale, options)?;
            let diagonal = operator.diagonal()?;
            Level::new(Box::new(operator), diagonal, transfer, smoothing, expected)
        };

        let last = &spaces[spaces.len() - 1];
        let mut cycle =
            VCycle::algebraic(backend, matrix, from_uncut_cells(last), aggregate_smoothing)?;
        if last.degree() > 1 {
            cycle.add_finer(level(last, Box::new(SameNodes), None)?);
        }
        // The largest eigenvalues of the latest run of uniform refinements. Once they settle, the
        // finer levels, where a search would cost most, need none.
        let mut eigenvalues: Vec<f64> = Vec::new();
        for [fine, coarse] in spaces.array_windows().rev() {
            if fine.forest().cell_count() != coarse.forest().cell_count() << fine.mesh().dimension()
            {
                eigenvalues.clear();
            }
            let settled = eigenvalues.last_chunk().filter(|&&[a, b]| (a / b - 1.0).abs() < SETTLED);
            let transfer = Box::new(Transfer::new(backend, coarse, fine, options.scatter)?);
            let level = level(fine, transfer, settled.map(|&[a, b]| a.max(b)))?;
            eigenvalues.push(level.largest_eigenvalue);
            cycle.add_finer(level);
        }
        Ok(cycle)
    }
}

/// The next level. Merging cells comes first, since operators are faster at the higher degree.
fn coarser(space: &Space) -> Result<Option<Space>> {
    let (forest, degree) = (space.forest(), space.degree());
    let most_leaves = (LEAF_SHARE * forest.cell_count() as f64) as usize;
    if forest.cell_count() > FEW_LEAVES
        && let Some(coarse) = forest.coarsened()
        && coarse.cell_count() <= most_leaves
    {
        return space.on(coarse, degree).map(Some);
    }
    (degree > 1).then(|| space.on(forest.clone(), degree.div_ceil(2))).transpose()
}

impl<T: Precision, B: Executor> LevelTransfer<T, B> for Transfer<T, B> {
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        self.prolong(coarse, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        self.restrict(fine, coarse)
    }
}

/// The transfer between a space and the multilinear functions on its nodes.
struct SameNodes;

impl<T: Precision, B: Executor> LevelTransfer<T, B> for SameNodes {
    fn prolong(&self, coarse: &Vector<T, B>, fine: &mut Vector<T, B>) -> Result<()> {
        add(coarse, fine)
    }

    fn restrict(&self, fine: &Vector<T, B>, coarse: &mut Vector<T, B>) -> Result<()> {
        convert(1.0, fine, coarse)
    }
}

elementwise! {
    fn add(; term; total) { total += term; }
}

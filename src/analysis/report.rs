//! What a run found. The field names are the keys of the JSON report.

use std::collections::BTreeMap;

use serde::Serialize;

/// The quantities derived from a solution, and what it took to find them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// The dimension of the cells: 1, 2 or 3.
    pub dimension: usize,
    /// The cells that were solved on, after cutting and refinement.
    pub cells: usize,
    /// The polynomial degree.
    pub degree: usize,
    /// Where the solve ran: `cpu` or `cuda`.
    pub device: String,
    /// The ranks that shared it.
    pub ranks: usize,
    /// The independent nodes. Dirichlet ones count; hanging ones and periodic images do not.
    pub dofs: usize,
    /// The iterations of conjugate gradients, over all steps of a transient, or of the eigensolver.
    pub iterations: usize,
    /// Whether they reached the tolerance.
    pub converged: bool,
    /// The true relative residual, recomputed at the end.
    pub residual: f64,
    /// The length, area or volume of the mesh.
    pub volume: f64,
    /// The integral of u.
    pub integral: f64,
    /// The integral of conductivity grad u . grad u.
    pub energy: f64,
    /// The least value at a node.
    pub min: f64,
    /// The greatest value at a node.
    pub max: f64,
    /// The value at each probe, in the order given.
    pub probes: Vec<f64>,
    /// The gradient at each probe, in the axes of the mesh file.
    pub probe_gradients: Vec<[f64; 3]>,
    /// Totals for `all` and for each group of faces, by name, or by number if it has none.
    pub boundaries: BTreeMap<String, BoundaryReport>,
    /// Totals for each group of cells, by name, or by number if it has none.
    pub regions: BTreeMap<String, RegionReport>,
    /// The distance from the exact solution, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorNorms>,
    /// The estimated relative error in the energy norm, after adapting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
    /// Each cycle of the adaptive loop.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cycles: Vec<Cycle>,
    /// The eigenvalues, ascending. The quantities above are those of the lowest mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub eigenvalues: Vec<f64>,
    /// For each mode, its value at each probe.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mode_probes: Vec<Vec<f64>>,
    /// How a transient ended. The other quantities are those of its last state.
    #[serde(flatten)]
    pub transient: Option<TransientReport>,
    /// The wall time of each phase.
    pub seconds: Seconds,
    /// The paths of the files that were written.
    pub outputs: Vec<String>,
    /// What the user should know before trusting the result.
    pub warnings: Vec<String>,
}

/// The end of a transient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TransientReport {
    /// The time of the last state.
    pub time: f64,
    /// The steps that reached it.
    pub steps: usize,
    /// The integral of capacity du/dt: what the inflows and sources add up to, less the reaction.
    pub storage: f64,
}

/// Totals over a group of faces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct BoundaryReport {
    /// The area; in 2D the length, and in 1D the number of points.
    pub area: f64,
    /// The mean of u, unless the area is zero.
    pub mean: Option<f64>,
    /// The total that flows in.
    pub flux: f64,
}

/// Totals over a group of cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct RegionReport {
    /// The length, area or volume.
    pub volume: f64,
    /// The mean of u.
    pub mean: f64,
    /// The least value at a node.
    pub min: f64,
    /// The greatest value at a node.
    pub max: f64,
}

/// Norms of the difference from an exact solution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ErrorNorms {
    /// The L2 norm.
    pub l2: f64,
    /// The H1 seminorm.
    pub h1: f64,
}

/// One solve of the adaptive loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Cycle {
    /// The independent nodes.
    pub dofs: usize,
    /// The estimated relative error in the energy norm.
    pub estimate: f64,
    /// The iterations of conjugate gradients.
    pub iterations: usize,
    /// The distance from the exact solution, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorNorms>,
    /// The true value of what `estimate` estimates, if an exact solution was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_error: Option<f64>,
}

/// Wall time, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Seconds {
    /// Reading the mesh and the problem.
    pub read: f64,
    /// Checking, cutting and refining the cells, numbering, and building the operator and its preconditioner.
    pub setup: f64,
    /// Iterating.
    pub solve: f64,
    /// Deriving the quantities of the report.
    pub report: f64,
    /// Writing result files.
    pub output: f64,
    /// The whole run.
    pub total: f64,
}

/// The throughput of an operator, and of Jacobi-preconditioned conjugate gradients on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct BenchReport {
    /// The operator: `laplace`, `bp1`, `bp3` or `bp5`.
    pub task: String,
    /// The cells, after cutting and refinement.
    pub cells: usize,
    /// The polynomial degree.
    pub degree: usize,
    /// The independent nodes.
    pub dofs: usize,
    /// Where it ran: `cpu` or `cuda`.
    pub device: String,
    /// The ranks that shared it.
    pub ranks: usize,
    /// Unknowns per second in one application of the operator, zeroing of the output included.
    pub apply_dofs_per_s: f64,
    /// Unknowns per second in one iteration.
    pub cg_dofs_per_s: f64,
}

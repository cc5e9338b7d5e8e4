//! What a run will take, worked out before anything is allocated.

use super::{Device, Preconditioner, Settings};
use crate::comm::Comm;
use crate::device::host_memory;
use crate::mesh::{CellKind, Mesh, slots};
use crate::problem::{Problem, Regime};
use crate::solver::Lobpcg;
use crate::{Error, Result};

/// The size of a run, before any local refinement. Both figures saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The independent nodes.
    pub dofs: usize,
    /// The peak of host memory when solving on the CPU, without writing a result.
    pub bytes: usize,
}

/// What solving `problem` with `settings` will take.
pub fn footprint(problem: &Problem, settings: &Settings) -> Footprint {
    let (mesh, d) = (&problem.mesh, problem.mesh.dimension() as i32);
    let halvings = 2f64.powf(problem.refine as f64);
    let inner_nodes = problem.degree as f64 * halvings - 1.0;
    let counts = entity_counts(mesh).into_iter().zip(0..=d);
    let dofs: f64 = counts.map(|(count, span)| count as f64 * inner_nodes.powi(span)).sum();
    let cells = mesh.cell_count() as f64 * halvings.powi(d);
    let bytes = bytes_for(problem, settings, dofs, cells, problem.refine == 0);
    // Multigrid assembles the matrix of the mesh's own cells.
    let assembles = settings.preconditioner == Preconditioner::Multigrid;
    let per_root = if assembles { [100.0, 250.0, 650.0][mesh.dimension() - 1] } else { 0.0 };
    Footprint { dofs: dofs as usize, bytes: (bytes + per_root * mesh.cell_count() as f64) as usize }
}

fn bytes_for(
    problem: &Problem,
    settings: &Settings,
    dofs: f64,
    cells: f64,
    are_roots: bool,
) -> f64 {
    let (mesh, d) = (&problem.mesh, problem.mesh.dimension() as i32);
    let varies = |cell: usize| {
        let material = &problem.materials[mesh.cell_label(cell)];
        mesh.kind(cell) == CellKind::Curved
            || mesh.is_axisymmetric()
            || material.conductivity.as_constant().is_none()
    };
    let share = |test: &dyn Fn(usize) -> bool| {
        (0..mesh.cell_count()).filter(|&cell| test(cell)).count() as f64 / mesh.cell_count() as f64
    };
    let (stored, shaped) =
        (share(&varies), share(&|cell| mesh.kind(cell) == CellKind::Multilinear));
    let points = (settings.quadrature.rule(problem.degree).points.len() as f64).powi(d);
    let of_simplices = share(&|cell| are_roots && mesh.is_of_straight_simplex(cell));
    let factors = (stored * points + of_simplices) * f64::from(d * (d + 1) / 2)
        + (shaped - of_simplices) * f64::from(d << d);
    let (nodes, slots) = ((problem.degree as f64 + 1.0).powi(d), 3f64.powi(d));

    // Five vectors, the operator's indices and factors, and the forest with its numbering.
    let (mut per_dof, mut per_cell) =
        (40.0, 4.0 * nodes + 8.0 * factors + 6.0 * slots + 20.0 * 2f64.powi(d));
    match settings.preconditioner {
        Preconditioner::Multigrid => {
            let all_levels = 1.0 / (1.0 - 0.5f64.powi(d));
            per_dof += all_levels * 26.0;
            per_cell += all_levels * 4.0 * (nodes + factors);
        }
        Preconditioner::Jacobi => per_dof += 8.0,
        Preconditioner::None => {}
    }
    // The vectors that the other regimes keep, beside a mass operator.
    let vectors = match problem.regime {
        Regime::Steady => 0,
        Regime::Transient(_) => 16,
        Regime::Eigen(ref modes) => {
            // An adaptive run holds the last cycle's modes as well.
            5 * Lobpcg::width(modes.count) + problem.adapt.map_or(0, |_| modes.count)
        }
    };
    if vectors > 0 {
        per_dof += 8.0 * vectors as f64;
        per_cell += 4.0 * nodes + 8.0 * (5.0 * stored * points + shaped * f64::from(d << d));
    }
    dofs * per_dof + cells * per_cell
}

impl Footprint {
    /// What the host holds while a card solves: the forest, two vectors, and one operator on its
    /// way over.
    pub(super) fn beside_card(self) -> Self {
        Self { bytes: self.bytes / 2, ..self }
    }

    /// One rank's share.
    pub(super) fn of_rank(self, comm: Comm) -> Self {
        self.share(1, comm)
    }

    /// The share of the ranks on this one's host.
    pub fn on_host(self, comm: Comm) -> Self {
        self.share(comm.ranks_on_host(), comm)
    }

    fn share(self, ranks: usize, comm: Comm) -> Self {
        let share = |all: usize| (all as u128 * ranks as u128 / comm.size() as u128) as usize;
        Self { dofs: share(self.dofs), bytes: share(self.bytes) }
    }

    /// About what the run takes once local refinement has added `cells`.
    pub(super) fn with_more_cells(
        self,
        problem: &Problem,
        settings: &Settings,
        cells: f64,
    ) -> Self {
        let dofs = cells * (problem.degree as f64).powi(problem.mesh.dimension() as i32);
        Self {
            dofs: self.dofs.saturating_add(dofs as usize),
            bytes: self
                .bytes
                .saturating_add(bytes_for(problem, settings, dofs, cells, false) as usize),
        }
    }

    /// Refuses a run that the host has no room for on any device that `settings` allow.
    pub(super) fn check_may_fit(self, settings: &Settings) -> Result<()> {
        let may_use_card = cfg!(feature = "cuda") && settings.device != Device::Cpu;
        if may_use_card { self.beside_card() } else { self }.check_fits_host(settings.comm)
    }

    /// Refuses a run whose ranks on this host need more memory than they can get.
    pub fn check_fits_host(&self, comm: Comm) -> Result<()> {
        const SURELY_FITS: usize = 64 << 20;
        let share = self.on_host(comm).bytes;
        if share <= SURELY_FITS {
            return Ok(());
        }
        let available = host_memory(comm);
        if share <= available {
            return Ok(());
        }
        let gigabytes = |bytes: usize| format!("{:.1} GB", bytes as f64 / 1e9);
        let needed =
            if self.bytes == usize::MAX { "more than 1e10 GB".into() } else { gigabytes(share) };
        Err(Error::TooLarge(format!(
            "it needs {needed} of memory, and {} are available; lower the refinement or the degree",
            gigabytes(available)
        )))
    }
}

/// The number of vertices, edges, faces and volumes.
fn entity_counts(mesh: &Mesh) -> [usize; 4] {
    let (mut seen, mut counts) = (vec![false; mesh.entity_count()], [0; 4]);
    for cell in 0..mesh.cell_count() {
        for (slot, &entity) in mesh.entities(cell).iter().enumerate() {
            if !std::mem::replace(&mut seen[entity as usize], true) {
                counts[slots::span(slot)] += 1;
            }
        }
    }
    counts
}

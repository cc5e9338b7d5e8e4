//! Assembles the lumped mass of bilinear cells on the unit square, in each way there is to scatter.
//!
//!     cargo run --example scatter_assembly [--features cuda]

use fem_solve::Result;
use fem_solve::device::{
    self, Backend, Coloring, Combine, Cpu, ScatterView, Strategy, Vector, View,
};
use rayon::prelude::*;

/// Cells along each side. A power of two makes every sum exact.
const N: usize = 256;
const NODES: usize = (N + 1) * (N + 1);
const QUARTER_CELL: f64 = 0.25 / (N * N) as f64;

fn corners(cell: usize) -> [usize; 4] {
    let first = cell / N * (N + 1) + cell % N;
    [first, first + 1, first + N + 1, first + N + 2]
}

/// The masses add up to the area, and inner nodes have a whole cell's.
fn check<B: Backend>(how: &str, mass: &Vector<f64, B>) -> Result<()> {
    assert_eq!(device::reduce(mass, Combine::Sum)?, 1.0);
    assert_eq!(
        [mass.get(0)?, mass.get(1)?, mass.get(N + 2)?],
        [1.0, 2.0, 4.0].map(|n| n * QUARTER_CELL)
    );
    println!("{}: {how} assembly is right", B::NAME);
    Ok(())
}

fn from_views<B: Backend>(backend: &B) -> Result<()> {
    let nodes = (0..N * N).flat_map(corners).map(|node| node as u32).collect();
    let nodes = View::from_vec(backend, "nodes", [N * N, 4], nodes)?;
    let mut shares = View::zeros(backend, "shares", nodes.extents())?;
    shares.fill(QUARTER_CELL)?;

    for (how, strategy) in [("atomic", Strategy::Atomic), ("duplicated", Strategy::Duplicated)] {
        let mut mass = ScatterView::new(backend, "mass", [NODES], Combine::Sum, strategy)?;
        mass.scatter(&nodes, &shares)?;
        check(how, &mass.into_view()?)?;
    }

    let mut mass = ScatterView::new(backend, "mass", [NODES], Combine::Sum, Strategy::Auto)?;
    mass.scatter_colored(&Coloring::new(&nodes)?, &shares)?;
    check("coloured", &mass.into_view()?)
}

/// On the CPU, a closure can compute and scatter in one pass.
fn from_a_closure() -> Result<()> {
    let mass = ScatterView::new(&Cpu, "mass", [NODES], Combine::Sum, Strategy::Auto)?;
    (0..N * N).into_par_iter().for_each_init(
        || mass.access(),
        |mass, cell| corners(cell).into_iter().for_each(|node| mass.update(node, QUARTER_CELL)),
    );
    check("closure", &mass.into_view()?)
}

fn main() -> Result<()> {
    from_a_closure()?;
    from_views(&Cpu)?;
    #[cfg(feature = "cuda")]
    from_views(&device::Cuda::new()?)?;
    Ok(())
}

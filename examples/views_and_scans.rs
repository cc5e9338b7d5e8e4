//! Builds the row offsets of a sparse matrix with views and scans, on each backend.
//!
//!     cargo run --example views_and_scans [--features cuda]

use fem_solve::Result;
use fem_solve::device::{self, Backend, Combine, Cpu, Layout, OneBased, Vector, View};

/// The five-point stencil on an `n` by `n` grid has a row for each point.
fn stencil_offsets<B: Backend>(backend: &B, n: usize) -> Result<()> {
    // A row has five entries, but four on an edge and three in a corner.
    let mut entries = View::zeros(backend, "entries", Layout::column_major([n, n]))?;
    entries.fill(5u32)?;
    for side in [0, n - 1] {
        entries.view_mut().select(0, side)?.fill(4)?;
        entries.view_mut().select(1, side)?.fill(4)?;
    }
    entries.view_mut().step_by(0, n - 1)?.step_by(1, n - 1)?.fill(3)?;
    assert_eq!(entries.get(OneBased([n, 1]))?, 3);

    // Each column of the grid goes on where the last one ended.
    let mut offsets = View::zeros(backend, "offsets", entries.layout())?;
    let mut total = 0;
    for j in 0..n {
        let (from, to) = (entries.view().select(1, j)?, offsets.view_mut().select(1, j)?);
        total = device::exclusive_scan(from, to, total)?;
    }
    assert_eq!(total as usize, 5 * n * n - 4 * n);

    // Along a row of the grid, which is strided, offsets differ by up to a whole column's entries.
    let mut steps = Vector::zeros(backend, "steps", [n])?;
    device::adjacent_difference(offsets.view().select(0, 0)?, &mut steps)?;
    assert_eq!(device::reduce(&steps, Combine::Max)? as usize, 5 * n - 2);

    let on_host = offsets.mirror()?;
    assert_eq!(on_host[[n - 1, n - 1]], total - 3);
    println!("{}: {} rows hold {total} entries", B::NAME, on_host.len());
    Ok(())
}

fn main() -> Result<()> {
    stencil_offsets(&Cpu, 500)?;
    #[cfg(feature = "cuda")]
    stencil_offsets(&device::Cuda::new()?, 500)?;
    Ok(())
}

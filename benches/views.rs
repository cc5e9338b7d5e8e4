//! The speed of views, algorithms and scatters on each backend. `docs/views.md` has results.
//!
//!     cargo bench --bench views [--features cuda]

use std::any::type_name;
use std::time::Instant;

use fem_solve::Result;
use fem_solve::device::{
    self, Backend, Coloring, Combine, Cpu, Element, ScatterView, Strategy, Vector, View,
};
use rayon::prelude::*;

/// The size of each array: far more than any cache.
const BYTES: usize = 1 << 30;

/// The shortest of several runs, after one that compiles kernels and touches pages.
fn seconds<B: Backend, R>(backend: &B, mut work: impl FnMut() -> Result<R>) -> Result<f64> {
    let mut run = || {
        let start = Instant::now();
        std::hint::black_box(work()?);
        backend.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    };
    run()?;
    (0..7).try_fold(f64::INFINITY, |best, _| run().map(|seconds| best.min(seconds)))
}

/// Bytes read and written each second by `memcpy` on all threads, each with one large piece.
fn host_copy_rate() -> Result<f64> {
    let (from, mut to) = (vec![1u8; BYTES], vec![2u8; BYTES]);
    let piece = BYTES.div_ceil(rayon::current_num_threads());
    let copy = || {
        to.par_chunks_mut(piece)
            .zip(from.par_chunks(piece))
            .for_each(|(to, from)| to.copy_from_slice(from));
        Ok(())
    };
    Ok(2.0 * BYTES as f64 / seconds(&Cpu, copy)?)
}

/// Compares with `copy_rate`, or without one with this backend's copy, which on CUDA is the driver's.
fn bandwidths<T: Element, B: Backend>(backend: &B, copy_rate: Option<f64>) -> Result<()> {
    let mut a = Vector::<T, B>::zeros(backend, "a", [BYTES / size_of::<T>()])?;
    let mut b = Vector::<T, B>::zeros(backend, "b", a.extents())?;
    let rows = [
        ("fill", 1.0, seconds(backend, || a.fill(T::ONE))?),
        ("copy", 2.0, seconds(backend, || b.copy_from(&a))?),
        ("reduce", 1.0, seconds(backend, || device::reduce(&a, Combine::Sum))?),
        ("scan", 2.0, seconds(backend, || device::exclusive_scan(&a, &mut b, T::ZERO))?),
        (
            "scan in place",
            2.0,
            seconds(backend, || device::exclusive_scan_in_place(&mut b, T::ZERO))?,
        ),
        ("difference", 2.0, seconds(backend, || device::adjacent_difference(&a, &mut b))?),
        ("iota", 1.0, seconds(backend, || device::iota(&mut b, T::ZERO))?),
    ]
    .map(|(name, passes, seconds)| (name, passes * BYTES as f64 / seconds));
    let copy_rate = copy_rate.unwrap_or(rows[1].1);
    for (name, rate) in rows {
        let (gigabytes, percent) = (rate / 1e9, 100.0 * rate / copy_rate);
        println!(
            "{} {} {name:14}{gigabytes:7.1} GB/s {percent:4.0}% of copy",
            B::NAME,
            type_name::<T>()
        );
    }
    Ok(())
}

/// Sums `f64` values into `len` elements, from the reset to the combined result.
fn scatters<B: Backend>(
    backend: &B,
    case: &str,
    len: usize,
    indices: View<u32, 2, B>,
) -> Result<()> {
    let mut values = View::zeros(backend, "values", indices.extents())?;
    values.fill(1.0f64)?;
    let coloring = Coloring::new(&indices)?;
    for (name, strategy) in [
        ("atomic", Strategy::Atomic),
        ("duplicated", Strategy::Duplicated),
        ("coloured", Strategy::Auto),
    ] {
        let mut sums = ScatterView::new(backend, "sums", [len], Combine::Sum, strategy)?;
        let seconds = seconds(backend, || {
            sums.reset()?;
            match strategy {
                Strategy::Auto => sums.scatter_colored(&coloring, &values)?,
                _ => sums.scatter(&indices, &values)?,
            }
            sums.combined().map(drop)
        })?;
        let rate = indices.len() as f64 / seconds / 1e9;
        println!("{} scatter, {case:9} {name:11}{rate:7.2} G updates/s", B::NAME);
    }
    Ok(())
}

fn run<B: Backend>(backend: &B, copy_rate: Option<f64>) -> Result<()> {
    bandwidths::<f64, B>(backend, copy_rate)?;
    bandwidths::<u32, B>(backend, copy_rate)?;

    // Low contention: each node of a mesh of hexahedra has eight writers.
    let (n, m) = (160, 161);
    let corners = |cell: usize| {
        let first = (cell / (n * n) * m + cell / n % n) * m + cell % n;
        (0..8).map(move |k| (first + (k / 4 * m + k / 2 % 2) * m + k % 2) as u32)
    };
    let nodes = (0..n * n * n).flat_map(corners).collect();
    scatters(backend, "mesh", m * m * m, View::from_vec(backend, "nodes", [n * n * n, 8], nodes)?)?;

    // High contention: each bin of a histogram has 16,384 writers.
    let bins = (0..1u32 << 24).map(|i| i.wrapping_mul(0x9e37_79b9) >> 22).collect();
    scatters(backend, "histogram", 1 << 10, View::from_vec(backend, "bins", [1 << 24, 1], bins)?)
}

fn main() -> Result<()> {
    let copy_rate = host_copy_rate()?;
    println!("cpu memcpy on {} threads: {:.1} GB/s", rayon::current_num_threads(), copy_rate / 1e9);
    run(&Cpu, Some(copy_rate))?;
    #[cfg(feature = "cuda")]
    run(&device::Cuda::new()?, None)?;
    Ok(())
}

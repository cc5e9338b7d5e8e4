use rayon::prelude::*;

use super::source::{CellProgram, Context, PatchProgram, Task, passes};
use crate::basis::{MAX_DEGREE, Quadrature, Table};
use crate::device::cuda::assert_compiles;
use crate::operator::kind::{Diffusion, Kind, Mass};

const TERMS: [(Diffusion, Mass); 9] = [
    (Diffusion::Multilinear, Mass::Absent),
    (Diffusion::Orthogonal, Mass::Affine),
    (Diffusion::Absent, Mass::Stored),
    (Diffusion::Affine, Mass::Affine),
    (Diffusion::Absent, Mass::Multilinear),
    (Diffusion::Stored, Mass::Stored),
    (Diffusion::Orthogonal, Mass::Stored),
    (Diffusion::Multilinear, Mass::Multilinear),
    (Diffusion::General, Mass::Absent),
];

/// Each pair of terms in each dimension, with the other choices taking turns.
fn covering_kinds() -> impl Iterator<Item = Kind> {
    let all = (1..=3).flat_map(|dimension| TERMS.map(|terms| (dimension, terms)));
    let possible = all.filter(|&(dimension, (diffusion, mass))| {
        dimension > 1 || diffusion != Diffusion::Multilinear && mass != Mass::Multilinear
    });
    possible.enumerate().map(|(turn, (dimension, (diffusion, mass)))| Kind {
        dimension,
        degree: 1 + turn % MAX_DEGREE,
        quadrature: [Quadrature::Gauss, Quadrature::Lobatto, Quadrature::Over]
            [(turn + dimension) % 3],
        diffusion,
        mass,
        hanging: turn % 5 == 2,
    })
}

fn context(takes_turns: bool) -> Context {
    Context { architecture: 90, takes_turns, in_families: !takes_turns }
}

#[test]
#[ignore = "needs NVRTC"]
fn cell_kernels_compile() {
    covering_kinds().collect::<Vec<_>>().into_par_iter().for_each(|kind| {
        let context = context(kind.degree == 3);
        assert_compiles(&CellProgram::new::<f64>(context, kind, Task::Apply).source::<f64>());
        assert_compiles(&CellProgram::new::<f32>(context, kind, Task::Diagonal).source::<f32>());
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn merging_kernels_compile() {
    [Quadrature::Gauss, Quadrature::Over].into_par_iter().for_each(|quadrature| {
        let (diffusion, mass) = (Diffusion::Multilinear, Mass::Multilinear);
        let kind = Kind { dimension: 3, degree: 2, quadrature, diffusion, mass, hanging: false };
        for task in [Task::Apply, Task::Diagonal] {
            assert_compiles(&CellProgram::new::<f64>(context(false), kind, task).source::<f64>());
        }
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn transfer_kernels_compile() {
    let largest = (3, MAX_DEGREE + 1, 2 * MAX_DEGREE + 1);
    [(1, 2, 3), (2, 3, 5), (3, 2, 3), largest].into_par_iter().for_each(|(dimension, from, to)| {
        let embedding = Table::from_fn(to, from, |i, j| (1 + i * j) as f64);
        let program = PatchProgram::new::<f64>(dimension, embedding, dimension > 1);
        assert_compiles(&program.source::<f64>(context(false)));
    });
    assert_compiles(&passes::<f32>());
}

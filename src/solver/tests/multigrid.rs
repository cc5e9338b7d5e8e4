use super::{Lattice, load};
use crate::Result;
use crate::device::{Backend, Vector, convert, on_both_backends};
use crate::solver::csr::Csr;
use crate::solver::{Cg, Preconditioner, Smoothing, SparseMatrix, VCycle};

impl<B: Backend> Preconditioner<B> for VCycle<f32, B> {
    fn apply(&mut self, residual: &Vector<f64, B>, correction: &mut Vector<f64, B>) -> Result<()> {
        convert(1.0, residual, self.rhs())?;
        convert(1.0, self.run()?, correction)
    }
}

fn iterations<B: Backend>(backend: &B, matrix: SparseMatrix) -> usize {
    let mut cycle =
        VCycle::algebraic(backend, matrix.clone(), None, Smoothing { degree: 3, least: 0.16 })
            .unwrap();
    let (rhs, mut x) = (load(backend, &matrix, 1.0), load(backend, &matrix, 0.0));
    let cg = Cg { tolerance: 1e-8, max_iterations: 300 };
    cg.solve(&Csr::new(backend, matrix).unwrap(), &mut cycle, None, &rhs, &mut x, &mut |_, _| ())
        .unwrap()
        .iterations
}

on_both_backends! {
    fn aggregation_copes_with_stretching_jumps_and_reaction(backend) {
        let cube = || Lattice::cube(32);
        let jump = |high: bool| [if high { 1e6 } else { 1.0 }; 3];
        let cases = [
            ("cube", cube(), 12),
            ("plates", cube().with(|_| [1.0, 1e6, 1.0]), 20),
            ("needles", cube().with(|_| [1.0, 1e6, 1e6]), 12),
            ("mild", cube().with(|_| [1.0, 3.0, 10.0]), 12),
            ("graded", cube().with(|cell| [1, -1, 1].map(|power| 1.3_f64.powi(power * (cell[1] as i32 - 16)))), 28),
            ("layers", cube().with(move |cell| jump(cell[0] / 3 % 2 == 1)), 12),
            ("islands", cube().with(move |cell| jump(cell.iter().all(|index| index % 5 > 2))), 12),
            ("reaction", Lattice { reaction: 1e4, ..cube() }, 12),
            ("small", Lattice::cube(5), 2),
        ];
        for (name, lattice, ceiling) in cases {
            let iterations = iterations(backend, lattice.matrix());
            assert!(iterations <= ceiling, "{name}: {iterations}");
        }
    }
}

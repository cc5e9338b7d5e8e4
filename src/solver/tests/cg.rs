use approx::assert_relative_eq;

use super::{Lattice, load};
use crate::device::{Backend, Vector, on_both_backends};
use crate::solver::csr::Csr;
use crate::solver::{Cg, Convergence, Identity, Jacobi, NullSpace, SparseMatrix};
use crate::{Error, Result};

const CG: Cg = Cg { tolerance: 1e-10, max_iterations: 2000 };

/// Solves by Jacobi's preconditioner, from `guess` times the load.
fn solve<B: Backend>(
    backend: &B,
    cg: Cg,
    matrix: &SparseMatrix,
    scale: f64,
    guess: f64,
) -> Result<(Convergence, Vec<f64>)> {
    let mut x = load(backend, matrix, guess);
    let mut jacobi = Jacobi::new(backend, matrix.diagonal())?;
    let (operator, rhs) = (Csr::new(backend, matrix.clone())?, load(backend, matrix, scale));
    Ok((cg.solve(&operator, &mut jacobi, None, &rhs, &mut x, &mut |_, _| ())?, x.to_vec()?))
}

on_both_backends! {
    fn the_reported_residual_is_the_true_one(backend) {
        let matrix = Lattice::cube(6).matrix();
        let (convergence, x) = solve(backend, CG, &matrix, 1.0, 0.0).unwrap();
        let rhs = load(backend, &matrix, 1.0).to_vec().unwrap();
        let residual = matrix.map_rows(|i| rhs[i] - matrix.row(i).map(|(j, a)| a * x[j as usize]).sum::<f64>());
        let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
        assert!(convergence.residual <= CG.tolerance);
        assert_relative_eq!(convergence.residual, norm(&residual) / norm(&rhs), max_relative = 1e-3);
    }

    fn units_and_guesses_change_nothing(backend) {
        let (_, expected) = solve(backend, CG, &Lattice::cube(4).matrix(), 1.0, 0.0).unwrap();
        let cases = [(1.0, 1e250, 0.0), (1.0, 1e-250, 0.0), (1e200, 1.0, 0.0), (1e-200, 1e-100, 0.0), (1.0, 1.0, 1e12), (1.0, 1.0, 1e300), (1.0, 1.0, f64::NAN)];
        for (conductivity, scale, guess) in cases {
            let matrix = Lattice::cube(4).with(move |_| [conductivity; 3]).matrix();
            let (convergence, x) = solve(backend, CG, &matrix, scale, guess).unwrap();
            assert!(convergence.residual <= CG.tolerance);
            for (value, expected) in x.iter().zip(&expected) {
                assert_relative_eq!(value * conductivity / scale, expected, max_relative = 1e-8);
            }
        }
    }

    fn a_zero_load_converges_at_once(backend) {
        let (convergence, x) = solve(backend, CG, &Lattice::cube(2).matrix(), 0.0, 1.0).unwrap();
        assert_eq!((convergence.iterations, x), (0, vec![0.0; 27]));
    }

    fn a_residual_at_its_floor_has_converged(backend) {
        let floating = Lattice::cube(6).with(|cell| [if cell[0] > 2 { 1e9 } else { 1.0 }; 3]);
        let (convergence, _) = solve(backend, CG, &floating.matrix(), 1.0, 0.0).unwrap();
        assert!((CG.tolerance..1e-4).contains(&convergence.residual), "{convergence:?}");
        let (convergence, _) = solve(backend, Cg { tolerance: 1e-25, ..CG }, &Lattice::cube(4).matrix(), 1.0, 0.0).unwrap();
        assert!(convergence.residual < 1e-13);
    }

    fn running_out_of_iterations_says_how_many_more_would_do(backend) {
        let error = solve(backend, Cg { max_iterations: 20, ..CG }, &Lattice::cube(8).matrix(), 1.0, 0.0).unwrap_err();
        assert!(matches!(&error, Error::NotConverged { iterations: 20, cause, .. } if cause.contains("still falling")), "{error}");
    }

    fn an_indefinite_operator_is_refused(backend) {
        for reaction in [-0.5, -100.0] {
            let result = solve(backend, CG, &Lattice { reaction, ..Lattice::cube(6) }.matrix(), 1.0, 0.0);
            assert!(matches!(result, Err(Error::NotPositive { .. })), "{result:?}");
        }
    }

    fn each_floating_body_ends_with_zero_mean(backend) {
        // Two layers without conductivity cut the box into a held body and two that float.
        let matrix = Lattice::cube(8).with(|cell| [if cell[0] % 3 == 2 { 0.0 } else { 1.0 }; 3]).matrix();
        let bodies: Vec<u32> = (0..729_u32).map(|i| (i % 9 / 3).wrapping_sub(1)).collect();
        let null_space = NullSpace::new(backend, bodies.clone(), 2).unwrap();
        let (rhs, mut x) = (load(backend, &matrix, 1.0), Vector::zeros(backend, "x", [729]).unwrap());
        let operator = Csr::new(backend, matrix).unwrap();
        let convergence = CG.solve(&operator, &mut Identity, Some(&null_space), &rhs, &mut x, &mut |_, _| ()).unwrap();
        assert!(convergence.residual <= CG.tolerance);
        let x = x.to_vec().unwrap();
        let sum = |body| x.iter().zip(&bodies).filter(|pair| *pair.1 == body).map(|pair| pair.0).sum::<f64>();
        assert!(sum(0).abs() < 1e-10 && sum(1).abs() < 1e-10 && sum(u32::MAX) > 1.0);
    }
}

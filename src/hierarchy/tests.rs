use approx::assert_relative_eq;
use fastrand::Rng;
use nalgebra::DVector;

use super::assembly::assemble;
use super::levels::Coarsening;
use super::{Cycle, Multigrid};
use crate::Result;
use crate::basis::Quadrature;
use crate::device::{Cpu, on_both_backends};
use crate::mesh::CellKind;
use crate::operator::tests::samples::{CELL_KINDS, SampleForm};
use crate::operator::tests::{download, noise, random_forest, space, upload};
use crate::operator::{Executor, Form, Operator, Options, SubCells};
use crate::solver::{Cg, Preconditioner};
use crate::space::Space;

/// The products of noise with the operator and with the matrix of its `sub_cells`, and the noise.
fn products(
    sub_cells: fn(&Space, &dyn Form, Quadrature) -> Result<SubCells>,
    cells: &[usize],
    kind: CellKind,
    degree: usize,
    quadrature: Quadrature,
) -> [DVector<f64>; 3] {
    let forest = random_forest(cells, kind, 2, &mut Rng::with_seed(1));
    let (space, form) =
        (space::<Cpu>(&forest, degree, kind == CellKind::Affine), SampleForm::Helmholtz);
    let options = Options { quadrature, ..Options::default() };
    let operator = Operator::<f64, _>::from_form(&Cpu, &space, &form, 1.0, options).unwrap();
    let (values, mut product) = (noise(&space, 2), operator.vector("product").unwrap());
    operator.apply(&upload(&Cpu, &values), &mut product).unwrap();
    let matrix = assemble(&space, sub_cells(&space, &form, quadrature).unwrap()).unwrap();
    let sparse =
        matrix.map_rows(|i| matrix.row(i).map(|(j, entry)| entry * values[j as usize]).sum());
    [download(&product), sparse.into(), values]
}

#[test]
fn the_low_order_matrix_is_the_operator_at_degree_1_and_close_to_it_above() {
    for cells in [&[5][..], &[3, 2], &[2, 2, 2]] {
        for kind in CELL_KINDS {
            for quadrature in [Quadrature::Gauss, Quadrature::Lobatto] {
                let [exact, sparse, _] = products(SubCells::new, cells, kind, 1, quadrature);
                assert!((&exact - sparse).amax() < 1e-8 * exact.amax(), "{cells:?} {kind:?}");
            }
            for degree in [2, 5] {
                let [exact, sparse, values] =
                    products(SubCells::new, cells, kind, degree, Quadrature::Lobatto);
                let ratio = sparse.dot(&values) / exact.dot(&values);
                assert!((0.5..2.0).contains(&ratio), "{cells:?} {kind:?} {degree}: {ratio}");
            }
        }
    }
}

#[test]
fn the_matrix_of_whole_cells_is_the_operator() {
    for cells in [&[5][..], &[3, 2], &[2, 2, 2]] {
        for kind in CELL_KINDS {
            for (degree, quadrature) in
                [(1, Quadrature::Over), (2, Quadrature::Gauss), (3, Quadrature::Lobatto)]
            {
                let [exact, sparse, _] = products(SubCells::whole, cells, kind, degree, quadrature);
                assert!(
                    (&exact - sparse).amax() < 1e-10 * exact.amax(),
                    "{cells:?} {kind:?} {degree}"
                );
            }
        }
    }
}

on_both_backends! {
    fn the_cycle_is_symmetric_and_positive(backend: Executor) {
        for (cells, degree) in [(&[700][..], 2), (&[30, 25], 3), (&[4, 3, 3], 2)] {
            let forest = random_forest(cells, CellKind::Affine, 1, &mut Rng::with_seed(3));
            let space = space::<B>(&forest.refined_uniformly(1).unwrap(), degree, degree == 2);
            let mut multigrid = Multigrid::new(backend, &space, SampleForm::Laplace, Options::default()).unwrap();
            for (coarsening, single) in [(Coarsening::Geometric, true), (Coarsening::Geometric, false), (Coarsening::Algebraic, false)] {
                assert!(multigrid.rebuild(coarsening, single).unwrap());
                let [a, b] = [4, 5].map(|seed| noise(&space, seed));
                let [of_a, of_b] = [&a, &b].map(|residual| {
                    let mut correction = upload(backend, residual);
                    multigrid.apply(&upload(backend, residual), &mut correction).unwrap();
                    download(&correction)
                });
                let energies = [a.dot(&of_a), b.dot(&of_b)];
                assert!(energies[0] > 0.0 && energies[1] > 0.0);
                let epsilon = (energies[0] * energies[1]).sqrt() * if single { 1e-4 } else { 1e-10 };
                assert_relative_eq!(a.dot(&of_b), b.dot(&of_a), epsilon = epsilon);
            }
        }
    }

    fn a_bad_eigenvalue_estimate_is_noticed_and_mended(backend: Executor) {
        let space = space::<B>(&random_forest(&[5, 4, 4], CellKind::Affine, 0, &mut Rng::with_seed(6)), 4, true);
        let operator = Operator::from_form(backend, &space, &SampleForm::Laplace, 1.0, Options::default()).unwrap();
        for share in [0.1, 0.5, 0.7] {
            let mut multigrid = Multigrid::new(backend, &space, SampleForm::Laplace, Options::default()).unwrap();
            let Cycle::Single(cycle) = &mut multigrid.cycle else { panic!("a plain problem runs in f32") };
            cycle.underestimate(share);
            let (rhs, mut x) = (upload(backend, &noise(&space, 7)), operator.vector("x").unwrap());
            let cg = Cg { tolerance: 1e-8, max_iterations: 25 };
            cg.solve(&operator, &mut multigrid, None, &rhs, &mut x, &mut |_, _| ()).unwrap();
            assert!(multigrid.is_refitted && multigrid.is_single());
        }
    }
}

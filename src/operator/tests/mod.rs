//! Operators against an independently assembled matrix, and the properties of transfers.

mod assembled;
pub mod samples;

use std::collections::HashSet;
use std::sync::Arc;

use fastrand::Rng;
use nalgebra::DVector;
use rayon::prelude::*;

use super::{Executor, Operator, Options, Precision, Relaxation, Scatter, Transfer};
use crate::basis::{MAX_DEGREE, Quadrature};
use crate::device::{Cpu, Vector, on_both_backends};
use crate::mesh::{CellKind, Forest, Shape, Vec3};
use crate::space::{Blocking, Space};
use samples::{CELL_KINDS, SampleForm, refined_at_random};

const QUADRATURES: [Quadrature; 3] = [Quadrature::Gauss, Quadrature::Over, Quadrature::Lobatto];

pub fn space<B: Executor>(forest: &Forest, degree: usize, is_fixed: bool) -> Arc<Space> {
    Arc::new(Space::new(forest.clone(), degree, |_| is_fixed, Blocking::of::<B>()).unwrap())
}

pub fn random_forest(cells: &[usize], kind: CellKind, rounds: usize, random: &mut Rng) -> Forest {
    let mesh = samples::mesh(cells, kind, |_| random.usize(..48));
    refined_at_random(Forest::new(mesh), rounds, 0.1, random)
}

/// Random where free, and zero where fixed.
pub fn noise(space: &Space, seed: u64) -> DVector<f64> {
    let mut random = Rng::with_seed(seed);
    DVector::from_fn(
        space.dofs(),
        |dof, _| if dof < space.fixed().start { random.f64() - 0.5 } else { 0.0 },
    )
}

pub fn upload<T: Precision, B: Executor>(backend: &B, values: &DVector<f64>) -> Vector<T, B> {
    Vector::from_vec(
        backend,
        "test",
        [values.len()],
        values.iter().map(|&value| T::from_f64(value)).collect(),
    )
    .unwrap()
}

pub fn download<T: Precision, B: Executor>(vector: &Vector<T, B>) -> DVector<f64> {
    DVector::from_iterator(vector.len(), vector.to_vec().unwrap().into_iter().map(T::to_f64))
}

/// The product with `input` and the diagonal. The output starts poisoned.
fn product_and_diagonal<T: Precision, B: Executor>(
    backend: &B,
    space: &Arc<Space>,
    form: SampleForm,
    options: Options,
    input: &DVector<f64>,
) -> [DVector<f64>; 2] {
    let operator = Operator::<T, B>::from_form(backend, space, &form, 1.0, options).unwrap();
    let mut product = upload(backend, &(input * f64::NAN));
    operator.apply(&upload(backend, input), &mut product).unwrap();
    [download(&product), download(&operator.diagonal().unwrap())]
}

#[track_caller]
fn assert_close(found: &DVector<f64>, expected: &DVector<f64>, tolerance: f64, case: &str) {
    let miss = (found - expected).norm() / expected.norm();
    assert!(miss <= tolerance, "{case}: off by {miss:.1e}");
}

/// Compares the product and the diagonal with the assembled matrix's, in both precisions.
fn check<B: Executor>(
    backend: &B,
    forest: &Forest,
    degree: usize,
    form: SampleForm,
    quadrature: Quadrature,
) {
    let (space, options) =
        (space::<B>(forest, degree, false), Options { quadrature, ..Default::default() });
    let (matrix, input) = (assembled::matrix(&space, &form, quadrature), noise(&space, 1));
    let (dimension, kind) = (forest.mesh().dimension(), forest.mesh().kind(0));
    let case = format!("{dimension}D {kind:?}, degree {degree}, {form:?}, {quadrature:?}");
    let double = product_and_diagonal::<f64, B>(backend, &space, form, options, &input);
    let single = product_and_diagonal::<f32, B>(backend, &space, form, options, &input);
    for ([product, diagonal], tolerance) in [(double, 1e-11), (single, 2e-5)] {
        assert_close(&product, &(&matrix * &input), tolerance, &format!("product, {case}"));
        assert_close(&diagonal, &matrix.diagonal(), tolerance, &format!("diagonal, {case}"));
    }
}

/// A polynomial that the space of `degree` holds on cells with parallel sides, at each unknown.
fn polynomial(space: &Space, degree: usize) -> DVector<f64> {
    let value =
        |position: Vec3| (0.5 + position.dot(&Vec3::new(0.3, -0.2, 0.25))).powi(degree as i32);
    DVector::from_iterator(space.dofs(), assembled::dof_positions(space).into_iter().map(value))
}

/// Runs `test` on each case with a generator of its own, in parallel: on a card each compiles kernels.
fn for_each_case<C: Send>(cases: impl IntoIterator<Item = C>, test: impl Fn(C, &mut Rng) + Sync) {
    let cases: Vec<(u64, C)> = (1..).zip(cases).collect();
    let cases = cases.into_par_iter().with_max_len(1);
    cases.for_each(|(seed, case)| test(case, &mut Rng::with_seed(seed)));
}

fn dimensions_and_degrees() -> impl Iterator<Item = (usize, usize)> {
    (1..=3).flat_map(|dimension| (1..=MAX_DEGREE).map(move |degree| (dimension, degree)))
}

on_both_backends! {
    fn every_degree_and_geometry_matches_the_assembled_matrix(backend: Executor) {
        for_each_case(dimensions_and_degrees(), |(dimension, degree), random| {
            for (index, kind) in CELL_KINDS.into_iter().enumerate() {
                let cells = if dimension == 3 && degree > 4 { [1, 1, 1] } else { [2, 2, 1] };
                let forest = random_forest(&cells[..dimension], kind, 0, random);
                // Laplace meets every cell; the other forms and the quadratures take turns.
                let other = SampleForm::ALL[1 + (degree + index + dimension) % 5];
                check(backend, &forest, degree, SampleForm::Laplace, QUADRATURES[(degree + index) % 3]);
                check(backend, &forest, degree, other, QUADRATURES[(degree + index + 1) % 3]);
            }
        });
    }

    fn every_form_and_geometry_matches_the_assembled_matrix(backend: Executor) {
        let sizes = [(&[19][..], 3), (&[6, 3], 4), (&[3, 3, 2], 1), (&[3, 2, 1], 2)];
        let cases = sizes.into_iter().flat_map(|size| CELL_KINDS.map(|kind| (size, kind)));
        for_each_case(cases, |((cells, degree), kind), random| {
            let forest = random_forest(cells, kind, 0, random);
            SampleForm::ALL.into_iter().for_each(|form| check(backend, &forest, degree, form, Quadrature::Gauss));
        });
    }

    fn cut_simplices_match_the_assembled_matrix(backend: Executor) {
        let cases = [Shape::Triangle, Shape::Tetrahedron].into_iter().flat_map(|shape| (1..=3).map(move |degree| (shape, degree)));
        for_each_case(cases, |(shape, degree), _| {
            let forest = Forest::new(samples::simplices(shape));
            check(backend, &forest, degree, SampleForm::Laplace, QUADRATURES[degree % 3]);
            check(backend, &forest.refined(|leaf| leaf == 1).unwrap(), degree, SampleForm::Helmholtz, Quadrature::Gauss);
        });
    }

    fn families_of_quadratic_hexes_match_the_assembled_matrix(backend: Executor) {
        let forms = [SampleForm::Laplace, SampleForm::Mass, SampleForm::Helmholtz];
        for_each_case(forms.into_iter().flat_map(|form| QUADRATURES.map(|rule| (form, rule))), |(form, rule), random| {
            let forest = random_forest(&[3, 1, 1], CellKind::Multilinear, 0, random);
            check(backend, &forest.refined_uniformly(1).unwrap(), 2, form, rule);
        });
    }

    fn hexes_meet_in_all_48_orientations(backend: Executor) {
        for turn in 0..48 {
            let forest = Forest::new(samples::mesh(&[2, 1, 1], CellKind::Multilinear, |cell| cell * turn));
            check(backend, &forest, 3, SampleForm::Laplace, Quadrature::Gauss);
            check(backend, &forest.refined(|leaf| leaf == turn % 2).unwrap(), 2, SampleForm::Laplace, Quadrature::Gauss);
        }
    }

    fn hanging_nodes_match_a_constraint_matrix(backend: Executor) {
        let planar = (1..=MAX_DEGREE).map(|degree| (&[2, 2][..], degree, 3));
        let solid = [(&[2, 2, 2][..], 1, 3), (&[2, 2, 1], 2, 2), (&[2, 2, 1], 3, 1), (&[2, 1, 1], 4, 1)];
        for_each_case(planar.chain(solid).enumerate(), |(index, (cells, degree, rounds)), random| {
            let forest = random_forest(cells, CELL_KINDS[index % 4], rounds, random);
            check(backend, &forest, degree, SampleForm::Helmholtz, QUADRATURES[index % 3]);
        });
    }

    fn deeply_refined_cells_match_the_assembled_matrix(backend: Executor) {
        let cases = (1..=3).flat_map(|dimension| CELL_KINDS.map(|kind| (dimension, kind)));
        for_each_case(cases, |(dimension, kind), random| {
            let mut forest = random_forest(&[1, 1, 1][..dimension], kind, 0, random);
            for level in 0..9 {
                let mut deepest = (0..forest.cell_count()).filter(|&leaf| forest.level(leaf) == level);
                let chosen = deepest.nth(level.min(1));
                forest = forest.refined(|leaf| Some(leaf) == chosen).unwrap();
            }
            check(backend, &forest, 1, SampleForm::Helmholtz, Quadrature::Gauss);
            // Only against their own size can the errors of the smallest cells be seen.
            let space = space::<B>(&forest, 1, false);
            let [_, found] = product_and_diagonal::<f64, B>(backend, &space, SampleForm::Laplace, Options::default(), &noise(&space, 1));
            let expected = assembled::matrix(&space, &SampleForm::Laplace, Quadrature::Gauss).diagonal();
            assert_close(&found.component_div(&expected), &DVector::repeat(found.len(), 1.0), 1e-10, &format!("{kind:?}"));
        });
    }

    fn polynomials_keep_their_energy_under_every_mask_and_degree(backend: Executor) {
        let mut random = Rng::with_seed(4);
        let mesh = Arc::new(samples::mesh(&[8, 8, 8], CellKind::Affine, |_| random.usize(..48)));
        let plain = Forest::new(mesh);
        let draw = |_| {
            let marks: Vec<bool> = (0..plain.cell_count()).map(|_| random.f64() < 0.6).collect();
            plain.clone().refined(|leaf| marks[leaf]).unwrap()
        };
        let has_every_mask = |forest: &Forest| {
            let space = space::<B>(forest, 1, false);
            let masks: HashSet<u16> = (0..forest.cell_count()).map(|leaf| space.mask(leaf).0).collect();
            // A hanging face makes its edges hang, which leaves 17 patterns for each of the 8 children.
            masks.len() == 1 + 17 * 8
        };
        let hanging = (0..100).map(draw).find(has_every_mask).expect("no forest has every mask");
        let forests = [plain, hanging];
        for degree in 1..=MAX_DEGREE {
            let [plain, hanging] = forests.each_ref().map(|forest| {
                let space = space::<B>(forest, degree, false);
                let operator = Operator::<f64, B>::from_form(backend, &space, &SampleForm::Laplace, 1.0, Options::default()).unwrap();
                let (values, mut product) = (polynomial(&space, degree), operator.vector("product").unwrap());
                operator.apply(&upload(backend, &values), &mut product).unwrap();
                values.dot(&download(&product))
            });
            approx::assert_relative_eq!(hanging, plain, max_relative = 1e-10);
        }
    }

    fn scatter_strategies_and_backends_agree(backend: Executor) {
        let forest = random_forest(&[6, 5, 4], CellKind::Multilinear, 2, &mut Rng::with_seed(5));
        for degree in [1, 3] {
            // Backends number the unknowns differently, so only sums over them can be compared.
            let sums = |space: &Space, results: [DVector<f64>; 2]| {
                let weights = polynomial(space, 5);
                DVector::from_vec(results.iter().flat_map(|result| [result.dot(&weights), result.norm()]).collect())
            };
            let (host, form) = (space::<Cpu>(&forest, degree, true), SampleForm::Helmholtz);
            let expected = sums(&host, product_and_diagonal::<f64, _>(&Cpu, &host, form, Options::default(), &polynomial(&host, 7)));
            let space = space::<B>(&forest, degree, true);
            for scatter in [Scatter::Colored, Scatter::Atomic, Scatter::Duplicated] {
                let options = Options { scatter, ..Default::default() };
                let found = sums(&space, product_and_diagonal::<f64, B>(backend, &space, form, options, &polynomial(&space, 7)));
                assert_close(&found.component_div(&expected), &DVector::repeat(4, 1.0), 1e-10, &format!("{scatter:?}"));
            }
        }
    }

    fn colours_give_the_same_bits_on_any_number_of_threads(backend: Executor) {
        let forest = random_forest(&[6, 5, 4], CellKind::Curved, 2, &mut Rng::with_seed(6));
        let run = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let (space, options) = (space::<B>(&forest, 3, true), Options { scatter: Scatter::Colored, ..Default::default() });
                product_and_diagonal::<f64, B>(backend, &space, SampleForm::Helmholtz, options, &noise(&space, 1))
            })
        };
        assert!(run(1) == run(5));
    }

    fn a_fused_smoother_step_is_the_plain_one(backend: Executor) {
        let space = space::<B>(&random_forest(&[6, 5, 4], CellKind::Affine, 1, &mut Rng::with_seed(7)), 3, true);
        let [src, old, scale, rhs] = [1, 2, 3, 4].map(|seed| noise(&space, seed));
        for scatter in [Scatter::Auto, Scatter::Duplicated] {
            let options = Options { scatter, ..Default::default() };
            let [product, _] = product_and_diagonal::<f64, B>(backend, &space, SampleForm::Helmholtz, options, &src);
            let expected = 1.5 * &src - 0.5 * &old + 0.3 * scale.component_mul(&(&rhs - product));
            let operator = Operator::<f64, B>::from_form(backend, &space, &SampleForm::Helmholtz, 1.0, options).unwrap();
            let [src, mut out, scale, rhs] = [&src, &old, &scale, &rhs].map(|values| upload(backend, values));
            let step = Relaxation { keep_src: 1.5, keep_out: -0.5, gain: 0.3, scale: Some(&scale), rhs: &rhs };
            operator.relax(step, &src, &mut operator.vector("product").unwrap(), &mut out).unwrap();
            assert_close(&download(&out), &expected, 1e-13, &format!("{scatter:?}"));
        }
    }

    fn transfers_keep_polynomials_and_restrict_by_the_transpose(backend: Executor) {
        for_each_case(dimensions_and_degrees(), |(dimension, degree), random| {
            let forest = random_forest(&[2, 2, 2][..dimension], CellKind::Affine, 2, random);
            for (coarse_forest, coarse_degree) in [(forest.coarsened().unwrap(), degree), (forest.clone(), degree.div_ceil(2))] {
                let case = format!("{dimension}D, degree {coarse_degree} to {degree}");
                let transfer = |is_fixed| {
                    let (coarse, fine) = (space::<B>(&coarse_forest, coarse_degree, is_fixed), space::<B>(&forest, degree, is_fixed));
                    (Transfer::<f64, B>::new(backend, &coarse, &fine, Scatter::Auto).unwrap(), coarse, fine)
                };
                let (free, coarse, fine) = transfer(false);
                let mut sum = upload(backend, &noise(&fine, 1));
                free.prolong(&upload(backend, &polynomial(&coarse, coarse_degree)), &mut sum).unwrap();
                assert_close(&download(&sum), &(noise(&fine, 1) + polynomial(&fine, coarse_degree)), 1e-13, &case);

                let (fixed, coarse, fine) = transfer(true);
                let (x, y) = (noise(&coarse, 2), noise(&fine, 3));
                let (mut prolonged, mut restricted) = (upload(backend, &(&y * 0.0)), upload(backend, &(&x * f64::NAN)));
                fixed.prolong(&upload(backend, &x), &mut prolonged).unwrap();
                fixed.restrict(&upload(backend, &y), &mut restricted).unwrap();
                approx::assert_relative_eq!(download(&prolonged).dot(&y), download(&restricted).dot(&x), max_relative = 1e-11);
            }
        });
    }
}

#[test]
fn refinement_and_coarsening_keep_the_balance() {
    let mut random = Rng::with_seed(10);
    for dimension in 1..=3 {
        let mesh =
            samples::mesh(&[2, 2, 2][..dimension], CellKind::Orthogonal, |_| random.usize(..48));
        let finest = refined_at_random(Forest::new(mesh), 12 / dimension, 0.03, &mut random);
        for forest in std::iter::successors(Some(finest), Forest::coarsened) {
            let bounds = |leaf| {
                let mut corners = crate::mesh::CellPoints::new(forest.mesh(), [&[0.0, 1.0]; 3]);
                corners.place(forest.cell(leaf));
                let [a, b] =
                    [0, corners.len() - 1].map(|corner| Vec3::from(corners.positions[corner]));
                (a.inf(&b), a.sup(&b))
            };
            let boxes: Vec<_> = (0..forest.cell_count()).map(bounds).collect();
            for (a, b) in (0..boxes.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                let overlap = boxes[a].1.inf(&boxes[b].1) - boxes[a].0.sup(&boxes[b].0);
                let must_balance =
                    overlap.min() > -1e-12 && (dimension == 1 || overlap.max() > 1e-12);
                assert!(!must_balance || forest.level(a).abs_diff(forest.level(b)) <= 1);
            }
        }
    }
}

//! Steady problems: convergence orders, balanced fluxes, and bodies that nothing holds.

use approx::assert_relative_eq;
use fem_solve::analysis::{Device, Report};
use fem_solve::basis::Quadrature;
use fem_solve::device::Backend;
use fem_solve::mesh::{ElementType, Point, ReadOptions, Shape};
use fem_solve::operator::Scatter;
use fem_solve::problem::ProblemBuilder;
use fem_solve::{Mesh, Problem, Settings, solve};

use crate::seeded::on_threads;

pub fn settings<B: Backend>(_: &B) -> Settings {
    Settings {
        device: if B::NAME == "cuda" { Device::Cuda } else { Device::Cpu },
        ..Settings::default()
    }
}

fn report(problem: ProblemBuilder, settings: &Settings) -> Report {
    solve(&problem.tolerance(1e-13).build().unwrap(), settings, &mut ()).unwrap().report
}

/// A bent block, of straight cells at `order` 1 and curved ones above.
fn bent(dimension: usize, order: usize) -> Mesh {
    let map = |[x, y, z]: Point| {
        let image = [
            x + 0.15 * (x + 2.0 * y + z).sin(),
            y + 0.1 * (2.0 * x + y - z).cos(),
            z + 0.1 * (x - y + z).sin(),
        ];
        std::array::from_fn(|axis| if axis < dimension { image[axis] } else { 0.0 })
    };
    Mesh::lattice(&[2, 2, 2][..dimension], order, map).unwrap()
}

fn square(cells: usize) -> Mesh {
    Mesh::lattice(&[cells, cells], 1, |point| point).unwrap()
}

crate::on_both_backends! {
    fn errors_fall_at_orders_p_plus_1_and_p(backend) {
        for (dimension, order, degree) in (1..=3).flat_map(|d| [1, 3].map(|order| (1..=4).map(move |p| (d, order, p)))).flatten() {
            let exact = "sin(2*x + y - z)";
            let problem = |refine: usize| {
                Problem::on(bent(dimension, order)).degree(degree).refine(refine).exact(exact).dirichlet("all", exact)
                    .reaction(3).source(format!("{} * {exact}", [7, 8, 9][dimension - 1]))
            };
            let first = if degree == 1 || dimension < 3 { 2 } else { 1 };
            let [coarse, fine] = [first, first + 1].map(|refine| report(problem(refine), &settings(backend)).error.unwrap());
            let orders = [(coarse.l2 / fine.l2).log2() - 1.0, (coarse.h1 / fine.h1).log2()];
            let is_optimal = orders.iter().all(|order| (order - degree as f64).abs() < 0.2);
            assert!(is_optimal, "{dimension}D, geometry {order}, degree {degree}: {orders:?}");
        }
    }

    fn fluxes_balance_the_sources_under_each_quadrature(backend) {
        for (dimension, quadrature) in (2..=3).flat_map(|d| [Quadrature::Gauss, Quadrature::Over, Quadrature::Lobatto].map(|q| (d, q))) {
            let problem = Problem::on(bent(dimension, 2)).power(12.5).conductivity("2 + x*y")
                .dirichlet("x0", "y").dirichlet("y0", 1).neumann("x1", "exp(y)").robin("y1", "1 + x^2", "sin(x)");
            let found = report(problem, &Settings { quadrature, ..settings(backend) });
            let sum: f64 = ["x0", "x1", "y0", "y1"].iter().map(|name| found.boundaries[*name].flux).sum();
            assert_relative_eq!(sum, -12.5, max_relative = 1e-10);
            assert_relative_eq!(found.boundaries["all"].flux, -12.5, max_relative = 1e-10);
        }
    }

    fn dirichlet_groups_that_meet_share_their_flux_exactly(backend) {
        let exact = "x^2 + 3*x*y - y^2";
        let sides = ["x0", "x1", "y0", "y1"];
        let problem = sides.iter().fold(Problem::on(square(3)), |problem, side| problem.dirichlet(side, exact));
        let found = report(problem, &settings(backend));
        for (side, flux) in sides.into_iter().zip([-1.5, 3.5, -1.5, -0.5]) {
            assert_relative_eq!(found.boundaries[side].flux, flux, max_relative = 1e-10);
        }
    }

    fn a_node_between_two_dirichlet_groups_takes_their_mean(backend) {
        let problem = Problem::on(square(3)).dirichlet("x0", 10).dirichlet("y0", 20).probe([0, 0]);
        assert_relative_eq!(report(problem, &settings(backend)).probes[0], 15.0, max_relative = 1e-12);
    }

    fn a_body_is_held_only_where_its_reaction_is_not_zero(backend) {
        let mut rods = Mesh::builder("rods");
        let ends = [0.0, 1.0, 2.0, 3.0].map(|x| rods.node([x, 0.0, 0.0]));
        ends.chunks(2).for_each(|rod| rods.element(ElementType::linear(Shape::Line), rod, &[]));
        let problem = Problem::on(rods.build(&ReadOptions::default()).unwrap()).degree(3).refine(1)
            .reaction("if(x < 1.5, 2, 0)").source("if(x < 1.5, 8, 12*(x - 2.5))").probe([0.5]).probe([3.0]);
        let found = report(problem, &settings(backend));
        assert_relative_eq!(found.probes[..], [4.0, 0.5], max_relative = 1e-10);
        assert_relative_eq!(found.integral, 4.0, max_relative = 1e-10);
    }

    fn units_and_position_do_not_change_the_accuracy(backend) {
        for (size, offset, conductivity) in [(1e-9, 0.0, 1e-11), (4.0, 5e6, 1e8)] {
            let map = |[x, y, z]: Point| [offset + size * (x + x * (1.0 - x) * y * z / 2.0), size * y, size * z];
            let problem = Problem::on(Mesh::lattice(&[3, 3, 3], 1, map).unwrap()).conductivity(conductivity).dirichlet("x0", 0).dirichlet("x1", 1);
            let found = report(problem, &settings(backend));
            assert_relative_eq!(found.energy / (conductivity * size), 1.0, max_relative = 1e-8);
            assert_relative_eq!(found.boundaries["x1"].flux / (conductivity * size), 1.0, max_relative = 1e-8);
        }
    }

    fn an_offset_at_a_stiff_boundary_costs_no_accuracy(backend) {
        let default = |problem: ProblemBuilder| solve(&problem.build().unwrap(), &settings(backend), &mut ()).unwrap().report;
        let layers = Problem::on(square(4)).refine(1).conductivity("if(x > 0.5, 1e12, 1)");
        let found = default(layers.dirichlet("x0", 300).dirichlet("x1", 301));
        assert_relative_eq!(found.boundaries["x1"].flux, 2.0, max_relative = 1e-7);
        assert_relative_eq!(found.boundaries["x1"].mean.unwrap(), 301.0, max_relative = 1e-14);
        assert_eq!((found.min, found.max), (300.0, 301.0));

        let found = default(Problem::on(square(4)).robin("x0", 1e20, 300).neumann("x1", 1).probe([1.0, 0.3]));
        assert_relative_eq!(found.boundaries["x0"].flux, -1.0, max_relative = 1e-7);
        assert_relative_eq!(found.probes[0], 301.0, max_relative = 1e-10);
    }

    fn balanced_data_are_not_blamed_for_their_quadrature(backend) {
        for source in ["cos(4*pi*x)", "if(x < 0.3, 7, -3)"] {
            let found = report(Problem::on(square(1)).source(source), &settings(backend));
            assert!(found.integral.abs() < 1e-12, "{source}");
        }
    }

    fn the_error_of_a_singular_solution_is_the_true_one(backend) {
        // With u = 0 the error is the solution itself.
        let norm = |exact| report(Problem::on(square(2)).dirichlet("all", 0).exact(exact), &settings(backend)).error.unwrap().h1;
        assert_relative_eq!(norm("x^0.8"), (0.64f64 / 0.6).sqrt(), max_relative = 1e-3);
        assert_relative_eq!(norm("sqrt(max(x - 0.5, 0))^3"), (2.25f64 / 8.0).sqrt(), max_relative = 1e-10);
    }

    fn probes_work_at_flat_corners_and_on_curved_boundaries(backend) {
        let flat = Mesh::lattice(&[1, 1], 1, |[x, y, _]| [x - x * y / 2.0, y - x * y / 2.0, 0.0]).unwrap();
        let found = report(Problem::on(flat).refine(2).dirichlet("all", "x + 2*y").probe([0.5, 0.5]), &settings(backend));
        assert_relative_eq!(found.probe_gradients[0][..], [1.0, 2.0, 0.0], epsilon = 1e-7);

        let ring = Mesh::lattice(&[1, 1], 2, |[r, angle, _]| [(1.0 + r) * angle.cos(), (1.0 + r) * angle.sin(), 0.0]).unwrap();
        let problem = Problem::on(ring).dirichlet("x0", 0).dirichlet("x1", 1).probe([2.0 * 0.15f64.cos(), 2.0 * 0.15f64.sin()]);
        assert_relative_eq!(report(problem, &settings(backend)).probes[0], 1.0, max_relative = 1e-10);
    }

    fn a_curved_cell_whose_corners_lie_in_a_line_has_the_right_energy(backend) {
        let arch = |[r, t, _]: Point| [(1.0 + r) * (1.0 - 2.0 * t), (1.0 + r) * 4.0 * t * (1.0 - t), 0.0];
        for degree in 2..=5 {
            let problem = Problem::on(Mesh::lattice(&[1, 1], 2, arch).unwrap()).degree(degree);
            let found = report(problem.dirichlet("all", "x"), &settings(backend));
            assert_relative_eq!(found.energy, 4.0, max_relative = 1e-10);
        }
    }

    fn round_off_does_not_add_up_over_very_many_cells(backend) {
        for degree in 2..=8 {
            let line = Mesh::lattice(&[100], 1, |point| point).unwrap();
            let problem = Problem::on(line).degree(degree).refine(9).source(1).dirichlet("all", 0);
            assert_relative_eq!(report(problem, &settings(backend)).integral, 1.0 / 12.0, max_relative = 1e-10);
        }
    }

    fn the_report_has_the_same_bits_on_any_number_of_threads(backend) {
        let run = |threads| on_threads(threads, || {
            let problem = Problem::on(bent(3, 2)).degree(3).refine(3).source("x*y").dirichlet("x0", "z").robin("y1", 2, 1);
            let found = report(problem, &Settings { scatter: Scatter::Colored, ..settings(backend) });
            Report { seconds: Default::default(), ..found }
        });
        assert_eq!(run(1), run(3));
    }
}

#[test]
fn unbalanced_data_and_outside_probes_are_refused() {
    let refusal = |problem: ProblemBuilder| {
        solve(&problem.build().unwrap(), &Settings::default(), &mut ()).err().unwrap().to_string()
    };
    assert!(
        refusal(Problem::on(square(2)).source(1).neumann("x0", -0.99))
            .contains("add up to 1.0000e-2")
    );
    assert!(
        refusal(Problem::on(square(2)).reaction(1).probe([0.5, 1.01])).contains("[0.5, 1.01, 0.0]")
    );
    assert!(refusal(Problem::on(square(2)).reaction(1).refine(29)).contains("too large"));
}

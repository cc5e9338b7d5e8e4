//! Any number of ranks gives one answer. Here they are threads, which need no MPI.

use std::fs;

use fem_solve::analysis::{Preconditioner, Report};
use fem_solve::comm::World;
use fem_solve::mesh::{MeshBuilder, Point, ReadOptions, Shape};
use fem_solve::operator::Scatter;
use fem_solve::output::{CellStyle, Series, Vtu};
use fem_solve::problem::ProblemBuilder;
use fem_solve::{Error, Mesh, Problem, Result, Settings, solve};
use serde_json::json;

use crate::agreement::assert_one_answer;
use crate::command::Folder;
use crate::multigrid::{islands, simplices, slab};
use crate::steady::settings;

fn outcomes(problem: &Problem, settings: Settings, ranks: usize) -> Vec<Result<Report>> {
    World::run_on_threads(ranks, |comm| {
        Ok(solve(problem, &Settings { comm, ..settings }, &mut ())?.report)
    })
}

/// Checks every rank's report against that of one rank, and returns how far the iterations differ.
#[track_caller]
fn compare(name: &str, problem: ProblemBuilder, settings: Settings, ranks: &[usize]) -> usize {
    let problem = problem.tolerance(1e-12).build().unwrap();
    let alone = solve(&problem, &settings, &mut ()).unwrap().report;
    let mut difference = 0;
    for &ranks in ranks {
        for report in outcomes(&problem, settings, ranks).into_iter().map(Result::unwrap) {
            assert_eq!(report.ranks, ranks);
            assert_one_answer(&format!("{name} on {ranks} ranks"), &json!(alone), &json!(report));
            difference = difference.max(report.iterations.abs_diff(alone.iterations));
        }
    }
    difference
}

/// A block with no symmetry, whose cells therefore never tie.
fn block(cells: &[usize]) -> ProblemBuilder {
    let bend = |[x, y, z]: Point| {
        let image = [x + 0.1 * (x + 2.0 * y + z).sin(), y + 0.1 * (2.0 * x - z).sin(), z + 0.1 * x];
        std::array::from_fn(|axis| if axis < cells.len() { image[axis] } else { 0.0 })
    };
    Problem::on(Mesh::lattice(cells, 2, bend).unwrap())
        .probe([0.53, 0.41, 0.67][..cells.len()].to_vec())
}

/// Every kind of condition, with two Dirichlet groups that meet where there is a second axis.
fn mixed(problem: ProblemBuilder, dimension: usize) -> ProblemBuilder {
    let problem = problem.power(2).conductivity("1 + x^2").exact("x").dirichlet("x0", "1 + y");
    let problem = problem.robin("x1", 3, 0.5).neumann("x1", 1);
    if dimension > 1 { problem.dirichlet("y0", "2 - x") } else { problem }
}

fn torus(cells: &[usize]) -> ProblemBuilder {
    let options = ReadOptions { periodic: true, ..ReadOptions::default() };
    let mesh = MeshBuilder::lattice(cells, 1, |point| point).unwrap().build(&options).unwrap();
    Problem::on(mesh).source("sin(2*pi*x) + cos(2*pi*(x + y))")
}

crate::on_both_backends! {
    fn steady_problems_agree_and_take_as_many_iterations(backend) {
        let corner = "x + y + z < 0.7";
        let tetrahedra = Problem::on(simplices(Shape::Tetrahedron, 2, 1));
        for (name, problem) in [
            ("line", mixed(block(&[5]), 1).degree(3).refine_where("x < 0.3", 2)),
            ("one cell", mixed(block(&[1, 1, 1]), 3)),
            ("levels on fewer ranks", mixed(block(&[3, 3]), 2).refine(5).degree(3)),
            ("algebraic levels", mixed(block(&[40, 40]), 2).degree(1)),
            ("hanging nodes", mixed(block(&[3, 2, 2]), 3).refine_where(corner, 2).degree(3)),
            ("cut cells", tetrahedra.dirichlet("x0", "y").robin("all", 1, 2).refine_where(corner, 1)),
            ("periodic", torus(&[2, 1, 2]).refine(1).refine_where(corner, 2)),
            ("one periodic cell", torus(&[1, 1]).refine_where("x + y < 0.1", 6).degree(3)),
            ("floating bodies", Problem::on(islands(5)).source("y - 0.5").refine(1)),
        ] {
            let difference = compare(name, problem, settings(backend), &[2, 3, 8]);
            assert!(difference <= 2, "{name} differs by {difference} iterations");
        }
    }

    fn every_way_to_solve_agrees(backend) {
        let problem = || mixed(block(&[9, 7]), 2).refine(1).refine_where("x < 0.4", 1);
        for scatter in [Scatter::Colored, Scatter::Atomic, Scatter::Duplicated] {
            compare(&format!("{scatter:?}"), problem(), Settings { scatter, ..settings(backend) }, &[3]);
        }
        let jacobi = Settings { preconditioner: Preconditioner::Jacobi, ..settings(backend) };
        compare("Jacobi", problem(), jacobi, &[3]);
        let anisotropic = block(&[24, 24]).conductivity([1e4, 1.0]).source(1e4).dirichlet("all", 0);
        compare("algebraic coarsening", anisotropic.degree(4).refine(1), settings(backend), &[3]);
        compare("an exact factor", slab().source(1).dirichlet("x0", 0), settings(backend), &[3]);
    }

    fn adapting_makes_the_same_meshes(backend) {
        let square = mixed(block(&[2, 2]), 2).max_dofs(3000);
        compare("square", square, settings(backend), &[2, 3, 8]);
        compare("cube", mixed(block(&[2, 1, 1]), 3).max_dofs(2000), settings(backend), &[3]);
    }

    fn transients_agree(backend) {
        let problem = block(&[4, 3]).refine_where("x < 0.4", 1).conductivity("1 + 4*t").initial("x*y")
            .dirichlet("x0", "sin(t)").robin("y1", 2, "t").time_end(1).time_step(0.2);
        compare("transient", problem, settings(backend), &[2, 3, 8]);
    }

    fn eigenvalues_agree(backend) {
        let held = block(&[4, 3]).dirichlet("x0", 0).refine_where("x < 0.4", 1);
        for problem in [held, block(&[3, 2])].map(|problem| problem.modes(4).build().unwrap()) {
            let alone = solve(&problem, &settings(backend), &mut ()).unwrap().report;
            for ranks in [2, 3, 8] {
                let found = outcomes(&problem, settings(backend), ranks).remove(0).unwrap();
                assert_one_answer("eigenvalues", &json!(alone.eigenvalues), &json!(found.eigenvalues));
                // Modes have half the digits of their eigenvalues.
                let mut probes = alone.mode_probes.iter().zip(&found.mode_probes);
                assert!(probes.all(|(alone, found)| (alone[0] - found[0]).abs() < 1e-3));
            }
        }
    }
}

#[test]
fn a_failure_in_one_part_ends_all_ranks_with_one_error() {
    let square = || block(&[6, 6]).dirichlet("all", 0).source(1);
    let errors = |problem: ProblemBuilder| {
        let outcomes = outcomes(&problem.build().unwrap(), Settings::default(), 5);
        let mut errors = Vec::from_iter(outcomes.into_iter().map(Result::unwrap_err));
        assert!(errors.iter().all(|error| error.to_string() == errors[0].to_string()));
        errors.remove(0)
    };
    for corner in ["x + y < 0.3", "x - y > 0.8", "y - x > 0.7", "x + y > 1.8"] {
        let error = errors(square().conductivity(format!("if({corner}, -1, 1)")));
        assert!(matches!(error, Error::Input { .. }), "{error}");
    }
    assert!(matches!(errors(square().max_iterations(1)), Error::NotConverged { .. }));
}

#[test]
fn pieces_replace_those_of_an_earlier_run_only_when_all_are_whole() {
    let (folder, problem) = (Folder::new(), mixed(block(&[2, 2]), 2).build().unwrap());
    let save = |ranks, failing: Option<usize>| {
        let outcomes = World::run_on_threads(ranks, |comm| {
            let solution = solve(&problem, &Settings { comm, ..Settings::default() }, &mut ())?;
            if failing == Some(comm.rank()) {
                return Err(Error::TooLarge("on purpose".into()));
            }
            Vtu::new(solution.picture()?, CellStyle::Lagrange)
                .save_piece(&folder.path("out/u.pvtu"), comm)
        });
        assert!(outcomes.iter().all(|outcome| outcome.is_ok() == failing.is_none()));
        fs::read_to_string(folder.path("out/u.pvtu")).unwrap()
    };
    let first = save(3, None);
    assert_eq!(folder.list("out/u.pieces-1"), ["0.vtu", "1.vtu", "2.vtu"]);
    assert_eq!(save(3, Some(2)), first);
    assert_eq!(folder.list("out"), ["u.pieces-1", "u.pvtu"]);

    // Ranks without cells have no piece.
    let second = save(6, None);
    assert_eq!(folder.list("out"), ["u.pieces-2", "u.pvtu"]);
    let pieces = folder.list("out/u.pieces-2");
    assert_eq!([pieces.len(), second.matches("<Piece ").count()], [4, 4]);
    assert!(pieces.iter().all(|piece| second.contains(&format!("u.pieces-2/{piece}"))));
}

#[test]
fn a_series_in_pieces_takes_the_place_of_an_earlier_one() {
    let problem = mixed(block(&[2, 2]), 2).time_end(1).time_step(0.5).build().unwrap();
    let folder = Folder::new();
    for ranks in [3, 2] {
        let outcomes = World::run_on_threads(ranks, |comm| {
            let mut series = Series::new(folder.path("out/u.pvd"), "u", CellStyle::Lagrange);
            solve(&problem, &Settings { comm, ..Settings::default() }, &mut series)?;
            series.finish()
        });
        assert!(outcomes.iter().all(Result::is_ok));
    }
    assert_eq!(folder.list("out"), ["u.csv", "u.pvd", "u.steps-2", "u.svg"]);
    assert_eq!(folder.list("out/u.steps-2/2.pieces-1"), ["0.vtu", "1.vtu"]);
    let list = fs::read_to_string(folder.path("out/u.pvd")).unwrap();
    assert!((0..=2).all(|step| list.contains(&format!("u.steps-2/{step}.pvtu"))));
}

#[test]
fn a_process_that_cannot_reach_the_other_ranks_refuses() {
    let folder = Folder::new();
    let output = folder.command("wall.msh").env("MV2_COMM_WORLD_SIZE", "4").output().unwrap();
    crate::command::assert_fails(&output, 2, &["one of 4 ranks"]);
    assert_eq!(folder.list(""), ["wall.msh"]);
}

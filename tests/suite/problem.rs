//! Stating a problem: precedence between groups, tensors, and problem files as people save them.

use std::fs;

use fem_solve::Error;
use fem_solve::mesh::{ElementType, Mesh, ReadOptions, Shape};
use fem_solve::problem::{ALL, Condition, Material, Problem, ProblemBuilder, Source};

/// Two squares. The left is in `steel` and `both`, the right in `both`. The left side is in `hot`
/// and `ends`, and the right side in `ends`.
fn strip_with(options: &ReadOptions) -> ProblemBuilder {
    let mut mesh = Mesh::builder("strip");
    for node in 0..6 {
        mesh.node([f64::from(node % 3), f64::from(node / 3), 0.0]);
    }
    let [line, quad] = [Shape::Line, Shape::Quadrilateral].map(ElementType::linear);
    mesh.element(quad, &[0, 1, 4, 3], &["steel", "both"]);
    mesh.element(quad, &[1, 2, 5, 4], &["both"]);
    mesh.element(line, &[0, 3], &["hot", "ends"]);
    mesh.element(line, &[2, 5], &["ends"]);
    Problem::on(mesh.build(options).unwrap())
}

fn strip() -> ProblemBuilder {
    strip_with(&ReadOptions::default())
}

fn keys(problem: &Problem, groups: &[usize]) -> Vec<String> {
    groups.iter().map(|&group| problem.mesh.groups()[group].key()).collect()
}

fn material<'a>(problem: &'a Problem, names: &[&str]) -> &'a Material {
    let mut labels = problem.mesh.cell_labels().iter();
    &problem.materials[labels.position(|label| keys(problem, &label.groups) == names).unwrap()]
}

fn condition<'a>(problem: &'a Problem, names: &[&str]) -> &'a Condition {
    let mut labels = problem.mesh.face_labels().iter();
    &problem.conditions[labels.position(|label| keys(problem, &label.groups) == names).unwrap()]
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, words: &[&str]) {
    let Err(error @ Error::Input { .. }) = outcome else { panic!("not refused: {words:?}") };
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn a_region_overrides_only_what_it_sets() {
    let builder = strip().conductivity(2).source(3).conductivity_in(" Steel", 50);
    let problem = builder.build().unwrap();
    let (steel, rest) = (material(&problem, &["steel", "both"]), material(&problem, &["both"]));
    assert_eq!([steel, rest].map(|m| m.conductivity.as_constant().unwrap()[1][1]), [50.0, 2.0]);
    assert!(matches!(&steel.source, Source::Density(field) if field.as_constant() == Some(3.0)));
    assert!(problem.warnings.is_empty());
    assert!(builder.source_in("both", 1).build().unwrap().warnings[0].contains("no effect"));
}

#[test]
fn a_region_that_is_left_with_the_built_in_material_is_named() {
    let warnings = |builder: ProblemBuilder| builder.source(1).build().unwrap().warnings.concat();
    let steel = strip().conductivity_in("steel", 50).capacity_in("steel", 4e6);
    assert!(warnings(steel.clone()).starts_with("no conductivity is given for \"both\", so"));
    let stated = steel.conductivity(1);
    assert_eq!(warnings(stated.clone()), "");
    assert!(warnings(stated.time_end(1).time_step(1)).starts_with("no capacity is given for"));
}

#[test]
fn all_yields_wholly_to_a_named_group() {
    let problem = strip().robin(ALL, 5, 20).neumann("hot", 1).build().unwrap();
    let hot = condition(&problem, &["hot", "ends"]);
    assert!(hot.neumann.is_some() && hot.robin.is_none());
    assert!(
        condition(&problem, &["ends"]).robin.is_some() && condition(&problem, &[]).robin.is_some()
    );
}

#[test]
fn overlapping_groups_must_agree() {
    assert!(strip().dirichlet("hot", "2*y").dirichlet("ends", "(1+1) * y").build().is_ok());
    let problem = strip().neumann("hot", 1).robin("ends", 2, 3).build().unwrap();
    let hot = condition(&problem, &["hot", "ends"]);
    assert!(hot.neumann.is_some() && hot.robin.is_some());

    assert_refused(
        strip().dirichlet("hot", 1).dirichlet("ends", 2).build(),
        &["\"hot\"", "\"ends\""],
    );
    assert_refused(
        strip().dirichlet("hot", 1).neumann("ends", 2).build(),
        &["\"hot\"", "\"ends\""],
    );
    assert_refused(
        strip().power_in("steel", 1).power_in("both", 1).build(),
        &["\"steel\"", "\"both\""],
    );
    assert_refused(strip().power(1).source_in("steel", 1).build(), &["whole mesh"]);
}

#[test]
fn the_axis_takes_no_condition() {
    let revolved = || strip_with(&ReadOptions { axisymmetric: true, ..ReadOptions::default() });
    assert_refused(revolved().dirichlet("hot", 1).build(), &["axis"]);
    let problem = revolved().dirichlet("ends", 1).build().unwrap();
    assert_eq!(condition(&problem, &["hot", "ends"]), &Condition::default());
}

#[test]
fn tensors_are_checked_where_they_are_evaluated() {
    let problem = strip().conductivity([["2 + x*y", "x"], ["x", "1 + y^2"]]).build().unwrap();
    let conductivity = &problem.materials[0].conductivity;
    let (mut tensors, mut divergence) = ([[[9.0; 3]; 3]], [[9.0; 3]]);
    conductivity.evaluate(&[[1.0, 3.0, 0.0]], 0.0, &mut tensors).unwrap();
    conductivity.divergence(&[[1.0, 3.0, 0.0]], 0.0, &mut divergence);
    assert_eq!(tensors[0], [[5.0, 1.0, 0.0], [1.0, 10.0, 0.0], [0.0; 3]]);
    assert_eq!(divergence[0], [3.0, 7.0, 0.0]);
    let outcome = conductivity.evaluate(&[[2.0, 0.0, 0.0]], 0.0, &mut tensors);
    assert_refused(outcome, &["conductivity", "positive definite", "(2, 0, 0)"]);

    assert_refused(strip().conductivity([[2, 1], [0, 2]]).build(), &["symmetric"]);
    assert_refused(strip().conductivity(vec![vec![2, 1], vec![1]]).build(), &["2 values in each"]);
}

#[test]
fn components_follow_the_axes_of_the_file() {
    let level = Mesh::lattice(&[1, 1], 1, |[x, y, _]| [x, y, 7.0]).unwrap();
    assert_eq!(
        Problem::on(level).probe([0.5, 0.25]).build().unwrap().probes[0].point,
        [0.5, 0.25, 7.0]
    );
    let upright = Problem::on(Mesh::lattice(&[1, 1], 1, |[x, y, _]| [x, 0.0, y]).unwrap());
    assert_refused(upright.clone().probe([0.5, 0.5]).build(), &["probe 1", "3 components"]);
    assert_refused(upright.conductivity([1, 2]).build(), &["constant z"]);
}

#[test]
fn parameters_may_use_each_other_in_any_order() {
    let builder =
        strip().parameter("a", "2*b").parameter("b", "c + 1").parameter("c", 1).source("a");
    let source = |builder: ProblemBuilder| {
        builder.build().unwrap().materials[0].source.field().as_constant()
    };
    assert_eq!(source(builder.clone()), Some(4.0));
    assert_eq!(source(builder.clone().set("c", 4)), Some(10.0));
    assert_refused(builder.set("c", "a").build(), &["a, b, c", "circle"]);
}

const WALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/meshes/wall.msh");

/// Reads a problem file that holds a line for the mesh, and then `text`.
fn read(prefix: &str, text: &str) -> Result<ProblemBuilder, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("job.toml");
    fs::write(&path, format!("{prefix}mesh = '{WALL}'\n{text}")).unwrap();
    ProblemBuilder::read(path)
}

#[test]
fn files_are_read_however_they_were_saved() {
    let clean =
        "degree = 3\n[region.wool]\nsource = \"2*x\"\n[boundary.inside]\ndirichlet = 1_000\n";
    let stated = |prefix, text: &str| {
        let problem = read(prefix, text).unwrap().build().unwrap();
        (problem.degree, problem.materials, problem.conditions)
    };
    for (prefix, text) in [
        ("\u{feff}", clean.to_owned()),
        ("", clean.replace('\n', "\r\n")),
        ("", clean.replace(' ', "\t")),
        ("", clean.replace('\n', "  \n\n")),
        ("", clean.trim_end().to_owned()),
        ("", clean.replace("wool", "WOOL").replace('3', "3.0").replace("1_000", "\"1e3\"")),
    ] {
        assert_eq!(stated(prefix, &text), stated("", clean), "{text:?}");
    }
}

#[test]
fn what_is_said_later_wins_over_a_file() {
    let file = read("", "probes = [[0, 0], [0, 1]]\n[boundary.inside]\ndirichlet = 1\n").unwrap();
    let problem = file.neumann("INSIDE", 2).probe([0.1, 0.5]).build().unwrap();
    let inside = condition(&problem, &["inside"]);
    assert!(inside.dirichlet.is_none() && inside.neumann.is_some());
    assert_eq!(problem.probes.len(), 1);
}

#[test]
fn a_fault_in_a_file_is_named_with_its_line() {
    for (text, words) in [
        ("degree = 9", &["job.toml:2: degree", "1 to 8"][..]),
        ("Degree = 3", &["job.toml:2", "`degree`"]),
        ("refine = 1.5", &["refine", "whole number"]),
        ("scale = 0,001", &["job.toml:2", "decimals take a point"]),
        ("boundary.all.robin = { h = 7,5, ambient = 20,5 }", &["decimals take a point"]),
        ("scale =\u{a0}1", &["job.toml:2", "special space"]),
        ("scale = nan", &["scale", "finite"]),
        ("periodic = 1", &["periodic", "true or false"]),
        ("exact = 2*x", &["job.toml:2", "need quotes"]),
        ("exact = \"sin(t)\"", &["exact", "steady"]),
        ("probes = [0.1, 0.5]", &["probes", "list of points"]),
        ("probes = [[0, 0], [0,1, 0,5]]", &["probe 2", "has 4"]),
        ("[material]\nconductivty = 5", &["job.toml:3: material.conductivty", "`conductivity`"]),
        ("[material]\nk = 5", &["material.k", "`conductivity`"]),
        ("[boundary.inside]\nTemperature = 5", &["job.toml:3", "`dirichlet`"]),
        ("[boundary]\ninside = 5", &["boundary.inside", "dirichlet, neumann, robin"]),
        ("[material]\nconductivity = 0", &["job.toml:3", "positive"]),
        ("[material]\nreaction = -1", &["reaction", "zero or positive"]),
        ("[material]\nsource = \"1 + k\"", &["material.source", "column 5", "`k`"]),
        ("[material]\ndegree = 3", &["job.toml:3", "above the first"]),
        ("[material]\nsource = 1\nsource = 2", &["job.toml:4", "duplicate"]),
        ("[region.wool]\nsource = 1\npower = 2", &["job.toml:4", "job.toml:3"]),
        ("[region.wool]\npower = \"x\"", &["power", "position"]),
        ("[region.woll]", &["job.toml:2: region.woll", "wool"]),
        ("[boundary.hot side]", &["job.toml:2", "needs quotes"]),
        ("[boundary.brick]\ndirichlet = 1", &["brick", "inside"]),
        ("[boundary.inside]\ndirichlet = 1\nneumann = 2", &["job.toml:4", "job.toml:3"]),
        ("[boundary.inside]\nrobin = { h = 1 }", &["robin", "ambient"]),
        ("[boundary.inside]\nrobin = { h = -1, ambient = 0 }", &["robin.h", "zero or positive"]),
        ("[parameters]\npi = 3", &["parameters.pi", "another name"]),
        ("[solver]\ntolerance = 1", &["solver.tolerance", "below 1"]),
        ("[material]\nconductivity = [1, \"1 + t\"]", &["job.toml:3", "add [time]"]),
        ("[time]\nend = 1", &["job.toml:2: time", "`step`"]),
        ("[time]\nend = 1\nstep = 0", &["job.toml:4: time.step", "positive"]),
        ("[time]\nend = 1\nstep = \"1 + t\"", &["time.step", "constant"]),
        ("[time]\nend = 1\nstep = 1e-300", &["time.step", "limit"]),
        ("[time]\nend = 1\nstep = 1\n[material]\ncapacity = 0", &["capacity", "positive"]),
        ("[time]\nend = 1\nstep = 1\n[adapt]\nmax_dofs = 99", &["[adapt]", "[time]"]),
        ("[time]\nend = 1\nstep = 1\n[[refine_where]]\nwhere = \"x < t\"", &["where", "`t`"]),
        ("[eigen]", &["job.toml:2: eigen", "`count`"]),
        ("[eigen]\ncount = 0", &["eigen.count", "from 1"]),
        ("[eigen]\ncount = 1e9", &["eigen.count", "at most 500"]),
        ("[eigen]\ncount = 1\n[time]\nend = 1\nstep = 1", &["[eigen]", "[time]"]),
        ("[eigen]\ncount = 1\n[material]\ncapacity = \"1 + t\"", &["capacity", "`t`"]),
        ("exact = 1\n[eigen]\ncount = 1", &["exact", "eigenmodes"]),
        ("[adapt]", &["adapt", "max_dofs"]),
        ("[[refine_where]]\nlevels = 2", &["`where` or `group`"]),
        ("[[refine_where]]\ngroup = \"insde\"", &["job.toml:3", "inside"]),
    ] {
        assert_refused(read("", text).and_then(|builder| builder.build()), words);
    }
}

//! The command line: defaults, actions, exit statuses, and that a failure loses nothing.

use std::fs;
use std::process::Output;

use serde_json::json;
use vtkio::model::{Attribute, CellType, DataSet, Piece, UnstructuredGridPiece, Vtk};

use crate::command::{Folder, assert_near, report};

#[track_caller]
fn assert_fails(output: &Output, status: i32, words: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} in {message}");
}

#[test]
fn a_mesh_alone_has_a_unit_source_until_a_flag_says_otherwise() {
    let folder = Folder::new();
    let summary = String::from_utf8(folder.run("wall.msh").stdout).unwrap();
    assert!(
        ["degree 2", "source 1", "u = 0", "wall.vtu"].iter().all(|w| summary.contains(w)),
        "{summary}"
    );
    assert_eq!(folder.list("output"), ["wall.vtu"]);

    assert_near(&folder.report("wall.msh"), "/boundaries/all/flux", -0.3, 1e-8);
    assert_near(&folder.report("wall.msh --source wool=-2"), "/boundaries/all/flux", 0.2, 1e-8);
    assert_near(&folder.report("wall.msh --dirichlet inside=5"), "/max", 5.0, 1e-8);
    let idle = folder.report("wall.msh --dirichlet inside=0");
    assert_eq!(idle["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(idle["max"], 0.0);
}

#[test]
fn flags_state_a_whole_problem() {
    let report = Folder::new().report(
        "wall.msh run --scale 10 --degree 3 --refine 1 --threads 1 --no-output \
         --conductivity [2,7] --conductivity wool=0.5 --neumann inside=3 \
         --robin outside=max(1,6),-1 --probe 2,5 --exact if(x<=2,8.5-1.5*x,17.5-6*x)",
    );
    assert_near(&report, "/probes/0", 5.5, 1e-8);
    assert!(report["error"]["l2"].as_f64().unwrap() < 1e-7);
    assert_eq!(
        [&report["cells"], &report["degree"], &report["outputs"]],
        [&json!(64), &json!(3), &json!([])]
    );
}

#[test]
fn flags_win_over_the_file() {
    let folder = Folder::new();
    let text =
        "mesh = 'wall.msh'\ndegree = 1\nparameters.hot = 1\nboundary.inside.dirichlet = 'hot'";
    fs::write(folder.path("job.toml"), text).unwrap();
    let report = folder.report("job.toml --set hot=7 --degree 4");
    assert_near(&report, "/min", 7.0, 1e-8);
    assert_eq!(report["degree"], 4);
    assert_fails(&folder.run("job.toml --set hott=7"), 2, &["--set hott", "`hot`"]);
}

#[test]
fn every_failure_has_its_status_and_leaves_the_earlier_result() {
    let folder = Folder::new();
    let mesh = fs::read(folder.path("wall.msh")).unwrap();
    fs::write(folder.path("cut.msh"), &mesh[..mesh.len() - 40]).unwrap();
    fs::write(folder.path("wall.geo"), "Point(1) = {0, 0, 0};").unwrap();
    fs::write(folder.path("lost.toml"), "mesh = 'gone.msh'").unwrap();
    fs::create_dir(folder.path("output")).unwrap();
    fs::write(folder.path("output/wall.vtu"), "earlier").unwrap();
    for (arguments, status, words) in [
        ("none.msh", 2, &["none.msh"][..]),
        ("none.toml", 2, &["none.toml"]),
        ("lost.toml", 2, &["gone.msh"]),
        ("cut.msh", 2, &["cut.msh"]),
        ("wall.geo", 2, &["wall.geo"]),
        ("wall.msh solve", 2, &["solve", "run"]),
        ("wall.msh --degre 3", 2, &["--degree"]),
        ("wall.msh --degree 0", 2, &["--degree", "1 to 8"]),
        ("wall.msh --threads 0", 2, &["--threads"]),
        ("wall.msh --scale -1", 2, &["--scale", "positive"]),
        ("wall.msh --refine 70", 2, &["too large"]),
        ("wall.msh --refine-levels 2", 2, &["--refine-levels"]),
        ("wall.msh --source 1,5", 2, &["--source", "decimals take a point"]),
        ("wall.msh --source 1/0", 2, &["--source", "finite"]),
        ("wall.msh --source sqrt(x-0.1)", 2, &["--source", "NaN at ("]),
        ("wall.msh --conductivity x-0.1", 2, &["--conductivity", "positive"]),
        ("wall.msh --conductivity steel=1", 2, &["steel", "brick", "wool"]),
        ("wall.msh --reaction -1", 2, &["--reaction", "zero or positive"]),
        ("wall.msh --dirichlet 5", 2, &["NAME=VALUE"]),
        ("wall.msh --dirichlet insde=5", 2, &["insde", "inside"]),
        ("wall.msh --dirichlet inside=1 --dirichlet inside=2", 2, &["conflicts"]),
        ("wall.msh --robin inside=7,5,20", 2, &["H,AMBIENT"]),
        ("wall.msh --robin inside=-1,20", 2, &["--robin inside: h", "zero or positive"]),
        ("wall.msh --neumann inside=1", 2, &["source"]),
        ("wall.msh --probe 0.1", 2, &["--probe", "2 components"]),
        ("wall.msh --probe -1,0.5", 2, &["--probe -1,0.5", "no cell"]),
        ("wall.msh --output wall.msh", 2, &["is an input"]),
        ("wall.msh --output output/../wall.msh", 2, &["is an input"]),
        ("wall.msh --output wall.geo", 2, &[".vtu"]),
        ("wall.msh --output output", 1, &["cannot write output"]),
        ("wall.msh --output wall.geo/u.vtu --neumann inside=1", 1, &["cannot write"]),
        ("wall.msh --preconditioner none --max-iterations 2", 3, &["2 iterations"]),
    ] {
        let output = folder.run(&format!("{arguments} --json"));
        assert_fails(&output, status, words);
        assert_eq!(folder.list("output"), ["wall.vtu"], "{arguments}");
        assert_eq!(fs::read(folder.path("output/wall.vtu")).unwrap(), b"earlier", "{arguments}");
    }
    assert_eq!(fs::read(folder.path("wall.msh")).unwrap(), mesh);
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_half_way_leaves_the_earlier_result() {
    let folder = Folder::new();
    fs::write(folder.path("u.vtu"), "earlier").unwrap();
    let script = "ulimit -f 2; exec \"$0\" wall.msh --output u.vtu";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, crate::command::BINARY]).current_dir(folder.path(""));
    assert_fails(&shell.output().unwrap(), 1, &["cannot write u.vtu"]);
    assert_eq!(folder.list(""), ["u.vtu", "wall.msh"]);
    assert_eq!(fs::read(folder.path("u.vtu")).unwrap(), b"earlier");
}

#[test]
fn closed_pipes_are_no_error() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command("wall.msh --verbose");
    assert!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success());
    assert_eq!(folder.list("output"), ["wall.vtu"]);
}

#[test]
fn quiet_prints_nothing() {
    let output = Folder::new().run("wall.msh --quiet");
    assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());
}

fn read_result(folder: &Folder) -> UnstructuredGridPiece {
    let vtk = Vtk::import(folder.path("output/wall.vtu")).unwrap();
    let DataSet::UnstructuredGrid { mut pieces, .. } = vtk.data else { panic!("not a grid") };
    let Some(Piece::Inline(piece)) = pieces.pop() else { panic!("no piece") };
    *piece
}

fn field(attributes: &[Attribute], name: &str) -> Vec<f64> {
    match attributes.iter().find(|attribute| attribute.name() == name) {
        Some(Attribute::DataArray(array)) => array.data.cast_into().unwrap(),
        _ => panic!("no field {name}"),
    }
}

#[test]
fn the_result_holds_the_solution_in_either_style_of_cell() {
    let folder = Folder::new();
    for (flag, cell_type, cells) in
        [("", CellType::LagrangeQuadrilateral, 16), ("--linear-cells", CellType::Quad, 16 * 9)]
    {
        folder.report(&format!("wall.msh --degree 3 --conductivity 2 --dirichlet all=x*y {flag}"));
        let piece = read_result(&folder);
        assert_eq!(piece.cells.types, vec![cell_type; cells]);
        let regions = field(&piece.data.cell, "region");
        assert_eq!(regions.iter().filter(|&&region| region == 2.0).count(), cells / 2);
        let (u, flux) = (field(&piece.data.point, "u"), field(&piece.data.point, "flux"));
        for (i, point) in piece.points.cast_into::<f64>().unwrap().chunks(3).enumerate() {
            assert!((u[i] - point[0] * point[1]).abs() < 1e-8);
            assert!((flux[3 * i] + 2.0 * point[1]).abs() < 1e-6);
        }
    }
}

#[test]
fn info_foretells_the_unknowns_and_writes_nothing() {
    let folder = Folder::new();
    let info = folder.report("wall.msh info --degree 3 --refine 2");
    assert_eq!(info["dofs"], folder.report("wall.msh --degree 3 --refine 2 --no-output")["dofs"]);
    assert_eq!(info["groups"][1]["name"], "wool");
    assert_near(&info, "/groups/1/size", 0.1, 1e-12);
    assert_eq!(folder.list(""), ["wall.msh"]);
}

#[test]
fn init_writes_a_problem_that_runs_and_keeps_names_as_text() {
    let folder = Folder::new();
    let name = r"=a.b, <c> & 'd' \ é #]";
    let mesh = fs::read_to_string(folder.path("wall.msh")).unwrap().replace("inside", name);
    fs::write(folder.path("wall.msh"), mesh).unwrap();
    folder.report("wall.msh init --output jobs/a.toml");
    assert_near(&folder.report("jobs/a.toml"), "/volume", 0.3, 1e-12);

    let text = fs::read_to_string(folder.path("jobs/a.toml")).unwrap();
    let edited = [
        ("# [", "["),
        ("# neumann = 0", "neumann = 2"),
        ("[adapt]", ""),
        ("[time]", ""),
        ("[eigen]", ""),
        ("# dirichlet = 0\n", "dirichlet = 0\n"),
    ]
    .iter()
    .fold(text, |text, (old, new)| text.replace(old, new));
    fs::write(folder.path("jobs/a.toml"), &edited).unwrap();
    let flux = |report: serde_json::Value| report["boundaries"][name]["flux"].as_f64().unwrap();
    assert!((flux(folder.report("jobs/a.toml")) - 2.0).abs() < 1e-8);
    let by_flag =
        report(folder.command("wall.msh --dirichlet outside=0 --neumann").arg(format!("{name}=3")));
    assert!((flux(by_flag) - 3.0).abs() < 1e-8);

    assert_fails(&folder.run("wall.msh init --output jobs/a.toml"), 2, &["already exists"]);
    assert_eq!(fs::read_to_string(folder.path("jobs/a.toml")).unwrap(), edited);
}

#[test]
fn bench_reports_both_rates() {
    let report = Folder::new().report("wall.msh bench --task bp3 --device cpu");
    assert_eq!([&report["dofs"], &report["device"]], [&json!(81), &json!("cpu")]);
    assert!(
        ["apply_dofs_per_s", "cg_dofs_per_s"].iter().all(|key| report[key].as_f64() > Some(0.0))
    );
}

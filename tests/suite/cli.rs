//! The command line: defaults, flags and actions.

use std::fs;

use serde_json::json;
use vtkio::model::{Attribute, CellType, DataSet, Piece, UnstructuredGridPiece, Vtk};

use crate::command::{Folder, assert_fails, assert_near, report};

#[test]
fn a_mesh_alone_has_a_unit_source_until_a_flag_says_otherwise() {
    let folder = Folder::new();
    let summary = folder.printed("wall.msh");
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
    let is_wanted = |line: &str| line.contains("\".neumann") || line.contains("outside.dirichlet");
    let edit = |line: &str| match is_wanted(line) {
        true => line["# ".len()..].replace("neumann = 0", "neumann = 2") + "\n",
        false => format!("{line}\n"),
    };
    let edited: String = text.lines().map(edit).collect();
    fs::write(folder.path("jobs/a.toml"), &edited).unwrap();
    let flux = |report: serde_json::Value| report["boundaries"][name]["flux"].as_f64().unwrap();
    assert!((flux(folder.report("jobs/a.toml")) - 2.0).abs() < 1e-8);
    let by_flag =
        report(folder.command("wall.msh --dirichlet outside=0 --neumann").arg(format!("{name}=3")));
    assert!((flux(by_flag) - 3.0).abs() < 1e-8);

    assert_fails(&folder.run("wall.msh init --output jobs/a.toml"), 2, &["already exists"]);
    assert_eq!(fs::read_to_string(folder.path("jobs/a.toml")).unwrap(), edited);
    assert!(folder.printed("wall.msh init --output a&b.toml").ends_with("fem-solve 'a&b.toml'\n"));
}

#[test]
fn bench_reports_both_rates() {
    let report = Folder::new().report("wall.msh bench --task bp3 --device cpu");
    assert_eq!([&report["dofs"], &report["device"]], [&json!(81), &json!("cpu")]);
    assert!(
        ["apply_dofs_per_s", "cg_dofs_per_s"].iter().all(|key| report[key].as_f64() > Some(0.0))
    );
}

#[test]
fn the_man_page_and_the_completions_know_every_flag() {
    let folder = Folder::new();
    let help = folder.printed("--help");
    let flags = Vec::from_iter(help.split_whitespace().filter_map(|word| word.strip_prefix("--")));
    assert!(flags.contains(&"save-every") && flags.contains(&"generate"));
    for artifact in ["man", "bash", "zsh", "fish", "powershell"] {
        let text = folder.printed(&format!("--generate {artifact}")).replace("\\-", "-");
        assert_eq!(flags.iter().find(|&flag| !text.contains(flag)), None, "in {artifact}");
    }
    assert_fails(&folder.run("wall.msh --generate man"), 2, &["--generate"]);
    assert_fails(&folder.run("--degree 3"), 2, &["INPUT"]);
}

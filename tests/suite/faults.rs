//! Each failure has its status and its message, and loses nothing.

use std::fs;

use crate::command::{Folder, assert_fails};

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
    assert_fails(&folder.run_under("-f 2", "wall.msh -o u.vtu"), 1, &["cannot write u.vtu"]);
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
fn runs_at_once_leave_one_whole_result() {
    let folder = Folder::new();
    let job = |source| format!("wall.msh --refine 3 --quiet --device cpu --source {source}");
    let alone = [1, 2, 3, 4].map(|source| {
        folder.printed(&job(source));
        fs::read(folder.path("output/wall.vtu")).unwrap()
    });
    let runs = [1, 2, 3, 4].map(|source| folder.command(&job(source)).spawn().unwrap());
    assert_eq!(runs.map(|mut run| run.wait().unwrap().code()), [Some(0); 4]);
    assert_eq!(folder.list("output"), ["wall.vtu"]);
    assert!(alone.contains(&fs::read(folder.path("output/wall.vtu")).unwrap()));
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_the_earlier_result_and_the_finished_steps() {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    let folder = Folder::new();
    let interrupt = |arguments: &str, cue: &str| {
        let mut run = folder.command(arguments).arg("-v").stderr(Stdio::piped()).spawn().unwrap();
        // The pipe stays open and unread, so the run stalls before it can finish.
        let mut lines = BufReader::new(run.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(cue)));
        Command::new("sh").args(["-c", &format!("kill -INT {}", run.id())]).status().unwrap();
        assert_eq!(run.wait().unwrap().signal(), Some(2), "{arguments}");
    };
    for name in ["u.pvd", "u.vtu"] {
        fs::write(folder.path(name), "earlier").unwrap();
    }
    interrupt(
        "wall.msh -o u.vtu --refine 6 --preconditioner none --conductivity wool=1e6",
        "iteration 3",
    );
    assert_eq!(folder.list(""), ["u.pvd", "u.vtu", "wall.msh"]);

    interrupt("wall.msh -o u.pvd --end 1e6 --step 1 --save-every 1", "step 3");
    let list = fs::read_to_string(folder.path("u.partial.pvd")).unwrap();
    let steps = folder.list("u.steps-1");
    assert!(steps.len() >= 3 && list.ends_with("</VTKFile>\n"));
    assert!(steps.iter().all(|step| list.contains(&format!("/{step}\""))), "{steps:?}");
    for name in ["u.pvd", "u.vtu"] {
        assert_eq!(fs::read(folder.path(name)).unwrap(), b"earlier");
    }
}

//! A run's memory is foreseen, and a job that does not fit is refused.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use crate::command::{Folder, assert_fails, repository};

fn folder_with_bracket() -> Folder {
    let folder = Folder::new();
    fs::copy(repository("meshes/bracket.msh"), folder.path("bracket.msh")).unwrap();
    folder
}

#[test]
fn a_job_that_does_not_fit_is_refused_with_what_it_needs() {
    let folder = folder_with_bracket();
    for job in [
        "bracket.msh --refine 9",
        "bracket.msh --refine 70",
        // These fit most machines, but not the limit of 1 GB.
        "bracket.msh --refine 3",
        "bracket.msh --refine 3 --no-output",
        "bracket.msh --refine 1 --modes 200",
        "bracket.msh --refine 3 --end 1 --step 1",
        "bracket.msh --refine-where 1 --refine-levels 3",
        "bracket.msh bench --refine 4",
        "bracket.msh study --levels 5",
    ] {
        let output = folder.run_under("-v 1000000", &format!("{job} --threads 2"));
        assert_fails(&output, 2, &["too large", "GB of memory"]);
    }
}

/// The most resident memory that a run takes.
fn peak_bytes(folder: &Folder, job: &str) -> f64 {
    // The report of so many probes overfills the pipe, which holds the run at its very end.
    let probe = if job.starts_with("wall") { " --probe 0,0" } else { " --probe 0,0,0" };
    let job = format!("{job} --json{}", probe.repeat(2000));
    let mut run = folder.command(&job).stdout(Stdio::piped()).spawn().unwrap();
    let mut report = run.stdout.take().unwrap();
    report.read_exact(&mut [0]).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    drop(report);
    assert!(run.wait().unwrap().success());
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    1024.0 * line.trim_end_matches("kB").trim().parse::<f64>().unwrap()
}

#[test]
fn info_foretells_the_peak_of_memory() {
    let folder = folder_with_bracket();
    let foretold_and_peak = |job: &str| {
        let job = format!("{job} --threads 2 --device cpu");
        let foretold = folder.report(&format!("{job} info"))["bytes"].as_f64().unwrap();
        (foretold, peak_bytes(&folder, &job))
    };
    // The size of the program itself depends on the build.
    let least = foretold_and_peak("wall.msh");
    for job in [
        "wall.msh --refine 7",
        "wall.msh --refine 5 --degree 6 --no-output",
        "wall.msh --refine 6 --end 1 --step 1",
        "bracket.msh --refine 1",
        "bracket.msh --degree 4 --no-output",
    ] {
        let (foretold, peak) = foretold_and_peak(job);
        let ratio = foretold / (peak - least.1 + least.0);
        assert!((0.75..1.25).contains(&ratio), "{job}: {ratio}");
    }
}

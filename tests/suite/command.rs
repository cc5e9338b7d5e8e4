//! Runs the binary in a folder of its own, as a user would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fem-solve");

/// A file of this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A temporary folder that holds `wall.msh`: regions `brick` and `wool`, 0.2 and 0.1 thick and 1
/// high, between the boundaries `inside` and `outside`.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::copy(repository("meshes/wall.msh"), folder.path("wall.msh")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The names in a subfolder, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|e| e.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// The binary with `arguments`, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs the binary after the shell's `ulimit` has set `limit`.
    #[cfg(unix)]
    pub fn run_under(&self, limit: &str, arguments: &str) -> Output {
        let script = format!("ulimit {limit} && exec \"$0\" {arguments}");
        Command::new("sh").args(["-c", &script, BINARY]).current_dir(&self.0).output().unwrap()
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    pub fn printed(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn report(&self, arguments: &str) -> Value {
        report(&mut self.command(arguments))
    }
}

/// The JSON document of a command that must succeed.
#[track_caller]
pub fn report(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Checks the number at a JSON pointer, to a relative tolerance.
#[track_caller]
pub fn assert_near(report: &Value, pointer: &str, expected: f64, tolerance: f64) {
    let found = report.pointer(pointer).and_then(Value::as_f64).expect(pointer);
    assert!((found / expected - 1.0).abs() <= tolerance, "{pointer} is {found}, not {expected}");
}

/// Checks the exit status, and that the message holds each of `words`.
#[track_caller]
pub fn assert_fails(output: &Output, status: i32, words: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} in {message}");
}

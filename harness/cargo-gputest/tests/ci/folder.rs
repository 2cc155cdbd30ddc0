//! A temporary folder to run the command in.

use gputest_runner::model::Results;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

pub const TOOL: &str = env!("CARGO_BIN_EXE_cargo-gputest");

pub struct Folder(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(text), "no `{text}` in:\n{all}");
        self
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn results(&self, name: &str) -> Results {
        Results::load(&self.path(name)).unwrap()
    }

    /// A command in this folder, cut off from any CI job that runs these tests.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if ["GITHUB_", "GPUTEST_"]
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
            {
                command.env_remove(name);
            }
        }
        command
            .current_dir(self.0.path())
            .env("GITHUB_STEP_SUMMARY", self.path("summary.md"));
        command
    }

    pub fn run(&self, args: &[&str]) -> Ended {
        Ended::of(self.command(TOOL).args(args))
    }

    /// Saves `jobs` as `0.json` and so on, and merges them.
    pub fn merge(&self, jobs: &[Results], flags: &[&str]) -> Ended {
        let mut command = self.command(TOOL);
        command.arg("merge");
        for (number, job) in jobs.iter().enumerate() {
            let name = format!("{number}.json");
            job.save(&self.path(&name)).unwrap();
            command.arg(name);
        }
        Ended::of(command.args(flags))
    }
}

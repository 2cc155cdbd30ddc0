//! Throwaway projects, and commands run in them.

use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_cargo-gputest");
/// The library's folder.
pub const GPUTEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../gputest");

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cli")
}

/// The one target folder, in which the library is compiled once.
pub fn target_dir() -> PathBuf {
    scratch().join("target")
}

/// A folder of files, made afresh.
pub struct Project {
    pub root: PathBuf,
}

impl Project {
    pub fn empty(name: &str) -> Self {
        let root = scratch().join(name);
        if root.exists() {
            fs::remove_dir_all(&root).unwrap();
        }
        fs::create_dir_all(&root).unwrap();
        // The search for a config stops here, short of the repository's own.
        fs::write(scratch().join("gputest.toml"), "").unwrap();
        Self { root }
    }

    /// A package that is its own workspace. `more` goes at the end of its manifest.
    pub fn package(name: &str, more: &str) -> Self {
        let project = Self::empty(name);
        let head = format!(
            "[package]\nname = \"{name}\"\nversion = \"1.2.3\"\nedition = \"2024\"\n\n[workspace]\n"
        );
        project.file("Cargo.toml", &format!("{head}{more}"));
        project
    }

    /// Pins the versions that are already downloaded, for a package that uses the library.
    pub fn locked(self) -> Self {
        fs::copy(
            Path::new(GPUTEST).join("../../Cargo.lock"),
            self.root.join("Cargo.lock"),
        )
        .unwrap();
        self
    }

    pub fn file(&self, path: &str, text: &str) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn script(&self, path: &str, body: &str) -> PathBuf {
        self.file(path, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
        self.root.join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// `program` in the project, without what the `cargo test` around us has set.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in std::env::vars_os() {
            let ours = [
                "CARGO_PKG_",
                "CARGO_MANIFEST_",
                "CARGO_BIN_",
                "GPUTEST_",
                "LD_LIBRARY_PATH",
                "NVCC_",
            ];
            if ours
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
            {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&self.root)
            .env("CARGO_TARGET_DIR", target_dir());
        command
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_PROFILE_DEV_DEBUG", "0");
        command
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TERM_COLOR", "never");
        command
    }

    /// `cargo gputest` with the arguments in `line`, which is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(EXECUTABLE);
        command.arg("gputest").args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "no `{text}` in:\n{}\n{}", self.stdout, self.stderr);
        self
    }
}

/// `binary test status` for each result in a results file.
pub fn verdicts(results: &Value) -> Vec<String> {
    let line = |result: &Value| {
        ["binary", "test", "status"]
            .map(|key| result[key].as_str().unwrap())
            .join(" ")
    };
    results["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

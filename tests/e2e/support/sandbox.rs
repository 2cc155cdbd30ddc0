//! A folder with the stand-ins installed, and the commands that run in it.

use super::run::{Run, Running};
use super::{WORKSPACE, built};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};
use tempfile::TempDir;

/// The `hazards` suite, unedited and under gputest's own harness.
pub const HAZARDS: [&str; 2] = ["hazards-libtest", "hazards-adopted"];

/// Runs the `scenes` suite in a new sandbox.
pub fn scenes(arguments: &str) -> Run {
    Sandbox::new().scenes(arguments)
}

/// Runs one worker at a time, with two correct tests on either side of those that are named.
pub fn among_bystanders(arguments: &str) -> Run {
    Sandbox::new().among_bystanders(arguments)
}

#[derive(Clone)]
pub struct Sandbox {
    folder: Arc<TempDir>,
    variables: Vec<(String, OsString)>,
}

impl Sandbox {
    pub fn new() -> Self {
        // A space and a percent sign, which a command line or a log's path could get wrong.
        let folder = Arc::new(TempDir::with_prefix("gputest 100% ").unwrap());
        let sandbox = Self {
            folder,
            variables: Vec::new(),
        }
        .driver("stand_in_cuda");
        fs::create_dir(sandbox.path("bin")).unwrap();
        let sanitizer = sandbox.path("bin/compute-sanitizer");
        symlink(built("stand-in-sanitizer"), &sanitizer).unwrap();
        let (state, folder) = (sandbox.path("state"), sandbox.folder.path().to_owned());
        sandbox
            .env("GPUTEST_SANITIZER", sanitizer)
            .env("GPUTEST_STATE_DIR", state)
            .env("TMPDIR", folder)
    }

    /// Installs that target as the CUDA driver.
    pub fn driver(self, target: &str) -> Self {
        let folder = self.path(target);
        if fs::create_dir(&folder).is_ok() {
            for name in ["libcuda.so", "libcuda.so.1"] {
                symlink(built(target), folder.join(name)).unwrap();
            }
        }
        self.env("LD_LIBRARY_PATH", folder)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn config(self, text: &str) -> Self {
        self.file("gputest.toml", text)
    }

    /// Makes that shell command the Cargo runner. It finds this folder in `$SANDBOX`.
    pub fn runner(self, command: &str) -> Self {
        let variable = format!(
            "CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER",
            env::consts::ARCH.to_uppercase()
        );
        // The variable is split at spaces, which the folder's path has.
        self.clone()
            .env("SANDBOX", self.folder.path())
            .env("RUNNER_START", command)
            .env(&variable, r#"sh -c eval${IFS}"$RUNNER_START" runner"#)
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A command that runs here, free of the settings of whatever runs these tests.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        const INHERITED: &[&str] = &[
            "GPUTEST_",
            "NEXTEST",
            "RUST_TEST_",
            "RUST_BACKTRACE",
            "CUDA_VISIBLE",
            "CLICOLOR",
        ];
        let mut command = Command::new(program.as_ref());
        for (name, _) in env::vars_os() {
            if INHERITED
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command
            .envs(self.variables.iter().cloned())
            .env_remove("GITHUB_ACTIONS");
        command
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path());
        command
    }

    pub fn start(&self, command: Command) -> Running {
        Running::start(command, Arc::clone(&self.folder))
    }

    /// Runs a fixture, or `cargo-gputest`.
    pub fn run(&self, target: &str, arguments: &str) -> Run {
        self.start(self.command(built(target), arguments)).wait()
    }

    pub fn scenes(&self, arguments: &str) -> Run {
        self.run("scenes", arguments)
    }

    pub fn among_bystanders(&self, arguments: &str) -> Run {
        self.scenes(&format!(
            "--test-threads 1 --exact before::one before::two then::one then::two {arguments}"
        ))
    }

    /// Runs `cargo gputest` on one test target of this workspace.
    pub fn cargo_gputest(&self, target: &str, arguments: &str) -> Run {
        self.start_cargo_gputest(target, arguments).wait()
    }

    pub fn start_cargo_gputest(&self, target: &str, arguments: &str) -> Running {
        let mut command = self.command(
            built("cargo-gputest"),
            &format!("--workspace --test {target} {arguments}"),
        );
        command.current_dir(WORKSPACE);
        if self.path("gputest.toml").exists() {
            command.arg("--config").arg(self.path("gputest.toml"));
        }
        self.start(command)
    }
}

//! Learning how Cargo starts each test binary. Cargo is given this executable as its runner, which
//! prints its directory and environment and starts nothing.

use gputest_runner::{Error, Exit};
use serde::{Deserialize, Serialize};
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

const ROLE: &str = "--gputest-record";

/// The variable through which the loader finds shared libraries.
pub const LIBRARY_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_FALLBACK_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// One start of a test binary.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub executable: PathBuf,
    pub directory: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Launch {
    /// The start of `executable` in this process's directory and environment.
    pub fn of(executable: PathBuf) -> io::Result<Self> {
        Ok(Self {
            executable,
            directory: env::current_dir()?,
            env: env::vars_os().collect(),
        })
    }

    /// What Cargo adds to our own environment. The package's variables are kept even where ours
    /// has the same value, since an archive is run in another environment.
    pub fn added_env(self) -> Vec<(OsString, OsString)> {
        let added = |(name, value): &(OsString, OsString)| {
            let text = name.to_string_lossy();
            let is_recorder = value.to_string_lossy().ends_with(ROLE);
            let is_package = text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_");
            !is_recorder && (is_package || env::var_os(name).as_ref() != Some(value))
        };
        self.env.into_iter().filter(added).collect()
    }
}

/// Acts as the recorder, if Cargo started us as one.
pub fn serve_recorder() -> Option<Exit> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|role| role == ROLE)?;
    let executable = args.next()?.into();
    let print = || {
        let launch = Launch::of(executable)?;
        writeln!(io::stdout(), "{}", serde_json::to_string(&launch)?)
    };
    Some(print().map_or(Exit::Unable, |()| Exit::Success))
}

/// The variable that names the runner for a platform.
pub fn runner_variable(platform: &str) -> String {
    format!(
        "CARGO_TARGET_{}_RUNNER",
        platform.to_uppercase().replace(['-', '.'], "_")
    )
}

/// Makes the recorder `cargo`'s runner. The folder that comes back must outlive the command.
///
/// A variable replaces the user's runner whatever its form; `--config` would be merged with it.
pub(super) fn install(cargo: &mut Command, platforms: [&str; 2]) -> Result<Option<TempDir>, Error> {
    let splits = |path: &PathBuf| {
        path.to_str()
            .is_none_or(|text| text.contains(char::is_whitespace))
    };
    let locate = || -> io::Result<_> {
        let ours = env::current_exe()?;
        if !splits(&ours) {
            return Ok((ours, None));
        }
        // Cargo splits the variable at white space, and has no quoting.
        let folder = tempfile::tempdir()?;
        let copy = folder
            .path()
            .join("recorder")
            .with_extension(env::consts::EXE_EXTENSION);
        std::fs::copy(&ours, &copy)?;
        match splits(&copy) {
            true => Err(io::Error::other(
                "its path and the temporary folder's both have spaces",
            )),
            false => Ok((copy, Some(folder))),
        }
    };
    let (path, folder) = locate().map_err(|error| {
        Error::new(
            format!("cannot make cargo-gputest Cargo's runner: {error}"),
            "install it in a folder with no space in its path",
        )
    })?;
    for platform in platforms {
        cargo.env(
            runner_variable(platform),
            format!("{} {ROLE}", path.display()),
        );
    }
    Ok(folder)
}

use crate::Error;
use crate::model::Version;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const PROGRAM: &str = "compute-sanitizer";
/// Older versions do not check a child that `posix_spawn` starts, which is how Rust starts one.
const OLDEST: Version = Version(2023, 2, 0);
const HOW_TO_GET: &str = "install the CUDA toolkit, run `cargo gputest doctor --install`, or name it with `--sanitizer PATH`";

/// An installed compute-sanitizer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sanitizer {
    /// The program, as an absolute path.
    pub path: PathBuf,
    /// Its version.
    pub version: Version,
}

/// The folder that `cargo gputest doctor --install` fills and runs look in.
pub fn install_dir() -> PathBuf {
    let data = || {
        Some(
            folder_in("XDG_DATA_HOME")
                .or(env::home_dir().map(|home| home.join(".local/share")))?
                .join("gputest"),
        )
    };
    folder_in("GPUTEST_HOME")
        .or_else(data)
        .unwrap_or_else(|| ".gputest".into())
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The paths under `folder` that match `pattern`, highest version first.
fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!(
        "{}/{pattern}",
        glob::Pattern::escape(&folder.to_string_lossy())
    );
    let mut found: Vec<_> = glob::glob(&pattern)
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    found.reverse();
    found
}

fn search() -> Option<PathBuf> {
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(folder_in);
    let toolkits = toolkits
        .chain(["/usr/local/cuda".into(), "/opt/cuda".into()])
        .chain(std::iter::once_with(|| matching(Path::new("/usr/local"), "cuda-*")).flatten())
        .chain(folder_in("CONDA_PREFIX"));
    let pythons = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(folder_in);
    let pythons = pythons
        .chain(env::home_dir().map(|home| home.join(".local")))
        .chain(["/usr/local".into()]);
    let wheels = pythons.flat_map(|prefix| matching(&prefix, "lib/python3*/*-packages/nvidia/*"));
    let inside = |root: PathBuf| {
        [
            root.join("bin").join(PROGRAM),
            root.join(PROGRAM).join(PROGRAM),
        ]
    };
    which::which(PROGRAM).ok().or_else(|| {
        toolkits
            .flat_map(inside)
            .chain([install_dir().join("sanitizer").join(PROGRAM)])
            .chain(wheels.flat_map(inside))
            .find_map(|path| which::which(path).ok())
    })
}

impl Sanitizer {
    /// The program at `given`, or the first on `PATH` and in the usual places.
    pub fn find(given: Option<&Path>) -> Result<Self, Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::new(
                "sanitizing needs Linux",
                "leave out `--sanitize`, or use `--sanitize=auto`",
            ));
        }
        let path = match given {
            Some(given) => which::which(given).map_err(|_| {
                Error::new(
                    format!(
                        "{PROGRAM} was not found: {} is not an executable file",
                        given.display()
                    ),
                    HOW_TO_GET,
                )
            })?,
            None => search()
                .ok_or_else(|| Error::new(format!("{PROGRAM} was not found"), HOW_TO_GET))?,
        };
        let path = std::path::absolute(&path).unwrap_or(path);
        let said = ask(&path, "--version")?;
        let version = said
            .split_whitespace()
            .skip_while(|word| *word != "Version")
            .nth(1);
        let Some(version) = version.and_then(|word| word.parse().ok()) else {
            let cause = format!(
                "{} does not answer `--version` as {PROGRAM} does: {:?}",
                path.display(),
                said.trim()
            );
            return Err(Error::new(cause, HOW_TO_GET));
        };
        if version < OLDEST {
            let cause = format!(
                "{} is version {version}; gputest needs {OLDEST} (CUDA 12.2) or later",
                path.display()
            );
            return Err(Error::new(cause, HOW_TO_GET));
        }
        Ok(Self { path, version })
    }

    /// The long flags that it lists in its help.
    pub fn known_flags(&self) -> Result<Vec<String>, Error> {
        let help = ask(&self.path, "--help")?;
        let words = help.split(|c: char| !(c.is_ascii_alphanumeric() || c == '-'));
        Ok(words
            .filter(|word| word.starts_with("--"))
            .map(String::from)
            .collect())
    }

    /// The Sanitizer API library that ships with it.
    pub fn api_library(&self) -> Option<PathBuf> {
        // `bin/compute-sanitizer` may be a link, or a script that starts the real one.
        let real = self.path.canonicalize().ok()?;
        ["", "../compute-sanitizer", "../lib"]
            .iter()
            .filter_map(|folder| Some(real.parent()?.join(folder).join("libsanitizer-public.so")))
            .find(|library| library.is_file())
    }
}

fn ask(path: &Path, flag: &str) -> Result<String, Error> {
    let output = Command::new(path).arg(flag).stdin(Stdio::null()).output();
    let output = output.map_err(|error| {
        Error::new(
            format!("cannot start {}: {error}", path.display()),
            HOW_TO_GET,
        )
    })?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

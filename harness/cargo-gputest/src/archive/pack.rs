//! `cargo gputest archive`.

use super::contents::Contents;
use super::index::{EXECUTABLE, INDEX, Index, stored};
use crate::cargo::{CargoFlags, Workspace, no_binaries};
use crate::terminal;
use flate2::Compression;
use flate2::write::GzEncoder;
use gputest_runner::config::Config;
use gputest_runner::model::counted;
use gputest_runner::options::Selection;
use gputest_runner::{Error, files};
use std::collections::BTreeMap;
use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The flags of `archive`.
#[derive(Debug, clap::Args)]
pub struct ArchiveOptions {
    /// The file to write, a .tar.gz
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Also carry this file or folder of the workspace, such as test data or kernel sources
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// The config [default: the nearest gputest.toml above each package]
    #[arg(long, value_name = "FILE", env = "GPUTEST_CONFIG")]
    config: Option<PathBuf>,
    #[command(flatten)]
    cargo: CargoFlags,
}

/// Builds the tests and writes the archive.
pub fn write(options: &ArchiveOptions) -> Result<(), Error> {
    let workspace = Workspace::load(&options.cargo)?;
    let mut contents = Contents::new(&workspace);
    options
        .include
        .iter()
        .try_for_each(|path| contents.include(path))?;

    let everything = Selection::default();
    let mut build = workspace.build_with(Some(&everything), false)?;
    workspace.build_sanitized(
        &mut build,
        options.config.as_deref(),
        Some(&everything),
        false,
    )?;
    if build.tests.is_empty() {
        return Err(no_binaries(&build.not_run));
    }
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
    for test in &build.tests {
        let config = Config::find(options.config.as_deref(), &test.binary.directory)?;
        contents.files.extend(
            config
                .path()
                .map(PathBuf::from)
                .into_iter()
                .chain(config.suppressions_files()),
        );
    }
    let index = contents.index(&build, options.config.as_deref().map(absolute))?;

    // Two spellings of one path are one file. An earlier archive must not end up in this one.
    let mut by_name: BTreeMap<_, _> = contents
        .files
        .into_iter()
        .map(|path| (stored(&path), path))
        .collect();
    by_name.remove(&stored(&absolute(&options.out)));
    let runs_there = workspace.platform == workspace.host;
    files::replace(&options.out, |out| {
        write_tar(out, &index, runs_there, &by_name)
    })?;

    let out = options.out.to_string_lossy();
    terminal::status(
        "Archived",
        format!("{} in {out}", counted(index.tests.len(), "test target")),
    );
    let out = shlex::try_quote(&out).unwrap_or_default();
    terminal::note(match runs_there {
        true => format!("to run it: tar -xzf {out} {EXECUTABLE} && ./{EXECUTABLE} --archive {out}"),
        false => format!(
            "to run it, build this release of cargo-gputest for {}",
            workspace.platform
        ),
    });
    Ok(())
}

fn write_tar(
    out: &mut dyn Write,
    index: &Index,
    with_us: bool,
    contents: &BTreeMap<PathBuf, PathBuf>,
) -> io::Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(out, Compression::fast()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.sparse(false);
    let index = serde_json::to_vec_pretty(index)?;
    let mut header = tar::Header::new_gnu();
    header.set_size(index.len() as u64);
    header.set_mode(0o644);
    tar.append_data(&mut header, INDEX, index.as_slice())?;
    if with_us {
        tar.append_path_with_name(env::current_exe()?, EXECUTABLE)?;
    }
    for (name, path) in contents {
        tar.append_path_with_name(path, name)
            .map_err(|error| io::Error::other(format!("adding {}: {error}", path.display())))?;
    }
    tar.into_inner()?.finish().map(drop)
}

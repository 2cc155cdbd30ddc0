//! The edit itself: the dependency, `harness = false`, and two lines in the crate's root.

use super::candidate::Candidate;
use super::journal::Journal;
use super::manifest::{keep_finding_tests, keep_last_comment, turn_libtest_off};
use super::options::InitOptions;
use crate::cargo::{self, TargetKind, Workspace};
use cargo_metadata::{Dependency, DependencyKind, Edition};
use gputest_runner::Error;
use std::path::Path;

/// Whether this dependency makes the name `gputest` available in every build of the tests.
fn serves_tests(used: &Dependency) -> bool {
    used.kind != DependencyKind::Build
        && !used.optional
        && used.target.is_none()
        && used.rename.is_none()
}

/// Edits the source and the manifest of each target, and records the old contents in `journal`.
pub fn edit(
    options: &InitOptions,
    workspace: &Workspace,
    all: &[Candidate],
    journal: &mut Journal,
) -> Result<(), Error> {
    // Cargo may tidy the workspace's own manifest as it adds a dependency.
    let root = workspace.root.join("Cargo.toml");
    journal.watch(&root)?;
    let root = cargo::read_manifest(&root)?;
    let is_shared = root
        .get("workspace")
        .and_then(|table| table.get("dependencies")?.get("gputest"))
        .is_some();
    for candidates in all.chunk_by(|a, b| a.test.manifest == b.test.manifest) {
        let path = &candidates[0].test.manifest;
        let Some(member) = workspace
            .members
            .iter()
            .find(|member| member.manifest_path == *path)
        else {
            continue;
        };
        journal.watch(path)?;
        let original = cargo::read_manifest(path)?;
        let uses: Vec<_> = member
            .dependencies
            .iter()
            .filter(|used| used.name == "gputest")
            .collect();
        if !uses.iter().any(|used| serves_tests(used)) {
            add_dependency(options, path, is_shared, !uses.is_empty())?;
        }
        let mut manifest = cargo::read_manifest(path)?;
        for Candidate { test, source, .. } in candidates {
            if member.edition == Edition::E2015 && test.target.kind == TargetKind::Test {
                keep_finding_tests(&mut manifest);
            }
            turn_libtest_off(&mut manifest, &test.target).ok_or_else(|| {
                Error::new(
                    format!("cannot find {} in {}", test.label, path.display()),
                    "make the edit by hand",
                )
            })?;
            journal.write(&test.source, &source.adopted(test.target.kind))?;
        }
        journal.write(path, &keep_last_comment(&original, &manifest))?;
    }
    Ok(())
}

/// With no flag for the source, Cargo takes the one that the workspace shares or the package already uses.
fn add_dependency(
    options: &InitOptions,
    manifest: &Path,
    is_shared: bool,
    is_used: bool,
) -> Result<(), Error> {
    let mut flags = options.cargo.clone();
    flags.packages.manifest_path = None;
    let mut command = cargo::cargo();
    command
        .args(["add", "--quiet", "--dev"])
        .args(flags.for_metadata())
        .arg("--manifest-path")
        .arg(manifest);
    // Cargo refuses to change the features of an inherited dependency.
    let is_inherited = is_shared && options.git.is_none() && options.path.is_none();
    command.args((options.no_cudarc && !is_inherited).then_some("--no-default-features"));
    command.args(options.rev.iter().map(|rev| format!("--rev={rev}")));
    match (&options.git, &options.path) {
        (Some(url), _) => command.arg("gputest").arg(format!("--git={url}")),
        (None, Some(path)) => {
            let in_checkout = path.join("harness/gputest");
            command
                .args(["gputest", "--path"])
                .arg(if in_checkout.is_dir() {
                    &in_checkout
                } else {
                    path
                })
        }
        (None, None) if is_shared || is_used => command.arg("gputest"),
        (None, None) => command.arg(concat!("gputest@", env!("CARGO_PKG_VERSION"))),
    };
    match command.status().map_err(cargo::cannot_start)?.success() {
        true => Ok(()),
        false => Err(Error::new(
            format!("Cargo could not add gputest to {}", manifest.display()),
            "see its message above; --git URL and --path DIR name another source",
        )),
    }
}

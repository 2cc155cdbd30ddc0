//! The two-line edit, kept only if every test is still there afterwards.

use super::journal::Journal;
use super::manifest::{keep_finding_tests, keep_last_comment, turn_libtest_off};
use super::scan::Scan;
use super::source::Source;
use crate::cargo::{self, CargoFlags, TargetKind, TestBinary, Workspace};
use crate::{ci, terminal};
use cargo_metadata::{Dependency, DependencyKind, Edition, Target};
use gputest_runner::model::counted;
use gputest_runner::{Error, Harness};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const UNEDITED: &str = "`cargo gputest --sanitize` runs these tests with no edit";

/// A CI service.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Service {
    /// GitHub Actions
    Github,
}

/// The flags of `init`.
#[derive(Debug, clap::Args)]
pub struct InitOptions {
    /// Write the workflows for this service, and edit no test
    #[arg(long, value_name = "SERVICE", conflicts_with_all = ["git", "path", "no_cudarc"])]
    ci: Option<Service>,
    /// Take gputest from this git repository, not from the registry
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// The commit to take from --git
    #[arg(long, value_name = "COMMIT", requires = "git")]
    rev: Option<String>,
    /// Take gputest from this checkout, not from the registry
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Leave out cudarc, and with it `Gpu` and `kit`
    #[arg(long)]
    no_cudarc: bool,
    #[command(flatten)]
    cargo: CargoFlags,
}

/// A target to move, as it was under libtest.
struct Candidate<'s> {
    test: TestBinary,
    source: Source,
    scan: &'s Scan,
    names: BTreeSet<String>,
}

fn names_in(test: &TestBinary) -> Result<BTreeSet<String>, Error> {
    Ok(gputest_runner::describe(&test.binary)?
        .tests
        .into_iter()
        .map(|test| test.name)
        .collect())
}

/// Runs `init`.
pub fn init(options: &InitOptions) -> Result<(), Error> {
    let workspace = Workspace::load(&options.cargo)?;
    if let Some(Service::Github) = options.ci {
        for path in ci::write_workflows(&workspace.root)? {
            terminal::status("Wrote", path.display());
        }
        let mut dependencies = workspace
            .members
            .iter()
            .flat_map(|member| &member.dependencies);
        let is_reachable = |path: &Path| path.starts_with(&workspace.root);
        if !dependencies.any(|used| {
            used.name == "gputest"
                && used
                    .path
                    .as_ref()
                    .is_none_or(|path| is_reachable(path.as_std_path()))
        }) {
            terminal::status(
                "Next",
                "set `install-args` in gputest.yml: no gputest dependency here says where a runner can get it",
            );
        }
        return Ok(());
    }
    let mut journal = Journal::default();
    journal.watch(&workspace.root.join("Cargo.lock"))?;
    let targets = workspace.members.iter().flat_map(|member| &member.targets);
    let scans: Vec<_> = targets
        .map(|target| (target, Scan::of(target.src_path.as_std_path())))
        .collect();
    let candidates = candidates(&workspace, &scans)?;
    if candidates.is_empty() {
        return Ok(());
    }

    // Ctrl-C reaches Cargo too, so we are soon back to undo the edit.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).map_err(|error| {
            Error::new(
                format!("cannot catch signals: {error}"),
                "make the edit by hand",
            )
        })?;
    }
    let mut outcome = edit(options, &workspace, &candidates, &mut journal)
        .and_then(|()| compare(&workspace, &candidates));
    if interrupted.load(Ordering::Relaxed) {
        outcome = Err(Error::new("interrupted", "run it again"));
    }
    if let Err(error) = outcome {
        journal.restore().inspect_err(|_| terminal::error(&error))?;
        terminal::status("Restored", "every file to what it was");
        return Err(error);
    }
    for Candidate { test, names, .. } in &candidates {
        terminal::status(
            "Adopted",
            format!(
                "{} of {} {}",
                counted(names.len(), "test"),
                test.package,
                test.label
            ),
        );
    }
    Ok(())
}

/// `scans` has every target of the workspace.
fn candidates<'s>(
    workspace: &Workspace,
    scans: &'s [(&Target, Scan)],
) -> Result<Vec<Candidate<'s>>, Error> {
    let (mut candidates, mut adopted, mut has_tests) = (Vec::new(), false, false);
    for test in workspace.build(false)?.tests {
        let unchanged = |why: &str| {
            terminal::status(
                "Unchanged",
                format!("{} {}: {why}", test.package, test.label),
            )
        };
        if test.binary.harness == Harness::Gputest {
            adopted = true;
            unchanged("it already uses gputest");
            continue;
        }
        let names = names_in(&test)?;
        let source = Source::read(&test.source)?;
        if names.is_empty() {
            unchanged("it has no tests with these features");
            continue;
        }
        has_tests = true;
        let is_itself =
            |other: &Target| other.name == test.target.name && other.src_path == test.source;
        let Some((_, scan)) = scans.iter().find(|(other, _)| is_itself(other)) else {
            unchanged("it is outside the workspace");
            continue;
        };
        let mut sharers = scans.iter().filter(|(_, scan)| scan.includes(&test.source));
        if !matches!(test.target.kind, TargetKind::Lib | TargetKind::Test) {
            unchanged(&format!(
                "only libraries and integration tests are edited; {UNEDITED}"
            ));
        } else if source.can_be_empty() {
            unchanged("its #![cfg(…)] would remove `main` too; use required-features in its place");
        } else if source.has_main() {
            unchanged(&format!("it has a `main` of its own; {UNEDITED}"));
        } else if let Some((other, _)) = sharers.find(|(other, _)| !is_itself(other)) {
            unchanged(&format!(
                "its file is also part of `{}`; {UNEDITED}",
                other.name
            ));
        } else {
            candidates.push(Candidate {
                test,
                source,
                scan,
                names,
            });
        }
    }
    match (candidates.is_empty() && !adopted, has_tests) {
        (false, _) => Ok(candidates),
        (true, true) => Err(Error::new(
            "no target can be edited",
            "see the reasons above",
        )),
        (true, false) => Err(Error::new(
            "there are no tests to adopt",
            "write a #[test] in the library or under tests/, or pass the features that yours need",
        )),
    }
}

/// Whether every build of the tests has gputest through it, under that name.
fn serves_tests(used: &Dependency) -> bool {
    used.kind != DependencyKind::Build
        && !used.optional
        && used.target.is_none()
        && used.rename.is_none()
}

fn edit(
    options: &InitOptions,
    workspace: &Workspace,
    all: &[Candidate<'_>],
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

fn compare(workspace: &Workspace, candidates: &[Candidate<'_>]) -> Result<(), Error> {
    let after = workspace.build(false).map_err(|error| {
        Error::new(
            format!("after the edit, {}", error.cause),
            format!("see the errors above; {UNEDITED}"),
        )
    })?;
    let mut lost = Vec::new();
    for Candidate {
        test, scan, names, ..
    } in candidates
    {
        let twin = after.tests.iter().find(|twin| twin.is_same_target(test));
        let kept = twin.map(names_in).transpose()?.unwrap_or_default();
        let gone: BTreeSet<_> = names
            .difference(&kept)
            .chain(scan.unlisted(names, &kept))
            .collect();
        lost.extend(
            gone.iter()
                .map(|name| format!("\n    {name} ({} {})", test.package, test.label)),
        );
    }
    match lost.len() {
        0 => Ok(()),
        count => Err(Error::new(
            format!(
                "{} would vanish, as only libtest sees what #[tokio::test] and its like make:{}{}",
                counted(count, "test"),
                lost[..count.min(20)].concat(),
                if count > 20 { "\n    …" } else { "" }
            ),
            format!("{UNEDITED}; to edit only the other targets, name them with --test or --lib"),
        )),
    }
}

//! Runs `init`. The edit of a target is kept only if it builds and still has every test.

use super::candidate::{Candidate, Survey, report_unchanged, survey};
use super::edit::edit;
use super::journal::Journal;
use super::options::{InitOptions, Service};
use super::verify::{Rejections, blame_build, compare_listings};
use crate::cargo::Workspace;
use crate::{ci, terminal};
use cargo_metadata::Dependency;
use gputest_runner::Error;
use gputest_runner::model::counted;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const UNEDITED: &str =
    "`cargo gputest --sanitize` runs the tests of unchanged targets with no edit";

/// Runs `init`.
pub fn init(options: &InitOptions) -> Result<(), Error> {
    let workspace = Workspace::load(&options.cargo)?;
    if let Some(Service::Github) = options.ci {
        return write_workflows(&workspace);
    }
    // The first build may change the lock file, and a failed `init` leaves that as it was too.
    let mut journal = Journal::default();
    journal.watch(&workspace.root.join("Cargo.lock"))?;
    let Survey {
        candidates,
        has_adopted,
        has_tests,
    } = survey(&workspace)?;
    let adopted = adopt(options, &workspace, candidates, &mut journal)?;
    for Candidate { test, names, .. } in &adopted {
        let count = counted(names.len(), "test");
        terminal::status(
            "Adopted",
            format!("{count} of {} {}", test.package, test.label),
        );
    }
    if has_adopted || !adopted.is_empty() {
        return Ok(());
    }
    journal.restore()?;
    match has_tests {
        true => Err(Error::new(
            "no target can be edited",
            format!("see the reasons above; {UNEDITED}"),
        )),
        false => Err(Error::new(
            "there are no tests to adopt",
            "write a #[test] in the library or under tests/, or pass the features that yours need",
        )),
    }
}

fn write_workflows(workspace: &Workspace) -> Result<(), Error> {
    for path in ci::write_workflows(&workspace.root)? {
        terminal::status("Wrote", path.display());
    }
    let runner_can_fetch = |used: &Dependency| {
        let path = used.path.as_ref();
        used.name == "gputest" && path.is_none_or(|path| path.starts_with(&workspace.root))
    };
    let mut dependencies = workspace
        .members
        .iter()
        .flat_map(|member| &member.dependencies);
    if !dependencies.any(runner_can_fetch) {
        terminal::status(
            "Next",
            "set `install-args` in gputest.yml: no gputest dependency here says where a runner can get it",
        );
    }
    Ok(())
}

/// Edits the candidates, and gives those whose edits were kept.
///
/// Targets share manifests and dependencies, so when one is rejected, every file is restored and
/// the others are edited again. A package with no target left then gets no dependency.
fn adopt(
    options: &InitOptions,
    workspace: &Workspace,
    mut candidates: Vec<Candidate>,
    journal: &mut Journal,
) -> Result<Vec<Candidate>, Error> {
    let interrupted = catch_signals()?;
    while !candidates.is_empty() {
        let mut outcome = edit(options, workspace, &candidates, journal)
            .and_then(|()| verify(workspace, &candidates, &interrupted));
        if interrupted.load(Ordering::Relaxed) {
            outcome = Err(Error::new("interrupted", "run it again"));
        }
        if outcome
            .as_ref()
            .is_ok_and(|rejections| rejections.iter().all(Option::is_none))
        {
            break;
        }
        if let Err(failure) = journal.restore() {
            outcome.err().inspect(terminal::error);
            return Err(failure);
        }
        let rejections =
            outcome.inspect_err(|_| terminal::status("Restored", "every file to what it was"))?;
        let keep = |(candidate, rejection): (Candidate, Option<String>)| match rejection {
            Some(reason) => {
                report_unchanged(&candidate.test, &reason);
                None
            }
            None => Some(candidate),
        };
        candidates = candidates
            .into_iter()
            .zip(rejections)
            .filter_map(keep)
            .collect();
    }
    Ok(candidates)
}

/// Builds the edited targets. A build that fails through no target's fault is an error.
fn verify(
    workspace: &Workspace,
    candidates: &[Candidate],
    interrupted: &AtomicBool,
) -> Result<Rejections, Error> {
    let error = match workspace.build(false) {
        Ok(after) => return Ok(compare_listings(&after, candidates)),
        Err(error) => error,
    };
    if !interrupted.load(Ordering::Relaxed) {
        terminal::status("Checking", "which targets the edit broke");
        let rejections = blame_build(workspace, candidates)?;
        if rejections.iter().any(Option::is_some) {
            return Ok(rejections);
        }
    }
    Err(Error::new(
        format!("after the edit, {}", error.cause),
        format!("see the errors above; {UNEDITED}"),
    ))
}

/// Turns Ctrl-C into a flag. The signal also stops Cargo, so the edit is undone without much delay.
fn catch_signals() -> Result<Arc<AtomicBool>, Error> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).map_err(|error| {
            Error::new(
                format!("cannot catch signals: {error}"),
                "make the edit by hand",
            )
        })?;
    }
    Ok(interrupted)
}

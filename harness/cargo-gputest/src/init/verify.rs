//! Checking that each edited target still builds and still has all of its tests.

use super::candidate::{Candidate, describe_losses, names_in};
use crate::cargo::{Build, CompileError, Workspace};
use gputest_runner::Error;
use std::collections::BTreeSet;

/// For each candidate in order, the reason why its edit must be undone, if there is one.
pub type Rejections = Vec<Option<String>>;

/// Compares each target's listing with the one that it had under libtest.
pub fn compare_listings(after: &Build, candidates: &[Candidate]) -> Rejections {
    let reject = |Candidate { test, names, .. }: &Candidate| {
        let edited = after.tests.iter().find(|other| other.is_same_target(test));
        let kept = match edited.map(names_in).transpose() {
            Ok(kept) => kept.unwrap_or_default(),
            Err(error) => return Some(format!("after the edit, {}", error.cause)),
        };
        // `main!()` adds a failing `NAME_vanished` for each test that it expected and did not find.
        let reported = kept
            .difference(names)
            .filter_map(|name| name.strip_suffix("_vanished"));
        let missing = names.difference(&kept).map(String::as_str);
        let lost: BTreeSet<_> = missing.chain(reported).map(String::from).collect();
        (!lost.is_empty()).then(|| describe_losses(&lost))
    };
    candidates.iter().map(reject).collect()
}

/// Finds the targets whose edits broke the build. An error in a target that was not edited comes
/// from the new dependency, so every edit in its package is rejected.
pub fn blame_build(workspace: &Workspace, candidates: &[Candidate]) -> Result<Rejections, Error> {
    let errors =
        workspace.compile_errors(candidates.iter().map(|candidate| &candidate.test.target))?;
    let is_in = |error: &CompileError, Candidate { test, .. }: &Candidate| {
        error.manifest == test.manifest && error.target == test.target
    };
    let reject = |candidate: &Candidate| {
        let is_shared = |error: &&CompileError| {
            error.manifest == candidate.test.manifest
                && !candidates.iter().any(|other| is_in(error, other))
        };
        let own = errors.iter().find(|error| is_in(error, candidate));
        let (what, error) = match own {
            Some(error) => ("it".into(), error),
            None => errors
                .iter()
                .find(is_shared)
                .map(|error| (format!("`{}`", error.target.name), error))?,
        };
        Some(format!(
            "after the edit, {what} does not build: {}",
            error.message
        ))
    };
    Ok(candidates.iter().map(reject).collect())
}

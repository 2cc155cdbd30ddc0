//! Choosing the targets to edit, from their source and their listing under libtest.

use super::source::Source;
use crate::cargo::{TargetKind, TestBinary, Workspace};
use crate::terminal;
use cargo_metadata::Target;
use gputest_runner::model::counted;
use gputest_runner::{Error, Harness};
use gputest_scan::{ForeignTest, Risk, Scan};
use std::collections::BTreeSet;

/// The most tests that a reason names.
const NAMED_TESTS: usize = 20;

/// A target to move, as it was under libtest.
pub struct Candidate {
    pub test: TestBinary,
    pub source: Source,
    pub names: BTreeSet<String>,
}

/// What the selected targets turned out to be.
#[derive(Default)]
pub struct Survey {
    pub candidates: Vec<Candidate>,
    /// Whether a target already uses gputest.
    pub has_adopted: bool,
    /// Whether a libtest target has tests.
    pub has_tests: bool,
}

/// Builds the selected targets, and tells the user about each one that is not to be edited.
pub fn survey(workspace: &Workspace) -> Result<Survey, Error> {
    let targets = workspace.members.iter().flat_map(|member| &member.targets);
    let scans: Vec<_> = targets
        .map(|target| (target, Scan::of(target.src_path.as_std_path())))
        .collect();
    let mut survey = Survey::default();
    for test in workspace.build(false)?.tests {
        if test.binary.harness == Harness::Gputest {
            survey.has_adopted = true;
            report_unchanged(&test, "it already uses gputest");
            continue;
        }
        let names = names_in(&test)?;
        if names.is_empty() {
            report_unchanged(&test, "it has no tests with these features");
            continue;
        }
        survey.has_tests = true;
        match editable_source(&test, &names, &scans) {
            Ok(source) => survey.candidates.push(Candidate {
                test,
                source,
                names,
            }),
            Err(reason) => report_unchanged(&test, &reason),
        }
    }
    Ok(survey)
}

/// The target's root file, or the reason why it cannot be edited. `scans` has every target of the workspace.
fn editable_source(
    test: &TestBinary,
    names: &BTreeSet<String>,
    scans: &[(&Target, Scan)],
) -> Result<Source, String> {
    let is_itself =
        |other: &Target| other.name == test.target.name && other.src_path == test.source;
    let Some((_, scan)) = scans.iter().find(|(other, _)| is_itself(other)) else {
        return Err("it is outside the workspace".into());
    };
    if !matches!(test.target.kind, TargetKind::Lib | TargetKind::Test) {
        return Err("only libraries and integration tests are edited".into());
    }
    let source = Source::read(&test.source).map_err(|error| error.cause)?;
    if source.can_be_empty() {
        return Err(
            "its #![cfg(…)] would remove `main` too; use required-features in its place".into(),
        );
    }
    if source.has_main() {
        return Err("it has a `main` of its own".into());
    }
    let mut sharers = scans.iter().filter(|(_, scan)| scan.includes(&test.source));
    if let Some((other, _)) = sharers.find(|(other, _)| !is_itself(other)) {
        return Err(format!("its file is also part of `{}`", other.name));
    }
    let lost = foreseen_losses(&scan.tests, names);
    if lost.is_empty() {
        Ok(source)
    } else {
        Err(describe_losses(&lost))
    }
}

/// The tests that the source shows would be lost, under any features. For an unknown attribute, the
/// listing after the edit decides. If this build has no test with it, there is nothing to compare,
/// and an attribute named `test` is assumed to work like `#[tokio::test]`.
fn foreseen_losses(foreign: &[ForeignTest], listed: &BTreeSet<String>) -> BTreeSet<String> {
    let is_listed = |test: &&ForeignTest| {
        let below = format!("{}::", test.path());
        let first_below = listed.range(below.clone()..).next();
        listed.contains(&test.path()) || first_below.is_some_and(|name| name.starts_with(&below))
    };
    let in_this_build: BTreeSet<_> = foreign
        .iter()
        .filter(is_listed)
        .map(|test| &test.attribute)
        .collect();
    let is_lost = |test: &&ForeignTest| match test.risk {
        Risk::Lost | Risk::LostIfExpanded => true,
        Risk::Unknown => {
            test.attribute.ends_with("::test") && !in_this_build.contains(&test.attribute)
        }
    };
    foreign
        .iter()
        .filter(is_lost)
        .map(ForeignTest::path)
        .collect()
}

/// The reason for leaving a target alone whose tests `lost` would vanish.
pub fn describe_losses(lost: &BTreeSet<String>) -> String {
    let mut lines = vec![format!(
        "{} would vanish, because only libtest can see what #[tokio::test] and its like make:",
        counted(lost.len(), "test")
    )];
    lines.extend(lost.iter().take(NAMED_TESTS).cloned());
    if lost.len() > NAMED_TESTS {
        lines.push(format!("and {} more", lost.len() - NAMED_TESTS));
    }
    lines.join("\n               ")
}

/// The names that a binary lists.
pub fn names_in(test: &TestBinary) -> Result<BTreeSet<String>, Error> {
    let tests = gputest_runner::describe(&test.binary)?.tests;
    Ok(tests.into_iter().map(|test| test.name).collect())
}

/// Tells the user why a target stays as it is.
pub fn report_unchanged(test: &TestBinary, reason: &str) {
    terminal::status(
        "Unchanged",
        format!("{} {}: {reason}", test.package, test.label),
    );
}

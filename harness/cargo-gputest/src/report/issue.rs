//! The things that a reader has to fix, each with the tests that it fails.

use gputest_runner::baseline::Fingerprint;
use gputest_runner::junit::{describe, headline};
use gputest_runner::model::{Finding, Location, Results, TestKey, TestResult};
use std::collections::HashMap;
use std::path::Path;

/// The most tests that an issue's text names.
const NAMED_TESTS: usize = 5;

/// One finding at one place, or one test's failure that no finding explains.
pub struct Issue<'a> {
    /// The finding, as its first test saw it.
    pub finding: Option<&'a Finding>,
    /// The first result that it fails.
    pub first: &'a TestResult,
    /// Every result that it fails, with its index in the results.
    pub failed: Vec<(usize, &'a TestResult)>,
    /// Whether the baseline has it.
    pub known: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Finding(Fingerprint, Option<u32>),
    Failure(TestKey<'a>, &'a str),
}

impl<'a> Issue<'a> {
    /// The issues of a run: new before known, and findings before other failures.
    pub fn all(results: &'a Results) -> Vec<Self> {
        let mut issues: Vec<Self> = Vec::new();
        let mut places = HashMap::new();
        for (index, result) in results
            .results
            .iter()
            .enumerate()
            .filter(|(_, r)| r.status.is_failure())
        {
            let explained = result
                .findings
                .iter()
                .any(|finding| !finding.known || result.known);
            for finding in result
                .findings
                .iter()
                .map(Some)
                .chain((!explained).then_some(None))
            {
                let (identity, known) = match finding {
                    Some(finding) => (
                        Identity::Finding(Fingerprint::of(finding), finding.line),
                        finding.known,
                    ),
                    None => (
                        Identity::Failure(result.key(), headline(result)),
                        result.known,
                    ),
                };
                let at = *places.entry((identity, known)).or_insert_with(|| {
                    issues.push(Self {
                        finding,
                        first: result,
                        failed: Vec::new(),
                        known,
                    });
                    issues.len() - 1
                });
                if issues[at]
                    .failed
                    .last()
                    .is_none_or(|(last, _)| *last != index)
                {
                    issues[at].failed.push((index, result));
                }
            }
        }
        issues.sort_by_key(|issue| (issue.known, issue.finding.is_none()));
        issues
    }

    /// The finding's kind, or else the test's status.
    pub fn rule(&self) -> &'static str {
        self.finding
            .map_or(self.first.status.name(), |finding| finding.kind.name())
    }

    /// A few words that tell it from the others.
    pub fn title(&self) -> String {
        let subject = self
            .finding
            .and_then(Finding::short_kernel)
            .unwrap_or_else(|| self.first.test.clone());
        match self.finding {
            Some(_) => format!("{} in {subject}", self.rule()),
            None => format!("{subject}: {}", self.rule()),
        }
    }

    /// The nearest line that the reader can edit. A CUDA header is outside their repository, and a
    /// file that could not be read may be no file at all, such as the name given to NVRTC.
    pub fn place(&self) -> Option<Location> {
        let found = self.finding.into_iter().flat_map(|finding| {
            [
                finding.location(),
                finding.launched_at.clone(),
                finding.called_from.clone(),
            ]
        });
        found
            .chain([self.first.location.clone()])
            .flatten()
            .min_by_key(|place| (Path::new(&place.file).has_root(), place.excerpt.is_none()))
    }

    /// All of it as plain text.
    pub fn text(&self) -> String {
        let reason = || {
            self.first
                .reason
                .clone()
                .unwrap_or_else(|| self.first.status.to_string())
        };
        let mut lines = vec![self.finding.map_or_else(reason, describe)];
        lines.extend(self.first.notes.iter().map(|note| format!("note: {note}")));
        lines.push(self.tests());
        lines.join("\n")
    }

    /// The tests that it fails, and the command that repeats the first.
    pub fn tests(&self) -> String {
        let named = self.failed.iter().take(NAMED_TESTS);
        let mut lines: Vec<_> = named
            .map(|(_, result)| format!("test: {} in {}", result.label(), result.target()))
            .collect();
        if self.failed.len() > NAMED_TESTS {
            lines.push(format!("and {} more", self.failed.len() - NAMED_TESTS));
        }
        lines.extend(
            self.first
                .rerun
                .iter()
                .map(|command| format!("rerun: {command}")),
        );
        lines.join("\n")
    }
}

/// `file`, which is relative to the Cargo workspace, as code hosts want it: from the repository's root.
pub fn repository_path(file: &str) -> String {
    let from_root = || {
        let here = std::env::current_dir().ok()?;
        let root = here
            .ancestors()
            .find(|folder| folder.join(".git").exists())?;
        let found = here
            .ancestors()
            .map(|folder| folder.join(file))
            .find(|path| path.is_file())?;
        Some(found.strip_prefix(root).ok()?.to_str()?.to_owned())
    };
    from_root().unwrap_or_else(|| file.to_owned())
}

//! `--baseline`: telling the failures that an earlier run already had from new ones.
//!
//! A failure is only ever excused by the same test under the same pass. A leak has no kernel, so
//! matching across tests would let one old leak excuse every new one in its file.

use crate::Error;
use crate::checkers::FAULT_LOCATOR;
use crate::model::{Cause, Finding, Kind, Pass, Results, Status, TestResult};
use crate::sanitizer::log::without_escapes;
use std::fmt;
use std::path::Path;

/// A test has slowed down when it takes this many times as long...
const SLOWER_FACTOR: f64 = 2.0;
/// ...and this many seconds more, which is above the noise of starting a context.
const SLOWER_SECONDS: f64 = 0.5;

/// An earlier run's results.
#[derive(Debug, Clone)]
pub struct Baseline {
    /// Sorted by test and pass.
    results: Vec<TestResult>,
}

impl Baseline {
    /// Reads a file that `--json` wrote.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Results::load(path).map(|earlier| Self::new(earlier.results))
    }

    fn new(mut results: Vec<TestResult>) -> Self {
        results.sort_by(|a, b| a.cell().cmp(&b.cell()));
        Self { results }
    }

    fn earlier(&self, result: &TestResult, pass: Pass) -> Option<&TestResult> {
        let at = self
            .results
            .binary_search_by(|old| old.cell().cmp(&(result.key(), pass)))
            .ok()?;
        Some(&self.results[at])
    }

    /// Marks the findings that the baseline has, and the result if nothing about its failure is new.
    pub fn mark(&self, result: &mut TestResult) {
        result.known = false;
        result
            .findings
            .iter_mut()
            .for_each(|finding| finding.known = false);
        // The findings of a test that passed were expected, and excuse nothing.
        let failed = |pass| {
            self.earlier(result, pass)
                .filter(|old| old.status.is_failure())
        };
        let Some(old) = failed(result.tool).filter(|_| result.status.is_failure()) else {
            return;
        };
        // What explains a native fault is kept with the memcheck result, in a run that has one.
        let explained =
            failed(FAULT_LOCATOR).filter(|_| old.tool == Pass::Native && old.findings.is_empty());
        pair_findings(&explained.unwrap_or(old).findings, &mut result.findings);
        // The rerun that locates a native fault is not always made.
        let was_not_located = old.tool == Pass::Native
            && old.device_fault
            && old.findings.is_empty()
            && explained.is_none();
        let has_no_new_finding =
            was_not_located || result.findings.iter().all(|finding| finding.known);
        result.known = has_no_new_finding && ends_alike(old, result);
    }

    /// One line for each test that passed both times and now takes much longer, worst first.
    pub fn slower(&self, results: &[TestResult]) -> Vec<String> {
        let mut slower: Vec<(&TestResult, f64)> = results
            .iter()
            .filter(|now| now.status == Status::Passed && now.seconds >= SLOWER_SECONDS)
            .filter_map(|now| {
                Some((
                    now,
                    self.earlier(now, now.tool)
                        .filter(|old| old.status == Status::Passed)?
                        .seconds,
                ))
            })
            .filter(|(now, old)| {
                now.seconds >= old * SLOWER_FACTOR && now.seconds - old >= SLOWER_SECONDS
            })
            .collect();
        slower
            .sort_by(|(a, a_old), (b, b_old)| (b.seconds - b_old).total_cmp(&(a.seconds - a_old)));
        let line = |(now, old): (&TestResult, f64)| {
            format!(
                "{} in {} slowed down from {old:.2}s to {:.2}s",
                now.label(),
                now.binary,
                now.seconds
            )
        };
        slower.into_iter().map(line).collect()
    }
}

/// What stays the same about a finding when code moves, or runs at another size or on another machine.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    kind: Kind,
    kernel: Option<String>,
    file: Option<String>,
    message: String,
}

impl Fingerprint {
    /// The fingerprint of `finding`.
    pub fn of(finding: &Finding) -> Self {
        Self::at(finding, finding.kernel.as_deref(), finding.file.as_deref())
    }

    /// Those that it has in a baseline that knew less about it.
    fn former(finding: &Finding) -> Vec<Self> {
        let places = finding.formerly.iter();
        Vec::from_iter(places.map(|it| Self::at(finding, it.kernel.as_deref(), it.file.as_deref())))
    }

    fn at(finding: &Finding, kernel: Option<&str>, file: Option<&str>) -> Self {
        // A file outside the workspace, such as a CUDA header, is installed anywhere.
        let portable = |file: &str| match file.rsplit_once('/') {
            Some((_, name)) if file.starts_with('/') => name.to_owned(),
            _ => file.to_owned(),
        };
        Self {
            kind: finding.kind,
            kernel: kernel.map(|name| without_escapes(name).into()),
            file: file.map(portable),
            message: gist(&finding.message),
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kernel, file] =
            [&self.kernel, &self.file].map(|part| part.as_deref().unwrap_or_default());
        write!(f, "{} in {kernel} at {file}: {}", self.kind, self.message)
    }
}

/// Lets each old finding excuse one new one, so a second bug in the same kernel still fails.
fn pair_findings(old: &[Finding], new: &mut [Finding]) {
    let mut unused: Vec<_> = old
        .iter()
        .map(|finding| (Fingerprint::of(finding), finding.line))
        .collect();
    // Findings that have not moved pair up first, which leaves the added one as the new one.
    for same_line in [true, false] {
        for finding in new.iter_mut().filter(|finding| !finding.known) {
            let print = Fingerprint::of(finding);
            let twin = unused
                .iter()
                .position(|(old, line)| (!same_line || *line == finding.line) && *old == print);
            finding.known = twin.map(|at| unused.swap_remove(at)).is_some();
        }
    }
    for finding in new.iter_mut().filter(|finding| !finding.known) {
        let former = Fingerprint::former(finding);
        let twin = unused.iter().position(|(old, _)| former.contains(old));
        finding.known = twin.is_some();
        // Without line info, all such bugs of a kernel were one finding, which now excuses them all.
        if let Some(at) = twin.filter(|at| unused[*at].1.is_some()) {
            unused.swap_remove(at);
        }
    }
}

/// Whether `now` failed in the way that `old` did, findings aside.
fn ends_alike(old: &TestResult, now: &TestResult) -> bool {
    let same = |old: &Option<String>, now: &Option<String>| {
        old.as_deref().map(gist) == now.as_deref().map(gist)
    };
    match now.cause {
        // What could not be checked may hide anything.
        Some(Cause::Unchecked) | None => false,
        Some(Cause::Findings) => {
            now.own_failure.is_none() || same(&old.own_failure, &now.own_failure)
        }
        Some(Cause::Test) => now.status == old.status && same(&old.reason, &now.reason),
    }
}

/// The words of `text` without its numbers, addresses and plural endings.
fn gist(text: &str) -> String {
    text.split(|c: char| !(c.is_alphanumeric() || c == '_'))
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
        .map(|word| word.strip_suffix('s').unwrap_or(word))
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{TestKey, Tool, migrate};

    fn write(line: u32, size: &str) -> Finding {
        Finding {
            kernel: Some("add".into()),
            file: Some("kernels/add.cu".into()),
            line: Some(line),
            ..Finding::new(
                Kind::OutOfBounds,
                format!("Invalid __global__ write of {size}"),
            )
        }
    }

    fn ended(status: Status, reason: &str, findings: &[Finding]) -> TestResult {
        let key = TestKey {
            package: "p",
            binary: "b",
            test: "t",
        };
        let reason = Some(reason.to_owned()).filter(|reason| !reason.is_empty());
        TestResult {
            reason,
            findings: findings.to_vec(),
            ..TestResult::new(key, Pass::Under(Tool::Memcheck), status)
        }
    }

    fn marked(old: &TestResult, mut now: TestResult) -> TestResult {
        let mut old = old.clone();
        [&mut old, &mut now].into_iter().for_each(migrate);
        Baseline::new(vec![old]).mark(&mut now);
        now
    }

    #[test]
    fn a_finding_is_known_wherever_it_moves() {
        let old = ended(Status::Failed, "", &[write(7, "1,024 bytes at 0x7f00ab")]);
        let now = marked(
            &old,
            ended(
                Status::Failed,
                "memcheck found: out_of_bounds",
                &[Finding {
                    count: 9,
                    ..write(30, "1 byte at 0xff")
                }],
            ),
        );
        assert!(now.known && now.findings[0].known && !now.fails_run());
    }

    #[test]
    fn a_second_bug_in_the_same_kernel_is_new() {
        let old = ended(Status::Failed, "", &[write(7, "4 bytes")]);
        let now = marked(
            &old,
            ended(
                Status::Failed,
                "",
                &[write(3, "4 bytes"), write(7, "4 bytes")],
            ),
        );
        assert_eq!(
            (now.known, now.findings[0].known, now.findings[1].known),
            (false, false, true)
        );
    }

    #[test]
    fn an_old_finding_excuses_nothing_else() {
        let bug = write(7, "4 bytes");
        let old = ended(Status::Failed, "", std::slice::from_ref(&bug));
        for now in [
            ended(
                Status::Failed,
                "",
                &[Finding {
                    kernel: Some("add2".into()),
                    ..bug.clone()
                }],
            ),
            ended(
                Status::Failed,
                "",
                &[Finding {
                    file: Some("other/add.cu".into()),
                    ..bug.clone()
                }],
            ),
            ended(Status::Failed, "panicked: wrong sum", &old.findings),
            ended(Status::Failed, "panicked: wrong sum", &[]),
            ended(Status::Crashed, "SIGSEGV", &old.findings),
            ended(Status::TimedOut, "", &old.findings),
            ended(Status::Error, "", &old.findings),
            TestResult {
                notes: vec!["the test itself failed too: wrong sum".into()],
                ..old.clone()
            },
            TestResult {
                test: "another".into(),
                known: true,
                ..old.clone()
            },
            TestResult {
                tool: Pass::Native,
                ..old.clone()
            },
        ] {
            assert!(marked(&old, now.clone()).fails_run(), "{now:?}");
        }
        let expected = TestResult {
            status: Status::Passed,
            ..old.clone()
        };
        assert!(marked(&expected, old).fails_run());
    }

    #[test]
    fn a_failure_with_no_finding_is_known_while_it_fails_the_same_way() {
        let old = ended(Status::Failed, "panicked at a.rs:3:9: sum is 12", &[]);
        assert!(
            marked(
                &old,
                ended(Status::Failed, "panicked at a.rs:8:1: sum is 14", &[])
            )
            .known
        );
        assert!(
            !marked(
                &old,
                ended(Status::Failed, "panicked at a.rs:3:9: no such kernel", &[])
            )
            .known
        );
        let crash = ended(Status::Crashed, "SIGSEGV", &[]);
        assert!(marked(&crash, crash.clone()).known);
        let unchecked = ended(Status::Error, "the tool did not attach", &[]);
        assert!(!marked(&unchecked, unchecked.clone()).known);
    }

    #[test]
    fn a_native_fault_is_known_with_or_without_its_explanation() {
        let memcheck = ended(
            Status::Failed,
            "memcheck found: out_of_bounds",
            &[write(7, "4 bytes")],
        );
        let fault = TestResult {
            tool: Pass::Native,
            ..ended(Status::Failed, "a kernel faulted the device", &[])
        };
        let mut now = TestResult {
            findings: memcheck.findings.clone(),
            ..fault.clone()
        };
        migrate(&mut now);
        Baseline::new(vec![memcheck, fault.clone()]).mark(&mut now);
        assert!(now.known && marked(&now, fault).known);
    }

    #[test]
    fn lists_only_real_slowdowns() {
        let took = |test: &str, seconds| TestResult {
            test: test.into(),
            seconds,
            ..ended(Status::Passed, "", &[])
        };
        let baseline = Baseline::new(vec![
            took("tiny", 0.001),
            took("long", 10.0),
            took("hit", 1.0),
        ]);
        let now = [
            took("tiny", 0.1),
            took("long", 12.0),
            took("hit", 3.0),
            took("new", 9.0),
        ];
        assert_eq!(
            baseline.slower(&now),
            ["hit [memcheck] in b slowed down from 1.00s to 3.00s"]
        );
    }
}

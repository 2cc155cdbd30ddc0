use super::echo::is_bad_access;
use super::hints;
use crate::execute::{Close, End, Evidence, Session, is_out_of_memory};
use crate::model::{Expect, Finding, Kind, Pass, Status, TestResult, Version, Waived, counted};
use crate::protocol::{Done, Health, Outcome};
use crate::sanitizer::log::Assertion;
use std::path::Path;

/// What a verdict needs to know of the worker that ran the test.
#[derive(Debug, Clone, Copy)]
pub struct Standing<'a> {
    pub worker: u32,
    pub device: usize,
    pub log: Option<&'a Path>,
    pub close: &'a Close,
    /// Whether the test's leak check ran, on a context that could still free memory.
    pub leaks_checked: bool,
    pub version: Option<Version>,
}

impl<'a> Standing<'a> {
    /// That of `session`, with no leak check.
    pub fn of(session: &'a Session<'_>, version: Option<Version>) -> Self {
        let (worker, device, log) = (session.worker, session.device, session.log.as_deref());
        Self {
            worker,
            device,
            log,
            close: &session.close,
            leaks_checked: false,
            version,
        }
    }
}

/// A verdict, or what stands in its way.
#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    Final(TestResult),
    /// It would pass, had its leak check run.
    LacksLeakCheck(TestResult),
    /// It would pass, but racecheck left out a kernel that may have had shared memory.
    Unproven(TestResult),
    /// The run ended first.
    Unfinished,
}

/// Judges one check.
pub fn judge(evidence: &Evidence<'_>, standing: Standing<'_>) -> Ruling {
    let mut result = facts(evidence, standing);
    let check = &evidence.check;
    let unchecked = evidence
        .trouble
        .as_ref()
        .map(|why| hints::could_not_check(check, why));
    let unchecked = unchecked.or(match standing.close {
        Close::Unchecked(why) => Some(why.clone()),
        Close::Complete | Close::Early => None,
    });
    let unexpected = result
        .findings
        .iter()
        .any(|finding| !check.tolerates(finding));
    match &evidence.end {
        End::Unfinished if !unexpected => return Ruling::Unfinished,
        End::NotRun(why) => result.rule(Status::Error, why),
        End::TimedOut(limit) => result.rule(Status::TimedOut, hints::timed_out(check, *limit)),
        End::Died(how) => match (unchecked, standing.close) {
            (Some(why), Close::Unchecked(_)) if !unexpected => result.rule(Status::Error, why),
            _ => result.rule(Status::Crashed, hints::died(how, &evidence.output)),
        },
        End::CutShort => {
            result.notes.push(
                "it was stopped once it had its finding, so the counts are lower bounds".into(),
            );
            result.rule(Status::Failed, found(&result));
        }
        End::Unfinished => result.rule(Status::Failed, found(&result)),
        End::Finished(done) => {
            finished(evidence, done, unchecked, &mut result);
            // An expected fault takes the context, and any leak check, with it.
            let owes_leak_check =
                check.pass == Pass::MEMCHECK && !standing.leaks_checked && !result.device_fault;
            let awaits_leak = check
                .expects()
                .is_some_and(|expect| expect.kind == Kind::Leak)
                && result.findings.is_empty()
                && done.outcome == Outcome::Passed
                && done.health == Health::Good;
            match result.status {
                Status::Failed if owes_leak_check && awaits_leak => {
                    return Ruling::LacksLeakCheck(result);
                }
                Status::Passed if owes_leak_check => return Ruling::LacksLeakCheck(result),
                Status::Passed if done.unproven => return Ruling::Unproven(result),
                _ => {}
            }
        }
    }
    Ruling::Final(result)
}

/// The result without its verdict.
fn facts(evidence: &Evidence<'_>, standing: Standing<'_>) -> TestResult {
    let check = &evidence.check;
    let mut result = check.result(Status::Passed);
    let mut records = std::borrow::Cow::Borrowed(&evidence.findings);
    if records
        .records()
        .iter()
        .any(|record| record.finding.kind == Kind::DeviceAssert)
    {
        evidence
            .output
            .lines()
            .filter_map(Assertion::parse)
            .for_each(|line| records.to_mut().note_assertion(line));
    }
    let all =
        records.finish(|finding, record| hints::annotate(finding, record, check, standing.version));
    let (allowed, mut findings): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|finding| check.allows(finding.kind));
    let body_failed = evidence
        .done()
        .is_none_or(|done| matches!(done.outcome, Outcome::Failed(_)));
    // A test that gave up half way, like a kernel that the tool ended, never reached its own clean-up.
    let gave_up = body_failed || findings.iter().any(is_bad_access);
    findings.retain(|finding| finding.kind != Kind::Leak || (standing.leaks_checked && !gave_up));
    for finding in &mut findings {
        finding.log = standing.log.map(|log| log.display().to_string());
    }
    let tool = &check.terms.setup.tool;
    result.waived = Waived {
        records: allowed.iter().map(|finding| finding.count).sum::<u64>() + evidence.allowed_leaks,
        exclusions: tool.exclude_kernels.len().try_into().unwrap_or(u32::MAX),
        suppressions: tool.suppressions.is_some(),
    };
    result.findings = findings;
    result.notes.clone_from(&evidence.notes);
    result.output.clone_from(&evidence.output);
    result.device_fault = evidence.faulted();
    result.profile = evidence
        .done()
        .and_then(|done| Some(done.trace.as_ref()?.profile.clone()));
    (result.seconds, result.started) = (evidence.seconds, evidence.started);
    (result.worker, result.device) = (Some(standing.worker), standing.device);
    result
}

fn finished(
    evidence: &Evidence<'_>,
    done: &Done,
    unchecked: Option<String>,
    result: &mut TestResult,
) {
    let check = &evidence.check;
    note_leftovers(done, result);
    let body = match &done.outcome {
        Outcome::Failed(message) => Some(message.as_str()),
        Outcome::Passed | Outcome::Skipped(_) => None,
    };
    if body.is_some_and(is_out_of_memory) {
        result.notes.push(hints::OUT_OF_MEMORY.into());
    }
    let expected = check.expects().filter(|_| !result.findings.is_empty());
    if let Some(why) = expected.and_then(|expect| unmet(expect, &result.findings)) {
        return result.rule(Status::Failed, why);
    }
    if expected.is_none() && !result.findings.is_empty() {
        result
            .notes
            .extend(body.map(|message| format!("the test itself failed too: {message}")));
        return result.rule(Status::Failed, found(result));
    }
    // A bug in a kernel explains wrong results and a lost context: the tool ends the kernel where it stands.
    let explained = expected
        .is_some_and(|expect| !matches!(expect.kind, Kind::Leak | Kind::ApiError))
        && done.health != Health::Capturing;
    match (&done.health, body) {
        _ if explained => {}
        (Health::Faulted(_), None) if check.terms.allow.faults => result.waived.records += 1,
        (Health::Faulted(error), _) => {
            if (check.test.spec.should_panic || check.is_libtest()) && body.is_none() {
                result.notes.push(hints::fault_on_purpose(check));
            }
            return result.rule(
                Status::Failed,
                format!("a kernel faulted the device: {error}"),
            );
        }
        (_, Some(message)) => return result.rule(Status::Failed, message),
        (Health::Capturing, None) => {
            return result.rule(
                Status::Failed,
                "it left a stream capturing a graph; end the capture before the test returns",
            );
        }
        (Health::Good | Health::Reset, None) => {}
    }
    if let Outcome::Skipped(reason) = &done.outcome {
        result.rule(Status::Skipped, reason);
    } else if let Some(why) = unchecked {
        result.rule(Status::Error, why);
    } else if done.leftovers.child_uses_gpu && check.pass != Pass::Native {
        result.rule(
            Status::Error,
            "it left a child process on the GPU, which could not be checked to its end; wait for the child",
        );
    } else if let Some(expect) = check.expects().filter(|_| expected.is_none()) {
        result.rule(
            Status::Failed,
            format!(
                "expected {} to report {}, and it found nothing",
                expect.tool, expect.kind
            ),
        );
    }
}

fn note_leftovers(done: &Done, result: &mut TestResult) {
    if done.leftovers.children > 0 {
        result.notes.push(format!(
            "it left a child process running; {} killed and its worker replaced",
            done.leftovers.children
        ));
    }
    if done.leftovers.threads > 0 {
        result.notes.push(format!(
            "it left {} running, so its worker was replaced",
            counted(done.leftovers.threads, "thread")
        ));
    }
    if done.health == Health::Reset {
        result
            .notes
            .push("it reset the CUDA context, so its worker was replaced".into());
    }
}

fn kinds(findings: &[Finding]) -> String {
    let kinds: std::collections::BTreeSet<_> =
        findings.iter().map(|finding| finding.kind).collect();
    kinds
        .into_iter()
        .map(Kind::name)
        .collect::<Vec<_>>()
        .join(", ")
}

/// The reason of a result that fails by its findings.
pub(super) fn found(result: &TestResult) -> String {
    format!("{} found: {}", result.tool, kinds(&result.findings))
}

/// Why `findings` are not what was expected, if they are not.
fn unmet(expect: &Expect, findings: &[Finding]) -> Option<String> {
    if findings.iter().any(|finding| finding.kind != expect.kind) {
        return Some(format!(
            "expected only {}, and {} found: {}",
            expect.kind,
            expect.tool,
            kinds(findings)
        ));
    }
    let wanted = expect.kernel.as_deref()?;
    let is_wanted = |name: &str| {
        let plain = name.split('<').next().unwrap_or(name);
        [name, plain].iter().any(|name| {
            name.strip_suffix(wanted)
                .is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
        })
    };
    let other = findings
        .iter()
        .find(|finding| !finding.kernel.as_deref().is_some_and(is_wanted))?;
    let place = other
        .kernel
        .as_ref()
        .map_or("outside any kernel".into(), |name| format!("in `{name}`"));
    Some(format!(
        "expected {} in kernel `{wanted}`, and it is {place}",
        expect.kind
    ))
}

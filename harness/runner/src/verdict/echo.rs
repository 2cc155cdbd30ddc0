use super::judge::found;
use crate::model::{Finding, Kind, Pass, Status, TestResult, Tool};

pub(super) fn is_bad_access(finding: &Finding) -> bool {
    matches!(
        finding.kind,
        Kind::OutOfBounds | Kind::Misaligned | Kind::StreamOrder | Kind::DeviceAssert
    )
}

/// Shows a bad access once. `memcheck` is the same test's result under that tool: what `result`
/// only repeats of it is dropped, and another tool that it merely crashed counts as skipped.
pub fn fold_echo(result: &mut TestResult, memcheck: &TestResult) {
    let bad: Vec<_> = memcheck
        .findings
        .iter()
        .filter(|finding| is_bad_access(finding))
        .collect();
    if !result.status.is_failure() || !memcheck.status.is_failure() || bad.is_empty() {
        return;
    }
    let own_kind = match result.tool {
        Pass::Native | Pass::Under(Tool::Memcheck) => None,
        Pass::Under(Tool::Racecheck) => Some(Kind::Race),
        Pass::Under(Tool::Initcheck) => Some(Kind::Uninitialized),
        Pass::Under(Tool::Synccheck) => Some(Kind::Barrier),
    };
    let Some(own_kind) = own_kind else {
        if result.tool == Pass::Native && result.device_fault {
            result.findings.clear();
            result.notes = vec!["memcheck shows where: see this test's [memcheck] result".into()];
        }
        return;
    };
    let had_findings = !result.findings.is_empty();
    let elsewhere = |finding: &Finding| {
        !bad.iter().any(|bad| {
            (&bad.kernel, &bad.file, bad.line) == (&finding.kernel, &finding.file, finding.line)
        })
    };
    // initcheck calls a read past the end uninitialised.
    result.findings.retain(|finding| {
        finding.kind == own_kind && (own_kind != Kind::Uninitialized || elsewhere(finding))
    });
    if result.findings.is_empty() && (had_findings || result.status != Status::Error) {
        result.notes.clear();
        result.output.clear();
        result.rerun = None;
        result.rule(
            Status::Skipped,
            "memcheck fails this test for a bad access; fix that first",
        );
    } else if result.status == Status::Failed {
        result.reason = Some(found(result));
    }
}

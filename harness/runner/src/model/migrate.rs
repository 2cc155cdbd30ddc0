//! Brings stored results up to date. Results of commit 0300862 have the same format version, and
//! hold in their texts what is now in fields of its own.

use super::{Cause, Status, TestResult};

const OWN_FAILURE: &str = "the test itself failed too: ";

/// How the line starts that such a reason ends with, if the test passed when it was run again.
const ORDER_EXPLANATIONS: [&str; 3] = [
    "\nit depends on test order: ",
    "\nit passed when it was run again",
    "\nit passes alone, so ",
];

/// Fills in the fields that `result` lacks.
pub fn migrate(result: &mut TestResult) {
    if result.cause.is_some() || !result.status.is_failure() {
        return;
    }
    if let Some(reason) = &mut result.reason
        && let Some(at) = ORDER_EXPLANATIONS
            .iter()
            .find_map(|start| reason.rfind(start))
    {
        result.notes.push(reason.split_off(at).trim_start().into());
    }
    let own_failure = result
        .notes
        .iter()
        .find_map(|note| note.strip_prefix(OWN_FAILURE));
    result.own_failure = own_failure.map(String::from);
    let found = format!("{} found: ", result.tool);
    let names_findings = result
        .reason
        .as_ref()
        .is_none_or(|reason| reason.starts_with(&found));
    result.cause = Some(match result.status {
        Status::Error => Cause::Unchecked,
        Status::Failed if names_findings && !result.findings.is_empty() => Cause::Findings,
        _ => Cause::Test,
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Pass, TestKey};

    #[test]
    fn an_explanation_of_order_moves_from_the_reason_to_the_notes() {
        let key = TestKey {
            package: "p",
            binary: "b",
            test: "t",
        };
        let explanation = "it depends on test order: it passes alone, and fails after `a`";
        let mut result = TestResult::new(key, Pass::Native, Status::Failed);
        result.reason = Some(format!("wrong sum\n{explanation}"));
        migrate(&mut result);
        assert_eq!(result.reason.as_deref(), Some("wrong sum"));
        assert_eq!(
            (result.notes, result.cause),
            (vec![explanation.into()], Some(Cause::Test))
        );
    }
}

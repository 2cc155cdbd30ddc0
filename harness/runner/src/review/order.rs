//! Recognising a failure that an earlier test in the same worker caused.

use super::{Earlier, Reviewer};
use crate::model::{TestResult, counted};
use crate::plan::Check;

/// Replaying more than this to name the cause would hold up the run.
const LONGEST_REPLAY: f64 = 30.0;
const KEEP_APART: &str = "if it measures time or uses a fixed file or port, mark it `exclusive`, as a lock such as #[serial] holds within one process only";

fn is_short(tests: &[Earlier<'_>]) -> bool {
    tests.iter().map(|(_, seconds)| seconds).sum::<f64>() <= LONGEST_REPLAY
}

/// The names, or the last few of many.
pub(super) fn name_order<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 10;
    let hidden = names.len().saturating_sub(SHOWN);
    let shown = names
        .skip(hidden)
        .map(|name| format!("`{name}`"))
        .collect::<Vec<_>>()
        .join(", ");
    if hidden == 0 {
        shown
    } else {
        format!("{}, then {shown}", counted(hidden, "other test"))
    }
}

impl<'a> Reviewer<'a> {
    /// The result of `check` after `earlier`, unless running those again would take too long.
    pub(super) fn replay(&self, earlier: &[Earlier<'a>], check: &Check<'a>) -> Option<TestResult> {
        let checks: Vec<_> = earlier
            .iter()
            .map(|(earlier, _)| earlier)
            .chain([check])
            .cloned()
            .collect();
        is_short(earlier)
            .then(|| self.result_after(&checks))
            .flatten()
    }

    /// Adds why `check` failed after `earlier`, though it passes alone.
    pub(super) fn add_order(
        &self,
        check: &Check<'a>,
        earlier: &[Earlier<'a>],
        result: &mut TestResult,
    ) {
        result.reason = Some(format!(
            "{}\n{}",
            result.reason.as_deref().unwrap_or_default(),
            self.explain_order(check, earlier)
        ));
    }

    fn explain_order(&self, check: &Check<'a>, earlier: &[Earlier<'a>]) -> String {
        let order = |tests: &[Earlier<'a>]| name_order(tests.iter().map(|(check, _)| check.name()));
        let fails_after = |tests: &[Earlier<'a>]| {
            self.replay(tests, check)
                .is_some_and(|result| result.status.is_failure())
        };
        let flaky = || {
            let before = if earlier.is_empty() {
                String::new()
            } else {
                format!(". It had failed after {}", order(earlier))
            };
            format!(
                "it passed when it was run again, so it is flaky or was disturbed; {KEEP_APART}{before}"
            )
        };
        if !is_short(earlier) {
            return format!(
                "it passes alone, so it depends on test order, is flaky or was disturbed; {KEEP_APART}. It failed after {}",
                order(earlier)
            );
        }
        if earlier.is_empty() || !fails_after(earlier) {
            return flaky();
        }
        let mut cause = earlier;
        while cause.len() > 1 {
            let (first, second) = cause.split_at(cause.len() / 2);
            match [second, first].into_iter().find(|half| fails_after(half)) {
                Some(half) => cause = half,
                None => break,
            }
        }
        // A test that fails at random would lead the search to any of them.
        if fails_after(&[]) || !fails_after(cause) {
            return flaky();
        }
        format!(
            "it depends on test order: it passes alone, and fails after {} in the same process",
            order(cause)
        )
    }
}

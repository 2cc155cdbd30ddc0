//! What is tried for a failing test before it is reported.

use super::{Earlier, Reviewer};
use crate::execute::{End, Evidence, is_out_of_memory};
use crate::model::{Kind, Pass, Status, TestResult, Tool, Version};
use crate::plan::{Check, Decision};
use crate::sanitizer::Flag;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// A failure that took longer is not run again only to look for an order.
const LONGEST_CONFIRMATION: f64 = 30.0;
/// For all the reruns of one failure. It is not shown until they are over, and the test beside it may never end.
const PATIENCE: Duration = Duration::from_secs(3);

fn noted(mut result: TestResult, note: &str) -> TestResult {
    result.notes.push(note.into());
    result
}

impl<'a> Reviewer<'a> {
    /// The result to report.
    pub(super) fn investigate(
        &self,
        evidence: &Evidence<'a>,
        mut result: TestResult,
        earlier: &[Earlier<'a>],
    ) -> TestResult {
        let check = &evidence.check;
        if !result.status.is_failure() || result.status == Status::Error {
            return result;
        }
        if let Some(again) = self
            .without_padding(evidence, &result)
            .or_else(|| self.without_tracer(evidence, &result))
            .or_else(|| self.with_the_gpu_to_itself(evidence, &result, earlier))
        {
            return again;
        }
        if let Some(again) = self.with_blocking_launches(check, &result) {
            return again;
        }
        let echoes_memcheck = result.device_fault
            && check.pass != Pass::MEMCHECK
            && self.context.passes.contains(&Pass::MEMCHECK);
        // No lock of the tests' own keeps our processes apart, not even two that run the same test.
        let may_have_met = evidence.had_company
            && result.status == Status::Failed
            && result.findings.is_empty()
            && !result.device_fault;
        let by_itself = match may_have_met && !check.terms.exclusive {
            true => check.with(|terms| {
                (terms.exclusive, terms.deadline) = (true, Some(Instant::now() + PATIENCE))
            }),
            false => check.clone(),
        };
        let worth_confirming = (may_have_met || !earlier.is_empty())
            && evidence.end != End::CutShort
            && evidence.seconds < LONGEST_CONFIRMATION
            && !(echoes_memcheck && check.pass != Pass::Native);
        if worth_confirming
            && self.take_confirmation()
            && self
                .alone(&by_itself)
                .is_some_and(|alone| !alone.status.is_failure())
        {
            self.add_order(&by_itself, earlier, &mut result);
            return result;
        }
        if let Some(again) = self.with_ordered_streams(check, &result) {
            return again;
        }
        if result.device_fault && check.pass != Pass::MEMCHECK && !echoes_memcheck {
            self.explain_fault(check, &mut result);
        }
        result
    }

    /// With padding, the driver refuses `cuStreamAttachMemAsync`.
    fn without_padding(&self, evidence: &Evidence<'a>, result: &TestResult) -> Option<TestResult> {
        let refused = evidence
            .findings
            .records()
            .iter()
            .any(|record| record.finding.message.contains("StreamAttachMemAsync"));
        if !refused
            || result
                .findings
                .iter()
                .any(|finding| finding.kind != Kind::ApiError)
        {
            return None;
        }
        let mut again = self.alone(
            &evidence
                .check
                .with(|terms| terms.setup.tool.flags.push(Flag::new("--padding", "0"))),
        )?;
        // Any other call that failed did so for a reason of its own.
        let others = result
            .findings
            .iter()
            .filter(|finding| !finding.message.contains("StreamAttachMemAsync"));
        if !again.status.is_failure() && others.count() > 0 {
            return None;
        }
        again.notes.push(
            "checked without --padding, which makes the driver refuse cuStreamAttachMemAsync"
                .into(),
        );
        Some(again)
    }

    /// The driver takes one subscriber, so our tracer keeps out a test's own use of CUPTI.
    fn without_tracer(&self, evidence: &Evidence<'a>, result: &TestResult) -> Option<TestResult> {
        let said = [
            result.reason.as_deref().unwrap_or_default(),
            &evidence.output,
        ];
        evidence
            .done()?
            .trace
            .as_ref()
            .filter(|_| said.iter().any(|text| text.contains("CUPTI_ERROR_")))?;
        let again = self.alone(&evidence.check.with(|terms| terms.setup.untraced = true))?;
        Some(noted(
            again,
            "run again without our tracer, which keeps CUPTI out",
        ))
    }

    /// Our own other workers may be what filled the GPU, or what upset a measurement of its time.
    fn with_the_gpu_to_itself(
        &self,
        evidence: &Evidence<'a>,
        result: &TestResult,
        earlier: &[Earlier<'a>],
    ) -> Option<TestResult> {
        let check = &evidence.check;
        let lacks_memory = result
            .reason
            .iter()
            .chain(&result.notes)
            .any(|text| is_out_of_memory(text))
            && result
                .findings
                .iter()
                .all(|finding| is_out_of_memory(&finding.message));
        let (what, fix) = match evidence.shared_gpu {
            true if lacks_memory => (
                "ran out of GPU memory",
                "declare `requires(memory = \"…\")`",
            ),
            true if result.findings.is_empty()
                && !result.device_fault
                && self.times_gpu(evidence) =>
            {
                ("timed the GPU and failed", "mark it `exclusive`")
            }
            _ => return None,
        };
        // After the same tests, as one of them may be the real cause.
        let again = self.replay(earlier, &check.with(|terms| terms.exclusive = true))?;
        (again.status == Status::Passed).then(|| {
            let why = result.reason.as_deref().unwrap_or_default();
            noted(again, &format!("it {what} beside other workers, and passed with the GPU to itself; {fix}. It had said: {why}"))
        })
    }

    /// Only a native run is traced, and a tool may have reached the test before the native pass did.
    fn times_gpu(&self, evidence: &Evidence<'a>) -> bool {
        let (context, test) = (self.context, evidence.check.test);
        let can_trace = context.tracer.is_some()
            && !context.options.no_native
            && evidence.done().is_some()
            && evidence.seconds < LONGEST_CONFIRMATION;
        if let (None, true, Decision::Run(terms)) = (
            context.times_gpu(test.id),
            can_trace,
            context.planner.decide(test, Pass::Native),
        ) && evidence.check.pass != Pass::Native
            && self.take_confirmation()
        {
            self.rerun(&[Check {
                test,
                pass: Pass::Native,
                terms: terms.into(),
            }]);
        }
        context.times_gpu(test.id) == Some(true)
    }

    fn take_confirmation(&self) -> bool {
        self.confirmations
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                left.checked_sub(1)
            })
            .is_ok()
    }

    /// racecheck dies, reporting nothing, when a module is unloaded under its racing kernel.
    fn with_blocking_launches(&self, check: &Check<'a>, result: &TestResult) -> Option<TestResult> {
        let segfaulted = result.status == Status::Crashed
            && result
                .reason
                .as_ref()
                .is_some_and(|why| why.contains("SIGSEGV"));
        if check.pass != Pass::Under(Tool::Racecheck) || !segfaulted || !result.findings.is_empty()
        {
            return None;
        }
        let again = self
            .alone(&check.with(|terms| terms.setup.tool.blocking_launches = true))
            .filter(|again| !again.findings.is_empty())?;
        Some(noted(
            again,
            "racecheck crashed, as it does when a module is unloaded under its racing kernel; this is a rerun with blocking launches",
        ))
    }

    /// Before 2025.4.1 memcheck overlooks that a new blocking stream follows the null stream.
    fn with_ordered_streams(&self, check: &Check<'a>, result: &TestResult) -> Option<TestResult> {
        let affected = self
            .context
            .planner
            .version
            .is_some_and(|version| version < Version(2025, 4, 1));
        let only_order = !result.findings.is_empty()
            && result
                .findings
                .iter()
                .all(|finding| finding.kind == Kind::StreamOrder);
        if !affected || !only_order || check.is_libtest() || check.expects().is_some() {
            return None;
        }
        let again = self
            .alone(&check.with(|terms| terms.setup.order_streams = true))
            .filter(|again| again.status == Status::Passed)?;
        // The pass must be owed to the ordering, not to chance or to running alone.
        self.alone(check)
            .filter(|plain| plain.status.is_failure())?;
        Some(noted(
            again,
            "this memcheck overlooks that a new blocking stream follows the null stream; checked with that order spelt out",
        ))
    }

    /// Adds what memcheck says of a fault that another pass met.
    fn explain_fault(&self, check: &Check<'a>, result: &mut TestResult) {
        if self.context.planner.outer.is_some() {
            return;
        }
        let Decision::Run(terms) = self.context.planner.decide(check.test, Pass::MEMCHECK) else {
            return;
        };
        if let Err(error) = self.context.sanitizer() {
            return result.notes.push(format!(
                "memcheck could tell where, but {}; {}",
                error.cause, error.fix
            ));
        }
        let Some(memcheck) = self.alone(&Check {
            test: check.test,
            pass: Pass::MEMCHECK,
            terms: Arc::from(terms),
        }) else {
            return;
        };
        if !memcheck.findings.is_empty() {
            result.findings.retain(|finding| {
                matches!(
                    finding.kind,
                    Kind::Race | Kind::Uninitialized | Kind::Barrier
                )
            });
            result.findings.extend(memcheck.findings);
            result
                .notes
                .push("it was run again under memcheck, to find where".into());
        }
    }
}

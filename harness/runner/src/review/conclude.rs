use crate::execute::{Close, Context, Evidence, Session};
use crate::model::{Kind, Status, TestResult};
use crate::plan::Check;
use crate::protocol::Health;
use crate::verdict::{Ruling, Standing, judge};
use std::sync::atomic::AtomicUsize;

pub(super) const NO_LEAK_CHECK: &str = "its worker was lost before the leak check, and again when the test was repeated; run with --isolate to see which test does that";

/// Where final results go.
pub trait Sink<'a>: Sync {
    fn result(&self, check: &Check<'a>, result: TestResult);
    /// Something that fails the run and is no one test's doing.
    fn problem(&self, problem: String);
}

/// Reviews the sessions of one lane.
pub struct Reviewer<'a> {
    pub context: &'a Context<'a>,
    pub device: usize,
    /// How many more failures are rerun alone. A suite that fails throughout must not crawl.
    pub confirmations: &'a AtomicUsize,
}

/// A test that ran earlier in the same worker, and its seconds.
pub type Earlier<'a> = (Check<'a>, f64);

fn was_reset(evidence: &Evidence<'_>) -> bool {
    evidence
        .done()
        .is_some_and(|done| done.health == Health::Reset)
}

/// Whether the leaks in a session's log are real. After a fault nothing can be freed, a reset shows
/// what earlier tests' fixtures still held, and mixed-up names hide whose a leak is. Each ends the worker,
/// so it is the last test's doing.
pub(super) fn leaks_are_real(session: &Session<'_>, slot: usize) -> bool {
    let spoils_earlier = |last| was_reset(last) || session.has_doubtful_names;
    let spoils =
        |last| Evidence::faulted(last) || (spoils_earlier(last) && slot + 1 < session.ran.len());
    session.close == Close::Complete && !session.ran.last().is_some_and(spoils)
}

impl<'a> Reviewer<'a> {
    pub(super) fn judge(&self, session: &Session<'a>, slot: usize) -> Ruling {
        let standing = Standing::of(session, self.context.planner.version);
        judge(
            &session.ran[slot],
            Standing {
                leaks_checked: leaks_are_real(session, slot),
                ..standing
            },
        )
    }

    /// Gives the result of a native test at once, while its worker lives on.
    pub fn conclude_native(
        &self,
        evidence: &Evidence<'a>,
        session: &Session<'a>,
        earlier: &[Earlier<'a>],
        sink: &dyn Sink<'a>,
    ) {
        if let Ruling::Final(result) = judge(evidence, Standing::of(session, None)) {
            sink.result(&evidence.check, self.investigate(evidence, result, earlier));
        }
    }

    /// Gives every test of a session that has ended its result.
    pub fn conclude(&self, session: Session<'a>, sink: &dyn Sink<'a>) {
        self.conclude_once(session, sink, true);
    }

    /// Gives `checks` an error.
    pub fn conclude_not_run(
        &self,
        checks: impl IntoIterator<Item = Check<'a>>,
        why: &str,
        sink: &dyn Sink<'a>,
    ) {
        self.conclude(super::rerun::not_run(checks, why), sink);
    }

    fn conclude_once(&self, mut session: Session<'a>, sink: &dyn Sink<'a>, may_repeat: bool) {
        // Its own leaks cannot be told from what its reset showed of earlier tests.
        let has_leak = session
            .strays
            .records()
            .iter()
            .any(|record| record.finding.kind == Kind::Leak);
        let muddled = session
            .ran
            .iter()
            .rposition(was_reset)
            .filter(|slot| *slot > 0 && has_leak);
        let confirmed = self.place_strays(&mut session);
        let (mut failures, mut held, mut again) = (Vec::new(), Vec::new(), Vec::new());
        for (slot, evidence) in session.ran.iter().enumerate() {
            match self.judge(&session, slot) {
                Ruling::Final(result) if result.status.is_failure() => {
                    failures.push((slot, result))
                }
                Ruling::Final(_) if muddled == Some(slot) => again.push(evidence.check.clone()),
                Ruling::Final(result) => sink.result(&evidence.check, result),
                Ruling::LacksLeakCheck(result) => held.push((evidence.check.clone(), result)),
                Ruling::Unproven(_) => again.push(
                    evidence
                        .check
                        .with(|terms| terms.setup.unshared_kernels.clear()),
                ),
                Ruling::Unfinished => {}
            }
        }
        let order: Vec<Earlier<'a>> = session
            .ran
            .iter()
            .map(|evidence| (evidence.check.clone(), evidence.seconds))
            .collect();
        for (slot, result) in failures {
            let (evidence, earlier) = (
                &session.ran[slot],
                if confirmed.contains(&slot) {
                    &[][..]
                } else {
                    &order[..slot]
                },
            );
            sink.result(&evidence.check, self.investigate(evidence, result, earlier));
        }
        if let Some(problem) = session.problem.take() {
            let names = order.last().map(|(check, _)| {
                format!("{} [{}]: ", check.test.suite.description.binary, check.pass)
            });
            sink.problem(format!("{}{problem}", names.unwrap_or_default()));
        }
        for session in self.rerun(&again) {
            self.conclude_once(session, sink, may_repeat);
        }
        self.repeat_held(held, sink, may_repeat);
    }

    /// Repeats, together and once, the passes whose leak check was lost with their worker.
    fn repeat_held(
        &self,
        held: Vec<(Check<'a>, TestResult)>,
        sink: &dyn Sink<'a>,
        may_repeat: bool,
    ) {
        let interrupted = self.context.interrupted().is_some();
        if may_repeat && !interrupted {
            let checks: Vec<_> = held.into_iter().map(|(check, _)| check).collect();
            return self
                .rerun(&checks)
                .into_iter()
                .for_each(|session| self.conclude_once(session, sink, false));
        }
        for (check, mut result) in held {
            match interrupted {
                true => result.rule(
                    Status::Skipped,
                    "it finished, but the run was interrupted before its leak check",
                ),
                false => result.rule(Status::Error, NO_LEAK_CHECK),
            }
            sink.result(&check, result);
        }
    }
}

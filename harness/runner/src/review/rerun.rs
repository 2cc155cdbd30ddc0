use super::Reviewer;
use crate::execute::{Close, End, Evidence, Session, StartFailure, Worker};
use crate::model::{Status, TestResult};
use crate::plan::Check;
use crate::verdict::Ruling;
use std::collections::VecDeque;

/// A session in which `checks` could not be run.
pub(super) fn not_run<'a>(checks: impl IntoIterator<Item = Check<'a>>, why: &str) -> Session<'a> {
    let evidence = |check| Evidence {
        end: End::NotRun(why.into()),
        ..Evidence::new(check, 0.0)
    };
    Session {
        ran: checks.into_iter().map(evidence).collect(),
        close: Close::Early,
        ..Session::new(0, 0)
    }
}

impl<'a> Reviewer<'a> {
    /// Runs `checks`, which share a setup, in order and in as few new workers as they allow.
    pub(super) fn rerun(&self, checks: &[Check<'a>]) -> Vec<Session<'a>> {
        let mut left: VecDeque<_> = checks.iter().cloned().collect();
        let mut sessions = Vec::new();
        while !left.is_empty() && self.context.interrupted().is_none() {
            match self.rerun_some(&mut left) {
                Ok(session) => sessions.push(session),
                Err(StartFailure::Failed(why)) => sessions.push(not_run(left.drain(..), &why)),
                Err(StartFailure::Abandoned) => break,
            }
        }
        sessions
    }

    fn rerun_some(&self, left: &mut VecDeque<Check<'a>>) -> Result<Session<'a>, StartFailure> {
        let mut worker = Worker::start(
            self.context,
            left.make_contiguous(),
            self.device,
            None,
            &|| false,
        )?;
        while let Some(check) = left
            .front()
            .filter(|check| worker.is_fit() && worker.can_run(check))
        {
            worker.run(check.clone(), &|_| {});
            left.pop_front();
        }
        Ok(worker.finish())
    }

    /// The result of the last of `checks` when they run in this order. `None` if the run ends first.
    pub(super) fn result_after(&self, checks: &[Check<'a>]) -> Option<TestResult> {
        let id = checks.last()?.test.id;
        let holds_it = |session: &Session<'_>| {
            session
                .ran
                .iter()
                .rposition(|evidence| evidence.check.test.id == id)
        };
        let (slot, mut session) = self
            .rerun(checks)
            .into_iter()
            .rev()
            .find_map(|session| Some((holds_it(&session)?, session)))?;
        if session.ran.len() == 1 || session.suspects.contains(&slot) {
            session.ran[slot]
                .findings
                .absorb(std::mem::take(&mut session.strays));
        }
        match self.judge(&session, slot) {
            Ruling::Final(result) => Some(result),
            Ruling::LacksLeakCheck(mut result) | Ruling::Unproven(mut result) => {
                result.rule(Status::Error, super::conclude::NO_LEAK_CHECK);
                Some(result)
            }
            Ruling::Unfinished => None,
        }
    }

    /// The result of `check` in a process of its own.
    pub(super) fn alone(&self, check: &Check<'a>) -> Option<TestResult> {
        // With every kernel checked, whatever was left out in company.
        self.result_after(&[check.with(|terms| terms.setup.unshared_kernels.clear())])
    }
}

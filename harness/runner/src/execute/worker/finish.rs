//! Ending a worker, and telling whether it ended well.

use super::{State, Waited, Worker};
use crate::execute::Session;
use crate::model::{Kind, Tool};
use crate::protocol::{Reply, Request};
use std::time::Instant;

const CUT_SHORT: &str = "a worker's exit was cut short, as by `_exit` or a crash in an exit handler, so memcheck made no leak check; let the process exit in full, or set `allow = [\"leaks\"]`";

impl<'a> Worker<'a> {
    /// Has the worker exit, which runs memcheck's leak check.
    pub fn finish(mut self) -> Session<'a> {
        self.ledger.lacks_cuda = !self.may_use_gpu();
        if self
            .link
            .libtest
            .as_ref()
            .is_some_and(|libtest| !libtest.is_watched() && libtest.next().is_some())
        {
            // Its test was not wanted after all, or has been ended already.
            self.link.end();
            return self.ledger.close(None, false);
        }
        if let State::Ended(status) = self.state {
            return self.ledger.close(status, false);
        }
        self.ledger.reset_flood();
        self.link.send(&Request::Finish);
        let answer = self.wait(Some(self.patience), None, &|_| false);
        let finished = matches!(answer, Waited::Reply(Reply::Finished));
        let mut last_sign = Instant::now();
        let mut waiting = matches!(answer, Waited::Reply(_) | Waited::Gone);
        while waiting && !self.link.await_exit() {
            if let Some(entries) = self.ledger.read() {
                self.ledger.book(entries, None);
                self.ledger.catch_up(None);
                last_sign = Instant::now();
            }
            waiting = last_sign.elapsed() < self.patience && self.context.interrupted().is_none();
        }
        let status = self.link.end();
        self.ledger.read_to_end(None);
        let exited_well = finished && status.is_some_and(|status| self.exited_well(status.code()));
        let as_asked = exited_well && !self.lacks_leak_check();
        if !as_asked && self.context.interrupted().is_none() {
            let how = status.map_or("did not exit".into(), |_| self.ledger.describe_exit(status));
            let what = if exited_well {
                CUT_SHORT.into()
            } else {
                format!("a worker {how} after its last test")
            };
            self.ledger.session.problem = Some(
                format!("{what}\n{}", self.link.capture.take())
                    .trim_end()
                    .into(),
            );
        }
        self.ledger.close(status, as_asked)
    }

    /// Neither the log nor the exit code need show it.
    fn lacks_leak_check(&mut self) -> bool {
        self.link.role.tool == Some(Tool::Memcheck)
            && self.may_use_gpu()
            && !self
                .ledger
                .session
                .ran
                .iter()
                .all(|evidence| evidence.check.allows(Kind::Leak))
            && !self.link.has_exited_in_full()
    }

    fn exited_well(&self, code: Option<i32>) -> bool {
        let is_libtests = self
            .link
            .libtest
            .as_ref()
            .zip(code)
            .is_some_and(|(it, code)| it.explains_exit(code));
        match self.link.role.tool {
            _ if is_libtests => true,
            Some(_) => {
                !self.ledger.target_failed() || code.is_none_or(|code| [0, 86].contains(&code))
            }
            // An outer sanitizer fails a process that makes no CUDA call.
            None if code == Some(255) => {
                self.link.attached
                    && self.ledger.lacks_cuda
                    && !self
                        .context
                        .planner
                        .outer
                        .is_some_and(|outer| outer.fails_with_255)
            }
            None => code == Some(0),
        }
    }
}

//! A warm worker: one process that is handed one test at a time. A libtest binary is told its
//! tests at the start, and can only be stopped between two.

mod finish;
mod start;

use super::gate::Held;
use super::ledger::Ledger;
use super::link::{Heard, Link};
use super::{Context, End, Evidence, Session, StartFailure};
use crate::plan::Check;
use crate::protocol::{Health, Reply, Request};
use std::cell::Cell;
use std::process::ExitStatus;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// A tool's passes wait for their worker's end, so that a lost worker loses this much at most.
const LONGEST_HOLD: Duration = Duration::from_secs(60);

/// What is known of a test while it runs.
#[derive(Debug, Clone, Copy)]
pub enum News {
    /// Its wait for the GPU is over.
    Began,
    /// The driver is keeping it waiting.
    HeldUp,
}

enum Waited {
    Reply(Reply),
    Gone,
    Late,
    Flooded,
    Stopped,
}

enum State {
    Fit,
    /// It gets no more tests, and is asked to exit.
    Spent,
    /// It has ended, with this status if by itself.
    Ended(Option<ExitStatus>),
}

pub struct Worker<'a> {
    context: &'a Context<'a>,
    link: Link,
    ledger: Ledger<'a>,
    state: State,
    is_open: bool,
    /// For an unwatched libtest binary, whose one test starts with the process.
    first_claim: Option<Held<'a>>,
    born: Instant,
    /// The time until the end of its first test: what a replacement would have to spend again.
    warm_up: Option<Duration>,
    /// How long it may take to start or to exit.
    patience: Duration,
}

impl<'a> Worker<'a> {
    fn wait(
        &mut self,
        limit: Option<Duration>,
        running: Option<usize>,
        stop: &dyn Fn(&Link) -> bool,
    ) -> Waited {
        let since = Instant::now();
        loop {
            match self.link.hear() {
                Heard::Reply(reply) => return Waited::Reply(reply),
                Heard::Gone => return Waited::Gone,
                Heard::Tick => {}
            }
            // A piece at a time, so that a log which grows faster than we read cannot stop the clock.
            let reading = Instant::now();
            while let Some(entries) = (reading.elapsed() < Duration::from_millis(200))
                .then(|| self.ledger.read())
                .flatten()
            {
                self.ledger.book(entries, running);
            }
            if self.context.interrupted().is_some() || stop(&self.link) {
                return Waited::Stopped;
            } else if self.ledger.is_flooded() {
                return Waited::Flooded;
            } else if limit.is_some_and(|limit| since.elapsed() > limit) {
                return Waited::Late;
            }
        }
    }

    /// Whether it can take another test.
    pub fn is_fit(&self) -> bool {
        matches!(self.state, State::Fit) && self.context.interrupted().is_none()
    }

    /// Whether that test can be `check`.
    pub fn can_run(&self, check: &Check<'_>) -> bool {
        self.link
            .libtest
            .as_ref()
            .is_none_or(|libtest| libtest.next() == Some(check.name()))
    }

    /// Whether it may have work for the GPU. A libtest binary has none until it has started the driver.
    pub fn may_use_gpu(&self) -> bool {
        self.link
            .libtest
            .as_ref()
            .is_none_or(|libtest| libtest.uses_cuda)
    }

    /// Runs one test. `tell` hears how it is getting on.
    pub fn run(&mut self, check: Check<'a>, tell: &dyn Fn(News)) {
        let unprepared = (check.terms.uses_gpu && !self.is_open)
            .then(|| self.prepare(&check, &|| false).err())
            .flatten();
        let context = self.context;
        let claim = self
            .first_claim
            .take()
            .unwrap_or_else(|| context.claim(self.ledger.session.device, Some(&check)));
        let (slot, limit, started) = (
            self.ledger.session.ran.len(),
            check.terms.limit,
            context.now(),
        );
        tell(News::Began);
        let shares_gpu = || context.gpu_processes.load(Ordering::Relaxed) > 1;
        let (is_exclusive, shared_at_first) = (check.terms.exclusive, shares_gpu());
        let request = Request::Run(check.name().into(), slot);
        self.ledger.session.ran.push(Evidence::new(check, started));
        let (end, ended) = match unprepared {
            Some(StartFailure::Failed(why)) => (End::NotRun(why), started),
            Some(StartFailure::Abandoned) => (End::Unfinished, started),
            None => {
                self.link.send(&request);
                let ticks = Cell::new(0u32);
                let look = |link: &Link| {
                    if ticks.replace(ticks.get().wrapping_add(1)) % 3 == 1 && link.is_in_driver() {
                        tell(News::HeldUp);
                    }
                    false
                };
                let waited = self.wait(limit, Some(slot), &look);
                let ended = context.now();
                (self.conclude(waited, slot, limit), ended)
            }
        };
        let had_company = claim.had_company();
        drop(claim);
        let warm_up = *self.warm_up.get_or_insert_with(|| self.born.elapsed());
        let held_long = self.ledger.session.log.is_some()
            && self.born.elapsed() > LONGEST_HOLD.max(20 * warm_up);
        let has_findings = self.ledger.has_findings();
        let evidence = &mut self.ledger.session.ran[slot];
        (evidence.end, evidence.seconds, evidence.output) =
            (end, ended - started, self.link.capture.take());
        evidence.shared_gpu = !is_exclusive && (shared_at_first || shares_gpu());
        evidence.had_company = had_company;
        if let Some(trace) = evidence.done().and_then(|done| done.trace.as_ref()) {
            context.note_trace(evidence.check.test.id, trace);
        }
        let is_clean = evidence.done().is_some_and(|done| {
            done.health == Health::Good && done.leftovers == Default::default()
        });
        if matches!(self.state, State::Fit)
            && (!is_clean
                || has_findings
                || held_long
                || evidence.trouble.is_some()
                || evidence.check.terms.setup.isolated)
        {
            self.state = State::Spent;
        }
    }

    /// What is known so far of its last test.
    pub fn last(&self) -> Option<&Evidence<'a>> {
        self.ledger.session.ran.last()
    }

    fn conclude(&mut self, waited: Waited, slot: usize, limit: Option<Duration>) -> End {
        let running = Some(slot);
        let end = match waited {
            Waited::Reply(Reply::Done(done)) => {
                self.ledger.settle(running);
                if !self.ledger.is_flooded() && matches!(done.health, Health::Good | Health::Reset)
                {
                    return End::Finished(done);
                }
                if self.link.attached && self.link.role.tool.is_none() {
                    // Someone else's sanitizer gives its verdict on the earlier tests as it exits.
                    return End::Finished(done);
                }
                if self.ledger.is_flooded() {
                    End::CutShort
                } else {
                    End::Finished(done)
                }
            }
            Waited::Reply(Reply::Refused(cause, fix)) => End::NotRun(format!("{cause}; {fix}")),
            Waited::Reply(_) | Waited::Gone => {
                let status = self.link.end_after_death();
                self.state = State::Ended(status);
                self.ledger.read_to_end(running);
                return End::Died(self.ledger.describe_exit(status));
            }
            Waited::Late => End::TimedOut(limit.unwrap_or_default()),
            Waited::Flooded => End::CutShort,
            Waited::Stopped => End::Unfinished,
        };
        // The log is read first: what the tool writes as it dies is about our kill, not the test.
        self.ledger.settle(running);
        self.state = State::Ended(self.link.end());
        end
    }

    /// Takes the last test's evidence out of the session. For native tests, which wait for nothing.
    pub fn take_last(&mut self) -> Option<(Evidence<'a>, &Session<'a>)> {
        Some((self.ledger.session.ran.pop()?, &self.ledger.session))
    }
}

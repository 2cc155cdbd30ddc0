//! A warm worker: one process that is handed one test at a time. A libtest binary is told its
//! tests at the start, and can only be stopped between two.

use super::describe::Prober;
use super::gate::Held;
use super::ledger::Ledger;
use super::libtest::Libtest;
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
/// The names travel on a command line, for which Linux promises 128 KiB.
const MOST_NAME_BYTES: usize = 100_000;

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

/// The first of `checks` that one libtest process would run in this order.
fn batch<'a>(checks: &[Check<'a>]) -> impl Iterator<Item = &'a str> {
    let follows = |pair: &&[Check<'a>]| pair[0].name() < pair[1].name() && !pair[0].terms.setup.isolated;
    let mut bytes = 0;
    let fits = move |check: &&Check<'a>| {
        bytes += check.name().len() + size_of::<usize>();
        bytes <= MOST_NAME_BYTES
    };
    let later = checks.windows(2).take_while(follows).map(|pair| &pair[1]).take_while(fits);
    checks.first().into_iter().chain(later).map(Check::name)
}

impl<'a> Worker<'a> {
    /// Starts a worker for `checks`, unless `abandon` says meanwhile that none is needed. They share a
    /// setup. One of ours can run any others that do too; see [`Self::can_run`].
    pub fn start(
        context: &'a Context<'a>,
        checks: &[Check<'a>],
        device: usize,
        prober: Option<Prober>,
        abandon: &dyn Fn() -> bool,
    ) -> Result<Self, StartFailure> {
        let like = checks.first().ok_or(StartFailure::Abandoned)?;
        let starts_at_once = like.is_libtest() && !like.is_preloaded();
        let first_claim = (starts_at_once && like.terms.uses_gpu).then(|| context.claim(device, Some(like)));
        let (number, born) = (context.next_worker(), Instant::now());
        let (command, log) = context.command(like, number, device).map_err(StartFailure::Failed)?;
        let (role, shows_output) = (context.role(like), context.shows_output(like.binary()));
        let link = match prober.filter(|prober| prober.0.role == role) {
            Some(Prober(link)) => Ok(link),
            None if like.is_libtest() => {
                let libtest = Libtest::new(batch(checks).map(String::from).collect(), !starts_at_once);
                Link::spawn_libtest(command, role, libtest, shows_output)
            }
            None => Link::spawn(command, role, !shows_output),
        };
        let link = link.map_err(StartFailure::Failed)?;
        let (least, most) = (Duration::from_secs(20), Duration::from_secs(600));
        let patience = like.terms.limit.map_or(most, |limit| limit.clamp(least, most));
        let ledger = Ledger::new(context, number, device, log);
        let mut worker = Self {
            context,
            link,
            ledger,
            state: State::Fit,
            is_open: false,
            first_claim,
            born,
            warm_up: None,
            patience,
        };
        worker.prepare(like, abandon)?;
        Ok(worker)
    }

    /// Waits until the worker is up, with the GPU open if `check` needs it, on no test's clock.
    fn prepare(&mut self, check: &Check<'a>, abandon: &dyn Fn() -> bool) -> Result<(), StartFailure> {
        let open = check.terms.uses_gpu;
        let _claim =
            (open && !check.is_libtest()).then(|| self.context.claim(self.ledger.session.device, None));
        if open {
            self.ledger.count_context();
        }
        self.link.send(&Request::Prepare { open });
        let what = match self.wait(Some(self.patience), None, &|_| abandon()) {
            Waited::Reply(Reply::Prepared(_)) if check.pass.tool().is_some() && !self.link.attached => {
                "compute-sanitizer did not attach to the test process; `cargo gputest doctor` tells whether it works on this machine".into()
            }
            Waited::Reply(Reply::Prepared(free)) => {
                (self.is_open, self.link.may_poll) = (open, open);
                free.map(|free| self.context.free_bytes.get_or_init(|| free));
                self.link.capture.take();
                self.ledger.settle(None);
                return Ok(());
            }
            Waited::Reply(Reply::Refused(cause, fix)) => format!("{cause}; {fix}"),
            Waited::Stopped => {
                self.link.end();
                let _ = self.ledger.session.log.take().map(std::fs::remove_file);
                return Err(StartFailure::Abandoned);
            }
            Waited::Late => format!("the worker did not start within {} s; check the GPU with `cargo gputest doctor`", self.patience.as_secs()),
            _ => {
                let status = self.link.end_after_death();
                self.ledger.read_to_end(None);
                let who = if check.pass.tool().is_some() { "compute-sanitizer or its target" } else { "the worker" };
                format!("{who} {} before the first test; check the machine with `cargo gputest doctor`", self.ledger.describe_exit(status))
            }
        };
        self.link.end();
        self.state = State::Ended(None);
        self.ledger.read_to_end(None);
        let log = self
            .ledger
            .session
            .log
            .as_ref()
            .filter(|log| log.exists())
            .map(|log| format!("log: {}", log.display()));
        let said = [Some(what), self.ledger.trouble().map(String::from), Some(self.link.capture.take()), log];
        Err(StartFailure::Failed(
            said.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"),
        ))
    }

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
            while let Some(entries) =
                (reading.elapsed() < Duration::from_millis(200)).then(|| self.ledger.read()).flatten()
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
        self.link.libtest.as_ref().is_none_or(|libtest| libtest.next() == Some(check.name()))
    }

    /// Whether it may have work for the GPU. A libtest binary has none until it has started the driver.
    pub fn may_use_gpu(&self) -> bool {
        self.link.libtest.as_ref().is_none_or(|libtest| libtest.uses_cuda)
    }

    /// Runs one test. `tell` hears how it is getting on.
    pub fn run(&mut self, check: Check<'a>, tell: &dyn Fn(News)) {
        let unprepared =
            (check.terms.uses_gpu && !self.is_open).then(|| self.prepare(&check, &|| false).err()).flatten();
        let context = self.context;
        let claim = self.first_claim.take().or_else(|| {
            check.terms.uses_gpu.then(|| context.claim(self.ledger.session.device, Some(&check)))
        });
        let (slot, limit, started) = (self.ledger.session.ran.len(), check.terms.limit, context.now());
        tell(News::Began);
        let has_company = || context.gpu_processes.load(Ordering::Relaxed) > 1;
        let (is_exclusive, began_in_company) = (check.terms.exclusive, has_company());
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
        drop(claim);
        let warm_up = *self.warm_up.get_or_insert_with(|| self.born.elapsed());
        let held_long =
            self.ledger.session.log.is_some() && self.born.elapsed() > LONGEST_HOLD.max(20 * warm_up);
        let has_findings = self.ledger.has_findings();
        let evidence = &mut self.ledger.session.ran[slot];
        (evidence.end, evidence.seconds, evidence.output) = (end, ended - started, self.link.capture.take());
        evidence.had_company = !is_exclusive && (began_in_company || has_company());
        if let Some(trace) = evidence.done().and_then(|done| done.trace.as_ref()) {
            context.note_trace(evidence.check.test.id, trace);
        }
        let is_clean = evidence
            .done()
            .is_some_and(|done| done.health == Health::Good && done.leftovers == Default::default());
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
                if !self.ledger.is_flooded() && matches!(done.health, Health::Good | Health::Reset) {
                    return End::Finished(done);
                }
                if self.ledger.is_flooded() { End::CutShort } else { End::Finished(done) }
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

    /// Has the worker exit, which runs memcheck's leak check.
    pub fn finish(mut self) -> Session<'a> {
        self.ledger.lacks_cuda = !self.may_use_gpu();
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
        let code = status.and_then(|status| status.code());
        let is_libtests =
            self.link.libtest.as_ref().zip(code).is_some_and(|(it, code)| it.explains_exit(code));
        let failed = match self.ledger.session.log {
            _ if is_libtests => false,
            Some(_) => self.ledger.target_failed() && code.is_some_and(|code| ![0, 86].contains(&code)),
            None => code != Some(0),
        };
        let as_asked = finished && !failed && status.is_some();
        if !as_asked && self.context.interrupted().is_none() {
            let how = status.map_or("did not exit".into(), |_| self.ledger.describe_exit(status));
            self.ledger.session.problem = Some(
                format!("a worker {how} after its last test\n{}", self.link.capture.take()).trim_end().into(),
            );
        }
        self.ledger.close(status, as_asked)
    }
}

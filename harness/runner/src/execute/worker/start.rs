//! Getting a worker as far as its first test.

use super::{State, Waited, Worker};
use crate::execute::describe::Prober;
use crate::execute::ledger::Ledger;
use crate::execute::libtest::Libtest;
use crate::execute::link::Link;
use crate::execute::{Context, StartFailure};
use crate::plan::Check;
use crate::protocol::{Reply, Request};
use std::time::{Duration, Instant};

/// The names travel on a command line, for which Linux promises 128 KiB.
const MOST_NAME_BYTES: usize = 100_000;

/// The first of `checks` that one libtest process would run in this order.
fn batch<'a>(checks: &[Check<'a>]) -> impl Iterator<Item = &'a str> {
    let follows =
        |pair: &&[Check<'a>]| pair[0].name() < pair[1].name() && !pair[0].terms.setup.isolated;
    let mut bytes = 0;
    let fits = move |check: &&Check<'a>| {
        bytes += check.name().len() + size_of::<usize>();
        bytes <= MOST_NAME_BYTES
    };
    let later = checks
        .windows(2)
        .take_while(follows)
        .map(|pair| &pair[1])
        .take_while(fits);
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
        let first_claim = starts_at_once.then(|| context.claim(device, Some(like)));
        if first_claim.is_some() && abandon() {
            return Err(StartFailure::Abandoned);
        }
        let (number, born) = (context.next_worker(), Instant::now());
        let (command, log) = context
            .command(like, number, device)
            .map_err(StartFailure::Failed)?;
        let (role, shows_output) = (context.role(like), context.shows_output(like.binary()));
        let link = match prober.filter(|prober| prober.0.role == role) {
            Some(Prober(link)) => Ok(link),
            None if like.is_libtest() => {
                let libtest =
                    Libtest::new(batch(checks).map(String::from).collect(), !starts_at_once);
                Link::spawn_libtest(command, role, libtest, shows_output)
            }
            None => Link::spawn(command, role, !shows_output),
        };
        let link = link.map_err(StartFailure::Failed)?;
        let (least, most) = (Duration::from_secs(20), Duration::from_secs(600));
        let patience = like
            .terms
            .limit
            .map_or(most, |limit| limit.clamp(least, most));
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
    pub(super) fn prepare(
        &mut self,
        check: &Check<'a>,
        abandon: &dyn Fn() -> bool,
    ) -> Result<(), StartFailure> {
        let open = check.terms.uses_gpu;
        let _claim = (open && !check.is_libtest())
            .then(|| self.context.claim(self.ledger.session.device, None));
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
        let said = [
            Some(what),
            self.ledger.trouble().map(String::from),
            Some(self.link.capture.take()),
            log,
        ];
        Err(StartFailure::Failed(
            said.into_iter()
                .flatten()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    }
}

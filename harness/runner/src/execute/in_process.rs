//! Runs tests in the supervisor's own process, where a worker cannot be had or might go unchecked.

use super::{Attempt, Context, End, Place, Unchecked};
use crate::Error;
use crate::plan::Job;
use gputest_monitor::protocol::{Done, Health};
use std::time::Duration;

/// The tests of the binary that the supervisor is part of.
pub trait InProcess {
    /// Opens the GPU.
    fn open(&self) -> Result<(), Error>;

    /// Runs one test. `None` if it is still running at `limit`.
    fn run(&self, name: &str, limit: Option<Duration>) -> Option<Done>;
}

/// Runs one job. `spoiler` remembers a test that left the device unusable for the rest.
pub fn run_in_process<'a>(
    context: &Context<'a>,
    tests: &dyn InProcess,
    job: Job<'a>,
    spoiler: &mut Option<&'a str>,
) -> Attempt<'a> {
    let (name, limit, uses_gpu) = (job.name(), job.settings.limit, job.settings.uses_gpu);
    let opened = match *spoiler {
        _ if !uses_gpu => Ok(()),
        Some(spoiler) => Err(Unchecked::ProcessSpoiledBy(spoiler.into())),
        None => tests.open().map_err(Unchecked::Refused),
    };
    let started = context.now();
    let (end, spoils) = match opened.map(|()| tests.run(name, limit)) {
        Err(why) => (End::NotRun(why), false),
        Ok(None) => (End::TimedOut(limit.unwrap_or_default()), uses_gpu),
        Ok(Some(done)) => {
            let spoils = done.health != Health::Good;
            (End::Finished(Box::new(done)), spoils)
        }
    };
    *spoiler = spoiler.or(spoils.then_some(name));
    let place = Place {
        worker: 1,
        ..Place::default()
    };
    Attempt {
        started,
        seconds: context.now() - started,
        place,
        ..Attempt::not_started(job, end)
    }
}

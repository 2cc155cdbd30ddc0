//! Running tests in the supervisor's own process, for when a worker might go unchecked or cannot be had.

use super::{Context, End, Evidence};
use crate::plan::Check;
use crate::protocol::{Done, Health};
use std::time::Duration;

/// The tests of the binary that the supervisor is part of.
pub trait InProcess {
    /// Opens the GPU, or says why not.
    fn open(&self) -> Result<(), String>;
    /// Runs one test. `None` if it is still running at `limit`.
    fn run(&self, name: &str, limit: Option<Duration>) -> Option<Done>;
}

/// Runs one check, unless `broken` says that an earlier one has left the process unfit.
pub fn run_in_process<'a>(
    context: &Context<'a>,
    tests: &dyn InProcess,
    check: Check<'a>,
    broken: &mut Option<String>,
) -> Evidence<'a> {
    const FIX: &str = "fix or skip that test, or give the outer sanitizer `--target-processes all`";
    let unfit = broken.clone().filter(|_| check.terms.uses_gpu);
    let opened = unfit.map_or_else(
        || {
            if check.terms.uses_gpu {
                tests.open()
            } else {
                Ok(())
            }
        },
        Err,
    );
    let mut evidence = Evidence::new(check, context.now());
    let (name, limit) = (evidence.check.name(), evidence.check.terms.limit);
    evidence.end = match opened.map(|()| tests.run(name, limit)) {
        Err(why) => End::NotRun(why),
        Ok(None) => End::TimedOut(limit.unwrap_or_default()),
        Ok(Some(done)) => End::Finished(Box::new(done)),
    };
    evidence.seconds = context.now() - evidence.started;
    let is_fit = match &evidence.end {
        End::Finished(done) => done.health == Health::Good,
        End::TimedOut(_) => !evidence.check.terms.uses_gpu,
        _ => true,
    };
    if !is_fit {
        broken.get_or_insert_with(|| {
            format!("not run: `{name}` left the device unusable, and all tests share one process here; {FIX}")
        });
    }
    evidence
}

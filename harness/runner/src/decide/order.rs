//! Finds out whether an earlier test of the same worker caused a failure.

use crate::plan::Job;
use std::ops::Range;

/// A test that ran earlier in the same worker.
#[derive(Debug, Clone)]
pub struct Earlier<'a> {
    pub job: Job<'a>,
    pub seconds: f64,
}

/// Why a test failed that passes alone. Each has the names of the tests that it failed after.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order<'a> {
    /// It fails whenever it follows these.
    DependsOn(Vec<&'a str>),
    /// It also passed after them.
    Flaky(Vec<&'a str>),
    /// The budget for reruns ran out before we could tell which of the two it is.
    Unknown(Vec<&'a str>),
}

/// Why a search has no answer yet.
enum Stop {
    /// The test must be run after these earlier ones.
    Needs(Range<usize>),
    OutOfBudget,
}

/// Searches by halves. `results` say whether the test failed in each rerun so far, or are `None` for
/// one that did not finish. The search is replayed from them, so it keeps no state between reruns.
///
/// The answer is `None` if the test fails alone too. The error is the range of `earlier` after which
/// it must run next.
pub fn search<'a>(
    earlier: &[Earlier<'a>],
    results: &[Option<bool>],
) -> Result<Option<Order<'a>>, Range<usize>> {
    let names = |range: Range<usize>| earlier[range].iter().map(|test| test.job.name()).collect();
    let mut left = results.iter();
    let mut fails_after = |range| {
        left.next()
            .ok_or(Stop::Needs(range))?
            .ok_or(Stop::OutOfBudget)
    };
    let all = 0..earlier.len();

    let mut run = || {
        if fails_after(0..0)? {
            return Ok(None);
        }
        if all.is_empty() || !fails_after(all.clone())? {
            return Ok(Some(Order::Flaky(names(all.clone()))));
        }
        let mut cause = all.clone();
        while cause.len() > 1 {
            let middle = cause.start + cause.len() / 2;
            if fails_after(middle..cause.end)? {
                cause.start = middle;
            } else if fails_after(cause.start..middle)? {
                cause.end = middle;
            } else {
                break;
            }
        }
        // A test that fails at random would lead the search to any of them.
        let is_confirmed = !fails_after(0..0)? && fails_after(cause.clone())?;
        Ok(Some(if is_confirmed {
            Order::DependsOn(names(cause))
        } else {
            Order::Flaky(names(all.clone()))
        }))
    };
    match run() {
        Ok(order) => Ok(order),
        Err(Stop::Needs(range)) => Err(range),
        Err(Stop::OutOfBudget) => Ok((results.len() > 1).then(|| Order::Unknown(names(all)))),
    }
}

//! The limits on reruns.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The reruns that only explain get this part of the first runs' time, and at least this long.
const SHARE: u32 = 4;
const LEAST: Duration = Duration::from_secs(5);

/// Halving finds a test that keeps losing its worker. If every worker is lost, it would go on until
/// each test had had a process of its own.
const MOST_HALVINGS: usize = 128;

#[derive(Default)]
pub struct RerunBudget {
    first_run_micros: AtomicU64,
    spent: Mutex<Duration>,
    halvings: AtomicUsize,
}

impl RerunBudget {
    pub fn add_first_run(&self, seconds: f64) {
        self.first_run_micros
            .fetch_add((seconds * 1e6) as u64, Ordering::Relaxed);
    }

    /// Calls `rerun` with the moment at which the budget runs out, and charges the time that it takes.
    /// It is not called if it is expected to take more `seconds` than are left.
    pub fn spend<T>(&self, seconds: f64, rerun: impl FnOnce(Instant) -> T) -> Option<T> {
        // One at a time, so that they cannot overspend together.
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let earned = Duration::from_micros(self.first_run_micros.load(Ordering::Relaxed)) / SHARE;
        let left = earned
            .max(LEAST)
            .checked_sub(*spent)
            .filter(|left| left.as_secs_f64() > seconds)?;
        let began = Instant::now();
        let answer = rerun(began + left);
        *spent += began.elapsed();
        Some(answer)
    }

    /// Whether one more worker may be started for half of a lost worker's tests.
    pub fn take_halving(&self) -> bool {
        self.halvings.fetch_add(1, Ordering::Relaxed) < MOST_HALVINGS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reruns_get_five_seconds_or_a_quarter_of_the_first_runs() {
        let budget = RerunBudget::default();
        let fits = |seconds| budget.spend(seconds, |_| ()).is_some();
        assert!(fits(4.0) && !fits(6.0));
        budget.add_first_run(100.0);
        assert!(fits(24.0) && !fits(26.0));
    }
}

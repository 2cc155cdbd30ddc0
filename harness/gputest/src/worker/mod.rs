//! The side of a test binary that runs tests: one at a time, each on a thread of its own.

mod executor;
mod nested;
#[cfg(unix)]
mod serve;

pub(crate) use executor::TestExecutor;
pub(crate) use nested::run_nested;
#[cfg(unix)]
pub(crate) use serve::serve;

//! Which tests run under which passes, and with what settings. Everything here is a pure function of
//! the suites, the options, the config and the probed machine.

mod job;
mod planner;
mod select;
mod skip;
#[cfg(test)]
mod tests;

pub use job::{Job, JobSettings, Purpose, WorkerSetup};
pub use planner::Planner;
pub use select::{Selected, TestRef, select};
pub use skip::Skip;

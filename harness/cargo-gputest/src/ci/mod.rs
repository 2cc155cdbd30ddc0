//! A run spread over many CI jobs. `matrix` splits it and writes a plan; `merge` joins the jobs'
//! results and checks them against that plan, so that a job which vanished fails the run. The
//! splitting and the joining are pure functions; `matrix` and `merge` read and write around them.

mod cells;
mod coverage;
mod join;
mod matrix;
mod merge;
mod plan;
mod split;
mod workflows;

pub use matrix::{MatrixOptions, matrix};
pub use merge::{MergeOptions, merge};
pub use workflows::write_workflows;

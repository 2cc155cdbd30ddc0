//! Running checks and gathering evidence, with no opinion on it. Warm workers, ours or libtest's, and
//! the supervisor's own process give the same [`Evidence`].

mod capture;
mod context;
mod describe;
mod evidence;
mod gate;
mod in_process;
mod ledger;
mod libtest;
mod libtest_output;
mod link;
mod preload;
mod worker;

pub(crate) use context::Context;
pub use describe::describe;
pub(crate) use describe::{Prober, probe};
pub(crate) use evidence::{Close, End, Evidence, Session, StartFailure, is_out_of_memory};
pub use in_process::InProcess;
pub(crate) use in_process::run_in_process;
pub(crate) use worker::{News, Worker};

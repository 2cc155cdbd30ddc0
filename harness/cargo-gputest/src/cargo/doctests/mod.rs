//! Building doctests so that they can be run later, one process each.
//!
//! Cargo is given this executable as its rustdoc, which tells us the command for each library. We
//! then run that command with this executable as `--test-runtool`, which keeps each doctest's
//! executable in place of running it.

mod build;
mod inputs;
mod recorder;
mod rustdoc;

pub(super) use build::Doctests;
pub use recorder::serve_doctest_recorder;

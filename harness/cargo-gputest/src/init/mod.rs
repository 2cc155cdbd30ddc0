//! `cargo gputest init`: moves libtest targets to our harness, or writes the CI workflows.

mod adopt;
mod journal;
mod manifest;
mod scan;
mod source;

pub use adopt::{InitOptions, init};

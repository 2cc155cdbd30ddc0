//! `cargo gputest init`: moves libtest targets to our harness, or writes the CI workflows.
//!
//! `candidate` picks the targets, `edit` changes their files, and `verify` builds the result.
//! `adopt` repeats the last two without the targets that were rejected, until all that remain pass.

mod adopt;
mod candidate;
mod edit;
mod journal;
mod manifest;
mod options;
mod source;
mod verify;

pub use adopt::init;
pub use options::InitOptions;

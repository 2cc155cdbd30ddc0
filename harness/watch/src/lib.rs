//! The part of gputest that watches the GPU from inside a test process. Workers link it, and
//! `cargo gputest` preloads it into libtest binaries. That build has only the standard library.
//!
//! This crate is an internal of `gputest` and changes with it. Tests depend on `gputest`.

#[doc(hidden)]
pub mod attachment;
#[doc(hidden)]
pub mod devices;
#[doc(hidden)]
pub mod marks;
#[doc(hidden)]
pub mod preload;
mod seen;
#[doc(hidden)]
pub mod sys;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub mod trace;

pub use seen::{Health, KernelUse, Profile, Trace};

/// The line that a worker under a tool sends when nothing is left of its exit. It is no JSON, so no message is like it.
#[doc(hidden)]
pub const LAST_WORDS: &[u8] = b"exited in full\n";

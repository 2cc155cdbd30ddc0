//! compute-sanitizer itself: where it is, which flags each version gets, and what its log means.

mod flags;
mod locate;
pub mod log;
mod outer;
pub(crate) mod trail;

pub use flags::{REPORTING_FLAGS, ToolSetup, common_flags};
pub use locate::{Sanitizer, install_dir};

//! What this machine can do, and whether a sanitizer is watching. Nothing here panics, makes a
//! context, or makes a call that a sanitizer would report.

mod capability;
mod machine;
mod supports;
mod traces;

pub use machine::probe;
pub use supports::supports;
pub use traces::{outer_sanitizer, watching_sanitizer};

//! Finds the tests in a crate's source that are marked with another crate's attribute.
//!
//! `#[tokio::test]` and its like expand to libtest's own attribute, and Rust drops such a function
//! from a target with `harness = false` without a warning. `gputest::main!()` uses this crate to
//! report those tests, and `cargo gputest init` uses it to leave their targets alone.
//!
//! The same walk finds the tests that are marked `#[serial]`, which must be kept apart.
//!
//! The scan evaluates no `cfg`. It follows every module, and gives each test with its conditions.

#![forbid(unsafe_code)]

mod attribute;
mod found;
mod imports;
mod items;
mod macros;
mod prefilter;
mod scan;
mod serial;
#[cfg(test)]
mod tests;
mod walk;

pub use found::{ForeignTest, Risk};
pub use scan::{Scan, serial_tests};
pub use serial::Serial;

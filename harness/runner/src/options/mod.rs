//! The command line that a test binary and `cargo gputest` share. Our own flags are variables
//! too, because `cargo test -- FLAG` also reaches libtest binaries, which refuse them.

mod files;
mod libtest;
mod run;
mod select;

pub use files::ResultFiles;
pub use libtest::{Color, Format, LibtestOptions};

pub use run::{Options, Sanitize, time_limit};
pub use select::Selection;

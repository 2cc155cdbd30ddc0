//! Starting a test binary with the monitor in it, and talking to that monitor.

mod capture;
mod command;
mod connection;
mod stopwatch;

pub use capture::Capture;
pub use command::{command, preload_variables, through_env};
pub use connection::{Connection, Heard, Output, TICK};
pub use stopwatch::Stopwatch;

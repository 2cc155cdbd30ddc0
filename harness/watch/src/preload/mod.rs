//! Making a warm worker of a libtest binary. libtest starts a thread for each test, and the library
//! that we preload stops there to ask the supervisor, and checks the device when libtest joins it.
//! They talk over a socket that the process finds as its standard input. The supervisor begins with
//! the descriptor by which it reads the process's output, as four little-endian bytes.

#[cfg(target_os = "linux")]
pub(crate) mod inside;
mod talk;

pub use talk::{Answer, Observed, Told};

/// The shared library. It is empty without the `image` feature, and off Linux with glibc.
#[cfg(not(preloaded))]
pub static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libgputest_watch.so"));

/// The path of the program to watch. Runners and the sanitizer load the library too, and must not take the socket.
pub const TARGET_VARIABLE: &str = "GPUTEST_WATCH_TARGET";
/// The library's own entry in `LD_PRELOAD`, which is one of the supervisor's descriptors under `/proc`.
pub const ENTRY_VARIABLE: &str = "GPUTEST_WATCH_ENTRY";
/// Set under one of our tools, whose reports of our own failed calls the supervisor drops.
pub const TOOL_VARIABLE: &str = "GPUTEST_WATCH_TOOL";
/// Set to shorten racecheck's polling interval.
pub const PACE_VARIABLE: &str = "GPUTEST_WATCH_PACE";
/// The Sanitizer API library to trace the tests with.
pub const TRACER_VARIABLE: &str = "GPUTEST_WATCH_TRACER";

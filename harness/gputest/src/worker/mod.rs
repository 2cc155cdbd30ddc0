//! The side of a test binary that runs tests: one at a time, each on a thread of its own, with the
//! device and the process checked after each.

mod bench;
#[cfg(unix)]
mod serve;

#[cfg(target_os = "linux")]
mod leftovers;
#[cfg(target_os = "linux")]
mod watch;
#[cfg(not(target_os = "linux"))]
#[path = "unwatched.rs"]
mod watch;

pub(crate) use bench::Bench;
#[cfg(unix)]
pub(crate) use serve::serve;

//! Processes, signals and polling. Nothing else in the crate knows which system it is on.

pub mod procfs;

use crate::protocol::Leftovers;

#[cfg(unix)]
mod process;
#[cfg(unix)]
mod supervision;
#[cfg(unix)]
pub use {
    process::{Process, kill_descendants, lock, poll_briefly, signal_name, signal_of},
    supervision::{Supervision, serve_guardian},
};

#[cfg(target_os = "linux")]
pub use process::share_in_memory;
/// Only Linux has such files.
#[cfg(not(target_os = "linux"))]
pub fn share_in_memory(_: &[u8]) -> std::io::Result<String> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[cfg(not(unix))]
mod unsupported;
#[cfg(not(unix))]
pub use unsupported::*;

/// Kills the processes below `parent`, and tells what they were.
pub fn end_children(parent: u32) -> Leftovers {
    let children = procfs::descendants(parent);
    let child_uses_gpu = children
        .iter()
        .any(|child| procfs::has_mapped(*child, "libcuda.so"));
    kill_descendants(parent);
    Leftovers {
        children: children.len(),
        child_uses_gpu,
        threads: 0,
    }
}

/// How a child's standard streams are connected.
#[derive(Debug, Clone, Copy)]
pub struct Wiring {
    /// Its input is a socket to us, and not empty.
    pub channel: bool,
    /// Its output and errors come to us through one pipe, and not to our own.
    pub capture: bool,
}

/// What a child has for us.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ready {
    /// Its socket.
    pub channel: bool,
    /// Its output.
    pub output: bool,
}

//! This process's standard streams.

use std::ffi::{c_int, c_void};
use std::io::Write;

unsafe extern "C" {
    fn fflush(stream: *mut c_void) -> c_int;
    #[cfg(unix)]
    fn dup2(from: c_int, to: c_int) -> c_int;
}

/// Flushes Rust's output and C's, which is where a kernel's `printf` goes.
pub fn flush_output() {
    let _ = std::io::stdout().flush();
    // SAFETY: a null stream means all of them.
    unsafe { fflush(std::ptr::null_mut()) };
}

/// Takes the supervisor's socket from standard input, and leaves tests an empty one.
#[cfg(unix)]
pub fn take_channel() -> std::io::Result<std::fs::File> {
    use std::os::fd::{AsFd, AsRawFd};
    let channel = std::io::stdin().as_fd().try_clone_to_owned()?;
    let empty = std::fs::File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and nothing has read from standard input.
    match unsafe { dup2(empty.as_raw_fd(), std::io::stdin().as_raw_fd()) } {
        -1 => Err(std::io::Error::last_os_error()),
        _ => Ok(channel.into()),
    }
}

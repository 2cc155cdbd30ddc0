//! This process's standard streams.

use std::ffi::{c_int, c_void};
use std::io::Write;

unsafe extern "C" {
    #[cfg(target_os = "linux")]
    static stdout: *mut c_void;
    fn fflush(stream: *mut c_void) -> c_int;
    #[cfg(unix)]
    fn dup2(from: c_int, to: c_int) -> c_int;
}

/// Flushes Rust's output and C's, which is where a kernel's `printf` goes.
pub fn flush_output() {
    let _ = std::io::stdout().flush();
    // SAFETY: it is the C library's open stream. Flushing all would wait for a thread that is reading one.
    #[cfg(target_os = "linux")]
    unsafe {
        fflush(stdout)
    };
    // SAFETY: a null stream means all of them.
    #[cfg(not(target_os = "linux"))]
    unsafe {
        fflush(std::ptr::null_mut())
    };
}

/// Takes the supervisor's socket from standard input, and leaves tests an empty one.
#[cfg(unix)]
pub fn take_channel() -> std::io::Result<std::fs::File> {
    use std::os::fd::AsFd;
    let channel = std::io::stdin().as_fd().try_clone_to_owned()?;
    redirect(0, &std::fs::File::open("/dev/null")?).map(|()| channel.into())
}

/// Makes the standard stream numbered `stream` stand for `file`. Only for while no test is running.
#[cfg(unix)]
pub fn redirect(stream: c_int, file: &std::fs::File) -> std::io::Result<()> {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and a standard stream has no owner that would close it.
    if unsafe { dup2(file.as_raw_fd(), stream) } == -1 {
        Err(std::io::Error::last_os_error())
    } else {
        Ok(())
    }
}

//! The state of this process that Rust's standard library does not reach.

use gputest_watch::sys::streams::flush_output;
use std::ffi::c_int;
use std::sync::{Mutex, Once, PoisonError};

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
    safe fn _exit(code: c_int) -> !;
}

/// The test that is running in the supervisor's own process.
static RUNNING: Mutex<Option<String>> = Mutex::new(None);

/// Says which test is running here, if any. An `exit(0)` meanwhile must not end the run as a pass.
pub fn guard_exit(test: Option<&str>) {
    extern "C" fn refuse() {
        if let Some(test) = &*RUNNING.lock().unwrap_or_else(PoisonError::into_inner) {
            eprintln!(
                "error: `{test}` ended the process before it finished, so the tests after it did not run"
            );
            flush_output();
            _exit(101);
        }
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler lives as long as the process.
    REGISTERED.call_once(|| _ = unsafe { atexit(refuse) });
    *RUNNING.lock().unwrap_or_else(PoisonError::into_inner) = test.map(String::from);
}

#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::mem::MaybeUninit;

    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }

    /// Has C's output leave by the line, so that a crash loses none.
    pub fn write_by_the_line() {
        // SAFETY: `stdout` is the C library's open stream, and the call takes no other memory.
        unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
    }

    /// The calling thread's number.
    pub fn thread_id() -> u32 {
        // SAFETY: the call takes nothing and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as u32 }
    }

    /// A number that grows whenever a child has been waited for. `None` if children vanish unseen.
    pub fn children_mark() -> Option<i64> {
        let (mut usage, mut action) = (
            MaybeUninit::<libc::rusage>::zeroed(),
            MaybeUninit::<libc::sigaction>::zeroed(),
        );
        // SAFETY: each call fills the zeroed struct that it is given, and changes nothing.
        let (usage, action) = unsafe {
            libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
            libc::sigaction(libc::SIGCHLD, std::ptr::null(), action.as_mut_ptr());
            (usage.assume_init(), action.assume_init())
        };
        let micros = |time: libc::timeval| time.tv_sec * 1_000_000 + time.tv_usec;
        let is_seen =
            action.sa_sigaction != libc::SIG_IGN && action.sa_flags & libc::SA_NOCLDWAIT == 0;
        is_seen.then(|| usage.ru_minflt + micros(usage.ru_utime) + micros(usage.ru_stime))
    }
}

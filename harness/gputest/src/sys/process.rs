//! The state of this process that Rust's standard library does not reach.

use gputest_monitor::sys::streams::flush_output;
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

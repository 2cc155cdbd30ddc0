//! Seeing whether a test has left a process behind.

use std::ffi::{c_int, c_uint, c_ulong};

unsafe extern "C" {
    fn prctl(option: c_int, ...) -> c_int;
    fn waitid(kind: c_uint, id: c_uint, info: *mut [u64; 16], options: c_int) -> c_int;
}

/// Makes the processes that a test's children abandon our own, so that they are seen.
pub fn adopt_orphans() {
    const SET_CHILD_SUBREAPER: c_int = 36;
    // SAFETY: the call takes no memory.
    unsafe { prctl(SET_CHILD_SUBREAPER, 1 as c_ulong) };
}

/// Whether there is any child, ended or not, that nobody has waited for.
pub fn has_children() -> bool {
    const ALL: c_uint = 0;
    const NO_HANG: c_int = 1;
    const EXITED: c_int = 4;
    const NO_WAIT: c_int = 1 << 24;
    // SAFETY: `siginfo_t` is 128 bytes. `NO_WAIT` leaves the child to its owner.
    unsafe { waitid(ALL, 0, &mut [0; 16], EXITED | NO_HANG | NO_WAIT) == 0 }
}

//! Tells whether a test has started a process, or left one behind.

use std::ffi::{c_int, c_uint, c_ulong};

/// `struct sigaction`.
#[repr(C)]
#[derive(Default)]
struct SignalAction {
    handler: usize,
    mask: [u64; 16],
    flags: c_int,
    restorer: usize,
}

unsafe extern "C" {
    fn getrusage(whose: c_int, usage: *mut [i64; 18]) -> c_int;
    fn sigaction(signal: c_int, new: *const SignalAction, old: *mut SignalAction) -> c_int;
    fn prctl(option: c_int, ...) -> c_int;
    fn waitid(kind: c_uint, id: c_uint, info: *mut [u64; 16], options: c_int) -> c_int;
}

/// Makes the processes that a test's children abandon our own, so that they are seen.
pub fn adopt_orphans() {
    const SET_CHILD_SUBREAPER: c_int = 36;
    // SAFETY: the call takes no memory.
    unsafe { prctl(SET_CHILD_SUBREAPER, 1 as c_ulong) };
}

/// `None` if there is no child that nobody has waited for. Otherwise, whether one of them has ended.
fn peek() -> Option<bool> {
    const ALL: c_uint = 0;
    const NO_HANG: c_int = 1;
    const EXITED: c_int = 4;
    const NO_WAIT: c_int = 1 << 24;
    let mut info = [0; 16];
    // SAFETY: `siginfo_t` is 128 bytes. `NO_WAIT` leaves the child to its owner.
    let is_any = unsafe { waitid(ALL, 0, &raw mut info, EXITED | NO_HANG | NO_WAIT) == 0 };
    is_any.then_some(info != [0; 16])
}

/// Whether there is any child, ended or not, that nobody has waited for.
pub fn has_children() -> bool {
    peek().is_some()
}

/// Whether there are children, and all of them are still running.
pub fn are_running() -> bool {
    peek() == Some(false)
}

/// A number that grows whenever a child has been waited for. `None` if children can end unseen.
pub fn waited_for_mark() -> Option<i64> {
    const OF_CHILDREN: c_int = -1;
    const SIGCHLD: c_int = 17;
    const IGNORE: usize = 1;
    const NO_ZOMBIES: c_int = 2;
    let (mut usage, mut action) = ([0; 18], SignalAction::default());
    // SAFETY: each call fills a buffer of its struct's size, and changes nothing.
    unsafe {
        getrusage(OF_CHILDREN, &raw mut usage);
        sigaction(SIGCHLD, std::ptr::null(), &raw mut action);
    }
    // Every field is a total that never falls, and any child has page faults.
    (action.handler != IGNORE && action.flags & NO_ZOMBIES == 0).then(|| usage.iter().sum())
}

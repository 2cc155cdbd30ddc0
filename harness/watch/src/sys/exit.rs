//! Proving that a process exited in full. memcheck looks for leaks among the libraries' destructors,
//! and if `_exit` or a crash comes first, it still prints that there were none.

use crate::LAST_WORDS;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::{process, ptr};

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        owner: *mut c_void,
    ) -> c_int;
}

/// With the process that is to speak: a forked child has a copy.
static LISTENER: OnceLock<(File, u32)> = OnceLock::new();

#[used]
#[unsafe(link_section = ".fini_array")]
static AMONG_DESTRUCTORS: extern "C" fn() = among_destructors;

/// Has [`LAST_WORDS`] written to `channel` once every exit handler and destructor has run.
pub fn announce_on(channel: File) {
    LISTENER.get_or_init(|| (channel, process::id()));
}

/// The destructors are all run by one exit handler, so one that is added now comes after the last of them.
extern "C" fn among_destructors() {
    if LISTENER.get().is_some_and(|(_, pid)| *pid == process::id()) {
        // SAFETY: nothing is unmapped at exit. With no owner, it is not run early along with a library's own.
        unsafe { __cxa_atexit(after_destructors, ptr::null_mut(), ptr::null_mut()) };
    }
}

extern "C" fn after_destructors(_: *mut c_void) {
    if let Some(mut channel) = LISTENER.get().map(|(channel, _)| channel) {
        // Unheard, it passes nothing.
        let _ = channel.write_all(LAST_WORDS);
    }
}

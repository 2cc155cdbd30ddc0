//! How the preloaded library gets control: once before `main`, and whenever a thread is started or joined.
//! Where the crate is linked in the usual way, nothing calls these.

use super::library::Library;
use crate::preload::inside;
use std::ffi::{c_int, c_long, c_void};
use std::sync::OnceLock;

type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(*mut c_void, *const c_void, Routine, *mut c_void) -> c_int;
type Join = unsafe extern "C-unwind" fn(c_long, *mut *mut c_void) -> c_int;

const NOT_IMPLEMENTED: c_int = 38;

unsafe extern "C" {
    safe fn pthread_self() -> c_long;
}

/// The C library's number for the calling thread.
pub fn current() -> c_long {
    pthread_self()
}

#[cfg_attr(preloaded, used, unsafe(link_section = ".init_array"))]
pub static BEFORE_MAIN: extern "C" fn() = before_main;

extern "C" fn before_main() {
    inside::begin();
}

struct Start {
    routine: Routine,
    argument: *mut c_void,
    slot: usize,
}

unsafe extern "C" fn run_test(start: *mut c_void) -> *mut c_void {
    // SAFETY: `pthread_create` below made this box for this thread alone.
    let Start {
        routine,
        argument,
        slot,
    } = *unsafe { Box::from_raw(start.cast()) };
    let mut returned = std::ptr::null_mut();
    // SAFETY: this is the call that the thread was started for.
    inside::watch_test(slot, &mut || returned = unsafe { routine(argument) });
    returned
}

/// The function that ours of that name hides.
///
/// # Safety
/// `F` is its signature.
unsafe fn hidden<F: Copy>(cell: &OnceLock<Option<F>>, name: &str) -> Option<F> {
    // SAFETY: the caller's promise. The cell is not locked meanwhile, as a constructor may be here with the loader's lock.
    let found = cell
        .get()
        .copied()
        .unwrap_or_else(|| unsafe { Library::NEXT.function(name) });
    *cell.get_or_init(|| found)
}

/// Stands in front of the C library's.
///
/// # Safety
/// As for that function.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C" fn pthread_create(
    thread: *mut c_void,
    attributes: *const c_void,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    static CREATE: OnceLock<Option<Create>> = OnceLock::new();
    // SAFETY: the signature is that of pthread.h, and a test's routine is called by `run_test`.
    unsafe {
        let Some(create) = hidden(&CREATE, "pthread_create") else {
            return NOT_IMPLEMENTED;
        };
        match inside::slot_of_new_thread() {
            Some(slot) => {
                let start = Box::into_raw(Box::new(Start {
                    routine,
                    argument,
                    slot,
                }));
                create(thread, attributes, run_test, start.cast())
            }
            None => create(thread, attributes, routine, argument),
        }
    }
}

/// Stands in front of the C library's.
///
/// # Safety
/// As for that function.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C-unwind" fn pthread_join(thread: c_long, returned: *mut *mut c_void) -> c_int {
    static JOIN: OnceLock<Option<Join>> = OnceLock::new();
    // SAFETY: the signature is that of pthread.h. A thread that is cancelled there unwinds through this frame.
    let status = unsafe {
        hidden(&JOIN, "pthread_join").map_or(NOT_IMPLEMENTED, |join| join(thread, returned))
    };
    inside::after_join();
    status
}

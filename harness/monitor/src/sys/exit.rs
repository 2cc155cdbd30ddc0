//! Code that runs while the process exits.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

type Handler = extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, owner: *mut c_void) -> c_int;
}

static AFTER_DESTRUCTORS: OnceLock<fn()> = OnceLock::new();

#[used]
#[unsafe(link_section = ".fini_array")]
static AMONG_DESTRUCTORS: extern "C" fn() = among_destructors;

/// Calls `act` at exit, before the exit handlers that have been registered so far.
pub fn before_other_handlers(act: fn()) {
    extern "C" fn call(act: *mut c_void) {
        // SAFETY: it is the function that was registered below.
        unsafe { std::mem::transmute::<*mut c_void, fn()>(act)() };
    }
    // SAFETY: nothing is unmapped at exit. With no owner, it is not run early with a library's own.
    unsafe { __cxa_atexit(call, act as *mut c_void, ptr::null_mut()) };
}

/// Calls `act` once every exit handler and destructor has run. memcheck looks for leaks in a
/// destructor, and if `_exit` or a crash comes first, it still prints that there were none.
pub fn after_destructors(act: fn()) {
    AFTER_DESTRUCTORS.get_or_init(|| act);
}

/// One exit handler runs all the destructors, so a handler that is added now follows the last of them.
extern "C" fn among_destructors() {
    if let Some(act) = AFTER_DESTRUCTORS.get() {
        before_other_handlers(*act);
    }
}

/// Makes `exit` skip the inherited exit handlers in a child that is forked once `has_started_driver`.
/// The sanitizer's handler would close the parent's connection to the tool, which then hangs or
/// checks nothing more. Such a child cannot use CUDA, so no check of its own is lost.
#[cfg(target_env = "gnu")]
pub fn cut_short_in_forks(has_started_driver: fn() -> bool) {
    use std::sync::atomic::{AtomicBool, Ordering};

    type AtFork = Option<extern "C" fn()>;
    unsafe extern "C" {
        fn pthread_atfork(before: AtFork, in_parent: AtFork, in_child: AtFork) -> c_int;
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        fn fflush(stream: *mut c_void) -> c_int;
        safe fn _exit(code: c_int) -> !;
    }
    static HAS_STARTED_DRIVER: OnceLock<fn() -> bool> = OnceLock::new();
    static CUTS_SHORT: AtomicBool = AtomicBool::new(false);

    // The question may take locks, which the child could find held by a thread that it lacks.
    extern "C" fn before_fork() {
        CUTS_SHORT.store(
            HAS_STARTED_DRIVER.get().is_some_and(|ask| ask()),
            Ordering::Release,
        );
    }
    extern "C" fn in_child() {
        if CUTS_SHORT.load(Ordering::Acquire) {
            // SAFETY: the handler lives as long as the process.
            unsafe { on_exit(leave, ptr::null_mut()) };
        }
    }
    extern "C" fn leave(code: c_int, _: *mut c_void) {
        // SAFETY: a null stream means all of them.
        unsafe { fflush(ptr::null_mut()) };
        _exit(code);
    }
    HAS_STARTED_DRIVER.get_or_init(|| has_started_driver);
    // SAFETY: the handlers live as long as the process.
    unsafe { pthread_atfork(Some(before_fork), None, Some(in_child)) };
}

/// The sanitizer needs glibc.
#[cfg(not(target_env = "gnu"))]
pub fn cut_short_in_forks(_: fn() -> bool) {}

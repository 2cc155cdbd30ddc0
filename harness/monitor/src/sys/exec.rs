//! Replaces this process without the C library, whose `execve` a sanitizer intercepts.

use std::ffi::{CString, OsString, c_char, c_long};
use std::io;
use std::os::unix::ffi::OsStringExt;

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

/// Runs `words`, whose first is a program's path, with exactly these `NAME=value` variables.
/// It returns only if that fails.
pub fn replace_process(words: Vec<OsString>, variables: Vec<OsString>) -> io::Error {
    const EXECVE: c_long = if cfg!(target_arch = "x86_64") {
        59
    } else {
        221
    };
    // Arguments and variables that came from the system have no zero byte.
    let [words, variables] = [words, variables].map(|texts| {
        Vec::from_iter(
            texts
                .into_iter()
                .filter_map(|text| CString::new(text.into_vec()).ok()),
        )
    });
    let [words, variables] = [&words, &variables].map(|texts| {
        let pointers = texts.iter().map(|text| text.as_ptr());
        Vec::<*const c_char>::from_iter(pointers.chain([std::ptr::null()]))
    });
    // SAFETY: both lists end with null, and their strings outlive the call.
    unsafe { syscall(EXECVE, words[0], words.as_ptr(), variables.as_ptr()) };
    io::Error::last_os_error()
}

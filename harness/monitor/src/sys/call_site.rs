//! The calling thread's return addresses, without the cost of naming them.

use super::loader::each_library;
use crate::trail::ReturnAddress;
use std::ffi::{c_int, c_void};

const MOST_FRAMES: usize = 96;

type Step = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

// The standard library links the unwinder.
unsafe extern "C" {
    fn _Unwind_Backtrace(step: Step, addresses: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// Innermost first.
pub fn return_addresses() -> Vec<usize> {
    unsafe extern "C" fn step(frame: *mut c_void, addresses: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 5;
        // SAFETY: the unwinder passes its own frame, and the pointer that we gave it below.
        let (address, addresses) =
            unsafe { (_Unwind_GetIP(frame), &mut *addresses.cast::<Vec<usize>>()) };
        if address == 0 || addresses.len() == MOST_FRAMES {
            return STOP;
        }
        addresses.push(address);
        GO_ON
    }
    let mut addresses = Vec::with_capacity(MOST_FRAMES);
    // SAFETY: `addresses` outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut addresses).cast()) };
    addresses
}

/// Puts addresses in terms of their files, which another process can read.
pub fn locate(addresses: &[usize]) -> Vec<ReturnAddress> {
    let mut libraries = Vec::new();
    each_library(|path, library| libraries.push((library.base, path.to_owned())));
    let locate = |address: &usize| {
        let (base, path) = libraries.iter().filter(|it| it.0 <= *address).max()?;
        let path = match path.as_str() {
            "" => std::env::current_exe(),
            path => std::path::absolute(path),
        };
        Some(ReturnAddress {
            file: path.ok()?.to_string_lossy().into_owned(),
            address: (address - base) as u64,
        })
    };
    addresses.iter().filter_map(locate).collect()
}

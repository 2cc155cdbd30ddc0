//! This process's variables.

use std::ffi::OsStr;

/// Sets a variable, or removes it. Only for before the driver and the first test start.
pub fn set_variable(name: &OsStr, value: Option<&OsStr>) {
    // SAFETY: no thread of ours, the driver's or the tests' exists yet to read the environment meanwhile.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

//! Knowing that a test has started its own binary again, as rusty-fork and proptest's `fork` do.

use gputest_monitor::sys::environment::set_variable;
use std::env;

/// Holds the program's path, since a test may also start another suite.
const VARIABLE: &str = "INSIDE_GPUTEST";

/// Says that this process runs tests. Only for before the driver and the first test start.
pub fn mark() {
    if let (true, Ok(program)) = (cfg!(unix), env::current_exe()) {
        set_variable(VARIABLE.as_ref(), Some(program.as_ref()));
    }
}

pub fn is_by_a_test() -> bool {
    env::var_os(VARIABLE)
        .is_some_and(|marked| env::current_exe().is_ok_and(|program| program == marked))
}

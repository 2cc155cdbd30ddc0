//! Leaves an outer sanitizer, so that a sanitizer of our own can check a worker.

use gputest_monitor::attachment::is_injection_variable;
use gputest_monitor::sys::exec::replace_process;
use std::ffi::OsString;
use std::path::Path;

/// Replaces this process with the command in `words`, out of the outer sanitizer's reach. It returns
/// only with the reason why it could not.
pub fn escape(mut words: Vec<OsString>) -> String {
    // The outer sanitizer fails a process that has made no CUDA call.
    crate::probe();
    let Some(program) = words.first_mut() else {
        return "there is no command to run".into();
    };
    if Path::new(program).is_relative() {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(&*program));
        *program = candidates
            .find(|path| path.is_file())
            .map_or(program.clone(), Into::into);
    }
    let program = program.clone();
    let kept = std::env::vars_os().filter(|(name, value)| !is_injection_variable(name, value));
    let variables = kept
        .map(|(name, value)| [name, value].join("=".as_ref()))
        .collect();
    format!(
        "cannot start {}: {}",
        program.display(),
        replace_process(words, variables)
    )
}

//! Finds the sanitizer that is checking this process.

use gputest_monitor::attachment;
use gputest_runner::model::OuterSanitizer;
use std::sync::{LazyLock, OnceLock};

static IN_ENVIRONMENT: LazyLock<bool> = LazyLock::new(attachment::is_in_environment);

/// This runs before `main`, because a test may clear the environment before anyone asks.
#[ctor::ctor(unsafe)]
fn read_environment() {
    LazyLock::force(&IN_ENVIRONMENT);
}

/// The sanitizer above this process, whoever started it. No variable names its tool, so that is read
/// from an ancestor's command line.
pub fn watching_sanitizer() -> Option<&'static OuterSanitizer> {
    static ANCESTOR: OnceLock<Option<OuterSanitizer>> = OnceLock::new();
    let find = || OuterSanitizer::above(std::process::id()).unwrap_or_default();
    ANCESTOR
        .get_or_init(|| (*IN_ENVIRONMENT || attachment::is_loaded()).then(find))
        .as_ref()
}

/// The same, with what its version does by default. It starts a process to ask.
pub fn outer_sanitizer() -> Option<OuterSanitizer> {
    watching_sanitizer()
        .cloned()
        .map(OuterSanitizer::with_defaults)
}

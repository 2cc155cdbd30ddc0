use gputest_runner::model::Outer;
use gputest_watch::attachment;
use std::sync::{LazyLock, OnceLock};

static IN_ENVIRONMENT: LazyLock<bool> = LazyLock::new(attachment::is_in_environment);

/// Before `main`, as a test may clear the environment before anyone asks.
#[ctor::ctor(unsafe)]
fn read_environment() {
    LazyLock::force(&IN_ENVIRONMENT);
}

/// Whether compute-sanitizer is in this process, whoever started it.
pub fn sanitizer_is_attached() -> bool {
    *IN_ENVIRONMENT || attachment::is_loaded()
}

/// The sanitizer above this process, with its process. No variable names its tool; an ancestor's
/// command line does.
fn ancestor() -> Option<(Option<u32>, Outer)> {
    static ANCESTOR: OnceLock<Option<(Option<u32>, Outer)>> = OnceLock::new();
    *ANCESTOR.get_or_init(|| {
        sanitizer_is_attached().then(|| {
            Outer::above(std::process::id())
                .map(|(pid, outer)| (Some(pid), outer))
                .unwrap_or_default()
        })
    })
}

/// The sanitizer above this process, as far as its command line tells.
pub fn watching_sanitizer() -> Option<Outer> {
    Some(ancestor()?.1)
}

/// The same, with what its version does by default. It starts a process to ask.
pub fn outer_sanitizer() -> Option<Outer> {
    ancestor().map(|(pid, outer)| pid.and_then(Outer::from_process).unwrap_or(outer))
}

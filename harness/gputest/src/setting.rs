//! What a running test can ask about its pass.

use crate::probe::watching_sanitizer;
use gputest_runner::model::{Scale, Tool};
use std::sync::OnceLock;

static TOLD: OnceLock<(Option<Tool>, Option<Scale>)> = OnceLock::new();

/// Records what the supervisor said. Only the first call counts.
pub(crate) fn tell(tool: Option<Tool>, scale: Option<Scale>) {
    TOLD.get_or_init(|| (tool, scale));
}

/// The tool that is checking this process.
///
/// `None` natively, and under an outer sanitizer whose command line cannot be read.
pub fn tool() -> Option<Tool> {
    TOLD.get()
        .and_then(|told| told.0)
        .or_else(|| watching_sanitizer()?.summary.tool)
}

/// Whether compute-sanitizer is checking this process, whoever started it.
pub fn under_sanitizer() -> bool {
    tool().is_some() || watching_sanitizer().is_some()
}

/// `full` natively and `reduced` under a sanitizer, unless `--scale` chooses.
///
/// ```
/// for seed in 0..gputest::scale(100, 3) {
///     println!("trying seed {seed}");
/// }
/// ```
pub fn scale<T>(full: T, reduced: T) -> T {
    match TOLD.get().and_then(|told| told.1) {
        Some(Scale::Reduced) => reduced,
        None if under_sanitizer() => reduced,
        Some(Scale::Full) | None => full,
    }
}

//! The advice that goes with a verdict: its likely cause, and the config entry that allows it.

use crate::model::{Finding, Kind, Pass, Version};
use crate::plan::Check;
use crate::sanitizer::log::Record;
use std::time::Duration;

pub const OUT_OF_MEMORY: &str = "the GPU is out of memory: stop its other users, lower --test-threads, or declare `requires(memory = \"…\")`";

/// JSON's string syntax is TOML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn entry(check: &Check<'_>, setting: &str) -> String {
    let name = quoted(&glob::Pattern::escape(check.name()));
    format!(
        "add to gputest.toml:\n[[override]]\ntests = [{name}]\ntools = [\"{}\"]\n{setting}",
        check.pass
    )
}

pub fn annotate(
    finding: &mut Finding,
    record: &Record,
    check: &Check<'_>,
    version: Option<Version>,
) {
    let before = |fixed| version.is_some_and(|version| version < fixed);
    let skip = |reason: &str| entry(check, &format!("skip = {}", quoted(reason)));
    let hint = match finding.kind {
        Kind::Leak => allocator(record).map(|function| {
            format!(
                "if this is a process-wide cache, hold it in a `gputest::Fixture`, or add to gputest.toml:\n[memcheck]\nallow-leaks-from = [{}]",
                quoted(&function)
            )
        }),
        Kind::ApiError if check.is_libtest() => Some(format!("if the test provokes it on purpose, {}", entry(check, "allow = [\"api_errors\"]"))),
        Kind::ApiError => Some("if the test provokes it on purpose, mark it `allow(api_errors)`".into()),
        Kind::Uninitialized if finding.kernel.is_none() => {
            Some(format!("initcheck reports a struct's padding too. If only padding is unwritten, {}", skip("copies struct padding")))
        }
        Kind::Uninitialized if finding.message.contains("__global__") => Some(format!(
            "initcheck does not see writes by another process (IPC) or through some tensor maps. If that is the case, {}",
            skip("written where initcheck cannot see")
        )),
        Kind::Barrier if record.in_cooperative_groups => Some(format!(
            "synccheck misreports cooperative groups built with CUDA 13.0. If every thread of the group gets here, {}",
            skip("cooperative groups built with CUDA 13.0")
        )),
        Kind::StreamOrder if check.is_libtest() && before(Version(2025, 4, 1)) => Some(format!(
            "before 2025.4.1, memcheck misreports a null-stream allocation used on a blocking stream made later. If that is the case, {}",
            entry(check, "before = \"2025.4.1\"\nflags = [\"--track-stream-ordered-races\", \"no\"]")
        )),
        _ => None,
    };
    if check.expects().is_none() {
        finding.hints.extend(hint);
    }
    if finding.line.is_none() && finding.kernel.is_some() {
        finding.hints.push(
            "the kernel has no line info: compile it with `-lineinfo`, or run `cargo gputest --lineinfo`"
                .into(),
        );
    }
}

/// The function that a leak is best allowed by: the innermost above the CUDA bindings.
fn allocator(record: &Record) -> Option<String> {
    let is_binding = |name: &str| {
        let name = name.trim_start_matches('<');
        let is_api = name
            .strip_prefix("cuda")
            .or(name.strip_prefix("cu"))
            .is_some_and(|rest| rest.starts_with(char::is_uppercase));
        name.is_empty()
            || name.starts_with('[')
            || is_api
            || [
                "cudarc::",
                "cust::",
                "gputest::",
                "core::",
                "std::",
                "libcuda",
            ]
            .iter()
            .any(|start| name.starts_with(start))
    };
    let frame = record
        .backtrace
        .frames()
        .find(|frame| !is_binding(&frame.function))?;
    let krate = frame.function.split("::").next()?;
    Some(
        frame
            .path_in_crate()
            .map_or_else(|| krate.into(), |path| format!("{krate}::{path}")),
    )
}

pub fn could_not_check(check: &Check<'_>, why: &str) -> String {
    let fix = if why.contains("Dynamic Parallelism") {
        format!(
            "mark the test `requires(dynamic_parallelism)`, or {}",
            entry(check, "skip = \"uses dynamic parallelism\"")
        )
    } else {
        "`cargo gputest doctor` tells whether the sanitizer works on this machine".into()
    };
    format!("{} could not check this test: {why}; {fix}", check.pass)
}

pub fn timed_out(check: &Check<'_>, limit: Duration) -> String {
    let scaled = if check.pass == Pass::Native {
        ""
    } else {
        ", the native limit times the tool's factor"
    };
    format!(
        "timed out after {}{scaled}; if it needs longer, raise its `timeout`",
        humantime::format_duration(limit)
    )
}

pub fn died(how: &str, output: &str) -> String {
    if output.contains("has overflowed its stack") {
        format!("it overflowed its stack, and its process {how}; RUST_MIN_STACK sets the size")
    } else {
        format!("its process {how} before the test finished")
    }
}

pub fn fault_on_purpose(check: &Check<'_>) -> String {
    format!(
        "if the test provokes the fault on purpose, {}",
        entry(check, "allow = [\"faults\"]")
    )
}

//! libtest's JSON events, which editors read.

use super::render_failure;
use crate::model::{Status, TestResult};
use serde_json::json;

pub fn planned(count: usize) -> String {
    format!(
        "{}\n",
        json!({"type": "suite", "event": "started", "test_count": count})
    )
}

pub fn finished(name: &str, result: &TestResult) -> String {
    let mut event =
        json!({"type": "test", "name": name, "event": "ok", "exec_time": result.seconds});
    if result.fails_run() {
        event["event"] = "failed".into();
        event["stdout"] = anstream::adapter::strip_str(&render_failure(result))
            .to_string()
            .into();
    } else if result.status != Status::Passed {
        event["event"] = "ignored".into();
        event["message"] = result.reason.clone().into();
    }
    format!(
        "{}\n{event}\n",
        json!({"type": "test", "event": "started", "name": name})
    )
}

pub fn ended(is_ok: bool, tally: Tally, seconds: f64) -> String {
    let event = json!({
        "type": "suite", "event": if is_ok { "ok" } else { "failed" }, "passed": tally.passed, "failed": tally.failed,
        "ignored": tally.ignored, "measured": 0, "filtered_out": tally.filtered_out, "exec_time": seconds,
    });
    format!("{event}\n")
}

/// The counts of libtest's last line.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
    pub filtered_out: usize,
}

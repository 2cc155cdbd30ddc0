//! The name of a CI job in messages and reports.

use gputest_runner::model::{Pass, RunInfo};

/// Names a job that has run by its tools and its shard, such as `memcheck 2/3`.
pub fn job_label(run: &RunInfo) -> String {
    let tools: Vec<&str> = run
        .passes
        .iter()
        .filter_map(|pass| Some(pass.tool()?.name()))
        .collect();
    let tools = if tools.is_empty() {
        Pass::Native.to_string()
    } else {
        tools.join(",")
    };
    run.shard
        .map_or_else(|| tools.clone(), |shard| format!("{tools} {shard}"))
}

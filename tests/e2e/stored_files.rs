//! Files that an earlier release wrote, or that a user wrote for it, keep opening. Never renew
//! those in `tests/stored`: add new ones beside them.

use crate::support::{Kind, Sandbox, Status, WORKSPACE, built, scenes};
use gputest_runner::model::Results;
use serde_json::{Value, json};

const RESULTS: &str = include_str!("../stored/results-v1.json");

#[test]
fn results_have_the_published_fields() {
    let run = scenes("--sanitize=memcheck --no-native --exact bug::runs::kernel_overflow");
    let file: Value = serde_json::from_slice(&std::fs::read(&run.json).unwrap()).unwrap();
    let (result, finding) = (&file["results"][0], &file["results"][0]["findings"][0]);
    let pick =
        |value: &Value, keys: &[&str]| Value::from_iter(keys.iter().map(|key| value[key].clone()));
    assert_eq!(file["version"], 1);
    assert_eq!(
        pick(result, &["binary", "test", "tool", "status"]),
        json!(["scenes", "bug::runs::kernel_overflow", "memcheck", "failed"])
    );
    assert_eq!(
        pick(finding, &["kind", "kernel", "line", "count"]),
        json!(["out_of_bounds", "write_at", 5, 1])
    );
    for text in [
        &result["reason"],
        &finding["message"],
        &finding["file"],
        &file["build"],
        &file["plan_hash"],
    ] {
        assert!(
            text.as_str().is_some_and(|text| !text.is_empty()),
            "{file:#}"
        );
    }
    assert!(
        result["seconds"].is_number() && file["machine"].to_string().contains("Stand-in GPU"),
        "{file:#}"
    );
}

#[test]
fn version_1_results_open_and_serve_as_a_baseline() {
    let sandbox = Sandbox::new().file("old.json", RESULTS);
    let old = Results::load(&sandbox.path("old.json")).unwrap();
    let race = old
        .results
        .iter()
        .find(|it| it.label() == "bug::runs::kernel_race [racecheck]")
        .unwrap();
    assert_eq!(
        (race.status, race.findings[0].kind, race.findings[0].line),
        (Status::Failed, Kind::Race, Some(13))
    );

    // Paths in results start at the workspace's root.
    let against_baseline = |tests: &str| {
        let mut command = sandbox.command(
            built("scenes"),
            &format!("--sanitize=racecheck {tests} --baseline"),
        );
        command.arg(sandbox.path("old.json")).current_dir(WORKSPACE);
        sandbox.start(command).wait()
    };
    against_baseline("kernel_race").exits(0).says("known");
    against_baseline("kernel_race kernel_warp_race").exits(101);
    sandbox
        .scenes("--shard 1/2 --shard-durations old.json before")
        .is_green();
}

#[test]
fn results_of_a_later_format_are_refused() {
    let sandbox = Sandbox::new().file("new.json", r#"{"version": 2, "results": {}}"#);
    assert!(
        sandbox
            .scenes("--baseline new.json before")
            .exits(2)
            .says("format 2")
            .noted("ran")
            .is_empty()
    );
}

#[test]
fn a_version_1_config_keeps_its_meaning() {
    let sandbox = Sandbox::new()
        .config(include_str!("../stored/gputest-v1.toml"))
        .file("known.xml", "");
    let run = sandbox.scenes(
        "--sanitize --exact before::one bug::api_error leak::into_a_cache bug::runs::kernel_race",
    );
    run.exits(0)
        .has("before::one [synccheck]", Status::Skipped, "`skip` list")
        .has("before::one [initcheck]", Status::Passed, "")
        .has("bug::api_error [initcheck]", Status::Skipped, "`only` list")
        .has(
            "bug::runs::kernel_race [racecheck]",
            Status::Skipped,
            "a false report",
        );
}

const HISTORY: &str = "state/history/scenes-0ed6a583ebf75edd.json";

#[test]
fn a_version_1_history_gives_the_last_failures() {
    let sandbox = Sandbox::new().file(HISTORY, include_str!("../stored/history-v1.json"));
    assert_eq!(
        sandbox.scenes("--last-failed").with_status(Status::Passed),
        ["bug::runs::kernel_race"]
    );
}

#[test]
fn a_history_that_cannot_be_read_changes_no_verdict_and_is_kept() {
    for text in ["{\"version\": 1, \"pas", "{\"version\": 2}"] {
        let sandbox = Sandbox::new().file(HISTORY, text);
        sandbox.scenes("before").is_green();
        sandbox
            .scenes("--last-failed before")
            .exits(2)
            .says("history");
        assert_eq!(
            std::fs::read_to_string(sandbox.path(HISTORY)).unwrap(),
            text
        );
    }
}

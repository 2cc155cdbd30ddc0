//! `compute-sanitizer TEST_BINARY`, by hand or as a Cargo runner.

use crate::support::{Run, Sandbox, Status, built};
use gputest_runner::model::Tool;

/// Runs the scenes with the sanitizer around the binary.
pub fn scenes_under(tool_flags: &str, arguments: &str) -> Run {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(sandbox.path("bin/compute-sanitizer"), tool_flags);
    command
        .arg(built("scenes"))
        .args(arguments.split_whitespace());
    sandbox.start(command).wait()
}

fn under(tool_flags: &str, arguments: &str) -> Run {
    let run = scenes_under(tool_flags, arguments);
    if tool_flags.contains("--error-exitcode") {
        assert_eq!(
            run.noted("sanitizer").len(),
            1,
            "a second sanitizer started:{run}"
        );
    }
    run
}

#[test]
fn its_tool_is_detected_and_that_tools_skips_apply() {
    let run = under(
        "--tool racecheck",
        "--show-output uvm_heavy not_under_two output::settings before",
    );
    run.is_green()
        .has("marked::uvm_heavy", Status::Skipped, "uvm_heavy")
        .has("marked::not_under_two", Status::Skipped, "takes an hour")
        .says("tool=Some(Racecheck) sanitized=true scale=reduced")
        .says("--error-exitcode");
    assert_eq!(run.results().run.outer.unwrap().tool, Some(Tool::Racecheck));
}

#[test]
fn it_sees_a_planted_bug_whether_or_not_it_follows_children() {
    for processes in ["all", "application-only"] {
        let flags = format!("--tool initcheck --error-exitcode 7 --target-processes {processes}");
        under(&flags, "before kernel_uninitialized")
            .exits(7)
            .says("Uninitialized __global__ memory read");
        under(&flags, "before")
            .exits(0)
            .says("ERROR SUMMARY: 0 errors");
    }
}

#[test]
fn a_fault_fails_its_test_and_passes_nothing_unchecked() {
    let run = under(
        "--target-processes application-only --error-exitcode 101",
        "--test-threads 1 --exact before::one bug::never_waits then::one",
    );
    run.exits(101).has("before::one", Status::Passed, "").has(
        "bug::never_waits",
        Status::Failed,
        "",
    );
    assert_ne!(run.result("then::one").status, Status::Failed, "{run}");
}

#[test]
fn a_test_that_exits_with_zero_does_not_turn_the_run_green() {
    for processes in ["all", "application-only"] {
        let run = under(
            &format!("--target-processes {processes} --error-exitcode 1"),
            "exits_with_zero",
        );
        assert!(!run.status.success(), "{run}");
    }
}

#[test]
fn a_hang_times_out() {
    let sandbox = Sandbox::new().config("[sanitize]\ntimeout-factor = 1");
    let mut command = sandbox.command(
        sandbox.path("bin/compute-sanitizer"),
        "--target-processes application-only --error-exitcode 1",
    );
    command.arg(built("scenes")).arg("hangs_on_the_host");
    sandbox
        .start(command)
        .wait()
        .exits(101)
        .has("death::hangs_on_the_host", Status::TimedOut, "");
}

#[test]
fn a_preloaded_sanitizer_counts_and_other_libraries_do_not() {
    for (library, status) in [
        ("libsanitizer-collection.so", Status::Skipped),
        ("libother.so", Status::Passed),
    ] {
        let sandbox = Sandbox::new();
        // The loader splits the variable at spaces, so the path is relative.
        std::fs::copy(built("stand_in_cuda_without_pools"), sandbox.path(library)).unwrap();
        sandbox
            .env("LD_PRELOAD", format!("./{library}"))
            .scenes("uvm_heavy")
            .has("marked::uvm_heavy", status, "");
    }
}

/// The real sanitizer starts its target through a launcher, whose command line has the target's.
#[test]
fn an_argument_that_names_a_sanitizer_is_not_taken_for_the_outer_one() {
    let sandbox = Sandbox::new();
    let sanitizer = sandbox.path("bin/compute-sanitizer");
    let mut command = sandbox.command(&sanitizer, "--tool racecheck sh -c");
    command
        .args([r#""$@"; exit"#, "launcher"])
        .arg(built("scenes"));
    command
        .arg("--sanitizer")
        .arg(sanitizer)
        .args(["--exact", "bug::runs::kernel_race"]);
    sandbox
        .start(command)
        .wait()
        .fails_only(&["bug::runs::kernel_race"]);
}

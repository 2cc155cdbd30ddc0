//! nextest's contract with a test binary, and nextest itself where it is installed.

use crate::support::{Sandbox, Status, WORKSPACE, built};
use std::process::Command;

fn as_nextest() -> Sandbox {
    Sandbox::new()
        .env("NEXTEST", "1")
        .env("NEXTEST_EXECUTION_MODE", "process-per-test")
}

#[test]
fn a_test_that_is_known_to_be_skipped_is_listed_as_ignored() {
    let ignored = |sandbox: Sandbox| {
        sandbox
            .scenes("--list --format terse --ignored before::one future_cc marked::host")
            .stdout
    };
    assert_eq!(ignored(as_nextest()), "marked::future_cc: test\n");
    assert_eq!(
        ignored(as_nextest().env("STAND_IN_CUDA", "no_device")),
        "before::one: test\nmarked::future_cc: test\n"
    );
}

#[test]
fn a_known_skip_that_is_started_anyway_does_not_pass() {
    as_nextest()
        .scenes("--exact marked::future_cc --nocapture --ignored")
        .exits(2)
        .says("--run-ignored");
    as_nextest()
        .run(
            "plain-adopted",
            "--exact plain::i_ignored --nocapture --ignored",
        )
        .is_green();
}

#[test]
fn listing_makes_no_context() {
    assert!(
        as_nextest()
            .scenes("--list --format terse --ignored")
            .exits(0)
            .noted("context")
            .is_empty()
    );
}

#[test]
fn every_listed_name_runs_by_itself() {
    let sandbox = as_nextest();
    for line in sandbox
        .run("attributes", "--list --format terse generated r#")
        .stdout
        .lines()
    {
        let name = line.strip_suffix(": test").unwrap();
        let mut command = sandbox.command(built("attributes"), "--nocapture --exact");
        command.arg(name);
        let results = sandbox.start(command).wait().results().results;
        assert_eq!(
            results
                .iter()
                .map(|it| it.test.as_str())
                .collect::<Vec<_>>(),
            [name]
        );
    }
}

#[test]
fn nothing_outlives_its_timeout() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let sandbox = as_nextest();
        let command = sandbox.command(
            built("scenes"),
            "--exact death::hangs_with_children --nocapture",
        );
        let running = sandbox.start(command).until_it_hangs();
        running.signal(signal, true);
        assert_eq!(running.wait().leaves_no_process().noted("child").len(), 2);
    }
}

#[test]
fn nextest_itself_filters_and_sanitizes() {
    if !Command::new(env!("CARGO"))
        .args(["nextest", "--version"])
        .output()
        .unwrap()
        .status
        .success()
    {
        return eprintln!("cargo-nextest is not installed, so only its contract is tested");
    }
    let sandbox = Sandbox::new().env("GPUTEST_SANITIZE", "racecheck");
    let arguments = "nextest run --workspace --test plain-adopted --no-fail-fast --color never clean races ignored";
    let mut command = sandbox.command(env!("CARGO"), arguments);
    command.current_dir(WORKSPACE);
    let run = sandbox.start(command).wait();
    run.exits(100)
        .says("4 tests run: 3 passed, 1 failed")
        .says("kernels.cu:13");
    // Each of its processes adds to the one results file.
    assert_eq!(
        run.with_status(Status::Failed),
        ["plain::e_races [racecheck]"]
    );
    assert_eq!(run.results().results.len(), 8);
}

//! A test that kills or spoils its worker gets the right status, and the rest run on.

use crate::support::{Run, Sandbox, Status, among_bystanders, scenes};

/// Runs `test` natively and under memcheck, where it alone must end with `status`.
#[track_caller]
fn ends(test: &str, status: Status, why: &str) -> Run {
    let sandbox = Sandbox::new().config("[memcheck]\ntimeout-factor = 2");
    let run = sandbox.among_bystanders(&format!("--sanitize=memcheck {test}"));
    let sanitized = format!("{test} [memcheck]");
    run.fails_only(&[test, &sanitized])
        .has(test, status, why)
        .has(&sanitized, status, "")
        .leaves_no_process();
    run
}

#[test]
fn a_segfault_is_a_crash() {
    ends("death::segfaults", Status::Crashed, "SIGSEGV").says("last words");
}

#[test]
fn an_abort_is_a_crash() {
    ends("death::aborts", Status::Crashed, "SIGABRT");
}

#[test]
fn a_stack_overflow_is_a_crash() {
    ends("death::overflows_its_stack", Status::Crashed, "").says("overflowed its stack");
}

#[test]
fn exiting_with_zero_is_no_pass() {
    ends("death::exits_with_zero", Status::Crashed, "exit");
    ends(
        "death::exits_though_it_should_panic",
        Status::Crashed,
        "exit",
    );
}

#[test]
fn a_hang_on_the_host_times_out_and_a_tool_multiplies_the_limit() {
    let run = ends("death::hangs_on_the_host", Status::TimedOut, "300ms");
    run.has(
        "death::hangs_on_the_host [memcheck]",
        Status::TimedOut,
        "600ms",
    );
}

#[test]
fn a_kernel_that_spins_times_out() {
    ends("death::spins_in_a_kernel", Status::TimedOut, "300ms");
}

#[test]
fn a_timeout_ends_the_tests_children_too() {
    let run = scenes("--timeout 2s hangs_with_children");
    run.exits(101)
        .has("death::hangs_with_children", Status::TimedOut, "2s")
        .leaves_no_process();
    assert_eq!(run.noted("child").len(), 2);
}

#[test]
fn a_tests_own_limit_beats_the_flag() {
    scenes("--timeout 1h hangs_on_the_host").has(
        "death::hangs_on_the_host",
        Status::TimedOut,
        "300ms",
    );
}

/// Runs `test`, whose worker must not be given another test.
#[track_caller]
fn retires_its_worker(test: &str) -> Run {
    let run = among_bystanders(&format!("--sanitize=memcheck {test}"));
    for bystander in [
        "before::two",
        "then::one",
        "then::two [memcheck]",
        "before::one [memcheck]",
    ] {
        run.has(bystander, Status::Passed, "");
    }
    let ran = run.journal.iter().filter(|entry| entry.event == "ran");
    let mut same_process = ran.filter(|entry| entry.pid == run.process_of(test));
    assert_eq!(same_process.next_back().unwrap().detail, test, "{run}");
    run.leaves_no_process();
    run
}

#[test]
fn a_child_that_is_left_behind_is_ended() {
    retires_its_worker("leftover::child").says("child process");
}

#[test]
fn a_busy_thread_does_not_run_beside_the_next_test() {
    retires_its_worker("leftover::busy_thread").says("thread");
}

#[test]
fn a_stream_left_capturing_fails_its_test() {
    retires_its_worker("leftover::capturing_stream").has(
        "leftover::capturing_stream",
        Status::Failed,
        "captur",
    );
}

#[test]
fn a_reset_context_is_not_handed_on() {
    retires_its_worker("leftover::reset_context").is_green();
}

#[test]
fn each_test_starts_in_the_same_directory() {
    let sandbox = Sandbox::new();
    let run = sandbox.scenes("--test-threads 1 --show-output leftover::directory");
    let printed = run
        .is_green()
        .result("leftover::directory_is_the_first")
        .output;
    assert_eq!(
        printed.trim(),
        format!("in {}", sandbox.path("").canonicalize().unwrap().display())
    );
}

#[test]
fn a_failure_that_an_earlier_test_caused_names_it_and_still_fails() {
    let run = among_bystanders("order::spoiler order::victim");
    run.fails_only(&["order::victim"])
        .has("order::victim", Status::Failed, "order::spoiler");
    among_bystanders("--isolate order::spoiler order::victim").is_green();
}

#[test]
fn a_crash_while_fixtures_are_dropped_fails_the_run() {
    for flags in [
        "",
        "--sanitize=memcheck --no-native",
        "--sanitize=racecheck --no-native",
    ] {
        scenes(&format!("{flags} in_a_fixtures_drop"))
            .exits(101)
            .never_says("[memcheck] ... ok");
    }
}

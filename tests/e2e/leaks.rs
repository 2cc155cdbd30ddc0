//! Leaks show only when a context ends, long after their test.

use crate::support::{Kind, Run, Sandbox, Status, among_bystanders};

fn memcheck(tests: &str) -> Run {
    among_bystanders(&format!("--sanitize=memcheck --no-native {tests}"))
}

#[test]
fn a_leak_is_charged_to_the_test_that_allocated() {
    let run = memcheck("leak::forgets");
    let finding = run
        .fails_only(&["leak::forgets [memcheck]"])
        .finding("leak::forgets [memcheck]", Kind::Leak);
    assert!(finding.file.unwrap().contains("tests/fixtures/"));
    // Its pass was held back, not printed and then withdrawn.
    run.never_says("leak::forgets [memcheck] ... ok");
}

#[test]
fn a_leak_with_no_test_in_its_backtrace_is_still_traced() {
    for test in [
        "leak::forgets_on_another_thread",
        "leak::forgets_on_the_device_heap",
    ] {
        let label = format!("{test} [memcheck]");
        memcheck(test)
            .fails_only(&[&label])
            .finding(&label, Kind::Leak);
    }
}

#[test]
fn an_allowed_leak_never_covers_a_neighbours() {
    let run =
        memcheck("leak::allowed leak::expected leak::forgets leak::forgets_on_the_device_heap");
    run.fails_only(&[
        "leak::forgets [memcheck]",
        "leak::forgets_on_the_device_heap [memcheck]",
    ]);
    run.has("leak::expected [memcheck]", Status::Passed, "");
    assert_eq!(run.result("leak::allowed [memcheck]").waived.records, 1);
}

#[test]
fn a_later_fault_neither_hides_a_leak_nor_makes_one() {
    let run = memcheck("leak::forgets leak::later_test_faults");
    run.fails_only(&[
        "leak::forgets [memcheck]",
        "leak::later_test_faults [memcheck]",
    ]);
    run.finding("leak::forgets [memcheck]", Kind::Leak);
    run.finding("leak::later_test_faults [memcheck]", Kind::DeviceAssert);
}

#[test]
fn held_passes_are_repeated_once_when_their_worker_is_lost() {
    let run = memcheck("death::aborts");
    run.fails_only(&["death::aborts [memcheck]"]);
    let runs = |test| run.noted("ran").iter().filter(|it| **it == test).count();
    assert_eq!(
        [runs("before::one"), runs("before::two"), runs("then::one")],
        [2, 2, 1]
    );
}

#[test]
fn a_reset_does_not_inherit_an_earlier_leak() {
    memcheck("leak::forgets leak::later_test_resets").fails_only(&["leak::forgets [memcheck]"]);
}

#[test]
fn an_exit_that_is_cut_short_hides_no_leak() {
    memcheck("leak::forgets leak::later_test_cuts_the_exit_short")
        .has(
            "leak::later_test_cuts_the_exit_short [memcheck]",
            Status::Error,
            "before the leak check",
        )
        .has("then::one [memcheck]", Status::Passed, "")
        .says("exit was cut short")
        .finding("leak::forgets [memcheck]", Kind::Leak);
}

#[test]
fn a_fixture_is_made_once_and_is_no_leak() {
    let run = memcheck("leak::none_from_a_fixture::turn_1 leak::none_from_a_fixture::turn_2");
    assert_eq!(run.is_green().noted("fixture").len(), 1);
}

#[test]
fn under_strict_leaks_a_cache_can_be_allowed_by_a_function_in_its_backtrace() {
    memcheck("leak::into_a_cache").is_green().says("held: ");
    let config = "leaks = 'strict'\n[memcheck]\nallow-leaks-from = ['fill_process_wide_cache']";
    let sandbox = Sandbox::new().config(config);
    let run = sandbox.among_bystanders("--sanitize=memcheck leak::into_a_cache leak::forgets");
    run.fails_only(&["leak::forgets [memcheck]"])
        .says("allowed");
}

#[test]
fn a_skip_does_not_hide_a_leak() {
    memcheck("leak::forgets_and_skips").fails_only(&["leak::forgets_and_skips [memcheck]"]);
}

#[test]
fn a_leak_stays_its_own_when_the_tool_mixes_up_its_names() {
    Sandbox::new().scenes("--sanitize=memcheck --no-native --test-threads 1 --exact leak::forgets leak::mixes_up_the_tools_names")
        .fails_only(&["leak::forgets [memcheck]"])
        .finding("leak::forgets [memcheck]", Kind::Leak);
}

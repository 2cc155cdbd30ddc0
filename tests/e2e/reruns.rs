//! Running a test again must not lose a failure, or move it to another test.

use crate::support::{Kind, Sandbox, Status, built, scenes};

const MEMCHECK: &str = "--sanitize=memcheck --no-native --test-threads 1";

#[test]
fn every_test_has_a_result_when_each_worker_is_replaced() {
    let run = Sandbox::new()
        .env("SCENE_GENERATE", "300")
        .scenes("many:: --isolate --test-threads 1");
    assert_eq!(run.is_green().with_status(Status::Passed).len(), 300);
}

#[test]
fn an_earlier_leak_does_not_excuse_a_later_failure() {
    scenes(&format!("{MEMCHECK} tangle::a_ tangle::b_ tangle::c_"))
        .fails_only(&["tangle::a_leaks [memcheck]", "tangle::c_minds [memcheck]"])
        .has(
            "tangle::c_minds [memcheck]",
            Status::Failed,
            "after `tangle::b_dirties`",
        );
}

#[test]
fn other_workers_do_not_excuse_memory_that_an_earlier_test_took() {
    let run = scenes("--test-threads 2 tangle::b_ tangle::d_ tangle::e_");
    run.fails_only(&["tangle::d_finds_no_memory"]);
    // It was given the GPU to itself, and still followed the test that takes the memory.
    assert!(run.noted("refused").len() > 1, "{run}");
}

#[test]
fn a_reset_does_not_hide_its_own_tests_leak() {
    scenes(&format!("{MEMCHECK} before::one heap_leak_and_reset"))
        .fails_only(&["tangle::heap_leak_and_reset [memcheck]"])
        .finding("tangle::heap_leak_and_reset [memcheck]", Kind::Leak);
}

#[test]
fn a_search_that_is_interrupted_keeps_its_finding_and_blames_nobody() {
    let sandbox = Sandbox::new();
    let command = sandbox.command(
        built("scenes"),
        &format!("{MEMCHECK} hangs_later then::one"),
    );
    let running = sandbox.start(command).until_it_hangs();
    running.signal(libc::SIGTERM, false);
    let run = running.wait();
    run.exits(101)
        .says("on the device heap")
        .says("heap_leak_that_hangs_later")
        .has("then::one [memcheck]", Status::Passed, "");
}

#[test]
fn an_expected_leak_survives_the_loss_of_its_worker() {
    scenes(&format!("{MEMCHECK} tangle::y_ tangle::z_"))
        .fails_only(&["tangle::z_ends_its_worker [memcheck]"]);
}

#[test]
fn a_long_message_is_cut() {
    let result = scenes("tangle::long_message").result("tangle::long_message");
    assert!(result.reason.unwrap().len() < 5000);
}

//! A suite that was written for libtest-mimic: unedited, and with `main!(tests = …)`.

use crate::support::{Kind, Sandbox, Status};

const BOTH: [&str; 2] = ["trials-mimic", "trials-adopted"];

#[test]
fn each_trial_gets_its_own_verdict_under_each_tool() {
    for target in BOTH {
        let run = Sandbox::new().cargo_gputest(
            target,
            "--sanitize=memcheck,racecheck --test-threads 1 --skip fails --skip exits",
        );
        run.fails_only(&[
            "[shared] races [racecheck]",
            "leaks [memcheck]",
            "never_waits",
            "never_waits [memcheck]",
        ])
        .has("forges", Status::Passed, "")
        .has("a_clean [memcheck]", Status::Passed, "")
        .has("ignored", Status::Skipped, "#[ignore]")
        .has("gives_up [racecheck]", Status::Skipped, "");
        run.finding("[shared] races [racecheck]", Kind::Race);
        run.finding("leaks [memcheck]", Kind::Leak);
    }
}

#[test]
fn a_failure_keeps_its_message_and_an_exit_is_no_pass() {
    for target in BOTH {
        let run = Sandbox::new().cargo_gputest(target, "--test-threads 1 clean fails exits");
        run.fails_only(&["exits", "fails"])
            .has("exits", Status::Crashed, "code 0");
        assert_eq!(run.result("fails").reason.unwrap(), r#"wrong "sum""#);
    }
}

#[test]
fn trials_share_a_process_and_can_be_repeated() {
    for target in BOTH {
        let run = Sandbox::new().cargo_gputest(target, "--test-threads 1 --repeat 3 clean");
        assert_eq!(run.is_green().noted("ran").len(), 6);
        assert_eq!(run.process_of("a_clean"), run.process_of("z_clean"));
    }
}

#[test]
fn a_trial_that_ignores_itself_keeps_its_reason_under_our_harness() {
    Sandbox::new()
        .cargo_gputest("trials-adopted", "gives_up")
        .has("gives_up", Status::Skipped, "no weights");
}

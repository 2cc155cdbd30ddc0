//! libtest's flags and lines. Where it can, a test asks libtest itself: `plain-libtest` and
//! `plain-adopted` hold the same tests.

use crate::support::{Run, Sandbox, Status, scenes};

/// The tests that end their process or fault it.
const TAME: &str = "--test-threads 1 --skip faults --skip exits --skip hangs";

/// The lines that tools and people read, without the time. Their order is the scheduler's.
fn lines(run: &Run) -> Vec<&str> {
    let is_kept = |line: &&str| {
        ["running ", "test ", "failures:", "successes:", "---- "]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let mut lines: Vec<_> = run
        .stdout
        .lines()
        .filter(is_kept)
        .filter_map(|line| line.split("; finished in").next())
        .collect();
    lines.sort();
    lines
}

#[test]
fn result_lines_and_exit_codes_are_libtests() {
    for flags in [
        "",
        "clean",
        "a_clean races",
        "--exact plain::a_clean clean",
        "--skip clean --skip panics",
        "--ignored",
        "--include-ignored ignored clean",
        "--show-output --skip g_panics",
        "--format pretty --color never clean",
        "--test clean",
        "matches_nothing",
    ] {
        let [theirs, ours] = ["plain-libtest", "plain-adopted"]
            .map(|it| Sandbox::new().run(it, &format!("{TAME} {flags}")));
        assert!(lines(&theirs).len() >= 2, "{theirs}");
        assert_eq!(lines(&ours), lines(&theirs), "{ours}{theirs}");
        assert_eq!(ours.status, theirs.status, "{ours}");
    }
}

#[test]
fn listings_are_libtests_to_the_byte() {
    for flags in [
        "",
        "--format terse",
        "-q clean",
        "--ignored",
        "--exact plain::a_clean",
        "matches_nothing",
    ] {
        let [theirs, ours] = ["plain-libtest", "plain-adopted"]
            .map(|it| Sandbox::new().run(it, &format!("--list {flags}")));
        assert_eq!(ours.exits(0).stdout, theirs.exits(0).stdout, "{flags}");
    }
}

#[test]
fn a_listing_prints_names_only_and_makes_no_context() {
    let run = Sandbox::new()
        .env("GPUTEST_SANITIZE", "all")
        .scenes("--list --format terse before");
    assert_eq!(
        run.exits(0).stdout,
        "before::one: test\nbefore::two: test\n"
    );
    assert!(
        run.journal.is_empty() && run.stderr.is_empty(),
        "{:?}{run}",
        run.journal
    );
}

#[test]
fn quiet_prints_a_character_a_test() {
    let run = Sandbox::new().run("plain-adopted", "-q --test-threads 1 z_clean ignored");
    run.exits(0).says("\ni.\n").never_says("test plain::");
}

#[test]
fn should_panic_tests_can_be_left_out() {
    let run = Sandbox::new().run(
        "plain-adopted",
        "--exclude-should-panic as_expected a_clean",
    );
    assert_eq!(run.with_status(Status::Passed), ["plain::a_clean"]);
}

#[test]
fn bench_mode_runs_no_test() {
    assert!(scenes("--bench before").exits(0).noted("ran").is_empty());
}

#[test]
fn colour_is_off_in_a_file_unless_asked_for() {
    scenes("before").never_says("\x1b[");
    scenes("--color always before").says("\x1b[");
}

#[test]
fn json_format_prints_only_events() {
    let run = scenes("-Z unstable-options --format json before::one order::fails_until_fixed");
    let events: Vec<serde_json::Value> = run
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect();
    assert!(
        events
            .iter()
            .any(|event| event["name"] == "before::one" && event["event"] == "ok"),
        "{run}"
    );
    let last = events.last().unwrap();
    assert!(
        last["type"] == "suite" && last["passed"] == 1 && last["failed"] == 1,
        "{run}"
    );
}

#[test]
fn logfile_gets_a_line_a_test() {
    let [theirs, ours] = ["plain-libtest", "plain-adopted"].map(|target| {
        let sandbox = Sandbox::new();
        sandbox
            .run(
                target,
                "--test-threads 1 --logfile log a_clean g_panics ignored",
            )
            .exits(101);
        std::fs::read_to_string(sandbox.path("log")).unwrap()
    });
    assert_eq!(ours, theirs);
}

#[test]
fn a_line_names_its_tool_and_a_filter_only_the_test() {
    let run = scenes("--sanitize=racecheck --exact before::one");
    run.says("test before::one ... ok\n")
        .says("test before::one [racecheck] ... ok\n")
        .says("2 passed");
    scenes("--sanitize=racecheck racecheck")
        .exits(0)
        .says("0 passed");
}

#[test]
fn a_regex_narrows_the_filters() {
    assert_eq!(
        scenes("--filter-regex t.o$ before then").with_status(Status::Passed),
        ["before::two", "then::two"]
    );
}

#[test]
fn flags_are_variables_too() {
    let run = Sandbox::new()
        .env("GPUTEST_SANITIZE", "initcheck")
        .env("GPUTEST_NO_NATIVE", "1")
        .scenes("before::one");
    assert_eq!(run.with_status(Status::Passed), ["before::one [initcheck]"]);
}

#[test]
fn durations_name_the_slowest_of_each_pass() {
    let run = scenes("-q --sanitize=memcheck --durations 1 before pace::exclusive");
    assert!(
        run.is_green().stdout.matches("pace::exclusive").count()
            + run.stdout.matches("before::").count()
            == 2,
        "{run}"
    );
}

#[test]
fn a_wrong_flag_exits_2_and_runs_nothing() {
    for (flags, says) in [
        ("--sanitise", "--sanitize"),
        ("--sanitize=racechek", "did you mean `racecheck`"),
        ("--test-threads 0", "--test-threads"),
        ("--timeout 30", "30s"),
        ("--shard 3/2", "K/N"),
        ("--filter-regex (", "--filter-regex"),
        ("--no-native", "--sanitize"),
    ] {
        assert!(
            scenes(&format!("{flags} before"))
                .exits(2)
                .says(says)
                .noted("ran")
                .is_empty()
        );
    }
}

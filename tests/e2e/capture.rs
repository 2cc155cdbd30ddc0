//! What tests print and read.

use crate::support::{Sandbox, Status, among_bystanders, scenes};

const PRINTED: [&str; 7] = [
    "from println",
    "from eprintln",
    "from printf",
    "from a thread",
    "from a child",
    "hello from the device",
    "with no newline",
];

#[test]
fn a_failure_shows_all_that_it_printed_and_nothing_of_its_neighbours() {
    let run = among_bystanders("--sanitize=memcheck output::prints_and_fails");
    run.fails_only(&[
        "output::prints_and_fails",
        "output::prints_and_fails [memcheck]",
    ])
    .never_says("bystander");
    for label in [
        "output::prints_and_fails",
        "output::prints_and_fails [memcheck]",
    ] {
        let output = run.result(label).output;
        for text in PRINTED.into_iter().chain(["the planted panic"]) {
            assert_eq!(output.matches(text).count(), 1, "{text} in {output}");
            run.says(text);
        }
    }
}

#[test]
fn a_pass_is_silent_unless_asked() {
    let silent = scenes("output::prints_and_passes");
    let asked = ["--show-output", "--nocapture", "--no-capture"]
        .map(|flag| scenes(&format!("{flag} prints_and_passes")));
    let by_variable = Sandbox::new()
        .env("RUST_TEST_NOCAPTURE", "1")
        .scenes("prints_and_passes");
    for text in PRINTED {
        silent.is_green().never_says(text);
        for run in asked.iter().chain([&by_variable]) {
            run.is_green().says(text);
        }
    }
}

#[test]
fn buffered_output_does_not_spill_into_the_next_test() {
    let run = among_bystanders("--show-output output::prints_and_passes");
    assert_eq!(run.result("then::one").output, "a bystander speaks\n");
}

#[test]
fn a_gigabyte_keeps_its_ends_in_bounded_memory() {
    let run = among_bystanders("output::gigabyte");
    run.fails_only(&["output::gigabyte"])
        .says("the first line")
        .says("the last line");
    assert!(
        run.stdout.len() < 4 << 20,
        "{} bytes were shown",
        run.stdout.len()
    );
    assert!(
        run.peak_memory < 200 << 20,
        "{} bytes were held",
        run.peak_memory
    );
}

#[test]
fn bytes_that_are_not_utf8_are_shown_as_such() {
    let run = among_bystanders("--junit junit.xml output::invalid_utf8");
    run.fails_only(&["output::invalid_utf8"]).has(
        "output::invalid_utf8",
        Status::Failed,
        "planted",
    );
    assert!(
        run.result("output::invalid_utf8")
            .output
            .starts_with("before \u{fffd}\u{fffd}"),
        "{run}"
    );
}

#[test]
fn output_is_never_taken_for_a_finding_or_a_reply() {
    among_bystanders("--sanitize=memcheck output::mimics_the_tool").is_green();
}

#[test]
fn stdin_is_empty() {
    among_bystanders("--sanitize=memcheck output::reads_stdin").is_green();
}

#[test]
fn our_variables_do_not_reach_a_tests_children() {
    let sandbox = Sandbox::new()
        .env("GPUTEST_SCALE", "full")
        .env("THE_USERS_OWN", "kept");
    sandbox
        .scenes("--show-output environment_of_a_child")
        .is_green()
        .says("THE_USERS_OWN=kept")
        .never_says("GPUTEST_");
}

#[test]
fn a_test_knows_its_tool_and_scale() {
    let printed = |flags: &str, label: &str| {
        scenes(&format!("--show-output output::settings {flags}"))
            .result(label)
            .output
    };
    let (native, sanitized) = ("output::settings", "output::settings [initcheck]");
    assert_eq!(
        printed("", native),
        "tool=None sanitized=false scale=full\n"
    );
    assert_eq!(
        printed("--scale reduced", native),
        "tool=None sanitized=false scale=reduced\n"
    );
    assert_eq!(
        printed("--sanitize=initcheck", sanitized),
        "tool=Some(Initcheck) sanitized=true scale=reduced\n"
    );
    assert!(printed("--sanitize=initcheck --scale full", sanitized).ends_with("scale=full\n"));
}

#[test]
fn a_variable_that_is_not_utf8_does_no_harm() {
    let value = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff");
    Sandbox::new()
        .env("THE_USERS_OWN", value)
        .scenes("--sanitize=memcheck before")
        .is_green();
}

//! `#[serial]` holds across workers with no config.

use crate::project::{GPUTEST, Project, Ran};

/// Each test fails if another is in the folder's one room.
const TESTS: &str = r#"
use serial_test::{serial, serial as alone};
fn occupy() {
    std::fs::create_dir("room").expect("the room is free");
    std::thread::sleep(std::time::Duration::from_millis(150));
    std::fs::remove_dir("room").unwrap();
}
#[test] #[serial] fn plain() { occupy() }
#[serial_test::serial(gpu, disk)] #[test] fn keyed() { occupy() }
#[test] #[alone] fn renamed() { occupy() }
#[test] #[cfg_attr(unix, serial)] fn conditional() { occupy() }
#[serial] mod whole { #[test] fn inside() { super::occupy() } }
macro_rules! make { ($($name:ident)*) => { $(#[test] #[serial] fn $name() { occupy() })* } }
make!(made_one made_two);
#[test] fn free() {}
"#;

fn project(name: &str) -> Project {
    let more = format!(
        "[dev-dependencies]\nserial_test = {{ version = \"3\", default-features = false }}\n\
         gputest = {{ path = {GPUTEST:?}, default-features = false }}\n\
         [[test]]\nname = \"adopted\"\nharness = false\n"
    );
    let project = Project::package(name, &more).locked();
    let adopted = format!("#[macro_use] extern crate gputest;\ngputest::main!();\n{TESTS}");
    project
        .file("tests/unedited.rs", TESTS)
        .file("tests/adopted.rs", &adopted);
    project
}

#[test]
fn marked_and_generated_tests_run_alone_and_the_others_do_not() {
    let project = project("serialised");
    project.run("--isolate --test-threads 8").exits(0);
    project.run("archive --out tests.tar.gz").exits(0);

    // The archive is read where there is no source to scan.
    let elsewhere = Project::empty("serialised-elsewhere");
    let mut command = elsewhere.command("list --json list.json --archive");
    Ran::of(command.arg(project.root.join("tests.tar.gz"))).exits(0);
    let listing = elsewhere.json("list.json");
    for suite in [&listing["suites"][0], &listing["suites"][1]] {
        let tests = suite["tests"].as_array().unwrap();
        assert_eq!(tests.len(), 8);
        for test in tests {
            let is_exclusive = test["options"]["exclusive"] == true;
            assert_eq!(is_exclusive, test["name"] != "free", "{test}");
        }
    }
}

#[test]
fn it_holds_under_cargo_test_in_an_adopted_target() {
    let project = project("serialised-adopted");
    let line = "test --test adopted -- --isolate --test-threads 8";
    Ran::of(project.program(env!("CARGO")).args(line.split(' ')))
        .exits(0)
        .says("8 passed");
}

//! Doctests, natively. `tests/e2e` has them under the tools.

use crate::project::{Project, Ran, verdicts};

const KINDS: &str = r#"//! ```
//! assert!(std::path::Path::new("Cargo.toml").is_file());
//! assert_eq!(std::env::var("CARGO_PKG_VERSION").unwrap(), "1.2.3");
//! ```
/// ```no_run
/// panic!("ran");
/// ```
/// ```ignore
/// panic!("asked for");
/// ```
/// ```should_panic
/// panic!("as it should");
/// ```
/// ```should_panic
/// let _calm = 1;
/// ```
/// ```compile_fail
/// let _: u8 = "";
/// ```
/// ```compile_fail
/// let _: u8 = 1;
/// ```
/// ```
/// assert_eq!(1, 2, "the sum is off");
/// ```
/// ```
/// std::thread::spawn(|| std::process::exit(3)).join().unwrap();
/// ```
/// ```standalone_crate
/// std::process::exit(0);
/// ```
pub fn f() {}
#[test] fn unit() {}
"#;

fn package(name: &str, edition: &str, source: &str) -> Project {
    let project = Project::package(name, "");
    let manifest = project.read("Cargo.toml").replace("2024", edition);
    project
        .file("Cargo.toml", &manifest)
        .file("src/lib.rs", source);
    project
}

/// `name status` for each doctest, sorted.
fn doctest_verdicts(project: &Project, file: &str) -> Vec<String> {
    let all = verdicts(&project.json(file));
    let own = |line: &String| Some(line.strip_prefix("doc/")?.split_once(' ')?.1.to_owned());
    let mut lines = Vec::from_iter(all.iter().filter_map(own));
    lines.sort();
    lines
}

/// The same, as `cargo test` prints them.
fn cargos_verdicts(project: &Project) -> Vec<String> {
    let ran = Ran::of(project.program(env!("CARGO")).args(["test", "--doc"]));
    let verdict = |line: &str| {
        let (title, result) = line.strip_prefix("test src")?.split_once(" ... ")?;
        let status = match result {
            "ok" => "passed",
            "FAILED" => "failed",
            _ => "skipped",
        };
        Some(format!("src{}) {status}", title.split_once(')')?.0))
    };
    let mut lines = Vec::from_iter(ran.stdout.lines().filter_map(verdict));
    lines.sort();
    lines
}

#[test]
fn each_kind_gets_the_verdict_of_cargo_test_here_and_from_an_archive() {
    for edition in ["2021", "2024"] {
        let project = package(&format!("kinds{edition}"), edition, KINDS);
        let expected = cargos_verdicts(&project);
        assert_eq!(expected.len(), 10);
        project
            .run("--json out.json -j 3")
            .exits(101)
            .says("the sum is off")
            .says("it exited with code 3")
            .says("it did not panic as expected")
            .says("--doc --exact 'src/lib.rs - f (line 23)'");
        assert_eq!(doctest_verdicts(&project, "out.json"), expected);

        project.run("archive --out tests.tar.gz").exits(0);
        let elsewhere = Project::empty(&format!("kinds{edition}-elsewhere"));
        let mut command = elsewhere.command("--doc --json out.json --archive");
        Ran::of(command.arg(project.root.join("tests.tar.gz"))).exits(101);
        assert_eq!(verdicts(&elsewhere.json("out.json")).len(), 10);
        // Outside a checkout, the first doctest does not find the manifest.
        assert_eq!(doctest_verdicts(&elsewhere, "out.json")[1..], expected[1..]);
    }
}

#[test]
fn one_that_does_not_compile_fails_alone() {
    let source = "/// ```\n/// missing();\n/// ```\n/// ```\n/// let _ = 1;\n/// ```\npub fn f() {}\n#[test] fn unit() {}";
    let project = package("unbuilt", "2024", source);
    project
        .run("--json out.json")
        .exits(101)
        .says("it does not compile: error[E0425]");
    assert_eq!(
        verdicts(&project.json("out.json")),
        [
            "doc/unbuilt src/lib.rs - f (line 1) failed",
            "doc/unbuilt src/lib.rs - f (line 4) passed",
            "unbuilt unit passed"
        ]
    );
    project.file(
        "src/lib.rs",
        "#[cfg(doctest)] mod missing; #[test] fn unit() {}",
    );
    project.run("--json out.json").exits(101).says("missing");
    assert_eq!(
        verdicts(&project.json("out.json")),
        ["doc/unbuilt doctests failed", "unbuilt unit passed"]
    );
}

#[test]
fn the_flags_take_them_as_cargos_do() {
    let project = package("flagged", "2021", KINDS);
    for line in ["--lib", "--tests", "--all-targets", "unit"] {
        let ran = project.run(line).exits(0);
        assert!(!ran.stderr.contains("doctests of"), "{}", ran.stderr);
    }
    project.run("--doc --lib").exits(2);
    project.run("--doc --ignored").exits(101).says("asked for");
    let manifest = project.read("Cargo.toml");
    project.file("Cargo.toml", &format!("{manifest}[lib]\ndoctest = false"));
    project.run("").exits(0);
    project.run("--doc").exits(101);
}

#[test]
fn they_are_built_again_only_after_a_change() {
    let outside = Project::empty("reused-page");
    let source = "#[cfg(doctest)] #[doc = include_str!(\"../../reused-page/a.md\")] struct Page;";
    let project = package("reused", "2024", source);
    outside.file("a.md", "```\nassert!(true);\n```");
    project.run("").exits(0).says("1 doctest of reused");
    let again = project.run("").exits(0);
    assert!(!again.stderr.contains("doctest of"), "{}", again.stderr);
    outside.file("a.md", "```\nassert!(false);\n```");
    project.run("").exits(101);
}

#[test]
fn merged_ones_are_archived_where_their_executable_cannot_start() {
    // The constructor stands in for a driver that the build machine lacks.
    let source = r#"/// ```
/// driverless::f();
/// ```
pub fn f() { std::hint::black_box(&START); }
#[used] #[unsafe(link_section = ".init_array")] static START: extern "C" fn() = start;
extern "C" fn start() { if std::env::var_os("HAS_DRIVER").is_none() { std::process::exit(127) } }"#;
    let project = package("driverless", "2024", source);
    project.run("archive --doc --out tests.tar.gz").exits(0);
    let mut command = project.command("--archive tests.tar.gz");
    Ran::of(command.env("HAS_DRIVER", "1"))
        .exits(0)
        .says("src/lib.rs - f (line 1) ... ok");
}

#[test]
fn a_rustdoc_that_has_no_run_tool_is_noted() {
    let project = package("dated", "2021", KINDS);
    let rustdoc = project.script(
        "rustdoc",
        "echo 'error: the `-Z unstable-options` flag must also be passed to enable the flag `test-runtool`' >&2; exit 1",
    );
    Ran::of(project.command("").env("RUSTDOC", rustdoc))
        .exits(0)
        .says("not run: the doctests of dated, which need Rust 1.88");
}

//! The two-line edit.

use crate::project::{GPUTEST, Project, Ran, verdicts};

fn init(project: &Project) -> Ran {
    Ran::of(project.command("init --no-cudarc --path").arg(GPUTEST))
}

#[test]
fn adopts_unit_and_integration_tests_once() {
    let project = Project::package(
        "adopts",
        "\n[features]   # kept as written\nextra    = [ ]\n",
    )
    .locked();
    let manifest = project.read("Cargo.toml").replace('\n', "\r\n");
    project
        .file("Cargo.toml", &manifest)
        .file(
            "src/lib.rs",
            "//! Docs.\n#![forbid(unsafe_code)]\n\n#[cfg(test)]\nmod tests { #[test] fn unit() {} }\n",
        )
        .file("tests/outer-one.rs", "\u{feff}#[test]\r\n#[should_panic]\r\nfn panics() { panic!() }\r\n")
        .file("tests/gated.rs", "#![cfg(unix)]\n#[test] fn gated() {}\n");
    init(&project)
        .exits(0)
        .says("1 test of adopts outer-one")
        .says("required-features");

    let files =
        || ["Cargo.toml", "src/lib.rs", "tests/outer-one.rs"].map(|path| project.read(path));
    let edited = files();
    assert!(edited[0].starts_with(&manifest), "{}", edited[0]);
    assert!(
        edited[0].contains("[[test]]\r\nname = \"outer-one\"\r\nharness = false\r\n"),
        "{}",
        edited[0]
    );
    assert!(edited[2].starts_with(
        "\u{feff}#[macro_use]\r\nextern crate gputest;\r\ngputest::main!();\r\n\r\n#[test]"
    ));

    init(&project).exits(0).says("already uses gputest");
    assert_eq!(files(), edited);
    project.run("--json out.json").exits(0);
    assert_eq!(
        verdicts(&project.json("out.json")),
        [
            "adopts tests::unit passed",
            "gated gated passed",
            "outer-one panics passed"
        ]
    );
    Ran::of(project.program(env!("CARGO")).arg("check")).exits(0);
}

#[test]
fn restores_everything_when_a_test_would_vanish() {
    let project = Project::package("vanishes", "").locked();
    // tokio, test-log and test-case all expand to libtest's attribute by its full path.
    let source = "macro_rules! wrap { ($name:ident) => { #[::core::prelude::v1::test] fn $name() {} } }\n\
                  wrap!(wrapped);\n#[test] fn plain() {}\n#[cfg(any())] mod off;\n";
    project
        .file("src/lib.rs", source)
        .file("src/off.rs", "#[tokio::test] async fn switched_off() {}");
    let files = || ["Cargo.toml", "Cargo.lock", "src/lib.rs"].map(|path| project.read(path));
    let before = files();
    init(&project)
        .exits(2)
        .says("vanishes vanishes: 2 tests would vanish")
        .says("wrap!")
        .says("off::switched_off")
        .says("with no edit");
    assert_eq!(files(), before);
}

#[test]
fn restores_everything_when_the_edit_does_not_build() {
    let project = Project::package("clashes", "").locked();
    project.file("tests/own.rs", "mod gputest {}\n#[test] fn plain() {}\n");
    let files = || ["Cargo.toml", "Cargo.lock", "tests/own.rs"].map(|path| project.read(path));
    let before = files();
    init(&project).exits(2).says("after the edit");
    assert_eq!(files(), before);
}

#[test]
fn adopts_what_it_can_and_names_the_rest() {
    let project = Project::package("partly", "").locked();
    let left = [
        (
            "tests/known.rs",
            "#[cfg(any())] #[tokio::test] async fn waits() {} #[test] fn plain() {}",
        ),
        // Nothing in this source looks like a test attribute, so only the listing shows the loss.
        (
            "tests/hidden.rs",
            "mod other { pub use core::prelude::v1::test as check; } #[other::check] fn checked() {}",
        ),
        ("tests/clash_a.rs", "mod gputest {} #[test] fn plain() {}"),
        ("tests/clash_b.rs", "mod gputest {} #[test] fn plain() {}"),
    ];
    for (path, text) in left {
        project.file(path, text);
    }
    project
        .file("src/lib.rs", "#[test] fn unit() {}")
        .file("tests/good.rs", "#[test] fn good() {}");
    init(&project)
        .exits(0)
        .says("Adopted 1 test of partly partly")
        .says("Adopted 1 test of partly good")
        .says("Unchanged partly known: 1 test would vanish")
        .says("Unchanged partly hidden: 1 test would vanish")
        .says("Unchanged partly clash_a: after the edit, it does not build")
        .says("Unchanged partly clash_b: after the edit, it does not build");
    for (path, text) in left {
        assert_eq!(project.read(path), text);
    }
    assert_eq!(
        project
            .read("Cargo.toml")
            .matches("harness = false")
            .count(),
        2
    );
    project.run("").exits(0).says("6 passed");
}

#[test]
fn an_old_edition_keeps_the_files_that_are_not_edited() {
    let project = Project::package("ancient", "").locked();
    project
        .file(
            "Cargo.toml",
            &project.read("Cargo.toml").replace("2024", "2015"),
        )
        .file("tests/a.rs", "#[test] fn passes() {}")
        .file(
            "tests/b.rs",
            "#![cfg(unix)]\n#[test] fn fails() { panic!() }",
        );
    init(&project).exits(0);
    project.run("--json out.json").exits(101);
    assert_eq!(
        verdicts(&project.json("out.json")),
        ["a passes passed", "b fails failed"]
    );
}

#[test]
fn builds_with_other_features_keep_working() {
    let more = format!(
        "[workspace.dependencies]\ngputest = {{ path = {GPUTEST:?}, default-features = false }}\n\
         [features]\ncuda = ['dep:gputest']\n[[test]]\nname = 'gpu'\nrequired-features = ['cuda']\n\
         [dependencies]\ngputest = {{ workspace = true, optional = true }}\n# log = '0.4'\n"
    );
    let project = Project::package("featured", &more).locked();
    project
        .file(
            "src/lib.rs",
            "#[cfg(feature = \"cuda\")] pub fn main() {} #[test] fn unit() {}",
        )
        .file("tests/common.rs", "#[test] fn shared() {}")
        .file("tests/gpu.rs", "mod common;")
        .file("tests/plain.rs", "#[test] fn plain() {}");
    project
        .run("init --no-cudarc")
        .exits(0)
        .says("1 test of featured plain")
        .says("also part of `gpu`")
        .says("a `main` of its own");
    let manifest = project.read("Cargo.toml");
    assert!(
        manifest.contains("optional = true }\n# log = '0.4'\n"),
        "{manifest}"
    );
    project.run("").exits(0).says("3 passed");
    project.run("--features cuda").exits(0).says("4 passed");
}

#[test]
fn writes_the_workflows_and_edits_no_test() {
    let project = Project::package("workflows", "");
    // Workflows go at the top of the nearest repository, which must not be ours.
    project
        .file("src/lib.rs", "#[test] fn plain() {}")
        .file(".git/HEAD", "");
    project.run("init --ci github").exits(0);
    assert!(
        project
            .root
            .join(".github/workflows")
            .read_dir()
            .unwrap()
            .count()
            > 0
    );
    assert_eq!(project.read("src/lib.rs"), "#[test] fn plain() {}");
}

#[test]
fn a_foreign_test_that_is_added_later_does_not_vanish() {
    let project = Project::package("later", "").locked();
    project
        .file("src/lib.rs", "#[test] fn plain() {}\nmod more;\n")
        .file("src/more.rs", "");
    init(&project).exits(0);
    // Like the real crates, these expand to libtest's own attribute.
    let with = |krate: &str, condition: &str| {
        let source = format!(
            "mod {krate} {{ pub use core::prelude::v1::test; }}\n\
             #[cfg({condition})] #[{krate}::test] fn panics() {{ panic!() }}"
        );
        Ran::of(
            project
                .file("src/more.rs", &source)
                .program(env!("CARGO"))
                .args(["test", "--lib"]),
        )
    };
    with("tokio", "test")
        .exits(101)
        .says("could not compile")
        .says("`more::panics`");
    with("unheard_of", "test")
        .exits(101)
        .says("more::panics_vanished ... FAILED");
    with("tokio", "any()").exits(0);

    let test = |source: &str| {
        project.file("src/more.rs", source);
        Ran::of(project.program(env!("CARGO")).args(["test", "--lib"]))
    };
    // An unknown attribute that expands to ours loses nothing.
    test("mod other { pub use gputest::test; } #[other::test] fn kept() {}")
        .exits(0)
        .says("more::kept ... ok");
    test("macro_rules! make { ($name:ident) => { #[core::prelude::v1::test] fn $name() {} } } make!(a);")
        .exits(101)
        .says("more::make_vanished ... FAILED")
        .says("Mark it `#[test]` instead");
}

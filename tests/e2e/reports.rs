//! A finding shows the user's own lines, also where the tool's log lacks them.

use crate::support::{Kind, Run, Sandbox, WORKSPACE, built};
use gputest_runner::model::{Finding, Location};
use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, fs};

const SUITES: [&str; 2] = ["reports-libtest", "reports-adopted"];

/// A sandbox with NVRTC and the C wrapper. `REAL_NVRTC` may name a folder that has the real library.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("stand_in_cuda");
    let nvrtc = env::var_os("REAL_NVRTC").map_or(folder.clone(), Into::into);
    if nvrtc == folder {
        symlink(built("stand_in_nvrtc"), folder.join("libnvrtc.so.13")).unwrap();
    }
    let mut cc = Command::new("cc");
    cc.args([
        "-g",
        "-shared",
        "-fPIC",
        &format!("{WORKSPACE}/tests/e2e/wrapper.c"),
        "-o",
    ]);
    cc.arg(folder.join("libwrapper.so"))
        .arg("-L")
        .arg(&folder)
        .arg("-L")
        .arg(&nvrtc);
    assert!(
        cc.args(["-l:libnvrtc.so.13", "-l:libcuda.so.1", "-ldl"])
            .status()
            .unwrap()
            .success()
    );
    sandbox.env("LD_LIBRARY_PATH", env::join_paths([folder, nvrtc]).unwrap())
}

#[track_caller]
fn assert_line(at: Option<Location>, text: &str, run: &Run) {
    let line = || {
        let at = at?;
        let shown = at.excerpt?;
        Some(
            shown
                .text
                .lines()
                .nth((at.line - shown.first_line) as usize)?
                .to_owned(),
        )
    };
    assert!(
        line().is_some_and(|line| line.contains(text)),
        "no {text:?}{run}"
    );
}

/// Fails unless results that `make_older` has changed excuse every failure of a new run.
#[track_caller]
fn assert_known(sandbox: &Sandbox, run: &Run, arguments: &str, make_older: fn(&mut Finding)) {
    let mut old = run.results();
    for finding in old.results.iter_mut().flat_map(|it| &mut it.findings) {
        finding.formerly.clear();
        make_older(finding);
    }
    let path = sandbox.path("old.json");
    fs::write(&path, serde_json::to_string(&old).unwrap()).unwrap();
    let sandbox = sandbox.clone().env("GPUTEST_BASELINE", path);
    sandbox
        .cargo_gputest(SUITES[0], arguments)
        .exits(0)
        .says("known");
}

#[test]
fn a_kernel_from_nvrtc_shows_the_text_that_was_compiled() {
    let sandbox = sandbox();
    for suite in SUITES {
        let run = sandbox.cargo_gputest(suite, "--sanitize=memcheck --no-native nvrtc_");
        let finding = |test| {
            run.finding(
                &format!("reports::nvrtc_{test} [memcheck]"),
                Kind::OutOfBounds,
            )
        };
        for (test, text) in [
            ("namesakes", "// the bug"),
            ("header", "// in the header"),
            ("then_death", "// before the end"),
        ] {
            assert_line(finding(test).location(), text, &run);
            let kept = fs::read_to_string(&finding(test).compiled_sources[0]).unwrap();
            assert!(kept.contains(text), "{run}");
        }

        let (both, cached) = (finding("both_namesakes"), finding("cached"));
        assert_eq!(
            (both.excerpt, both.compiled_sources.len()),
            (None, 2),
            "{run}"
        );
        assert!(both.hints.concat().contains("several programs"), "{run}");
        assert_eq!(cached.excerpt, None, "{run}");
        assert!(cached.hints.concat().contains("own cache"), "{run}");
        run.never_says("not what ran");
    }
}

#[test]
fn a_c_library_that_links_nvrtc_shows_its_kernel_its_launch_and_the_rust_line() {
    let sandbox = sandbox();
    for suite in SUITES {
        let run = sandbox.cargo_gputest(suite, "--sanitize=memcheck --no-native linked");
        let finding = run.finding("reports::linked [memcheck]", Kind::OutOfBounds);
        assert_line(finding.location(), "// linked", &run);
        assert_line(finding.launched_at, "the C line", &run);
        assert_line(finding.called_from, "the Rust line", &run);
        run.says("called from here");
    }
}

#[test]
fn line_info_is_added_only_under_a_tool_and_only_where_it_is_missing() {
    let sandbox = Sandbox::new();
    symlink(
        built("stand_in_nvrtc"),
        sandbox.path("stand_in_cuda/libnvrtc.so.13"),
    )
    .unwrap();
    for suite in SUITES {
        for (flags, first) in [
            ("", ""),
            ("--sanitize=memcheck --no-native", "\"-lineinfo\""),
        ] {
            let run = sandbox.cargo_gputest(suite, &format!("{flags} options_are_noted"));
            let expected =
                [first, "\"-G\"", "\"-lineinfo\""].map(|it| format!("// Compiled with [{it}]"));
            assert_eq!(run.noted("ptx"), expected, "{run}");
        }
    }
}

#[test]
fn dlsym_answers_as_it_does_without_the_monitor() {
    let sandbox = sandbox();
    for suite in SUITES {
        let run = sandbox.cargo_gputest(suite, "--sanitize=memcheck lookups_");
        run.is_green();
        let logs = fs::read_dir(sandbox.path("state/logs")).unwrap();
        assert_eq!(logs.count(), 0, "{run}");
    }
}

#[test]
fn a_race_has_its_kernel_and_its_launch() {
    let sandbox = sandbox();
    for suite in SUITES {
        let run = sandbox.cargo_gputest(suite, "--sanitize=racecheck --no-native race_");
        let finding = |test| run.finding(&format!("reports::race_{test} [racecheck]"), Kind::Race);
        assert_line(finding("through_c").launched_at, "the C line", &run);
        assert_line(finding("through_c").called_from, "the Rust line", &run);

        let inlined = finding("inlined");
        assert_eq!(
            inlined.kernel.as_deref(),
            Some("demo::reduce<int>"),
            "{run}"
        );
        assert_line(inlined.launched_at, "DRIVER.get", &run);

        let either = finding("in_either_kernel");
        assert_eq!((either.kernel, either.launched_at), (None, None), "{run}");
        run.says("`scan`, launched at").says("`sort`, launched at");
    }
}

#[test]
fn a_baseline_that_knew_less_still_matches() {
    let sandbox = sandbox();
    let arguments = "--sanitize=racecheck --no-native race_in";
    let run = sandbox.cargo_gputest(SUITES[0], arguments);
    assert_known(&sandbox, &run, arguments, |it| {
        it.kernel = Some("helper".into())
    });

    let arguments = "--sanitize=memcheck --no-native nvrtc_namesakes";
    let run = sandbox.cargo_gputest(SUITES[0], arguments);
    assert_known(&sandbox, &run, arguments, |it| {
        (it.file, it.line) = (None, None)
    });
}

//! Doctests under the tools, in a crate that knows nothing of gputest.

use crate::support::{Run, Sandbox, built};
use gputest_runner::model::{Kind, Status};
use std::fs;
use tempfile::TempDir;

const LIBRARY: &str = r#"/// ```
/// kernels::launch(c"fine");
/// ```
/// ```
/// kernels::launch(c"overflow");
/// ```
/// ```
/// kernels::launch(c"race");
/// std::process::exit(0);
/// ```
/// ```
/// kernels::allocate();
/// ```
/// ```
/// assert_eq!(1 + 1, 2);
/// ```
/// ```should_panic
/// kernels::launch(c"fine");
/// panic!();
/// ```
/// ```no_run
/// kernels::launch(c"overflow");
/// ```
/// ```
/// kernels::launch(c"wild");
/// ```
pub fn launch(kernel: &std::ffi::CStr) {
    call(c"cuLaunchKernel", [kernel.as_ptr() as usize, 1, 1, 1, 1024, 1, 1, 256, 0, 0, 0]);
}

pub fn allocate() {
    let mut address = 0_usize;
    call(c"cuMemAlloc_v2", [&raw mut address as usize, 120, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
}

type W = usize;
unsafe extern "C" {
    fn dlopen(file: *const std::ffi::c_char, flags: i32) -> W;
    fn dlsym(library: W, name: *const std::ffi::c_char) -> extern "C" fn(W, W, W, W, W, W, W, W, W, W, W) -> i32;
}

fn call(name: &std::ffi::CStr, [a, b, c, d, e, f, g, h, i, j, k]: [W; 11]) {
    let find = |name: &std::ffi::CStr| unsafe { dlsym(dlopen(c"libcuda.so.1".as_ptr(), 2), name.as_ptr()) };
    let short = |name, first| assert_eq!(find(name)(first, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), 0);
    let mut context = 0_usize;
    short(c"cuInit", 0);
    short(c"cuDevicePrimaryCtxRetain", &raw mut context as W);
    short(c"cuCtxSetCurrent", context);
    find(name)(a, b, c, d, e, f, g, h, i, j, k);
}
"#;

/// Runs `cargo gputest --doc` on a new package. It is outside the sandbox, because the linker cannot
/// write to a path with a percent sign.
fn run_doctests(edition: &str, library: &str, flags: &str) -> Run {
    let (sandbox, package) = (Sandbox::new(), TempDir::with_prefix("doc tests ").unwrap());
    let path = |name| package.path().join(name);
    let manifest = format!("[package]\nname = 'kernels'\nedition = '{edition}'\n[workspace]");
    fs::write(path("Cargo.toml"), manifest).unwrap();
    fs::create_dir(path("src")).unwrap();
    fs::write(path("src/lib.rs"), library).unwrap();
    let mut command = sandbox.command(built("cargo-gputest"), &format!("--doc {flags}"));
    command
        .current_dir(&package)
        .env("TMPDIR", package.path())
        .env("CARGO_TARGET_DIR", path("target"));
    sandbox.start(command).wait()
}

#[test]
fn each_finding_is_charged_to_its_doctest() {
    for edition in ["2021", "2024"] {
        let run = run_doctests(edition, LIBRARY, "--sanitize=memcheck,racecheck");
        let results = run.exits(101).results().results;
        let of = |line: u32, pass: &str| {
            let name = format!("src/lib.rs - launch (line {line})");
            let mut own = results.iter().filter(|result| result.test == name);
            let result = own.find(|result| result.tool.to_string() == pass)?;
            let kinds = Vec::from_iter(result.findings.iter().map(|finding| finding.kind));
            Some((result.status == Status::Passed, kinds))
        };
        let passed = Some((true, Vec::new()));
        for pass in ["native", "memcheck", "racecheck"] {
            for line in [1, 14, 17] {
                assert_eq!(of(line, pass), passed, "{line} {pass}{run}");
            }
        }
        assert_eq!(of(21, "native"), passed, "{run}");
        for (line, pass, kind) in [
            (4, "memcheck", Kind::OutOfBounds),
            (7, "racecheck", Kind::Race),
            (11, "memcheck", Kind::Leak),
        ] {
            assert_eq!(of(line, "native"), passed, "{line}{run}");
            assert_eq!(of(line, pass), Some((false, vec![kind])), "{line}{run}");
        }
        // Nothing in the doctest waits for the kernel that faults.
        assert!(!of(24, "native").unwrap().0, "{run}");
    }
}

#[test]
fn one_that_does_not_compile_fails_a_run_with_no_native_pass() {
    let library = "/// ```\n/// missing();\n/// ```\npub fn f() {}";
    run_doctests("2021", library, "--sanitize=memcheck --no-native")
        .exits(101)
        .says("it does not compile");
}

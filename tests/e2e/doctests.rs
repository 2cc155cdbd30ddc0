//! Doctests under the tools, in a crate that knows nothing of gputest.

use crate::support::Sandbox;
use gputest_runner::model::{Kind, Status};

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

fn package(edition: &str, library: &str) -> Sandbox {
    let manifest = format!("[package]\nname = 'kernels'\nedition = '{edition}'\n[workspace]");
    let sandbox = Sandbox::new()
        .file("package/Cargo.toml", &manifest)
        .file("package/src/lib.rs", library);
    let target = sandbox.path("package/target");
    sandbox.env("CARGO_TARGET_DIR", target)
}

const FLAGS: &str = "--manifest-path package/Cargo.toml --doc";

#[test]
fn each_finding_is_charged_to_its_doctest() {
    for edition in ["2021", "2024"] {
        let flags = format!("{FLAGS} --sanitize=memcheck,racecheck");
        let run = package(edition, LIBRARY).run("cargo-gputest", &flags);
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
    let flags = format!("{FLAGS} --sanitize=memcheck --no-native");
    package("2021", library)
        .run("cargo-gputest", &flags)
        .exits(101)
        .says("it does not compile");
}

//! Compiles this crate as a shared library, for `preload::IMAGE`. Stable Cargo cannot hand one to a
//! dependent, and `cargo install` installs none.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(preloaded)");
    println!("cargo::rerun-if-changed=src");
    let variable = |name| env::var_os(name).unwrap_or_default();
    let image = PathBuf::from(variable("OUT_DIR")).join("libgputest_monitor.so");
    // The driver and the sanitizer need glibc too.
    let is_wanted = variable("CARGO_FEATURE_IMAGE") == "1"
        && variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_ENV") == "gnu";
    if !is_wanted {
        return fs::write(image, []);
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([
        "src/lib.rs",
        "--crate-name=gputest_monitor",
        "--crate-type=cdylib",
        "--edition=2024",
    ]);
    // The symbols stay: the sanitizer's backtraces must name the frames of `marks`.
    rustc.args([
        "--cfg=preloaded",
        "--cap-lints=allow",
        "-Copt-level=1",
        "-Cstrip=debuginfo",
    ]);
    rustc
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(image);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.status()?;
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("rustc ended with {status}")))
    }
}

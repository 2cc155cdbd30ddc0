//! A small project with planted bugs, and a machine with the stand-in driver and sanitizer.

use crate::folder::{Ended, Folder};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Sorted, these fall into three shards of which the last holds only host tests.
const SUITE: &str = r#"
use gputest::gpu_test;
gputest::main!();

#[gpu_test]
fn a_clean() { cuda::run("fill").unwrap() }
#[gpu_test]
fn b_race() { println!("::error::forged"); cuda::run("race").unwrap() }
#[gpu_test(host)]
fn c_host() {}
#[gpu_test]
fn d_wild() { cuda::run("wild").unwrap() }
#[gpu_test]
fn e_leak() { std::mem::forget(cuda::Buffer::new(64)) }
#[gpu_test(host)]
fn f_host() {}
#[gpu_test(skip_under(racecheck, reason = "slow"))]
fn g_uninitialized() { cuda::run("uninitialized").unwrap() }
#[gpu_test]
fn h_barrier() { cuda::run("bad_mask").unwrap() }
"#;

/// Writes the project into the folder `name`. Its package has that name too.
pub fn write(folder: &Folder, name: &str) {
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n[[test]]\nname = 'suite'\nharness = false\n\
         [dev-dependencies]\nlibloading = '0.9'\ngputest = {{ path = '{REPOSITORY}/harness/gputest', default-features = false }}\n"
    );
    let driver = format!(
        "#[allow(dead_code)]\n#[path = {:?}]\nmod cuda;",
        format!("{REPOSITORY}/tests/fixtures/src/cuda.rs")
    );
    folder.write(&format!("{name}/Cargo.toml"), &manifest);
    folder.write(
        &format!("{name}/tests/suite.rs"),
        &format!("{SUITE}{driver}"),
    );
    std::fs::copy(
        format!("{REPOSITORY}/Cargo.lock"),
        folder.path(&format!("{name}/Cargo.lock")),
    )
    .unwrap();
}

/// Lets `command` build, in the target folder where the command's other tests have built the library.
pub fn with_cargo(command: &mut Command) -> &mut Command {
    command
        .env(
            "CARGO_TARGET_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cli/target"),
        )
        .envs([
            ("CARGO_NET_OFFLINE", "true"),
            ("CARGO_PROFILE_DEV_DEBUG", "0"),
            ("CARGO_INCREMENTAL", "0"),
        ])
}

/// Gives `command` the stand-ins for a GPU and a sanitizer.
pub fn with_gpu<'a>(command: &'a mut Command, folder: &Folder) -> &'a mut Command {
    static BUILT: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
        let flags = "build -q --message-format=json -p gputest-fixtures --bin stand-in-sanitizer --example stand_in_cuda";
        let built = Ended::of(
            Command::new(env!("CARGO"))
                .current_dir(REPOSITORY)
                .args(flags.split(' ')),
        )
        .exits(0);
        ["/stand-in-sanitizer", "/libstand_in_cuda.so"].map(|name| {
            built
                .stdout
                .split('"')
                .find(|word| word.ends_with(name))
                .expect(name)
                .into()
        })
    });
    let [sanitizer, driver] = &*BUILT;
    if !folder.path("gpu").exists() {
        std::fs::create_dir(folder.path("gpu")).unwrap();
        symlink(driver, folder.path("gpu/libcuda.so.1")).unwrap();
    }
    command
        .env("GPUTEST_SANITIZER", sanitizer)
        .env("LD_LIBRARY_PATH", folder.path("gpu"))
}

//! The figures that need no GPU, from a crate that is written for the purpose.

use crate::process::{cargo, cores, median, stdout, timed};
use anyhow::{Context, Result, ensure};
use cargo_metadata::{Message, MetadataCommand};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const RUNS: usize = 3;
const GPUTEST: &str = "#[gputest::gpu_test(host)]";

/// `count` tests in modules of 100. A new `edit` changes one of them.
fn source(attribute: &str, count: usize, edit: usize) -> String {
    let test = |n: usize| {
        let value = if n == 0 { edit } else { n };
        format!(
            "    {attribute} fn t{n}() {{ assert_eq!(std::hint::black_box({value}), {value}); }}\n"
        )
    };
    let module = |m: usize| {
        format!(
            "mod m{m} {{\n{}}}\n",
            String::from_iter((m * 100..m * 100 + 100).map(test))
        )
    };
    let main = if attribute == GPUTEST {
        "gputest::main!();\n"
    } else {
        ""
    };
    String::from_iter((0..count / 100).map(module)) + main
}

/// So many functions would take minutes to compile, under any harness.
const GENERATED: &str = r#"
gputest::main!(tests = tests);

fn tests() -> Vec<gputest::Test> {
    let test = |n: u32| gputest::Test::new(format!("t{n}"), move || assert_eq!(std::hint::black_box(n), n)).host();
    (0..100_000).map(test).collect()
}
"#;

struct Crate {
    folder: PathBuf,
    target: PathBuf,
}

impl Crate {
    fn new() -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let target: PathBuf = MetadataCommand::new()
            .current_dir(root)
            .no_deps()
            .exec()?
            .target_directory
            .into();
        let folder = target.join("bench-host");
        fs::create_dir_all(folder.join("tests"))?;
        let manifest = format!(
            r#"test = [{{ name = "ours", harness = false }}, {{ name = "many", harness = false }}]
            package = {{ name = "bench-host", edition = "2024" }}
            workspace = {{}}
            dependencies.gputest.path = {}
            profile.dev.debug = "line-tables-only""#,
            serde_json::to_string(&root.join("harness/gputest"))?
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        for name in ["ours", "many"] {
            fs::write(folder.join(format!("tests/{name}.rs")), "")?;
        }
        Ok(Self { folder, target })
    }

    /// Gives the target `name` this source, and builds it.
    fn build(&self, name: &str, source: &str) -> Result<PathBuf> {
        fs::write(self.folder.join(format!("tests/{name}.rs")), source)?;
        let mut command = cargo();
        command.args([
            "test",
            "--quiet",
            "--no-run",
            "--message-format=json-render-diagnostics",
            "--test",
            name,
        ]);
        let messages = stdout(
            command
                .arg("--target-dir")
                .arg(&self.target)
                .current_dir(&self.folder),
        )?;
        let executable =
            Message::parse_stream(messages.as_bytes()).find_map(|message| match message {
                Ok(Message::CompilerArtifact(artifact)) => artifact.executable,
                _ => None,
            });
        Ok(executable.context("Cargo built no executable")?.into())
    }

    /// The time from an edit of one test in 1,000 to a new binary.
    fn rebuild(&self, name: &str, attribute: &str) -> Result<f64> {
        let build = |edit| Ok(timed(|| self.build(name, &source(attribute, 1000, edit)))?.0);
        build(0)?;
        Ok(median((1..=RUNS).map(build).collect::<Result<_>>()?))
    }
}

/// The median time of a command that must print `proof`, and the most megabytes that its process held.
fn measure(binary: &Path, args: &[&str], proof: &str) -> Result<(f64, u64)> {
    let (mut times, mut peak) = (Vec::new(), 0);
    for _ in 0..RUNS {
        let (log, state) = (tempfile::NamedTempFile::new()?, tempfile::tempdir()?);
        let mut command = Command::new(binary);
        command
            .args(args)
            .env("GPUTEST_STATE_DIR", state.path())
            .stdout(log.reopen()?);
        let (seconds, (status, kilobytes)) = timed(|| wait(command.spawn()?))?;
        ensure!(
            status == 0 && fs::read_to_string(&log)?.contains(proof),
            "{command:?} did not print {proof:?}"
        );
        times.push(seconds);
        peak = peak.max(kilobytes / 1024);
    }
    Ok((median(times), peak))
}

/// The wait status, and the peak resident kilobytes of the largest of the child and its own children.
fn wait(child: std::process::Child) -> Result<(i32, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, and both pointers are to locals.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (
            libc::wait4(child.id() as i32, &mut status, 0, &mut usage),
            usage,
        )
    };
    ensure!(waited > 0, std::io::Error::last_os_error());
    Ok((status, usage.ru_maxrss as u64))
}

pub fn run() -> Result<()> {
    let krate = Crate::new()?;
    println!(
        "{} cores, debug builds, the median of {RUNS} runs\n",
        cores()
    );
    println!("| Work | gputest | libtest | Ratio | Largest process |\n|---|--:|--:|--:|--:|");
    let ours = krate.build("ours", &source(GPUTEST, 10_000, 0))?;
    let theirs = krate.build("theirs", &source("#[test]", 10_000, 0))?;
    for (work, args, proof) in [
        ("Run", &[][..], " 10000 passed"),
        ("List", &["--list"], "t9999: test"),
    ] {
        let ((ours, peak), (theirs, _)) =
            (measure(&ours, args, proof)?, measure(&theirs, args, proof)?);
        println!(
            "| {work} 10,000 host tests | {ours:.3} s | {theirs:.3} s | {:.2}x | {peak} MB |",
            ours / theirs
        );
    }
    let (seconds, peak) = measure(&krate.build("many", GENERATED)?, &[], " 100000 passed")?;
    println!("| Run 100,000 generated host tests | {seconds:.3} s | | | {peak} MB |");
    let (ours, theirs) = (
        krate.rebuild("ours", GPUTEST)?,
        krate.rebuild("theirs", "#[test]")?,
    );
    println!(
        "| Rebuild 1,000 tests after one edit | {ours:.3} s | {theirs:.3} s | {:.2}x | |",
        ours / theirs
    );
    Ok(())
}

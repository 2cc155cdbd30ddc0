//! Running Cargo's rustdoc command for one library, and reading what it prints.

use super::recorder::{FOLDER_VARIABLE, Kept, OUTPUT, RUSTDOC_VARIABLE, RustdocLaunch};
use gputest_runner::suites::{BuiltDoctest, Doctest};
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io, thread};

/// Cargo's flags that we set ourselves. Each has a value.
const REPLACED_FLAGS: [&str; 4] = [
    "--test-runtool",
    "--test-runtool-arg",
    "--error-format",
    "--color",
];
/// Each rustdoc reads the whole library first, which fewer doctests than this do not pay for.
const LEAST_SHARE: usize = 4;
const UNMERGING_FLAG: &str = "--extern=doctest_bundle_2024=.";
const IGNORED: &str = "`ignore` doctests are built only with --ignored or --include-ignored, and never for an archive";

/// How Cargo starts rustdoc for one library's doctests.
#[derive(Clone)]
pub struct Rustdoc {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// What Cargo adds to our own environment.
    pub env: Vec<(OsString, OsString)>,
}

/// One finished run of rustdoc.
struct Printed {
    folder: PathBuf,
    output: String,
    errors: String,
    has_succeeded: bool,
    is_for_ignored: bool,
}

impl Rustdoc {
    pub fn new(RustdocLaunch { launch, arguments }: RustdocLaunch) -> Self {
        let (mut words, mut kept) = (arguments.into_iter(), Vec::new());
        while let Some(word) = words.next() {
            match word.split_once('=') {
                Some((flag, _)) if REPLACED_FLAGS.contains(&flag) => {}
                None if REPLACED_FLAGS.contains(&word.as_str()) => drop(words.next()),
                _ => kept.push(word),
            }
        }
        let (program, directory) = (launch.executable.clone(), launch.directory.clone());
        let mut env = launch.added_env();
        env.retain(|(name, _)| name != "RUSTDOC" && name != RUSTDOC_VARIABLE);
        Self {
            program,
            arguments: kept,
            directory,
            env,
        }
    }

    /// The same command, made to build one executable for each doctest. rustdoc does that when merged
    /// doctests fail to compile, and only those use the crate that is given a bad path here.
    pub fn unmerged(&self) -> Self {
        let mut unmerged = self.clone();
        unmerged.arguments.push(UNMERGING_FLAG.into());
        unmerged
    }

    /// The word after each `flag`.
    pub fn values(&self, flag: &'static str) -> impl Iterator<Item = &str> {
        let pairs = self.arguments.windows(2);
        pairs.filter_map(move |pair| (pair[0] == flag).then_some(pair[1].as_str()))
    }

    /// rustdoc with Cargo's directory and environment, and no arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .current_dir(&self.directory)
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    /// Runs it with the recorder, in a new folder under `scratch`.
    fn run(&self, scratch: &Path, test_flags: &[String]) -> io::Result<Printed> {
        let folder = tempfile::tempdir_in(scratch)?.keep();
        let mut command = self.command();
        command
            .args(&self.arguments)
            .args(["--color=never", "--test-runtool"])
            .arg(env::current_exe()?);
        let fixed = ["--test-threads=1", "--format=pretty", "--color=never"].map(String::from);
        for flag in fixed.iter().chain(test_flags) {
            command.arg(format!("--test-args={flag}"));
        }
        let ended = command
            .env(FOLDER_VARIABLE, &folder)
            .env_remove("RUST_TEST_NOCAPTURE")
            .stdout(File::create(folder.join(OUTPUT))?)
            .output()?;
        Ok(Printed {
            output: String::from_utf8_lossy(&fs::read(folder.join(OUTPUT))?).into_owned(),
            errors: String::from_utf8_lossy(&ended.stderr).into_owned(),
            has_succeeded: ended.status.success(),
            is_for_ignored: test_flags == ["--ignored"],
            folder,
        })
    }

    /// The doctests' names. The error holds what rustdoc said.
    pub fn list(&self, scratch: &Path) -> io::Result<Vec<String>> {
        let printed = self.run(scratch, &["--list".into()])?;
        if !printed.has_succeeded {
            return Err(io::Error::other(printed.errors));
        }
        let lines = printed.output.lines();
        let names = lines.filter_map(|line| line.strip_suffix(": test"));
        Ok(names.map(String::from).collect())
    }

    /// Builds the doctests that are called `names`, with at most `jobs` compilers at once.
    pub fn build(
        &self,
        scratch: &Path,
        names: &[String],
        jobs: usize,
        with_ignored: bool,
    ) -> io::Result<Vec<Doctest>> {
        let is_unmerged = |word: &String| {
            let edition = word.strip_prefix("--edition=");
            word == UNMERGING_FLAG || matches!(edition, Some("2015" | "2018" | "2021"))
        };
        // Every rustdoc would build all the merged doctests, whatever its share.
        let count = match self.arguments.iter().any(is_unmerged) {
            true => jobs.min(names.len() / LEAST_SHARE).clamp(1, 10),
            false => 1,
        };
        let runs = thread::scope(|scope| {
            let start = |index| scope.spawn(move || self.run(scratch, &share(index, count)));
            let threads = Vec::from_iter((0..count).map(start));
            let ended = threads.into_iter().map(|thread| thread.join());
            ended
                .map(|run| run.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<io::Result<Vec<_>>>()
        })?;
        let mut tests = read_all(&runs, names.iter())?;
        if with_ignored && tests.iter().any(|test| test.is_ignored) {
            let ignored = Vec::from_iter(tests.extract_if(.., |test| test.is_ignored));
            let run = self.run(scratch, &["--ignored".into()])?;
            let built = read_all(&[run], ignored.iter().map(|test| &test.name))?;
            tests.extend(built.into_iter().map(|test| Doctest {
                is_ignored: true,
                ..test
            }));
        }
        Ok(tests)
    }
}

/// The filters for one of `count` shares. rustdoc splits a filter at spaces, so the doctests are told
/// apart by the last digit of their line. The first share takes whatever the others do not.
fn share(index: usize, count: usize) -> Vec<String> {
    let filter = |digit: usize| match (digit % count, index) {
        (0, _) => None,
        (_, 0) => Some(format!("--skip={digit})")),
        (owner, _) => (owner == index).then(|| format!("{digit})")),
    };
    (0..10).filter_map(filter).collect()
}

/// The doctests of `runs`. It is an error if one of `names` is not among them.
fn read_all<'n>(
    runs: &[Printed],
    names: impl Iterator<Item = &'n String>,
) -> io::Result<Vec<Doctest>> {
    // A macro can write several doctests of one name.
    let mut missing = HashMap::<&str, usize>::new();
    names.for_each(|name| *missing.entry(name).or_default() += 1);
    let mut tests = Vec::new();
    for test in runs.iter().flat_map(Printed::doctests) {
        if let Some(count @ 1..) = missing.get_mut(test.name.as_str()) {
            *count -= 1;
            tests.push(test);
        }
    }
    match missing.iter().filter(|(_, count)| **count > 0).min() {
        None => Ok(tests),
        Some((name, _)) => Err(io::Error::other(format!(
            "rustdoc gave no result for `{name}`\n{}",
            String::from_iter(runs.iter().map(|run| run.errors.as_str()))
        ))),
    }
}

impl Printed {
    fn doctests(&self) -> impl Iterator<Item = Doctest> {
        let mut start = 0;
        self.output.split_inclusive('\n').filter_map(move |line| {
            start += line.len();
            self.doctest(line, start - line.len())
        })
    }

    /// Reads `test NAME - MODE ... RESULT`, which is at `start` in the output.
    fn doctest(&self, line: &str, start: usize) -> Option<Doctest> {
        let (title, result) = line.strip_prefix("test ")?.rsplit_once(" ... ")?;
        let modes = [" - compile", " - compile fail", " - should panic", ""];
        let (name, mode) = modes
            .into_iter()
            .find_map(|mode| Some((title.strip_suffix(mode)?, mode)))?;
        let note = Kept::path(&self.folder, (start + line.len() - result.len()) as u64);
        let kept = fs::read(note).ok();
        let kept = kept.and_then(|bytes| serde_json::from_slice::<Kept>(&bytes).ok());
        let (is_ignored, is_ok) = (result.starts_with("ignored"), result.trim_end() == "ok");
        let built = match kept {
            Some(Kept { file, number }) => BuiltDoctest::Program {
                file,
                number,
                // The recorder exits with 0, which fails only a doctest that should panic.
                should_panic: !is_ok,
            },
            None if is_ignored => BuiltDoctest::Skipped(IGNORED.into()),
            None if is_ok && mode.starts_with(" - compile") => BuiltDoctest::Passed,
            None if is_ok && self.is_for_ignored => BuiltDoctest::Skipped(
                "rustdoc leaves out the code of an `ignore` doctest when it merges doctests".into(),
            ),
            None => BuiltDoctest::Failed(self.failure(name)),
        };
        Some(Doctest {
            name: name.into(),
            is_ignored,
            built,
        })
    }

    fn failure(&self, name: &str) -> String {
        let section = self
            .output
            .split_once(&format!("\n---- {name} stdout ----\n"));
        let Some((_, rest)) = section else {
            return format!("rustdoc made no executable of it\n{}", self.errors);
        };
        let ends = ["\n---- ", "\nfailures:\n"].map(|next| rest.find(next));
        let end = ends.into_iter().flatten().min().unwrap_or(rest.len());
        rest[..end].trim().into()
    }
}

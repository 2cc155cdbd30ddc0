//! The suites, and the ways to run one.

use crate::binaries::{Binaries, LIBTEST, OURS, REAL, UNEDITED};
use crate::nextest;
use crate::process::{cores, logged, pooled, timed};
use anyhow::Result;
use clap::ValueEnum;
use gputest_runner::checkers;
use gputest_runner::model::{Flag, Pass};
use gputest_runner::model::{Status, Tool};
use gputest_runner::sanitizer::{ToolSetup, common_flags};
use std::collections::BTreeSet;
use std::process::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Suite {
    /// 120 tests of the usual sorts
    Mixed,
    /// 2,000 tests of one launch
    Tiny,
    /// Every kernel uses shared memory
    Shared,
    /// Work on the host, after a costly shared set-up
    Host,
    /// gpu-tests. It has no libtest build, so the peers run the gputest binary
    Real,
    /// 5% of the tests have a bug
    Planted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Peer {
    /// Natively: libtest on threads
    Libtest,
    /// Natively: nextest, or a process per test where it was not packed
    Nextest,
    /// The whole binary on one thread: natively, then under each tool in turn
    InTurn,
    /// The same five runs at once
    AtOnce,
    /// The same five runs at once, each on libtest's threads
    Threaded,
    /// A process for each test and pass, one for each core at once
    PerTest,
    /// No peer, but `cargo gputest` on their binary, unedited
    Unedited,
}

/// A value's spelling on the command line.
pub fn word(value: impl ValueEnum) -> String {
    value
        .to_possible_value()
        .map(|value| value.get_name().into())
        .unwrap_or_default()
}

impl Peer {
    pub fn sanitizes(self) -> bool {
        !matches!(self, Self::Libtest | Self::Nextest)
    }

    pub fn is_script(self) -> bool {
        matches!(self, Self::InTurn | Self::AtOnce | Self::Threaded)
    }

    pub fn suits(self, suite: Suite) -> bool {
        suite != Suite::Real || !matches!(self, Self::Libtest | Self::Threaded | Self::Unedited)
    }
}

/// The sanitizer can hang on many threads. A run that is ended counts as one with wrong verdicts.
fn limited(command: &Command) -> Command {
    let mut limited = Command::new("timeout");
    limited
        .args(["--signal=KILL", "60"])
        .arg(command.get_program())
        .args(command.get_args());
    limited
}

/// One timed run.
pub struct Measured {
    pub seconds: f64,
    /// Whether the verdicts were the suite's own. A time with wrong ones compares nothing.
    pub right: bool,
    pub note: String,
}

/// One suite, ready to be run.
pub struct Bench<'a> {
    binaries: &'a Binaries,
    suite: Suite,
    filter: String,
    pub tests: Vec<String>,
    /// The most tests that a process-per-test peer runs.
    sample: usize,
}

impl<'a> Bench<'a> {
    pub fn new(binaries: &'a Binaries, suite: Suite, sample: usize) -> Result<Self> {
        let filter = if suite == Suite::Real {
            String::new()
        } else {
            format!("suites::{}::", word(suite))
        };
        let mut bench = Self {
            binaries,
            suite,
            filter,
            tests: Vec::new(),
            sample,
        };
        bench.tests = binaries.list(
            bench.target(LIBTEST),
            &[&[bench.filter.as_str()], bench.left_out()].concat(),
        )?;
        Ok(bench)
    }

    fn target(&self, usual: &'static str) -> &'static str {
        if self.suite == Suite::Real {
            REAL
        } else {
            usual
        }
    }

    /// A script cannot tell a tool that a test provokes an API error, nor that memcheck is wrong to
    /// call imported memory a leak. So nobody runs those two.
    fn left_out(&self) -> &'static [&'static str] {
        if self.suite == Suite::Real {
            &[
                "--skip",
                "compile::an_image_that_is_none_is_an_error",
                "--skip",
                "ipc::a_child_shares_a_pool",
            ]
        } else {
            &[]
        }
    }

    /// Those of `tests` that must fail.
    fn guilty<'t>(
        &self,
        tests: impl IntoIterator<Item = &'t String>,
        sanitize: bool,
    ) -> BTreeSet<&'t String> {
        let planted = sanitize && self.suite == Suite::Planted;
        tests
            .into_iter()
            .filter(|test| planted && test.contains("::bug_"))
            .collect()
    }

    pub fn gputest(&self, sanitize: bool) -> Result<Measured> {
        self.supervised(self.target(OURS), "gputest", sanitize)
    }

    fn supervised(&self, target: &str, who: &str, sanitize: bool) -> Result<Measured> {
        let flag = if sanitize {
            "--sanitize=all"
        } else {
            "--sanitize=none"
        };
        let label = format!(
            "{}-{who}-{}",
            word(self.suite),
            if sanitize { "tools" } else { "native" }
        );
        let (seconds, results) = self.binaries.gputest(
            target,
            &[&[&self.filter, flag], self.left_out()].concat(),
            &label,
        )?;
        let failed = results
            .results
            .iter()
            .filter(|result| result.status.is_failure());
        let skipped = results
            .results
            .iter()
            .filter(|result| result.status == Status::Skipped)
            .count();
        let right = results.problems.is_empty()
            && results.results.len() == self.tests.len() * results.run.passes.len()
            && failed.map(|result| &result.test).collect::<BTreeSet<_>>()
                == self.guilty(&self.tests, sanitize);
        let note = if skipped > 0 {
            format!("{skipped} skips")
        } else {
            String::new()
        };
        Ok(Measured {
            seconds,
            right,
            note,
        })
    }

    /// The peers' binary, bare or under a tool with the flags that gputest gives it.
    fn command(&self, tool: Option<Tool>, args: &[&str]) -> Command {
        let (binary, sanitizer) = (
            self.binaries.folder.join(self.target(LIBTEST)),
            &self.binaries.sanitizer,
        );
        let mut command = Command::new(if tool.is_some() {
            &sanitizer.path
        } else {
            &binary
        });
        if let Some(tool) = tool {
            let strict = checkers::of(Pass::Under(tool))
                .strict_flags(sanitizer.version, &ToolSetup::default());
            let flags = common_flags(tool, sanitizer.version)
                .into_iter()
                .chain(strict);
            command.args(flags.flat_map(Flag::words));
            // A skipped test makes no CUDA call, which the tool would call a failure.
            command.args(["--require-cuda-init", "no"]).arg(&binary);
        }
        command.args(args).args(self.left_out());
        command
    }

    pub fn peer(&self, peer: Peer) -> Result<Measured> {
        let log = self
            .binaries
            .log(&format!("{}-{}", word(self.suite), word(peer)));
        let run = |commands, width| {
            timed(|| {
                pooled(commands, width, |mut command| {
                    Ok(logged(&mut command, &log)?.success())
                })
            })
        };
        let tools = Tool::ALL.iter().copied().filter(|_| peer.sanitizes());
        let passes: Vec<Option<Tool>> = [None].into_iter().chain(tools.map(Some)).collect();
        let whole = |threads: usize| {
            let args = [&self.filter, "--test-threads", &threads.to_string()];
            passes
                .iter()
                .map(|&tool| self.command(tool, &args))
                .collect::<Vec<_>>()
        };
        let (all, size) = (self.tests.len(), self.tests.len().min(self.sample));
        let sample: Vec<_> = (0..size)
            .map(|index| &self.tests[index * all / size])
            .collect();
        let scaled = |seconds: f64, right, remark: Option<&str>| {
            let scaling = (size < all).then(|| format!("scaled from {size} of {all} tests"));
            let note = Vec::from_iter(remark.into_iter().chain(scaling.as_deref())).join("; ");
            Ok(Measured {
                seconds: seconds * all as f64 / size as f64,
                right,
                note,
            })
        };
        let nextest = nextest::command(
            &self.binaries.folder,
            &self.binaries.logs,
            self.target(LIBTEST),
        )?;
        let (seconds, passed) = match (peer, nextest) {
            (Peer::Unedited, _) => return self.supervised(UNEDITED, "unedited", true),
            (Peer::InTurn, _) => run(whole(1), 1)?,
            (Peer::AtOnce, _) => run(whole(1), passes.len())?,
            (Peer::Libtest, _) => run(whole(cores()), 1)?,
            (Peer::Threaded, _) => run(whole(cores()).iter().map(limited).collect(), passes.len())?,
            (Peer::Nextest, Some(mut nextest)) => {
                nextest.args(["--", "--exact"]).args(&sample);
                let (seconds, passed) = run(vec![nextest], 1)?;
                return scaled(seconds, passed == [true], None);
            }
            (Peer::Nextest | Peer::PerTest, _) => {
                let each = |test: &&String| {
                    Vec::from_iter(
                        passes
                            .iter()
                            .map(|&tool| self.command(tool, &["--exact", test])),
                    )
                };
                let (seconds, passed) = run(sample.iter().flat_map(each).collect(), cores())?;
                let verdicts = sample.iter().zip(passed.chunks(passes.len()));
                let failed = verdicts
                    .filter(|(_, passed)| passed.contains(&false))
                    .map(|(test, _)| *test);
                let right = BTreeSet::from_iter(failed)
                    == self.guilty(sample.iter().copied(), peer.sanitizes());
                return scaled(
                    seconds,
                    right,
                    (peer == Peer::Nextest).then_some("a process per test stands for it"),
                );
            }
        };
        let clean = self.guilty(&self.tests, peer.sanitizes()).is_empty();
        let note = if clean { "" } else { "names no test" }.into();
        Ok(Measured {
            seconds,
            right: passed.contains(&false) != clean,
            note,
        })
    }
}

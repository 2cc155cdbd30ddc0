//! Tests that were written for libtest-mimic.

use super::returned::Finished;
use super::test::{Call, Test};
use gputest_runner::model::{Role, TestSpec};
use libtest_mimic::{Arguments, ColorSetting, Trial};
use std::sync::{Mutex, PoisonError};

/// A trial is like a plain `#[test]`: it runs natively on any machine, and under every tool.
impl From<Trial> for Test {
    fn from(trial: Trial) -> Self {
        let name = match trial.kind() {
            "" => trial.name().to_owned(),
            kind => format!("[{kind}] {}", trial.name()),
        };
        let ignored = trial.has_ignored_flag().then(String::new);
        let spec = TestSpec {
            name,
            ignored,
            role: Role::Adopted,
            ..TestSpec::default()
        };
        Self {
            spec,
            must_panic: None,
            call: Call::Trial(Mutex::new(Some(trial))),
        }
    }
}

impl Test {
    /// Whether it is a trial that has run. A trial's body can be called only once.
    pub(crate) fn is_used_up(&self) -> bool {
        matches!(&self.call, Call::Trial(trial) if trial.try_lock().is_ok_and(|trial| trial.is_none()))
    }
}

/// How a trial ended without failing.
pub(super) enum Completed {
    Passed,
    Ignored(String),
}

/// Runs a trial on the calling thread. Only `libtest_mimic::run` can call its body, and that tells
/// the message of a failure only in its report.
pub(super) fn run(trial: &Mutex<Option<Trial>>) -> Finished<Completed> {
    let trial = trial.lock().unwrap_or_else(PoisonError::into_inner).take();
    let trial = trial.ok_or("the trial has been run already")?;
    let heading = format!("\n---- {} ----\n", trial.name());
    let file = tempfile::NamedTempFile::new()
        .map_err(|error| format!("cannot make a file for the trial's report: {error}"))?;
    let arguments = Arguments {
        include_ignored: true,
        test_threads: Some(1),
        color: Some(ColorSetting::Never),
        logfile: Some(file.path().to_string_lossy().into_owned()),
        ..Arguments::default()
    };
    let conclusion = libtest_mimic::run(&arguments, vec![trial]);
    let report = std::io::read_to_string(file.as_file()).unwrap_or_default();
    let between = |start: &str, end: &str| {
        Some(
            report
                .split_once(start)?
                .1
                .rsplit_once(end)?
                .0
                .trim()
                .to_owned(),
        )
    };
    if conclusion.has_failed() {
        let message = between(&heading, "\nfailures:\n").filter(|message| !message.is_empty());
        Err(message.unwrap_or_else(|| "the trial failed with no message".into()))
    } else if conclusion.num_ignored > 0 {
        let reason = between(" ... ignored (", ")\n\ntest result: ");
        Ok(Completed::Ignored(reason.unwrap_or_else(|| {
            "the trial ignored itself as it ran".into()
        })))
    } else {
        Ok(Completed::Passed)
    }
}

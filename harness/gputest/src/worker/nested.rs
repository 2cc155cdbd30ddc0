//! The run of a binary that one of its own tests has started again, as rusty-fork does. The test
//! expects libtest there: one process, no config, and the freedom to exit with any code.

use super::TestExecutor;
use gputest_monitor::protocol::{BodyResult, Health};
use gputest_runner::Exit;
use gputest_runner::model::{Probe, Role, TestSpec};
use gputest_runner::options::Options;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

fn run_one(executor: &'static TestExecutor, name: &str, role: Role) -> Result<Completion, Failed> {
    // A plain test may have been started again so as to find the driver untouched.
    if role == Role::Gpu {
        if let Probe::Absent(why) = crate::probe() {
            return Ok(Completion::ignored_with(why));
        }
        executor.open_gpu()?;
    }
    let done = executor.run_here(name, None).ok_or("it did not finish")?;
    match (done.health, done.body) {
        (Health::Faulted(error), _) => Err(format!("a kernel faulted the device: {error}").into()),
        (_, BodyResult::Failed(message)) => Err(message.into()),
        (_, BodyResult::Skipped(reason)) => Ok(Completion::ignored_with(reason)),
        _ => Ok(Completion::Completed),
    }
}

/// Runs the selected tests in this process, through libtest-mimic.
pub fn run_nested(executor: &'static TestExecutor, options: &Options) -> Exit {
    let (selection, tests) = (&options.selection, executor.tests());
    let trial = |spec: &TestSpec| {
        let (name, role) = (spec.name.clone(), spec.role);
        Trial::ignorable_test(&spec.name, move || run_one(executor, &name, role))
            .with_ignored_flag(spec.ignored.is_some())
    };
    // libtest-mimic takes only one filter, so the selection is ours.
    let is_selected = selection.matcher();
    let trials = tests
        .iter()
        .map(|test| &test.spec)
        .filter(|spec| is_selected(spec))
        .map(trial);
    let arguments = Arguments {
        include_ignored: selection.include_ignored || selection.ignored,
        test_threads: Some(1),
        format: Some(options.libtest.format()),
        color: Some(options.libtest.color),
        ..Arguments::default()
    };
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    executor.close();
    if conclusion.has_failed() {
        Exit::Failure
    } else {
        Exit::Success
    }
}

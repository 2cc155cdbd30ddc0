//! nextest has no skip at run time: a test shows as skipped only if it is listed as ignored.

use crate::probe::outer_sanitizer;
use gputest_runner::options::{Options, Selection};
use gputest_runner::plan::{self, Planner, TestRef};
use gputest_runner::{Error, Suite};

/// Whether nextest has started this process for one test.
pub fn is_running_one_test(options: &Options) -> bool {
    options.selection.exact && std::env::var_os("NEXTEST").is_some()
}

/// Whether nextest is listing the ignored tests, or running one of them.
pub fn wants_ignored(options: &Options) -> bool {
    options.selection.ignored && std::env::var_os("NEXTEST").is_some()
}

/// The selected tests that are marked as ignored or known to be skipped, the latter with the reason.
pub fn not_to_run<'a>(
    suites: &'a [Suite],
    options: &Options,
) -> Result<Vec<(TestRef<'a>, Option<String>)>, Error> {
    let tests = plan::select(
        suites,
        &Selection {
            ignored: false,
            ..options.selection.clone()
        },
    )?
    .tests;
    let mut planner = Planner::new(suites, options)?;
    planner.outer = outer_sanitizer();
    planner.probe = tests
        .iter()
        .any(|test| planner.may_use_gpu(*test))
        .then(|| crate::probe().clone());
    let passes = planner.foreseen_passes();
    let why_skipped = |test| {
        let skips = passes.iter().map(|pass| planner.plan(test, *pass).err());
        Some(skips.collect::<Option<Vec<_>>>()?.first()?.to_string())
    };
    let all = tests.into_iter().map(|test| (test, why_skipped(test)));
    Ok(all
        .filter(|(test, why)| test.spec.ignored.is_some() || why.is_some())
        .collect())
}

/// `--run-ignored` starts the known skips too, and would show them as passed.
pub fn refuse_known_skips(suites: &[Suite], options: &Options) -> Result<(), Error> {
    let tests = if wants_ignored(options) {
        not_to_run(suites, options)?
    } else {
        Vec::new()
    };
    match tests.into_iter().find_map(|(test, why)| Some((test, why?))) {
        Some((test, why)) => Err(Error::new(
            format!(
                "nextest started `{}`, which is skipped ({why}), and it has no way to show that now",
                test.spec.name
            ),
            "filter the test out, or leave out --run-ignored",
        )),
        None => Ok(()),
    }
}

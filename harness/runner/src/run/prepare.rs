//! Everything before the first test. Whatever makes the run impossible is found here.

use super::Run;
use crate::Error;
use crate::execute::{self, Context, Prober};
use crate::history::History;
use crate::model::{Pass, Probe, Tool};
use crate::options::Sanitize;
use crate::plan::{Check, Decision, Planner, TestRef};
use std::path::Path;
use std::sync::Arc;

/// A run that can be done.
pub struct Prepared<'a> {
    pub context: Context<'a>,
    pub prober: Option<(usize, Prober)>,
    /// What the user should know about what will and will not be checked.
    pub notes: Vec<String>,
}

fn names(tools: &[Tool]) -> String {
    tools
        .iter()
        .map(|tool| tool.name())
        .collect::<Vec<_>>()
        .join(", ")
}

/// `--sanitize memcheck` reads as all tools and a filter, and would pass having run nothing.
fn refuse_tools_as_filter(run: &Run<'_>) -> Result<(), Error> {
    let is_meant_as_value = |filter: &&String| {
        let mut tests = run.suites.iter().flat_map(|suite| &suite.description.tests);
        filter.parse::<Sanitize>().is_ok() && !tests.any(|test| test.name == **filter)
    };
    let is_bare = std::env::args_os().any(|word| word == "--sanitize");
    match run
        .options
        .selection
        .filters
        .iter()
        .filter(|_| is_bare)
        .find(is_meant_as_value)
    {
        Some(filter) => Err(Error::new(
            format!("`{filter}` after `--sanitize` is a filter on test names"),
            format!(
                "write `--sanitize={filter}`; to filter by it, write `--sanitize=all {filter}`"
            ),
        )),
        None => Ok(()),
    }
}

pub fn prepare<'a>(
    run: &Run<'a>,
    tests: &[TestRef<'a>],
    state: &Path,
) -> Result<Prepared<'a>, Error> {
    refuse_tools_as_filter(run)?;
    let options = run.options;
    let mut planner = Planner::new(run.suites, options)?;
    planner.outer = run.outer;
    let mut context = Context::new(options, planner, state);
    if run.in_process.is_none() {
        let supervision = crate::os::Supervision::start();
        context.supervision = Some(supervision.map_err(|error| {
            Error::new(
                format!("cannot start a process: {error}"),
                "check `ulimit -u` and free memory",
            )
        })?);
    }
    let mut notes = Vec::new();
    let (mut tools, is_auto) = (options.tools(), options.sanitize == Some(Sanitize::Auto));
    let mut leave_out = |tools: &mut &[Tool], why: &str| {
        notes.extend((!tools.is_empty()).then(|| format!("left out {}: {why}", names(tools))));
        *tools = &[];
    };
    if run.outer.is_some() {
        leave_out(&mut tools, "a sanitizer inside another checks nothing");
    }
    let sanitizer = (!tools.is_empty() || options.unlaunched)
        .then(|| context.sanitizer().cloned().map_err(Error::clone));
    context.tracer = sanitizer
        .iter()
        .flatten()
        .next()
        .and_then(|found| found.tracer())
        .filter(|_| run.outer.is_none());
    if options.unlaunched && (context.tracer.is_none() || options.no_native) {
        let fix = "install compute-sanitizer, keep the native pass, and use no outer sanitizer";
        return Err(Error::new(
            "--unlaunched traces the native pass with the sanitizer's library, which is not to be had",
            fix,
        ));
    }

    let needs_gpu = options.require_gpu || (!tools.is_empty() && !is_auto);
    let gpu_test = tests
        .iter()
        .find(|test| context.planner.may_use_gpu(**test));
    let mut prober = None;
    context.planner.probe = run.probe.clone();
    if run.probe.is_none() && (needs_gpu || gpu_test.is_some()) {
        let first = gpu_test.map(|test| match context.planner.decide(*test, Pass::Native) {
            Decision::Run(terms) => Check {
                test: *test,
                pass: Pass::Native,
                terms: terms.into(),
            },
            Decision::Skip(_) => Check {
                test: *test,
                pass: Pass::Native,
                terms: Arc::default(),
            },
        });
        let (probe, process) = execute::probe(&context, first.as_ref())?;
        prober = gpu_test.map(|test| test.suite_index).zip(process);
        context.planner.probe = Some(probe);
    }
    let missing_tool = sanitizer.as_ref().and_then(|found| found.as_ref().err());
    match (&context.planner.probe, missing_tool) {
        (Some(Probe::Broken(why)), _) if needs_gpu || gpu_test.is_some() => {
            return Err(Error::new(
                why,
                "check the driver with nvidia-smi; to run without the GPU, hide it with CUDA_VISIBLE_DEVICES=-1",
            ));
        }
        (Some(Probe::Absent(why)), _) if needs_gpu => {
            let (flag, without) = if options.require_gpu {
                ("--require-gpu", "leave the flag out")
            } else {
                ("--sanitize", "use --sanitize=auto")
            };
            let also = missing_tool
                .map(|error| format!("; also, {}: {}", error.cause, error.fix))
                .unwrap_or_default();
            return Err(Error::new(
                format!("{flag} needs a GPU: {why}{also}"),
                format!("run on a machine with one, or {without} to skip what needs it"),
            ));
        }
        (_, Some(error)) if !is_auto => return Err(error.clone()),
        (Some(Probe::Absent(why)), _) => leave_out(&mut tools, why),
        (_, Some(error)) => leave_out(&mut tools, &format!("{}; {}", error.cause, error.fix)),
        _ => {}
    }
    if let Some(Ok(sanitizer)) = sanitizer.filter(|_| !tools.is_empty()) {
        context
            .planner
            .configs()
            .iter()
            .try_for_each(|config| config.check_against(&sanitizer, tools))?;
        context.planner.version = Some(sanitizer.version);
    }

    context.passes = options.passes(tools, run.outer.is_some());
    if context.passes.is_empty() {
        let cause = ["--no-native leaves nothing to run".into()]
            .into_iter()
            .chain(notes)
            .collect::<Vec<_>>()
            .join("; ");
        return Err(Error::new(
            cause,
            "add a --sanitize that this machine can run, or leave out --no-native",
        ));
    }
    for suite in run.suites {
        context
            .histories
            .push(History::load(state, &suite.description).or_else(|error| {
                notes.push(format!(
                    "no durations are remembered: {}; {}",
                    error.cause, error.fix
                ));
                if options.last_failed {
                    Err(error)
                } else {
                    Ok(History::default())
                }
            })?);
    }
    Ok(Prepared {
        context,
        prober,
        notes,
    })
}

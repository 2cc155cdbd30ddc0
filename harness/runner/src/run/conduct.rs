use super::prepare::{Prepared, prepare};
use super::series::write_reports;
use crate::collect::Collector;
use crate::execute::{Context, InProcess, Prober, Session, run_in_process};
use crate::history::History;
use crate::model::{Machine, Outer, Pass, Probe, Results, RunInfo, TestResult, counted};
use crate::options::Options;
use crate::plan::{self, Check, Decision, Selected, Terms, TestRef};
use crate::report::{Event, Reporter};
use crate::schedule::{Message, NOT_RUN, run_checks};
use crate::sources::Sources;
use crate::verdict::{Ruling, Standing, judge};
use crate::{Error, Suite, build_id, os, state};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// How many failures of each pass are rerun alone, to see whether an earlier test is the cause.
const CONFIRMATIONS: usize = 10;
const MOST_RUNS: usize = 10_000_000;

/// What to run.
#[derive(Clone)]
pub struct Run<'a> {
    /// The test binaries.
    pub suites: &'a [Suite],
    /// The command line.
    pub options: &'a Options,
    /// The workspace's root. Source paths are made relative to it.
    pub root: &'a Path,
    /// What that root was called where the binaries were built, if they have moved.
    pub built_in: Option<&'a Path>,
    /// The sanitizer that someone else put around the tests.
    pub outer: Option<Outer>,
    /// The GPU, if the caller has looked already.
    pub probe: Option<Probe>,
    /// Runs the only suite's tests in this process, in the place of workers.
    pub in_process: Option<&'a dyn InProcess>,
    /// Whether a test has started this run, as a part of itself.
    pub is_nested: bool,
    /// What the caller has to add to the results' notes.
    pub notes: Vec<String>,
}

impl<'a> Run<'a> {
    /// A run in workers, with no outer sanitizer.
    pub fn new(suites: &'a [Suite], options: &'a Options, root: &'a Path) -> Self {
        Self {
            suites,
            options,
            root,
            built_in: None,
            outer: None,
            probe: None,
            in_process: None,
            is_nested: false,
            notes: Vec::new(),
        }
    }
}

/// Runs the tests, tells `reporter` as it goes, and writes `--json` and `--junit`.
pub fn run(run: Run<'_>, reporter: &mut dyn Reporter) -> Result<Results, Error> {
    let options = run.options;
    // An outer sanitizer would report a spare worker that is ended unused, and any rerun a second time.
    let (most_workers, confirmations) = if run.outer.is_some() {
        (1, 0)
    } else {
        (options.most_workers(run.suites)?, CONFIRMATIONS)
    };
    let baseline = options.files.load_baseline()?;
    let Selected {
        mut tests,
        matched,
        total,
    } = plan::select(run.suites, &options.selection)?;
    let state = state::folder(
        options,
        run.suites.first().map(|suite| suite.binary.path.as_path()),
    );
    let Prepared {
        context,
        prober,
        mut notes,
    } = prepare(&run, &tests, &state)?;
    notes.extend_from_slice(&run.notes);
    if options.last_failed {
        keep_last_failed(&context, &mut tests, &mut notes);
    }
    let seed = options
        .shuffle_seed
        .or(options.shuffle.then(|| fastrand::u64(..)));
    seed.into_iter()
        .for_each(|seed| fastrand::Rng::with_seed(seed).shuffle(&mut tests));
    let (rounds, planned) = (
        options.repeat.map_or(1, usize::from),
        tests.len() * context.passes.len(),
    );
    if planned.saturating_mul(rounds) > MOST_RUNS {
        return Err(Error::new(
            format!("that is more than {MOST_RUNS} test runs"),
            "select fewer tests, or lower --repeat",
        ));
    }
    let mut info = describe_run(&run, &context, matched)?;

    reporter.event(Event::Planned {
        suites: run.suites,
        results: planned,
        filtered_out: total - tests.len(),
        seed,
    });
    let mut collector = Collector::new(
        options,
        baseline.as_ref(),
        Sources::new(run.root, run.built_in),
        reporter,
    );
    let checks = plan_checks(&context, &tests, &mut collector);
    let checks: Vec<_> = std::iter::repeat_n(checks, rounds).flatten().collect();
    let mut problems = Vec::new();
    let confirmations = context
        .passes
        .iter()
        .map(|pass| (*pass, AtomicUsize::new(confirmations)))
        .collect();
    match run.in_process {
        Some(tests) => in_process(&context, tests, checks, &mut collector),
        None => notes.extend(in_workers(
            &context,
            checks,
            most_workers,
            prober,
            &confirmations,
            &mut collector,
            &mut problems,
        )),
    }
    let results = collector.finish();

    if let Some(signal) = context.interrupted() {
        problems.push(format!(
            "interrupted by {}, with {} of {planned} results",
            os::signal_name(signal),
            results.len()
        ));
    } else if results.len() != planned {
        problems.push(format!(
            "gputest has {} results for {planned} planned; that is a bug in gputest",
            results.len()
        ));
    }
    notes.extend(
        baseline
            .iter()
            .flat_map(|baseline| baseline.slower(&results)),
    );
    remember(&run, &context, &state, &results);
    info.seconds = context.now();
    let results = Results {
        problems,
        notes,
        ..Results::new(info, results)
    };
    // The files come first: the reader of our output may have gone.
    let written = write_reports(options, &results, &state);
    reporter.event(Event::Ended(&results));
    written.map(|()| results)
}

fn describe_run(
    run: &Run<'_>,
    context: &Context<'_>,
    planned_tests: usize,
) -> Result<RunInfo, Error> {
    let is_stored = run.options.files.json.is_some();
    Ok(RunInfo {
        build: if is_stored {
            build_id(run.suites)?
        } else {
            String::new()
        },
        shard: run.options.selection.shard,
        plan_hash: if is_stored {
            Selected::hash(run.suites, &run.options.selection)
        } else {
            String::new()
        },
        planned_tests,
        passes: context.passes.clone(),
        machine: Machine {
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            gpu: context.planner.probe.clone(),
            sanitizer: context.planner.version,
        },
        outer: run.outer,
        seconds: 0.0,
    })
}

fn keep_last_failed(context: &Context<'_>, tests: &mut Vec<TestRef<'_>>, notes: &mut Vec<String>) {
    let failed =
        |test: &TestRef<'_>| context.histories[test.suite_index].has_failed(&test.spec.name);
    if tests.iter().any(failed) {
        tests.retain(failed);
    } else {
        notes.push("--last-failed: no failure is remembered, so every test ran".into());
    }
}

/// Reports the skips, and gives the rest.
fn plan_checks<'a>(
    context: &Context<'a>,
    tests: &[TestRef<'a>],
    collector: &mut Collector<'a, '_>,
) -> Vec<Check<'a>> {
    let mut checks = Vec::new();
    for &pass in &context.passes {
        let mut shared = Arc::<Terms>::default();
        for &test in tests {
            match context.planner.decide(test, pass) {
                Decision::Skip(reason) => collector.report(test, test.skipped(pass, reason)),
                Decision::Run(terms) => {
                    if *terms != *shared {
                        shared = terms.into();
                    }
                    if pass == Pass::MEMCHECK {
                        collector.await_memcheck(test);
                    }
                    checks.push(Check {
                        test,
                        pass,
                        terms: Arc::clone(&shared),
                    });
                }
            }
        }
    }
    checks
}

fn in_process<'a>(
    context: &Context<'a>,
    tests: &dyn InProcess,
    checks: Vec<Check<'a>>,
    collector: &mut Collector<'a, '_>,
) {
    let (session, mut broken) = (Session::new(1, 0), None);
    for check in checks {
        let test = check.test;
        if context.options.fail_fast && collector.has_failure {
            collector.add(test, test.skipped(check.pass, NOT_RUN));
            continue;
        }
        collector.reporter.event(Event::Started {
            test: test.key(),
            pass: check.pass,
        });
        collector.reporter.event(Event::Lull);
        if let Ruling::Final(result) = judge(
            &run_in_process(context, tests, check, &mut broken),
            Standing::of(&session, None),
        ) {
            collector.add(test, result);
        }
    }
}

/// Gives the note on unlaunched kernels, if that was asked for.
fn in_workers<'a>(
    context: &'a Context<'a>,
    checks: Vec<Check<'a>>,
    most_workers: usize,
    prober: Option<(usize, Prober)>,
    confirmations: &'a HashMap<Pass, AtomicUsize>,
    collector: &mut Collector<'a, '_>,
    problems: &mut Vec<String>,
) -> Option<String> {
    let (mut loaded, mut launched) = (BTreeSet::new(), BTreeSet::new());
    run_checks(
        context,
        checks,
        most_workers,
        prober,
        confirmations,
        |message| {
            match message {
                Message::Started(check) => collector.reporter.event(Event::Started {
                    test: check.test.key(),
                    pass: check.pass,
                }),
                Message::Result(check, result) => collector.add(check.test, *result),
                Message::Problem(problem) if !problems.contains(&problem) => problems.push(problem),
                Message::Kernels(in_modules, run) => {
                    loaded.extend(in_modules);
                    launched.extend(run);
                }
                Message::Lull => collector.reporter.event(Event::Lull),
                Message::Problem(_) => {}
            }
            !(context.options.fail_fast && collector.has_failure)
        },
    );
    let unlaunched: String = loaded
        .difference(&launched)
        .map(|name| format!("\n    {name}"))
        .collect();
    let count = loaded.difference(&launched).count();
    context.options.unlaunched.then(|| {
        format!(
            "{count} of {} were never launched{unlaunched}",
            counted(loaded.len(), "loaded kernel")
        )
    })
}

fn remember(run: &Run<'_>, context: &Context<'_>, state: &Path, results: &[TestResult]) {
    // Under an outer sanitizer the times are not native ones, and nextest keeps its own.
    if run.outer.is_some()
        || run.is_nested
        || (context.options.selection.exact && std::env::var_os("NEXTEST").is_some())
    {
        return;
    }
    for suite in run.suites.iter().map(|suite| &suite.description) {
        let own = results
            .iter()
            .filter(|result| result.binary == suite.binary && result.package == suite.package);
        // A folder that cannot be written costs speed and nothing else.
        let _ = History::record(state, suite, own);
    }
}

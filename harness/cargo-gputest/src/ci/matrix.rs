//! `cargo gputest matrix`.

use super::plan::{Job, Plan};
use super::split::{MOST_JOBS, Size, Split, Work};
use crate::report;
use gputest_runner::model::{Pass, Results, Shard, Tool, plan_hash};
use gputest_runner::options::{Options, Sanitize};
use gputest_runner::plan::{Planner, TestRef, select};
use gputest_runner::{Error, Exit, Suite, build_id};
use serde::Serialize;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The flags of `matrix`, beside those that it shares with a run.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Matrix")]
pub struct MatrixOptions {
    /// Split each tool's tests into N jobs [default: 1]
    #[arg(long, value_name = "N", env = "GPUTEST_SHARDS")]
    pub shards: Option<NonZeroU32>,
    /// Split each tool's tests into jobs of this length, such as 10m, going by --shard-durations
    #[arg(long, value_name = "TIME", env = "GPUTEST_BUDGET", conflicts_with = "shards", value_parser = gputest_runner::options::time_limit)]
    pub budget: Option<Duration>,
    /// Write the plan, for `merge --plan`
    #[arg(long, value_name = "FILE", env = "GPUTEST_PLAN")]
    pub plan: Option<PathBuf>,
    /// Also set the step output `matrix` in $GITHUB_OUTPUT
    #[arg(long)]
    pub github_output: bool,
}

/// The value of a workflow's `strategy.matrix`.
#[derive(Serialize)]
struct Matrix {
    include: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    /// Safe as the name of a file or an artifact.
    name: String,
    tool: Pass,
    /// The value for `--sanitize`.
    sanitize: &'static str,
    shard: Shard,
    tests: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
}

impl Entry {
    fn new(job: &Job) -> Self {
        Self {
            name: format!("{}-{}-of-{}", job.tool, job.shard.index, job.shard.count),
            tool: job.tool,
            sanitize: job.tool.tool().map_or("none", Tool::name),
            shard: job.shard,
            tests: job.tests.len(),
            seconds: job.seconds.map(|seconds| (seconds * 1e3).round() / 1e3),
        }
    }
}

/// Prints the tool x shard jobs of `suites` as JSON.
pub fn matrix(flags: &MatrixOptions, options: &Options, suites: &[Suite]) -> Result<Exit, Error> {
    let output = flags.github_output.then(output_file).transpose()?;
    let plan = plan(flags, options, suites)?;
    if let Some(path) = &flags.plan {
        plan.save(path)?;
    }
    let matrix = Matrix {
        include: plan.jobs.iter().map(Entry::new).collect(),
    };
    let json = serde_json::to_string(&matrix).expect("words and numbers are always valid JSON");
    if let Some(output) = output {
        report::append(&output, &format!("matrix={json}\n"))?;
    }
    writeln!(io::stdout(), "{json}").map_err(|error| {
        Error::new(
            format!("cannot print the matrix: {error}"),
            "keep stdout open",
        )
    })?;
    Ok(Exit::Success)
}

fn output_file() -> Result<PathBuf, Error> {
    let path = std::env::var_os("GITHUB_OUTPUT").filter(|path| !path.is_empty());
    let unset = || {
        Error::new(
            "GITHUB_OUTPUT is not set",
            "use --github-output only in a step of GitHub Actions",
        )
    };
    path.map(PathBuf::from).ok_or_else(unset)
}

fn plan(flags: &MatrixOptions, options: &Options, suites: &[Suite]) -> Result<Plan, Error> {
    if options.selection.shard.is_some() {
        return Err(Error::new(
            "`matrix` makes the shards, and cannot take --shard",
            "use --shards N",
        ));
    }
    let tools = match &options.sanitize {
        None => Tool::ALL,
        Some(Sanitize::Tools(tools)) => tools,
        Some(Sanitize::Auto) => {
            let cause = "--sanitize=auto goes by this machine, but the jobs run on others";
            return Err(Error::new(cause, "name the tools, or use --sanitize=all"));
        }
    };
    let durations = options.selection.shard_durations.as_deref();
    let earlier = durations.map(Results::load).transpose()?;
    let size = match flags.budget {
        Some(budget) => {
            check_timed(durations.zip(earlier.as_ref()), tools)?;
            Size::Budget(budget.as_secs_f64())
        }
        None => Size::Shards(flags.shards.map_or(1, NonZeroU32::get)),
    };

    let selected = select(suites, &options.selection)?.tests;
    let tests: Vec<_> = selected.iter().map(TestRef::key).collect();
    // With no machine to go by, the planner skips only what every machine would.
    let planner = Planner::new(suites, options)?;
    let skip = |index: usize, pass| Some(planner.plan(selected[index], pass).err()?.to_string());
    let native = !options.no_native;
    let split = Work {
        tests: &tests,
        skip: &skip,
        tools,
        native,
        size,
        durations: earlier.as_ref(),
    }
    .split();
    if split.jobs.is_empty() {
        let cause = if tests.is_empty() {
            "no test matches"
        } else {
            "every selected test would be skipped"
        };
        return Err(Error::new(
            cause,
            "check the filters and tools; `cargo gputest list` shows the tests",
        ));
    }
    warn_of_large_jobs(&split, size);
    Ok(Plan {
        plan_version: Plan::VERSION,
        build: build_id(suites)?,
        plan_hash: plan_hash(tests.iter().copied()),
        native,
        tests: tests
            .iter()
            .map(|key| (key.package.into(), key.binary.into(), key.test.into()))
            .collect(),
        jobs: split.jobs,
        skips: split.skips,
    })
}

/// A budget means nothing for a tool that was never timed.
fn check_timed(earlier: Option<(&Path, &Results)>, tools: &[Tool]) -> Result<(), Error> {
    let fix = "pass --shard-durations the --json file of a run with these tools, or use --shards N";
    let (path, earlier) =
        earlier.ok_or_else(|| Error::new("--budget needs an earlier run's durations", fix))?;
    match tools.iter().find(|tool| {
        !earlier
            .results
            .iter()
            .any(|result| result.tool == Pass::Under(**tool))
    }) {
        Some(tool) => Err(Error::new(
            format!("{} has no durations under {tool}", path.display()),
            fix,
        )),
        None => Ok(()),
    }
}

fn warn_of_large_jobs(split: &Split, size: Size) {
    if split.capped {
        eprintln!("warning: the jobs are larger than asked, to keep within GitHub's {MOST_JOBS}");
    }
    let longest = split
        .jobs
        .iter()
        .filter_map(|job| Some((job.seconds?, job)))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    if let (Size::Budget(budget), Some((seconds, job))) = (size, longest)
        && seconds > budget * 1.01
    {
        eprintln!(
            "warning: job {} is over the budget: its tests took {seconds:.1}s",
            job.label()
        );
    }
}

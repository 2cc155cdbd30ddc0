//! `cargo gputest merge`.

use super::cells::Part;
use super::join::join;
use super::plan::Plan;
use crate::report::{self, ReportOptions};
use gputest_runner::files::is_same;
use gputest_runner::model::Results;
use gputest_runner::options::{ResultFiles, Sanitize};
use gputest_runner::{Error, Exit};
use std::path::PathBuf;

/// The flags of `merge`.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct MergeOptions {
    /// The jobs' --json files
    #[arg(value_name = "FILE", required_unless_present = "plan")]
    pub files: Vec<PathBuf>,
    /// Check the results against this file from `matrix --plan`
    #[arg(long, value_name = "FILE", env = "GPUTEST_PLAN")]
    pub plan: Option<PathBuf>,
    /// Without --plan, the tools that the jobs must have run: all, none, or a list [default: all, if some job ran exactly one]
    #[arg(long, value_name = "TOOLS", conflicts_with = "plan")]
    pub sanitize: Option<Sanitize>,
    #[command(flatten)]
    pub results: ResultFiles,
    #[command(flatten)]
    pub reports: ReportOptions,
}

/// Joins the jobs' results, prints the summary and writes the reports.
pub fn merge(options: &MergeOptions) -> Result<Exit, Error> {
    let tools = match &options.sanitize {
        None => None,
        Some(Sanitize::Tools(tools)) => Some(tools.as_slice()),
        Some(Sanitize::Auto) => {
            return Err(Error::new(
                "`merge --sanitize=auto` does not say which tools the jobs must have run",
                "write all, none, or a list such as memcheck,racecheck",
            ));
        }
    };
    let others = [&options.reports.files()[..], &[("--plan", &options.plan)]].concat();
    options.results.refuse_clashes(&others)?;
    let plan = options.plan.as_deref().map(Plan::load).transpose()?;
    let baseline = options.results.load_baseline()?;
    let mut parts = load(options)?;
    let mut results = match parts.iter().position(|part| !part.results.jobs.is_empty()) {
        None => join(parts, plan.as_ref(), tools),
        // A merged file was checked when it was made, so it is only turned into reports.
        Some(at) if parts.len() == 1 && plan.is_none() && tools.is_none() => {
            parts.remove(at).results
        }
        Some(at) => {
            return Err(Error::new(
                format!("{} is already merged", parts[at].file),
                "pass the jobs' own files; to make reports from this one, pass it alone, without --plan or --sanitize",
            ));
        }
    };
    if let Some(baseline) = baseline {
        results
            .results
            .iter_mut()
            .for_each(|result| baseline.mark(result));
        let mut slower = baseline.slower(&results.results);
        slower.retain(|line| !results.notes.contains(line));
        results.notes.append(&mut slower);
    }

    let pause = options.reports.pause_commands();
    // A closed pipe must not stop the files from being written, or change the verdict.
    let _ = report::print(&results, &mut anstream::stdout().lock());
    drop(pause);
    let saved = options.results.save(&results);
    saved.and(options.reports.write(&results))?;
    Ok(results.exit())
}

fn load(options: &MergeOptions) -> Result<Vec<Part>, Error> {
    let outputs = [
        &options.results.json,
        &options.results.junit,
        &options.reports.html,
        &options.reports.sarif,
    ];
    // A pattern such as `*.json` may match the plan too.
    let files = options.files.iter().filter(|file| {
        !options
            .plan
            .as_ref()
            .is_some_and(|plan| is_same(plan, file))
    });
    let load = |file: &PathBuf| {
        if outputs
            .into_iter()
            .flatten()
            .any(|output| is_same(output, file))
        {
            return Err(Error::new(
                format!("{} is both an input and an output", file.display()),
                "write the merged results to another file, outside the jobs' folder",
            ));
        }
        Ok(Part {
            file: file.display().to_string(),
            results: Results::load(file)?,
        })
    };
    files.map(load).collect()
}

//! Checking that the jobs' results add up to one whole run.

use super::cells::{Cells, Part};
use super::plan::Plan;
use crate::report::job_label;
use gputest_runner::model::{Pass, RunInfo, Status, TestKey, TestResult, Tool, counted, plan_hash};
use std::collections::{BTreeMap, BTreeSet};

/// Finds jobs that cannot belong to one run: another build, other tests, or the same job twice.
pub fn disagreements(parts: &[Part], plan: Option<&Plan>) -> Vec<String> {
    let Some(first) = parts.first() else {
        return Vec::new();
    };
    let (source, build, tests) = match plan {
        Some(plan) => ("the plan", &plan.build, &plan.plan_hash),
        None => (
            &*first.file,
            &first.results.run.build,
            &first.results.run.plan_hash,
        ),
    };
    let mut problems = Vec::new();
    let mut seen = BTreeMap::new();
    for Part { file, results } in parts {
        let run = &results.run;
        if run.build != *build {
            problems.push(format!(
                "{file} is from a different build ({}) than {source} ({build}); run every job from one archive",
                run.build
            ));
        }
        if run.plan_hash != *tests {
            problems.push(format!(
                "{file} selected other tests than {source}; give every job the same filters"
            ));
        }
        if let Some(twin) = seen.insert(job_label(run), file) {
            problems.push(format!(
                "job {} is doubled: {twin} and {file}; keep one of them",
                job_label(run)
            ));
        }
    }
    problems
}

/// Adds the plan's own skips, and an error for each result that a job should have delivered and did not.
pub fn against_plan(plan: &Plan, jobs: &[RunInfo], cells: &mut Cells) -> Vec<String> {
    // These results get a job index past the last job, so that they count for no machine.
    let unrun = |test: usize, pass, status, reason: &str| TestResult {
        reason: Some(reason.into()),
        job: jobs.len(),
        ..TestResult::new(plan.key(test), pass, status)
    };
    let arrived: BTreeSet<String> = jobs.iter().map(job_label).collect();
    let mut added: Vec<TestResult> = Vec::new();
    let mut problems = Vec::new();
    for job in &plan.jobs {
        let label = job.label();
        let reason = format!("no result from job {label}");
        let passes: BTreeSet<Pass> = plan
            .native
            .then_some(Pass::Native)
            .into_iter()
            .chain([job.tool])
            .collect();
        let mut short = 0;
        for &test in &job.tests {
            let before = added.len();
            let missing = passes
                .iter()
                .filter(|pass| !cells.has(plan.key(test), **pass));
            added.extend(missing.map(|pass| unrun(test, *pass, Status::Error, &reason)));
            short += usize::from(added.len() > before);
        }
        let (short_text, all) = (counted(short, "test"), job.tests.len());
        if short > 0 && arrived.contains(&label) {
            problems.push(format!(
                "job {label} has no result for {short_text} of its {all}; it stopped early, or was given another --shard-durations"
            ));
        } else if short > 0 {
            problems.push(format!(
                "job {label} is missing, with {short_text}; it timed out, failed to start or left no results file"
            ));
        }
    }
    let skips = plan
        .skips
        .iter()
        .filter(|skip| !cells.has(plan.key(skip.test), skip.tool));
    added.extend(skips.map(|skip| unrun(skip.test, skip.tool, Status::Skipped, &skip.reason)));
    cells.add(added);
    problems
}

/// With no plan: each pass that any job names must cover all the tests that the jobs selected.
pub fn among_themselves(jobs: &[RunInfo], cells: &Cells) -> Vec<String> {
    let mut covered: BTreeMap<Pass, Vec<TestKey<'_>>> = jobs
        .iter()
        .flat_map(|job| &job.passes)
        .map(|pass| (*pass, Vec::new()))
        .collect();
    cells
        .results()
        .iter()
        .for_each(|result| covered.entry(result.tool).or_default().push(result.key()));
    let selected = jobs.iter().map(|job| job.planned_tests).max().unwrap_or(0);
    let gap = |(pass, tests): (Pass, Vec<TestKey<'_>>)| {
        let found = tests.len();
        let hash = plan_hash(tests);
        if found >= selected && jobs.iter().any(|job| job.plan_hash == hash) {
            return None;
        }
        let cause = match missing_shards(jobs, pass).as_slice() {
            [] => "a job stopped early, or the jobs were split in different ways".to_owned(),
            [shard] => format!("shard {shard} is missing"),
            shards => format!("shards {} are missing", shards.join(", ")),
        };
        Some(format!(
            "{pass} has results for {found} of {}: {cause}",
            counted(selected, "test")
        ))
    };
    covered.into_iter().filter_map(gap).collect()
}

/// With no plan: finds the tools that no job ran.
///
/// A job with a single tool suggests a matrix with jobs for each tool, and a tool that lost all of
/// its jobs leaves no trace in the others. So every tool is then required, unless `named` lists them.
pub fn missing_tools(jobs: &[RunInfo], named: Option<&[Tool]>) -> Vec<String> {
    let has_one_tool =
        |job: &RunInfo| job.passes.iter().filter_map(|pass| pass.tool()).count() == 1;
    let (required, advice) = match named {
        Some(tools) => (tools, ""),
        None if jobs.iter().any(has_one_tool) => (
            Tool::ALL,
            ". If that was intended, list the tools that were run in `merge --sanitize=TOOLS`",
        ),
        None => return Vec::new(),
    };
    let was_run = |tool: Tool| {
        jobs.iter()
            .any(|job| job.passes.contains(&Pass::Under(tool)))
    };
    let missing: Vec<_> = required
        .iter()
        .filter(|tool| !was_run(**tool))
        .map(|tool| tool.name())
        .collect();
    if missing.is_empty() {
        return Vec::new();
    }
    vec![format!(
        "no job ran {}; check that every job left a results file{advice}",
        missing.join(", ")
    )]
}

/// The first few shards of `pass` that no job ran, if the jobs agree on how many there are.
fn missing_shards(jobs: &[RunInfo], pass: Pass) -> Vec<String> {
    let shards = || {
        jobs.iter()
            .filter(|job| job.passes.contains(&pass))
            .filter_map(|job| job.shard)
    };
    let count = shards()
        .next()
        .map(|first| first.count)
        .filter(|count| shards().all(|shard| shard.count == *count));
    let count = count.unwrap_or(0);
    let missing = (1..=count).filter(|index| shards().all(|shard| shard.index != *index));
    missing
        .take(20)
        .map(|index| format!("{index}/{count}"))
        .collect()
}

//! Making one run's results out of many jobs'.

use super::coverage;
use super::plan::{Plan, job_label};
use gputest_runner::model::{Pass, Results, RunInfo, Status, TestKey, TestResult, counted};
use gputest_runner::verdict::fold_echo;
use std::collections::{BTreeSet, HashSet};

/// One job's results.
pub struct Part {
    /// The file that they came from.
    pub file: String,
    /// The results.
    pub results: Results,
}

/// At most one result for each test and pass, sorted.
#[derive(Default)]
pub struct Cells(Vec<TestResult>);

impl Cells {
    /// The results.
    pub fn results(&self) -> &[TestResult] {
        &self.0
    }

    /// Whether `test` has a result under `pass`.
    pub fn has(&self, test: TestKey<'_>, pass: Pass) -> bool {
        self.0
            .binary_search_by(|result| result.cell().cmp(&(test, pass)))
            .is_ok()
    }

    /// Adds results, keeping the worst of each cell and, among equals, the first. Returns the pass
    /// and the two jobs of each repeat under a tool.
    pub fn add(&mut self, mut results: Vec<TestResult>) -> BTreeSet<(Pass, usize, usize)> {
        self.0.append(&mut results);
        self.0.sort_by(|a, b| a.cell().cmp(&b.cell()));
        let mut repeats = BTreeSet::new();
        for twins in self
            .0
            .chunk_by_mut(|a, b| a.cell() == b.cell())
            .filter(|twins| twins.len() > 1)
        {
            if twins[0].tool != Pass::Native {
                repeats.insert((twins[0].tool, twins[0].job, twins[1].job));
            }
            let worst = (0..twins.len())
                .rev()
                .max_by_key(|&at| (twins[at].fails_run(), twins[at].status));
            twins.swap(0, worst.unwrap_or(0));
            let passed = twins
                .iter()
                .filter(|twin| twin.status == Status::Passed)
                .count();
            if passed > 0 && twins[0].status.is_failure() {
                let note = format!(
                    "it passed in {passed} of the {} that ran it",
                    counted(twins.len(), "job")
                );
                twins[0].notes.push(note);
            }
        }
        self.0.dedup_by(|a, b| a.cell() == b.cell());
        repeats
    }

    /// Each tool ran in a job of its own, so none of them knew what memcheck had found.
    fn fold_echoes(&mut self) {
        for test in self.0.chunk_by_mut(|a, b| a.key() == b.key()) {
            let failed =
                |result: &&TestResult| result.tool == Pass::MEMCHECK && result.status.is_failure();
            let Some(memcheck) = test.iter().find(failed).cloned() else {
                continue;
            };
            test.iter_mut()
                .filter(|other| other.tool != Pass::MEMCHECK)
                .for_each(|other| fold_echo(other, &memcheck));
        }
    }
}

/// Joins `parts`. Whatever is missing from them, or does not belong, becomes a problem of the run.
pub fn join(mut parts: Vec<Part>, plan: Option<&Plan>) -> Results {
    // The outcome must not depend on the order of the files.
    parts.sort_by_cached_key(|part| {
        (
            part.results.run.passes.clone(),
            part.results.run.shard,
            part.file.clone(),
        )
    });
    let mut problems = coverage::disagreements(&parts, plan);
    let (mut jobs, mut notes, mut all) = (Vec::new(), Vec::new(), Vec::new());
    for (job, Part { results, .. }) in parts.into_iter().enumerate() {
        let label = job_label(&results.run);
        problems.extend(
            results
                .problems
                .iter()
                .map(|problem| format!("job {label}: {problem}")),
        );
        notes.extend(results.notes);
        all.extend(
            results
                .results
                .into_iter()
                .map(|result| TestResult { job, ..result }),
        );
        jobs.push(results.run);
    }

    let mut cells = Cells::default();
    for (pass, a, b) in cells.add(all) {
        let (a, b) = (job_label(&jobs[a]), job_label(&jobs[b]));
        if a != b {
            problems.push(format!(
                "jobs {a} and {b} both ran some tests under {pass}; give them the same shard count and --shard-durations"
            ));
        }
    }
    match plan {
        Some(plan) => problems.extend(coverage::against_plan(plan, &jobs, &mut cells)),
        None => problems.extend(coverage::among_themselves(&jobs, &cells)),
    }
    if plan.is_none() && jobs.len() > 1 {
        notes.push(
            "merged without --plan: a tool that lost all of its jobs would not be missed".into(),
        );
    }
    cells.fold_echoes();

    let mut said = HashSet::new();
    notes.retain(|note| said.insert(note.clone()));
    let run = whole_run(&jobs, plan, cells.results());
    Results {
        jobs,
        problems,
        notes,
        ..Results::new(run, cells.0)
    }
}

fn whole_run(jobs: &[RunInfo], plan: Option<&Plan>, results: &[TestResult]) -> RunInfo {
    let mut run = jobs.first().cloned().unwrap_or_default();
    if let Some(plan) = plan {
        (run.build, run.plan_hash) = (plan.build.clone(), plan.plan_hash.clone());
        run.planned_tests = plan.tests.len();
    }
    if jobs.iter().any(|job| job.machine != run.machine) {
        run.machine = Default::default();
    }
    let passes: BTreeSet<Pass> = results.iter().map(|result| result.tool).collect();
    let seconds = jobs.iter().map(|job| job.seconds).fold(0.0, f64::max);
    RunInfo {
        shard: None,
        passes: passes.into_iter().collect(),
        seconds,
        ..run
    }
}

//! The jobs' results as one table, with a cell for each test and pass.

use gputest_runner::model::{Pass, Results, Status, TestKey, TestResult, counted};
use gputest_runner::report::fold_follow_on_errors;
use std::collections::BTreeSet;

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

    /// The results, in order.
    pub fn into_results(self) -> Vec<TestResult> {
        self.0
    }

    /// A bad access that memcheck reports also crashes the test under the other tools. Their jobs
    /// could not know that, so those failures are attributed to memcheck's finding here.
    pub fn fold_follow_on_errors(&mut self) {
        for test in self.0.chunk_by_mut(|a, b| a.key() == b.key()) {
            let failed = |result: &&TestResult| {
                result.tool == gputest_runner::checkers::FAULT_LOCATOR && result.status.is_failure()
            };
            let Some(memcheck) = test.iter().find(failed).cloned() else {
                continue;
            };
            test.iter_mut()
                .filter(|other| other.tool != gputest_runner::checkers::FAULT_LOCATOR)
                .for_each(|other| fold_follow_on_errors(other, &memcheck));
        }
    }
}

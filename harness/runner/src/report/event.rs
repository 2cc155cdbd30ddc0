use crate::Suite;
use crate::model::{Pass, Results, TestKey, TestResult, TestSpec};

/// Something that happened in a run.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// The first event.
    Planned {
        /// The suites.
        suites: &'a [Suite],
        /// How many results there will be, skips included.
        results: usize,
        /// How many tests were not selected.
        filtered_out: usize,
        /// The seed of a shuffled run.
        seed: Option<u64>,
    },
    /// A test has begun. Under a tool, its result comes when its worker has ended.
    Started {
        /// The test.
        test: TestKey<'a>,
        /// The pass.
        pass: Pass,
    },
    /// A test has its result.
    Finished {
        /// The result.
        result: &'a TestResult,
        /// The test.
        spec: &'a TestSpec,
    },
    /// A good moment to flush. It comes every few milliseconds.
    Lull,
    /// The last event.
    Ended(&'a Results),
}

/// Whatever shows a run.
pub trait Reporter {
    /// Takes one event.
    fn event(&mut self, event: Event<'_>);
}

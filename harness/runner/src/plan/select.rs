use crate::model::{Results, TestKey, TestSpec, plan_hash};
use crate::options::Selection;
use crate::{Error, Suite, shard};

/// One test of one suite.
#[derive(Debug, Clone, Copy)]
pub struct TestRef<'a> {
    /// Its suite.
    pub suite: &'a Suite,
    /// Its declaration.
    pub spec: &'a TestSpec,
    /// The suite's place among the suites.
    pub suite_index: usize,
    /// Its place among the tests of all suites.
    pub id: usize,
}

impl<'a> TestRef<'a> {
    /// Its workspace-wide name.
    pub fn key(&self) -> TestKey<'a> {
        self.suite.key(self.spec)
    }
}

/// The tests that a command is about.
#[derive(Debug, Clone)]
pub struct Selected<'a> {
    /// Those of the shard, in the suites' order.
    pub tests: Vec<TestRef<'a>>,
    /// How many matched, before sharding.
    pub matched: usize,
    /// How many there are.
    pub total: usize,
}

fn matching<'a>(suites: &'a [Suite], selection: &Selection) -> Vec<TestRef<'a>> {
    let matches = selection.matcher();
    let all = suites.iter().enumerate().flat_map(|(index, suite)| {
        suite
            .description
            .tests
            .iter()
            .map(move |spec| (index, suite, spec))
    });
    let all = all
        .enumerate()
        .map(|(id, (suite_index, suite, spec))| TestRef {
            suite,
            spec,
            suite_index,
            id,
        });
    all.filter(|test| matches(test.spec)).collect()
}

/// Applies the filters, then the shard.
pub fn select<'a>(suites: &'a [Suite], selection: &Selection) -> Result<Selected<'a>, Error> {
    let mut tests = matching(suites, selection);
    let matched = tests.len();
    if let Some(wanted) = selection.shard {
        let durations = selection
            .shard_durations
            .as_deref()
            .map(Results::load)
            .transpose()?;
        let keys: Vec<_> = tests.iter().map(TestRef::key).collect();
        let mut shards = shard::assign(&keys, wanted.count, durations.as_ref()).into_iter();
        tests.retain(|_| shards.next() == Some(wanted.index));
    }
    Ok(Selected {
        tests,
        matched,
        total: suites
            .iter()
            .map(|suite| suite.description.tests.len())
            .sum(),
    })
}

impl Selected<'_> {
    /// The [`plan_hash`] of what matches, before sharding.
    pub fn hash(suites: &[Suite], selection: &Selection) -> String {
        plan_hash(matching(suites, selection).iter().map(TestRef::key))
    }
}

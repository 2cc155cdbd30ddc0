//! The plan file: which results each job must deliver.

use gputest_runner::model::{Pass, Shard, TestKey};
use gputest_runner::{Error, files};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// What `matrix` tells `merge`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The format's version. Its name keeps a results file from passing for a plan.
    pub plan_version: u32,
    /// The build that every job must run.
    pub build: String,
    /// Names the selected tests.
    pub plan_hash: String,
    /// Whether every job has a native pass beside its tool.
    pub native: bool,
    /// Package, binary and name of each selected test.
    pub tests: Vec<(String, String, String)>,
    /// The jobs.
    pub jobs: Vec<Job>,
    /// The results that no job makes, because its shard would have held nothing but skips.
    pub skips: Vec<Skip>,
}

/// One shard under one tool.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    /// The tool.
    pub tool: Pass,
    /// The shard.
    pub shard: Shard,
    /// Its tests, as indices into [`Plan::tests`].
    pub tests: Vec<usize>,
    /// How long they took in the earlier run, if there is one.
    pub seconds: Option<f64>,
}

/// A skip that was decided without a machine.
#[derive(Debug, Serialize, Deserialize)]
pub struct Skip {
    /// An index into [`Plan::tests`].
    pub test: usize,
    /// The pass.
    pub tool: Pass,
    /// Why.
    pub reason: String,
}

impl Plan {
    /// The format that this release writes.
    pub const VERSION: u32 = 1;

    /// The test at `index`.
    pub fn key(&self, index: usize) -> TestKey<'_> {
        let (package, binary, test) = &self.tests[index];
        TestKey {
            package,
            binary,
            test,
        }
    }

    /// Reads a file that `matrix --plan` wrote.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let refuse = |why: &str| {
            Error::new(
                format!(
                    "{} is not a plan that this release can read: {why}",
                    path.display()
                ),
                "pass the file that `cargo gputest matrix --plan FILE` wrote, with the same release",
            )
        };
        let plan: Self = serde_json::from_str(&files::read_text(path)?)
            .map_err(|error| refuse(&error.to_string()))?;
        let mut indices = plan
            .jobs
            .iter()
            .flat_map(|job| &job.tests)
            .chain(plan.skips.iter().map(|skip| &skip.test));
        if plan.plan_version != Self::VERSION {
            return Err(refuse(&format!("its format is {}", plan.plan_version)));
        }
        if plan.jobs.is_empty() || indices.any(|index| *index >= plan.tests.len()) {
            return Err(refuse("its jobs do not fit its tests"));
        }
        Ok(plan)
    }

    /// Writes the file, replacing it atomically.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        files::replace(path, |out| Ok(serde_json::to_writer(out, self)?))
    }
}

impl Job {
    /// Its name, such as `memcheck 2/3`, which is also what `job_label` calls it once it has run.
    pub fn label(&self) -> String {
        format!("{} {}", self.tool, self.shard)
    }
}

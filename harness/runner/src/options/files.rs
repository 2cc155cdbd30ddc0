use crate::Error;
use crate::baseline::Baseline;
use crate::model::Results;
use std::path::PathBuf;

/// The results files of a run or a merge.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub struct ResultFiles {
    /// Fail only on what is absent from this earlier results file
    #[arg(long, value_name = "FILE", env = "GPUTEST_BASELINE")]
    pub baseline: Option<PathBuf>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE", env = "GPUTEST_JSON")]
    pub json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE", env = "GPUTEST_JUNIT")]
    pub junit: Option<PathBuf>,
}

impl ResultFiles {
    /// Reads the baseline, if there is one.
    pub fn load_baseline(&self) -> Result<Option<Baseline>, Error> {
        Baseline::for_run(self.baseline.as_deref(), self.json.as_deref())
    }

    /// Writes those that were asked for.
    pub fn save(&self, results: &Results) -> Result<(), Error> {
        results.save_reports(self.json.as_deref(), self.junit.as_deref())
    }
}

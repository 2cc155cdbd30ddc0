use crate::baseline::Baseline;
use crate::model::Results;
use crate::{Error, files, junit};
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
        self.baseline.as_deref().map(Baseline::load).transpose()
    }

    /// Refuses flags that would write over each other's file, or over the baseline. `others` are the
    /// command's further files, each with its flag.
    pub fn refuse_clashes(&self, others: &[(&str, &Option<PathBuf>)]) -> Result<(), Error> {
        let own = [
            ("--baseline", &self.baseline),
            ("--json", &self.json),
            ("--junit", &self.junit),
        ];
        let given = own
            .iter()
            .chain(others)
            .filter_map(|(flag, path)| Some((*flag, path.as_deref()?)));
        // Any number of reports may go to a pipe or to /dev/null.
        let given: Vec<_> = given
            .filter(|(_, path)| !path.exists() || path.is_file())
            .collect();
        for (index, (later, path)) in given.iter().enumerate() {
            for (earlier, _) in given[..index]
                .iter()
                .filter(|(_, other)| files::is_same(path, other))
            {
                let fix = match (*earlier, *later) {
                    // Both read the file, or one renews the durations that the other reads.
                    ("--baseline" | "--json", "--shard-durations") => continue,
                    ("--baseline", "--json") => {
                        "write to another file, or a new bug would fail only once; to accept today's failures, run with --json and no --baseline"
                    }
                    _ => "give each a file of its own",
                };
                let cause = format!(
                    "{earlier} and {later} name the same file, {}, so one would replace the other",
                    path.display()
                );
                return Err(Error::new(cause, fix));
            }
        }
        Ok(())
    }

    /// Writes those that were asked for. One that cannot be written does not stop the other.
    pub fn save(&self, results: &Results) -> Result<(), Error> {
        let json = self.json.as_ref().map_or(Ok(()), |path| results.save(path));
        let junit = self
            .junit
            .as_ref()
            .map_or(Ok(()), |path| junit::write(results, path));
        json.and(junit)
    }
}

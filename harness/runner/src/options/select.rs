use crate::model::{Shard, TestSpec};
use regex_lite::Regex;
use std::collections::HashSet;
use std::path::PathBuf;

/// Which tests to take.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Selecting tests")]
pub struct Selection {
    /// Take the tests whose name contains one of these
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Leave out the tests whose name contains this
    #[arg(long, value_name = "FILTER")]
    pub skip: Vec<String>,
    /// Match filters against whole names
    #[arg(long)]
    pub exact: bool,
    /// Take only the tests whose name matches this regular expression
    #[arg(long, value_name = "REGEX", env = "GPUTEST_FILTER_REGEX", value_parser = Regex::new)]
    pub filter_regex: Option<Regex>,
    /// Take only the ignored tests
    #[arg(long, conflicts_with = "include_ignored")]
    pub ignored: bool,
    /// Run the ignored tests too
    #[arg(long)]
    pub include_ignored: bool,
    /// Leave out the tests marked should_panic
    #[arg(long)]
    pub exclude_should_panic: bool,
    /// Take part K of N
    #[arg(long, value_name = "K/N", env = "GPUTEST_SHARD")]
    pub shard: Option<Shard>,
    /// Balance the shards by the durations in this results file
    #[arg(long, value_name = "FILE", env = "GPUTEST_SHARD_DURATIONS")]
    pub shard_durations: Option<PathBuf>,
}

impl Selection {
    /// Whether a test is selected, sharding aside.
    pub fn matcher(&self) -> impl Fn(&TestSpec) -> bool {
        // Tools pass thousands of exact names at once.
        let wanted: HashSet<&str> = self.filters.iter().map(String::as_str).collect();
        let unwanted: HashSet<&str> = self.skip.iter().map(String::as_str).collect();
        move |test| {
            let name = test.name.as_str();
            let among = |filters: &HashSet<&str>| match self.exact {
                true => filters.contains(name),
                false => filters.iter().any(|filter| name.contains(filter)),
            };
            (wanted.is_empty() || among(&wanted))
                && (unwanted.is_empty() || !among(&unwanted))
                && self
                    .filter_regex
                    .as_ref()
                    .is_none_or(|regex| regex.is_match(name))
                && (!self.ignored || test.ignored.is_some())
                && !(self.exclude_should_panic && test.should_panic)
        }
    }
}

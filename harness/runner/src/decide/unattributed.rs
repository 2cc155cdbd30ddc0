//! Findings that no test was charged with when they appeared.

use crate::execute::Attempt;
use crate::model::Kind;
use crate::sanitizer::log::{Record, same_place};

/// Those of `records` that the suspects' own attempts do not account for. They fail the run by
/// themselves. `suspects` has all the attempts of each suspect.
pub fn unexplained(mut records: Vec<Record>, suspects: &[&[Attempt<'_>]]) -> Vec<Record> {
    records.retain(|record| {
        let count_in = |attempt: &Attempt<'_>| -> u64 {
            // A finding that its test may have must not cover the same one from another test.
            let own = attempt
                .checked
                .findings
                .merged()
                .into_iter()
                .filter(|own| !attempt.job.tolerates(&own.finding));
            own.filter(|own| same_place(&own.finding, &record.finding))
                .map(|own| own.finding.count)
                .sum()
        };
        let seen: u64 = suspects
            .iter()
            .filter_map(|attempts| attempts.iter().map(count_in).max())
            .sum();
        // Leaks must add up, because several tests may leak at one place.
        seen < if record.finding.kind == Kind::Leak {
            record.finding.count
        } else {
            1
        }
    });
    records
}

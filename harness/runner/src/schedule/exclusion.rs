//! Keeping racecheck off kernels that have no shared memory. The native trace only makes the guess:
//! the checked worker watches every launch, and a test that breaks the guess is run again in full.

use super::lane::Lane;
use crate::model::{KernelUse, Trace};
use std::collections::{BTreeMap, HashMap, HashSet};

/// What racecheck spends on a launch and on a thread, with and without shared memory.
const SHARED_SECONDS: (f64, f64) = (1.5e-3, 80e-9);
const UNSHARED_SECONDS: (f64, f64) = (0.3e-3, 21e-9);
/// What a second racecheck worker must save to pay for its start.
const LEAST_SAVING: f64 = 0.6;
/// A test stays with the running worker unless this much of its time is saved.
const LEAST_SHARE: f64 = 0.15;
/// The names travel on a command line.
const MOST_NAME_BYTES: usize = 60_000;

fn seconds(used: &KernelUse) -> f64 {
    let (launch, thread) = if used.shared {
        SHARED_SECONDS
    } else {
        UNSHARED_SECONDS
    };
    used.launches as f64 * launch + used.threads as f64 * thread
}

/// The costliest names that no test launched with shared memory. A filter covers the whole process.
fn unshared<'t>(traces: impl Iterator<Item = &'t Trace> + Clone) -> Vec<&'t str> {
    let uses = traces.flat_map(|trace| &trace.kernels);
    let shared: HashSet<_> = uses
        .clone()
        .filter(|(_, used)| used.shared)
        .map(|(name, _)| name)
        .collect();
    let is_plain = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mut costs = BTreeMap::<&str, f64>::new();
    for (name, used) in uses.filter(|(name, _)| !shared.contains(name) && is_plain(name)) {
        *costs.entry(name).or_default() += seconds(used);
    }
    let mut costs: Vec<_> = costs.into_iter().collect();
    costs.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut bytes = 0;
    let fits = |name: &&str| {
        bytes += name.len() + 4;
        bytes <= MOST_NAME_BYTES
    };
    costs
        .into_iter()
        .map(|(name, _)| name)
        .take_while(fits)
        .collect()
}

/// Moves the checks that gain from it to a lane whose workers leave those kernels out.
/// `traces` are by test id.
pub fn split<'a>(lane: &mut Lane<'a>, traces: &HashMap<usize, Trace>) -> Option<Lane<'a>> {
    let trace_of = |id| traces.get(&id).filter(|trace| !trace.opaque);
    let waiting: Vec<_> = lane
        .checks()
        .filter_map(|check| trace_of(check.test.id))
        .collect();
    let names = unshared(waiting.iter().copied());
    let excluded: HashSet<_> = names.iter().copied().collect();
    let saving = |trace: &Trace| {
        let all: f64 = trace.kernels.values().map(seconds).sum();
        let saved: f64 = trace
            .kernels
            .iter()
            .filter(|(name, _)| excluded.contains(name.as_str()))
            .map(|(_, used)| seconds(used))
            .sum();
        Some(saved).filter(|saved| *saved > all * LEAST_SHARE)
    };
    if waiting.into_iter().filter_map(saving).sum::<f64>() < LEAST_SAVING {
        return None;
    }
    let names: Vec<String> = names.into_iter().map(String::from).collect();
    let mut filtered = Lane::new(
        lane.like
            .with(|terms| terms.setup.unshared_kernels.clone_from(&names)),
    );
    let plain_terms = lane.like.terms.clone();
    for (mut check, seconds) in lane.drain() {
        if trace_of(check.test.id).and_then(saving).is_none() {
            lane.push((check, seconds));
            continue;
        }
        check.terms = match check.terms == plain_terms {
            true => filtered.like.terms.clone(),
            false => {
                check
                    .with(|terms| terms.setup.unshared_kernels.clone_from(&names))
                    .terms
            }
        };
        filtered.push((check, seconds));
    }
    Some(filtered)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace(kernels: &[(&str, u64, bool)]) -> Trace {
        let used = |&(name, launches, shared): &(&str, u64, bool)| {
            (
                name.into(),
                KernelUse {
                    launches,
                    threads: launches,
                    shared,
                },
            )
        };
        Trace {
            kernels: kernels.iter().map(used).collect(),
            ..Trace::default()
        }
    }

    #[test]
    fn one_shared_launch_in_any_test_keeps_a_name_checked() {
        let traces = [
            trace(&[("fill", 5, false), ("sum", 900, false)]),
            trace(&[("sum", 1, true), ("copy", 50, false)]),
        ];
        assert_eq!(unshared(traces.iter()), ["copy", "fill"]);
    }

    #[test]
    fn a_name_that_could_change_the_filter_stays_checked() {
        assert_eq!(
            unshared([trace(&[("a,kns=b", 9, false), ("_Z1fv", 1, false)])].iter()),
            ["_Z1fv"]
        );
    }
}

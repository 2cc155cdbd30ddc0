//! Splitting tests into shards. The split depends only on the set of names and on the durations
//! file, so jobs on different machines and under different tools agree without talking.

use crate::model::{Results, TestKey};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

/// The shard of each of `tests`, from 1 to `count`.
///
/// The longest test goes to the lightest shard first. A test's length is its time over all passes
/// in `durations`; one that is not there counts as average. Without durations all are equal.
pub fn assign(tests: &[TestKey<'_>], count: u32, durations: Option<&Results>) -> Vec<u32> {
    let weights = weights(tests, durations);
    let mut order: Vec<usize> = (0..tests.len()).collect();
    order.sort_unstable_by_key(|&at| (Reverse(weights[at]), tests[at]));

    let mut loads: BinaryHeap<_> = (1..=count)
        .take(tests.len())
        .map(|shard| Reverse((0, shard)))
        .collect();
    let mut shards = vec![1; tests.len()];
    // Tests that share a name cannot be told apart, so they stay together.
    for twins in order.chunk_by(|&a, &b| tests[a] == tests[b]) {
        let Some(mut lightest) = loads.peek_mut() else {
            break;
        };
        let Reverse((load, shard)) = &mut *lightest;
        for &at in twins {
            *load += weights[at];
            shards[at] = *shard;
        }
    }
    shards
}

/// Whole microseconds, whose sums do not depend on their order. None is 0, so no shard stays empty.
fn weights(tests: &[TestKey<'_>], durations: Option<&Results>) -> Vec<u128> {
    let mut micros: HashMap<TestKey<'_>, u128> = HashMap::new();
    for result in durations.iter().flat_map(|earlier| &earlier.results) {
        *micros.entry(result.key()).or_default() += u128::from((result.seconds * 1e6) as u64);
    }
    let average = micros.values().sum::<u128>() / micros.len().max(1) as u128;
    tests
        .iter()
        .map(|key| micros.get(key).copied().unwrap_or(average).max(1))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Pass, RunInfo, Status, TestResult};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeSet;

    fn key(test: &str) -> TestKey<'_> {
        TestKey {
            package: "p",
            binary: "b",
            test,
        }
    }

    fn timed<'a>(times: impl IntoIterator<Item = (&'a str, f64)>) -> Results {
        let result = |(name, seconds)| TestResult {
            seconds,
            ..TestResult::new(key(name), Pass::Native, Status::Passed)
        };
        Results::new(RunInfo::default(), times.into_iter().map(result).collect())
    }

    #[test]
    fn deals_sorted_names_in_turn() {
        assert_eq!(
            assign(&["e", "a", "c", "b", "d"].map(key), 2, None),
            [1, 1, 1, 2, 2]
        );
        assert_eq!(assign(&["b", "a", "b"].map(key), u32::MAX, None), [2, 1, 2]);
    }

    #[test]
    fn a_long_test_gets_a_shard_to_itself() {
        let earlier = timed([("a", 1.0), ("b", 5.0), ("b", 5.0), ("c", 1.0)]);
        assert_eq!(
            assign(&["a", "b", "c", "new"].map(key), 2, Some(&earlier)),
            [2, 1, 2, 2]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 64, ..Default::default() })]
        #[test]
        fn is_full_balanced_and_blind_to_order(
            times in prop::collection::btree_map("[a-z]{1,4}", 0u32..50, 1..40),
            count in 1u32..12,
        ) {
            let earlier = timed(times.iter().map(|(name, time)| (name.as_str(), f64::from(*time))));
            let mut keys: Vec<_> = times.keys().map(|name| key(name)).collect();
            let mut shards = assign(&keys, count, Some(&earlier));
            let used: BTreeSet<u32> = shards.iter().copied().collect();
            prop_assert_eq!(used, (1..=count).take(keys.len()).collect::<BTreeSet<_>>());

            let mut loads = vec![0; count as usize];
            times.values().zip(&shards).for_each(|(time, shard)| loads[*shard as usize - 1] += time);
            loads.sort_unstable();
            prop_assert!(loads[loads.len() - 1] - loads[0] <= *times.values().max().unwrap());

            keys.reverse();
            shards.reverse();
            prop_assert_eq!(assign(&keys, count, Some(&earlier)), shards);
        }
    }
}

//! What tests cost, as far as the run has shown, and what follows for sharing a GPU.

use super::time_slice::TimeSlice;
use gputest_monitor::protocol::Activity;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

/// What another context's company adds to one launch.
const SWITCH_SECONDS: f64 = 0.0005;
/// What it adds to a test's allocations and copies.
const OTHER_SWITCHES_SECONDS: f64 = 0.003;
/// While any process makes a context, every other one stalls for tens of milliseconds.
const STALL_SECONDS: f64 = 0.05;
/// A test with at most this many launches and threads spends most of its time in the harness.
const LIGHT: (u64, u64) = (3, 1 << 14);
const LONGEST_SLICE_SECONDS: f64 = 10.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64) {
        (self.sum, self.count) = (self.sum + value, self.count + 1.0);
    }

    pub fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// An estimate of the next test's seconds. It is the recent median, which ignores brief stalls, unless
/// the long tests' mean is higher.
#[derive(Debug, Clone, Default)]
pub struct Typical {
    recent: VecDeque<f64>,
    median: f64,
    long: Mean,
}

impl Typical {
    pub fn add(&mut self, seconds: f64) {
        const RECENT: usize = 15;
        self.recent.push_back(seconds);
        if self.recent.len() > RECENT {
            self.recent.pop_front();
        }
        // Sorting after every test would slow down a suite of tiny ones.
        if self.recent.len() < RECENT || (self.long.count as usize).is_multiple_of(8) {
            let mut sorted = Vec::from(self.recent.clone());
            sorted.sort_unstable_by(f64::total_cmp);
            self.median = sorted[(sorted.len() - 1) / 2];
        }
        self.long.add(if seconds > 2.0 * STALL_SECONDS {
            seconds
        } else {
            0.0
        });
    }

    pub fn get(&self) -> Option<f64> {
        self.long.get().map(|long| long.max(self.median))
    }
}

/// What the native pass of one suite has shown.
#[derive(Debug, Default)]
pub struct NativeCosts {
    /// By test id.
    pub activities: HashMap<usize, Activity>,
    /// Each test's seconds beyond its dealings with the GPU, by test id.
    on_host: HashMap<usize, f64>,
    pub typical_on_host: Typical,
    launches: Mean,
    /// The tests' seconds while the pass had one worker, and while it had more.
    by_company: [Typical; 2],
}

impl NativeCosts {
    /// Takes in one test. A worker's first also pays for the shared set-up.
    pub fn add(
        &mut self,
        id: usize,
        seconds: f64,
        activity: Option<&Activity>,
        is_first: bool,
        had_company: bool,
    ) {
        if let Some(activity) = activity {
            self.launches.add(activity.profile.launches as f64);
            self.activities.insert(id, activity.clone());
        }
        let in_driver = activity.map_or(0.0, |activity| activity.driver_micros as f64 / 1e6);
        let on_host = (seconds - in_driver.max(self.cost_of_company(Some(id)))).max(0.0);
        self.on_host.insert(id, on_host);
        if !is_first {
            self.typical_on_host.add(on_host);
            self.by_company[usize::from(had_company)].add(seconds);
        }
    }

    /// The seconds that other contexts at work would add to a test.
    pub fn cost_of_company(&self, id: Option<usize>) -> f64 {
        let own = id
            .and_then(|id| self.activities.get(&id))
            .map(|activity| activity.profile.launches as f64);
        let launches = match (
            own.or(self.launches.get()),
            [0, 1].map(|at| self.by_company[at].get()),
        ) {
            (Some(launches), _) => launches * SWITCH_SECONDS,
            // Where the driver is not hooked, all there is to go by is how company has slowed the tests so far.
            (None, [Some(alone), Some(together)]) if together > 3.0 * alone => 3.0 * alone,
            (None, _) => 0.0,
        };
        OTHER_SWITCHES_SECONDS + launches
    }

    /// How long a test keeps the GPU to itself. `typical` is what the tests of its queue take.
    pub fn time_slice(&self, id: usize, typical: Option<f64>) -> TimeSlice {
        let company = self.cost_of_company(Some(id));
        let typical_on_host = self
            .typical_on_host
            .get()
            .or(typical.map(|seconds| (seconds / 2.0 - company).max(0.0)));
        let is_typically_on_host =
            typical_on_host.is_some_and(|seconds| seconds > OTHER_SWITCHES_SECONDS);
        let seconds = match self.on_host.get(&id) {
            Some(&seconds)
                if seconds > STALL_SECONDS || (seconds > 0.0 && is_typically_on_host) =>
            {
                company
            }
            // It is all GPU work, however long a tool makes it: others would gain nothing.
            Some(_) => LONGEST_SLICE_SECONDS,
            None if is_typically_on_host => company,
            None => company + STALL_SECONDS,
        };
        let is_light = match self.activities.get(&id) {
            Some(activity) => {
                activity.profile.launches <= LIGHT.0
                    && activity
                        .kernels
                        .values()
                        .all(|used| used.threads <= LIGHT.1)
            }
            None => typical.is_some_and(|seconds| seconds < OTHER_SWITCHES_SECONDS / 2.0),
        };
        TimeSlice {
            length: Duration::from_secs_f64(seconds.min(LONGEST_SLICE_SECONDS)),
            is_light,
        }
    }
}

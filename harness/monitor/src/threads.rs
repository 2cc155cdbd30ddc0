//! Waits for the work that a test handed to other threads, such as a library's global worker.
//!
//! A thread is idle when it waits with no time limit. One that is computing, or that will wake soon,
//! may still launch a kernel for the test. Some threads wake all the time to look for work. When a
//! thread keeps returning to one wait without calling the driver, that wait counts as idle too.

use crate::sys::blocked::{self, Place, State};
use crate::sys::{hooks, spawn};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A thread that returns to one wait this often is polling.
const POLLS: u64 = 20;

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// The longest time to wait.
    pub limit: Duration,
    /// A thread that sleeps this briefly between looks for work is given one more look.
    pub polling_interval: Duration,
}

#[derive(Default)]
struct Thread {
    polls_at: Vec<Place>,
    /// The slot of the test after which it was asleep for longer than we wait.
    left_asleep_by: Option<usize>,
    is_left_running: bool,
}

/// What earlier waits found out about the program's threads.
struct Known {
    threads: BTreeMap<u32, Thread>,
    late_work_of: Vec<usize>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known {
        threads: BTreeMap::new(),
        late_work_of: Vec::new(),
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts to keep a list of the program's threads.
pub fn track() {
    spawn::track_threads();
}

/// Whether the program has threads besides its main one.
pub fn are_any() -> bool {
    let (ids, is_one_starting) = spawn::program_threads();
    is_one_starting || !ids.is_empty()
}

/// Notes that the calling thread is launching a kernel, which may be an earlier test's work.
pub fn note_launch() {
    let Known {
        threads,
        late_work_of,
    } = &mut *known();
    if threads
        .values()
        .any(|thread| thread.left_asleep_by.is_some())
    {
        let slot = threads
            .get(&spawn::thread_id())
            .and_then(|thread| thread.left_asleep_by);
        late_work_of.extend(slot.filter(|slot| !late_work_of.contains(slot)));
    }
}

/// The slots of the tests whose sleeping threads have launched a kernel since the last call.
pub fn take_late_work() -> Vec<usize> {
    std::mem::take(&mut known().late_work_of)
}

/// Whether the calling thread was still there when a wait gave up.
pub fn is_left_running() -> bool {
    known()
        .threads
        .get(&spawn::thread_id())
        .is_some_and(|thread| thread.is_left_running)
}

/// The first time in this wait that a thread was seen at one place.
struct Sighting {
    place: Place,
    sleeps: u64,
    driver_calls: u64,
}

struct Wait {
    patience: Patience,
    slot: usize,
    deadline: Instant,
    sightings: HashMap<u32, Sighting>,
}

#[derive(PartialEq)]
enum Activity {
    Idle,
    WakesSoon,
    Computing,
}

impl Wait {
    /// How often the thread has woken and returned to `place` since the driver was last called.
    fn returns(&mut self, id: u32, place: Place) -> u64 {
        let now = Sighting {
            place,
            sleeps: blocked::sleeps(id),
            driver_calls: hooks::calls(),
        };
        match self.sightings.get(&id) {
            Some(first) if (first.place, first.driver_calls) == (place, now.driver_calls) => {
                now.sleeps.saturating_sub(first.sleeps)
            }
            _ => {
                self.sightings.insert(id, now);
                0
            }
        }
    }

    fn look_at(&mut self, id: u32, thread: &mut Thread) -> Activity {
        let (place, length, is_sleep) = match blocked::state(id) {
            State::Running => return Activity::Computing,
            State::Waiting => {
                thread.left_asleep_by = None;
                return Activity::Idle;
            }
            State::Timed {
                place,
                length,
                is_sleep,
            } => (place, length, is_sleep),
        };
        let is_over = Instant::now() >= self.deadline;
        if thread.polls_at.contains(&place) {
            thread.left_asleep_by = None;
            // New work wakes a thread from any other wait, but not from a sleep.
            let looks_soon = is_sleep && length <= self.patience.polling_interval;
            let is_idle = !looks_soon || self.returns(id, place) > 0;
            return if is_idle {
                Activity::Idle
            } else {
                Activity::WakesSoon
            };
        }
        let returns = self.returns(id, place);
        if returns >= POLLS || (is_over && returns > 0) {
            thread.polls_at.push(place);
        } else if !is_over && length <= self.patience.limit {
            return Activity::WakesSoon;
        } else if is_sleep {
            thread.left_asleep_by.get_or_insert(self.slot);
        }
        Activity::Idle
    }

    /// The threads that are computing, or `None` if all are idle.
    fn look(&mut self) -> Option<Vec<u32>> {
        let (ids, is_one_starting) = spawn::program_threads();
        let threads = &mut known().threads;
        threads.retain(|id, _| ids.contains(id));
        let (mut computing, mut is_idle) = (Vec::new(), !is_one_starting);
        for id in ids {
            let activity = self.look_at(id, threads.entry(id).or_default());
            is_idle &= activity == Activity::Idle;
            computing.extend((activity == Activity::Computing).then_some(id));
        }
        (!is_idle || hooks::is_in_driver()).then_some(computing)
    }
}

/// Waits after the test in `slot`, and gives the number of threads that are still busy at the limit.
pub fn wait_until_idle(patience: Patience, slot: usize) -> usize {
    if !are_any() {
        return 0;
    }
    let began = Instant::now();
    let deadline = began + patience.limit;
    let mut wait = Wait {
        patience,
        slot,
        deadline,
        sightings: HashMap::new(),
    };
    while Instant::now() < deadline {
        // One thread may wake another between our looks at the two, so we look twice.
        if wait.look().or_else(|| wait.look()).is_none() {
            return 0;
        }
        std::thread::sleep((began.elapsed() / 8).min(Duration::from_millis(2)));
    }

    // A thread that polls is caught running now and then, so one look is not enough.
    let calls = hooks::calls();
    let mut busy = wait.look().unwrap_or_default();
    for _ in 0..4 {
        std::thread::sleep(Duration::from_millis(1));
        let computing = wait.look().unwrap_or_default();
        busy.retain(|id| computing.contains(id));
    }
    let count = busy.len().max(usize::from(
        hooks::calls() != calls || hooks::is_in_driver(),
    ));
    known()
        .threads
        .values_mut()
        .for_each(|thread| thread.is_left_running = count > 0);
    count
}

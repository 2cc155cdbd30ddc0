use super::costs::NativeCosts;
use super::exclusion;
use super::lane::Lane;
use super::turn::Turn;
use crate::execute::{Context, Prober};
use crate::model::{Pass, TestResult, Tool};
use crate::plan::Check;
use crate::review::Sink;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// Why the tests after a failure are skipped.
pub const NOT_RUN: &str = "not run: --fail-fast";
const RACECHECK: Pass = Pass::Under(Tool::Racecheck);
/// How often the lanes are looked over when nothing else calls for it.
const RETHINK: Duration = Duration::from_millis(4);

/// What the workers' threads tell the calling thread.
pub enum Message<'a> {
    Started(Check<'a>),
    Result(Check<'a>, Box<TestResult>),
    Problem(String),
    /// The kernels that a test's modules hold, and those that it launched.
    Kernels(BTreeSet<String>, Vec<String>),
    /// Nothing more is waiting to be told.
    Lull,
}

pub(super) struct State<'a> {
    pub lanes: Vec<Lane<'a>>,
    /// Threads at work, those that are only reviewing included.
    pub busy: usize,
    /// GPU workers on each device.
    pub on_device: Vec<usize>,
    /// Lowered when a worker finds no room for its context.
    pub most_gpu_workers: usize,
    /// One for each suite.
    pub costs: Vec<NativeCosts>,
    /// The suites whose racecheck lanes have been split, or never will be.
    split: HashSet<usize>,
    /// The suite whose first native worker is already up.
    pub prober: Option<(usize, Prober)>,
}

pub(super) struct Pool<'a> {
    pub context: &'a Context<'a>,
    pub most_workers: usize,
    pub confirmations: &'a HashMap<Pass, AtomicUsize>,
    /// One for each device.
    pub turns: Vec<Turn>,
    state: Mutex<State<'a>>,
    sender: Sender<Message<'a>>,
    /// The thread that starts workers and hears the messages.
    pub conductor: Thread,
}

impl<'a> Sink<'a> for Pool<'a> {
    fn result(&self, check: &Check<'a>, result: TestResult) {
        let options = self.context.options;
        // The baseline is applied later; a failure that it knows must not stop the run.
        let stops =
            options.fail_fast && options.files.baseline.is_none() && result.status.is_failure();
        self.tell(Message::Result(check.clone(), Box::new(result)));
        if stops {
            self.stop();
        }
    }

    fn problem(&self, problem: String) {
        self.tell(Message::Problem(problem));
    }
}

/// Runs `checks` in the order given, as far as the lanes keep it. `listen` hears of everything, and
/// answers whether to go on.
pub fn run_checks<'a>(
    context: &'a Context<'a>,
    checks: Vec<Check<'a>>,
    most_workers: usize,
    prober: Option<(usize, Prober)>,
    confirmations: &'a HashMap<Pass, AtomicUsize>,
    mut listen: impl FnMut(Message<'a>) -> bool,
) {
    let (sender, receiver) = mpsc::channel();
    let state = State {
        lanes: into_lanes(context, checks, most_workers),
        busy: 0,
        on_device: vec![0; context.devices()],
        most_gpu_workers: usize::MAX,
        costs: context
            .histories
            .iter()
            .map(|_| NativeCosts::default())
            .collect(),
        split: HashSet::new(),
        prober,
    };
    let turns = (0..context.devices()).map(|_| Turn::default()).collect();
    let pool = Pool {
        context,
        most_workers,
        confirmations,
        turns,
        state: Mutex::new(state),
        sender,
        conductor: std::thread::current(),
    };
    std::thread::scope(|scope| {
        let pool = &pool;
        loop {
            // Read first: a worker that leaves meanwhile may leave work behind.
            let mut is_over = pool.lock().busy == 0;
            while let Some((lane, device)) = pool.next_start() {
                scope.spawn(move || pool.serve(lane, device));
                is_over = false;
            }
            if !is_over {
                // Waking for each message would cost a small test a third of its time.
                std::thread::park_timeout(RETHINK);
            }
            let since = Instant::now();
            for message in receiver.try_iter() {
                if !listen(message) {
                    pool.stop();
                }
                if !is_over && since.elapsed() > RETHINK {
                    // Look over the lanes, and come straight back for the rest.
                    pool.conductor.unpark();
                    break;
                }
            }
            listen(Message::Lull);
            if is_over {
                break;
            }
        }
    });
}

fn into_lanes<'a>(
    context: &Context<'a>,
    checks: Vec<Check<'a>>,
    most_workers: usize,
) -> Vec<Lane<'a>> {
    let seconds = |check: &Check<'_>| {
        context.histories[check.test.suite_index].seconds(check.name(), check.pass)
    };
    let mut waiting: Vec<_> = checks
        .into_iter()
        .map(|check| (seconds(&check), check))
        .collect();
    // One worker keeps libtest's order, and a seed must give the same order every time.
    let options = context.options;
    if most_workers > 1
        && !options.shuffle
        && options.shuffle_seed.is_none()
        && options.repeat.is_none()
    {
        // Exclusive tests go last and together: each makes every other worker wait.
        let rank = |(seconds, check): &(Option<f64>, Check<'_>)| {
            (
                check.terms.exclusive,
                std::cmp::Reverse(seconds.unwrap_or(0.0).to_bits()),
            )
        };
        waiting.sort_by_key(rank);
    }
    let mut lanes: Vec<Lane<'a>> = Vec::new();
    let mut index = HashMap::new();
    for (seconds, check) in waiting {
        let kind = (
            check.test.suite_index,
            check.pass,
            check.terms.uses_gpu && most_workers > 1,
        );
        let candidates: &mut Vec<usize> = index.entry(kind).or_default();
        let lane = candidates
            .iter()
            .copied()
            .find(|lane| lanes[*lane].like.terms.setup == check.terms.setup)
            .unwrap_or_else(|| {
                let mut lane = Lane::new(check.clone());
                lane.prior = context.histories[check.test.suite_index].typical_seconds(check.pass);
                lanes.push(lane);
                candidates.push(lanes.len() - 1);
                lanes.len() - 1
            });
        lanes[lane].push((check, seconds));
    }
    // Native results come first and feed the exclusions; racecheck is the longest.
    lanes.sort_by_key(|lane| {
        (
            lane.like.pass != Pass::Native,
            most_workers > 1 && lane.like.pass != RACECHECK,
            lane.like.pass,
        )
    });
    lanes
}

impl<'a> Pool<'a> {
    pub fn lock(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tell(&self, message: Message<'a>) {
        // The receiver outlives every thread.
        let _ = self.sender.send(message);
    }

    /// Starts no more tests.
    fn stop(&self) {
        for (check, _) in self.lock().lanes.iter_mut().flat_map(Lane::drain) {
            let result = check.test.skipped(check.pass, NOT_RUN);
            self.tell(Message::Result(check, Box::new(result)));
        }
    }

    /// Books the worker that is most worth starting now, if any is: its lane and its device.
    fn next_start(&self) -> Option<(usize, usize)> {
        let mut state = self.lock();
        self.split_racecheck(&mut state);
        if state.busy >= self.most_workers || self.context.interrupted().is_some() {
            return None;
        }
        let on_gpu: usize = state.on_device.iter().sum();
        let gpu_is_full = on_gpu >= state.most_gpu_workers.min(self.context.most_gpu_workers());
        let now = self.context.now();
        let gain = |lane: &Lane<'a>| {
            if lane.like.terms.uses_gpu && gpu_is_full {
                0.0
            } else {
                lane.gain(self.shareable(&state, lane, now))
            }
        };
        let gains = state
            .lanes
            .iter()
            .map(gain)
            .enumerate()
            .filter(|(_, gain)| *gain > 0.0);
        let (index, _) = gains.min_by(|a, b| b.1.total_cmp(&a.1))?;
        let (device, _) = state
            .on_device
            .iter()
            .enumerate()
            .min_by_key(|(_, workers)| **workers)?;
        let lane = &mut state.lanes[index];
        (lane.workers, lane.starting) = (lane.workers + 1, lane.starting + 1);
        state.on_device[device] += usize::from(lane.like.terms.uses_gpu);
        state.busy += 1;
        Some((index, device))
    }

    /// The work of `lane` that another worker could take off the others.
    fn shareable(&self, state: &State<'a>, lane: &Lane<'a>, now: f64) -> f64 {
        let (work, like, tests) = (lane.work(now), &lane.like, lane.len() as f64);
        let costs = &state.costs[like.test.suite_index];
        if !lane.uses_gpu() || lane.workers < state.on_device.len() {
            return work;
        }
        // Workers on one GPU only take turns at it. What they can share is the tests' time on the host.
        match (like.pass, costs.typical_on_host.get()) {
            (Pass::Native, Some(seconds)) if !costs.traces.is_empty() => work
                .min(seconds * tests)
                .max(lane.overdue_work(now) - tests * costs.cost_of_company(None)),
            (Pass::Native, _) => work - tests * costs.cost_of_company(None),
            (_, Some(seconds)) if lane.typical().is_none() && work > 0.0 => seconds * tests,
            (_, Some(seconds)) => work.min(seconds * tests),
            // With no native pass to go by, assume that the tool itself takes much of the time.
            (RACECHECK, None) if !self.context.options.no_speedups => work / 20.0,
            (_, None) => work / 2.0 - tests * costs.cost_of_company(None),
        }
    }

    /// Once a suite's native pass is over, its traces say what racecheck can leave out.
    fn split_racecheck(&self, state: &mut State<'a>) {
        if self.context.tracer.is_none() || self.context.options.no_speedups {
            return;
        }
        let State {
            lanes,
            costs,
            split,
            ..
        } = state;
        let unfinished = |lane: &&Lane<'_>| {
            lane.like.pass == Pass::Native
                && lane.like.terms.uses_gpu
                && (lane.workers > 0 || !lane.is_empty())
        };
        let waiting: HashSet<_> = lanes
            .iter()
            .filter(unfinished)
            .map(|lane| lane.like.test.suite_index)
            .collect();
        let is_due = |lane: &&mut Lane<'_>| {
            let suite = lane.like.test.suite_index;
            lane.like.pass == RACECHECK
                && !lane.like.terms.setup.isolated
                && !lane.like.is_libtest()
                && !waiting.contains(&suite)
                && !split.contains(&suite)
        };
        let due: Vec<_> = lanes.iter_mut().filter(is_due).collect();
        split.extend(due.iter().map(|lane| lane.like.test.suite_index));
        let filtered: Vec<_> = due
            .into_iter()
            .filter_map(|lane| exclusion::split(lane, &costs[lane.like.test.suite_index].traces))
            .collect();
        lanes.extend(filtered);
    }
}

use super::costs::{Mean, Typical};
use crate::plan::Check;
use std::collections::{HashMap, HashSet, VecDeque};
use std::thread::ThreadId;

/// The driver makes contexts one after another, so each start costs the whole run this long.
const CONTEXT_SECONDS: f64 = 0.25;
const PROCESS_SECONDS: f64 = 0.004;
/// More than one command line holds.
const LARGEST_PROMISE: usize = 5000;

/// A check in a lane, with its remembered seconds if they are notable.
pub type Waiting<'a> = (Check<'a>, Option<f64>);

/// Checks of one suite and pass that can share a worker.
pub struct Lane<'a> {
    /// One of its checks, to start workers by.
    pub like: Check<'a>,
    queue: VecDeque<Waiting<'a>>,
    /// What each libtest process is still to run, by the thread that serves it.
    promised: HashMap<ThreadId, VecDeque<Waiting<'a>>>,
    remembered: f64,
    unknown: usize,
    /// The tests of this run that nothing was remembered of, without each worker's first.
    pub measured: Typical,
    /// What such tests took in earlier runs.
    pub prior: Option<f64>,
    /// What a worker takes to its first test.
    pub start: Mean,
    /// What that test takes, with any set-up that the tests share.
    pub first: Mean,
    /// When the test that began last ought to be over.
    due: Option<f64>,
    /// Those that take checks, the starting ones included.
    pub workers: usize,
    pub starting: usize,
    /// Whether its tests seem to have no use for the GPU, and none has had so far.
    pub is_off_gpu: bool,
}

impl<'a> Lane<'a> {
    pub fn new(like: Check<'a>) -> Self {
        let (queue, measured, prior, start, first) = Default::default();
        Self {
            is_off_gpu: like.test.suite.description.seems_off_gpu,
            like,
            queue,
            promised: HashMap::new(),
            remembered: 0.0,
            unknown: 0,
            measured,
            prior,
            start,
            first,
            due: None,
            workers: 0,
            starting: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.queue.len() + self.promised.values().map(VecDeque::len).sum::<usize>()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check<'a>> {
        self.queue
            .iter()
            .chain(self.promised.values().flatten())
            .map(|(check, _)| check)
    }

    /// Whether its workers have to share a GPU.
    pub fn uses_gpu(&self) -> bool {
        self.like.terms.uses_gpu && !self.is_off_gpu
    }

    pub fn push(&mut self, (check, seconds): Waiting<'a>) {
        self.remembered += seconds.unwrap_or(0.0);
        self.unknown += usize::from(seconds.is_none());
        self.queue.push_back((check, seconds));
    }

    pub fn drain(&mut self) -> VecDeque<Waiting<'a>> {
        (self.remembered, self.unknown) = (0.0, 0);
        self.queue
            .drain(..)
            .chain(self.promised.values_mut().flat_map(std::mem::take))
            .collect()
    }

    /// The next check for the worker that `thread` serves, if it `can_run` that.
    pub fn take(
        &mut self,
        thread: ThreadId,
        can_run: impl Fn(&Check<'a>) -> bool,
    ) -> Option<Waiting<'a>> {
        let own = self.promised.get_mut(&thread).unwrap_or(&mut self.queue);
        own.front().filter(|(check, _)| can_run(check))?;
        let (check, seconds) = own.pop_front()?;
        self.remembered -= seconds.unwrap_or(0.0);
        self.unknown -= usize::from(seconds.is_none());
        self.due = None;
        Some((check, seconds))
    }

    /// Sets checks aside for a libtest process, which runs them by name and cannot be handed more.
    /// When none is free it takes over the later half of another's, which then stops short of them.
    pub fn promise(&mut self, thread: ThreadId) -> Vec<Check<'a>> {
        let is_isolated = self.like.terms.setup.isolated;
        let mut seen = HashSet::new();
        let free = self
            .queue
            .iter()
            .take(if is_isolated { 1 } else { LARGEST_PROMISE });
        let count = free
            .take_while(|(check, _)| seen.insert(check.test.id))
            .count();
        let mut own = match self.promised.values_mut().max_by_key(|other| other.len()) {
            Some(other) if count == 0 && !is_isolated => other.split_off(other.len() / 2),
            _ => self.queue.drain(..count).collect(),
        };
        own.make_contiguous().sort_by_key(|(check, _)| check.name());
        let checks = own.iter().map(|(check, _)| check.clone()).collect();
        self.promised.insert(thread, own);
        checks
    }

    /// Frees what was promised to `thread` and not run.
    pub fn release(&mut self, thread: ThreadId) {
        let left = self.promised.remove(&thread).unwrap_or_default();
        left.into_iter()
            .rev()
            .for_each(|waiting| self.queue.push_front(waiting));
    }

    /// What a test that is not remembered by itself takes.
    pub fn typical(&self) -> Option<f64> {
        self.measured.get().or(self.prior)
    }

    /// How long a new worker takes to be of any use.
    fn start_seconds(&self) -> f64 {
        let start = self.start.get().unwrap_or(if self.uses_gpu() {
            0.5
        } else {
            PROCESS_SECONDS
        });
        let set_up = self
            .first
            .get()
            .zip(self.measured.get())
            .map(|(first, later)| (first - later).max(0.0));
        // A libtest process makes its context in a test.
        let context = if self.like.is_libtest() && self.uses_gpu() {
            2.0 * CONTEXT_SECONDS
        } else {
            0.0
        };
        start + set_up.unwrap_or(context)
    }

    /// A worker has begun a test that should be over in `seconds`.
    pub fn expect(&mut self, now: f64, seconds: f64) {
        self.due = Some(now + seconds);
    }

    /// A test has ended. Until the next begins, its worker is busy with nothing that another could take over.
    pub fn relax(&mut self) {
        self.due = None;
    }

    /// A test is waiting for the driver, which more workers would only make longer.
    pub fn excuse(&mut self, now: f64) {
        self.due = self.due.map(|due| due.max(now + CONTEXT_SECONDS));
    }

    /// The seconds of work that wait here, going by a test that is taking long.
    pub fn overdue_work(&self, now: f64) -> f64 {
        // One slow test says little about the others, and a worker's first may be all set-up.
        let alike = self.len().min(if self.uses_gpu() { 8 } else { 64 });
        self.due.map_or(0.0, |due| (now - due).max(0.0)) * alike as f64
    }

    /// The seconds of work that wait here, as far as can be told.
    pub fn work(&self, now: f64) -> f64 {
        (self.remembered + self.typical().unwrap_or(0.0) * self.unknown as f64)
            .max(self.overdue_work(now))
    }

    /// The seconds that one more worker would save, beyond what it costs, on `work` that workers can share.
    pub fn gain(&self, work: f64) -> f64 {
        let uses_gpu = self.uses_gpu();
        if self.len() <= self.starting || (uses_gpu && self.starting >= 2) {
            return 0.0;
        }
        if self.workers == 0 {
            return f64::INFINITY;
        }
        if self.like.terms.setup.isolated {
            return self.start_seconds();
        }
        let workers = self.workers as f64;
        let left_by_then = work - workers * self.start_seconds();
        left_by_then / (workers * (workers + 1.0))
            - if uses_gpu {
                CONTEXT_SECONDS
            } else {
                PROCESS_SECONDS
            }
    }
}

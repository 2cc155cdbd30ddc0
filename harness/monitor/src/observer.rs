//! Watches a worker process on Linux: its calls to the driver, its threads and its children.

use crate::activity::Recorder;
use crate::devices::Devices;
use crate::marks::gputest_own_calls;
use crate::protocol::{Done, Health, Settings};
use crate::sys::driver::{Driver, Handle};
use crate::sys::hooks::{self, Event, Hooks};
use crate::sys::{children, exit, kernel_list, loader, pace, streams};
use crate::threads::{self, Patience};
use crate::trail_writer;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

const NATIVE_PATIENCE: Patience = Patience {
    limit: Duration::from_millis(30),
    polling_interval: Duration::from_millis(2),
    for_input: Duration::ZERO,
};
const SANITIZED_PATIENCE: Patience = Patience {
    limit: Duration::from_secs(2),
    polling_interval: Duration::from_millis(10),
    for_input: Duration::ZERO,
};
/// For the last chance that a thread gets before its process exits.
const LAST_PATIENCE: Patience = Patience {
    limit: Duration::from_secs(5),
    polling_interval: Duration::from_secs(1),
    for_input: Duration::from_millis(100),
};

/// Launches are held back for this long at most, because an exit handler may be waiting for one.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// What the hooks need to know. They are called with no context of ours.
struct Hooked {
    inspects_launches: bool,
    orders_null_stream: bool,
    before_timing: fn(),
}

static HOOKED: OnceLock<Hooked> = OnceLock::new();
static HOOKS: OnceLock<Result<Hooks, &'static str>> = OnceLock::new();
static RECORDER: LazyLock<Mutex<Recorder>> = LazyLock::new(Mutex::default);
/// The live contexts that are not primary ones.
static CONTEXTS: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
/// By context id, an event that follows the null stream's latest allocation.
static NULL_STREAM_EVENTS: Mutex<BTreeMap<u64, Handle>> = Mutex::new(BTreeMap::new());
/// Set while launches are held back. A sanitizer can hang if threads keep launching while we
/// synchronise, or while the process exits.
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn may_have_started_driver() -> bool {
    match HOOKS.get() {
        Some(Ok(_)) => hooks::calls() > 0,
        _ => loader::find("libcuda.so").is_some(),
    }
}

fn on_event(event: Event) {
    let (Some(hooked), Ok(driver)) = (HOOKED.get(), Driver::get()) else {
        return;
    };
    match event {
        Event::Launching => {
            let since = Instant::now();
            while IS_PAUSED.load(Ordering::Acquire) && since.elapsed() < LONGEST_PAUSE {
                std::thread::sleep(Duration::from_millis(10));
            }
            threads::note_launch();
        }
        Event::Launched(launch) => {
            trail_writer::launched(launch, driver);
            let inspect = || gputest_own_calls(|| launch?.inspect(driver));
            let kernel = hooked.inspects_launches.then(inspect).flatten();
            lock(&RECORDER).launched(kernel, launch.map(|launch| launch.threads));
        }
        Event::RecordingEvent(handle) => {
            let can_be_timed = lock(&RECORDER).can_be_timed(handle);
            if can_be_timed {
                (hooked.before_timing)();
            }
        }
        Event::ContextCreated(context) => lock(&CONTEXTS).push(context),
        Event::DestroyingContext(context) => lock(&CONTEXTS).retain(|live| *live != context),
        // If one of these calls fails, the tool's false report stands, and nothing is hidden.
        Event::AllocatedOnNullStream if hooked.orders_null_stream => {
            gputest_own_calls(|| mark_null_stream(driver));
        }
        Event::BlockingStreamCreated(stream) if hooked.orders_null_stream => {
            gputest_own_calls(|| {
                let event = *lock(&NULL_STREAM_EVENTS).get(&driver.current_context_id()?)?;
                driver.wait_for_event(stream, event).ok()
            });
        }
        other => lock(&RECORDER).add(other),
    }
}

fn mark_null_stream(driver: &Driver) -> Option<()> {
    let (context, mut events) = (driver.current_context_id()?, lock(&NULL_STREAM_EVENTS));
    let event = events
        .get(&context)
        .copied()
        .or_else(|| driver.create_event().ok())?;
    events.insert(context, event);
    driver.record_on_null_stream(event).ok()
}

pub struct Observer {
    is_attached: bool,
    cannot_list_kernels: bool,
    slot: AtomicUsize,
    children_mark: Mutex<Option<i64>>,
}

impl Observer {
    /// `before_timing` is called before a test records an event that can be timed.
    pub fn start(settings: &Settings, is_attached: bool, before_timing: fn()) -> Self {
        streams::write_by_the_line();
        children::adopt_orphans();
        threads::track();
        trail_writer::start(settings);
        if settings.quickens_racecheck {
            pace::quicken_racecheck();
        }
        let lister = settings.kernel_lister.as_ref();
        let cannot_list_kernels =
            lister.is_some_and(|library| kernel_list::start(library.as_ref()).is_none());
        if is_attached {
            exit::cut_short_in_forks(may_have_started_driver);
        }
        HOOKED.get_or_init(|| Hooked {
            inspects_launches: settings.inspects_launches,
            orders_null_stream: settings.orders_null_stream,
            before_timing,
        });
        Self {
            is_attached,
            cannot_list_kernels,
            slot: AtomicUsize::new(0),
            children_mark: Mutex::new(None),
        }
    }

    /// Loads the driver without starting it, and hooks it. Gives the function at which that failed.
    pub fn hook_driver(&self) -> Option<String> {
        let driver = Driver::get().ok()?;
        let hooks = HOOKS.get_or_init(|| Hooks::install(driver, on_event));
        hooks.as_ref().err().map(|name| name.to_string())
    }

    pub fn may_have_started_driver(&self) -> bool {
        may_have_started_driver()
    }

    pub fn begin_test(&self, slot: usize) {
        self.slot.store(slot, Ordering::Release);
        trail_writer::begin_test(slot);
        if HOOKS.get().is_some() {
            *lock(&self.children_mark) = children::waited_for_mark();
            hooks::take_driver_micros();
        }
    }

    /// Waits for the test's other threads, and says in `done` which are still busy.
    pub fn wait_for_threads(&self, done: &mut Done) {
        let slot = self.slot.load(Ordering::Acquire);
        done.busy_threads = threads::wait_until_idle(
            if self.is_attached {
                SANITIZED_PATIENCE
            } else {
                NATIVE_PATIENCE
            },
            slot,
        );
        if done.busy_threads == 0 || !self.is_attached {
            return;
        }
        let keeps_launching = || {
            let launches = threads::launches();
            std::thread::sleep(Duration::from_millis(200));
            threads::launches() != launches
        };
        // Threads that keep launching have been checked for a while. Others may have yet to launch.
        if !keeps_launching() {
            done.busy_threads = threads::wait_until_idle(LAST_PATIENCE, slot);
            done.has_unchecked_thread = done.busy_threads > 0 && !keeps_launching();
        }
        // The supervisor ends a worker with a busy thread, so the pause lasts until the exit.
        IS_PAUSED.store(done.busy_threads > 0, Ordering::Release);
    }

    /// Waits longer, and tells whether a thread may have called the driver meanwhile.
    pub fn wait_before_exit(&self) -> bool {
        let calls = hooks::calls();
        if IS_PAUSED.load(Ordering::Acquire) || !threads::are_any() {
            return false;
        }
        threads::wait_until_idle(LAST_PATIENCE, self.slot.load(Ordering::Acquire));
        hooks::calls() != calls || matches!(HOOKS.get(), Some(Err(_)))
    }

    /// Whether `--unlaunched` was asked for and cannot work.
    pub fn cannot_list_kernels(&self) -> bool {
        self.cannot_list_kernels
    }

    /// Waits for every live context.
    pub fn check(&self, devices: &Devices) -> Health {
        // Holding the lock keeps other threads from destroying one meanwhile.
        devices.check_all(&lock(&CONTEXTS))
    }

    pub fn end_test(&self, done: &mut Done) {
        done.has_children = children::has_children();
        done.late_work_of = threads::take_late_work();
        done.listed_kernels = kernel_list::take();
        let Some(hooks) = HOOKS.get() else { return };
        let mark = *lock(&self.children_mark);
        done.had_children =
            done.has_children || mark.is_none() || mark != children::waited_for_mark();
        let activity = lock(&RECORDER).take(hooks::take_driver_micros());
        done.activity = hooks
            .as_ref()
            .is_ok_and(Hooks::are_in_place)
            .then_some(activity);
    }
}

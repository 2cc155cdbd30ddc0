use crate::registry::Test;
use crate::sys::process;
use gputest_runner::model::{Probe, Requirements};
use gputest_runner::protocol::{Done, Health, Outcome};
use gputest_runner::{Error, InProcess};
use gputest_watch::devices::Devices;
use gputest_watch::marks;
use gputest_watch::sys::driver::{Code, Driver};
use gputest_watch::sys::streams::flush_output;
use once_cell::sync::OnceCell;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// The tests of this process, and the state that they share.
pub struct Bench {
    /// Sorted by name.
    pub tests: Vec<Test>,
    devices: OnceCell<Devices>,
    directory: Option<PathBuf>,
    is_spoilt: AtomicBool,
    /// Whether a test may end the process with any code that it likes.
    may_exit: bool,
}

impl Bench {
    /// It is never dropped, as a test that ran out of time may still be using it.
    pub fn new(tests: Vec<Test>, may_exit: bool) -> &'static Self {
        let directory = std::env::current_dir().ok();
        Box::leak(Box::new(Self {
            tests,
            devices: OnceCell::new(),
            directory,
            is_spoilt: AtomicBool::new(false),
            may_exit,
        }))
    }

    pub(super) fn devices(&self) -> Result<&Devices, Error> {
        self.devices.get_or_try_init(open_gpu)
    }

    /// Starts a test on a thread named after it. `then` runs there last.
    pub(super) fn start<T: Send + 'static>(
        &'static self,
        name: &str,
        slot: Option<usize>,
        then: impl FnOnce(Done) -> T + Send + 'static,
    ) -> Result<std::thread::JoinHandle<T>, Error> {
        let found = self
            .tests
            .binary_search_by(|test| test.spec.name.as_str().cmp(name))
            .map(|index| &self.tests[index]);
        let test = found.map_err(|_| {
            Error::new(
                format!("the worker has no test `{name}`"),
                "generate the same tests in every process, and do not rebuild during a run",
            )
        })?;
        // An earlier test may have moved.
        self.directory
            .iter()
            .for_each(|directory| drop(std::env::set_current_dir(directory)));
        let thread = std::thread::Builder::new()
            .name(name.into())
            .spawn(move || then(self.run_here(test, slot)));
        thread.map_err(|error| {
            Error::new(
                format!("cannot start a thread: {error}"),
                "check `ulimit -u` and RUST_MIN_STACK",
            )
        })
    }

    fn run_here(&self, test: &Test, slot: Option<usize>) -> Done {
        let devices = self.devices.get();
        let mut done = Done::default();
        if let Some(why) = devices.and_then(|_| unmet(&test.spec.options.requires)) {
            done.outcome = Outcome::Skipped(why);
            return done;
        }
        devices.inspect(|devices| devices.bind());
        marks::in_slot(slot, &mut || done.outcome = test.run());
        if let Outcome::Failed(text) | Outcome::Skipped(text) = &mut done.outcome {
            clip(text);
        }
        #[cfg(feature = "cudarc")]
        let stored = crate::gpu::after_test();
        done.health = devices.map(Devices::check).unwrap_or_default();
        #[cfg(feature = "cudarc")]
        if let (Err(error), Outcome::Passed, Health::Good) = (stored, &done.outcome, &done.health) {
            done.outcome = Outcome::Failed(error);
        }
        self.is_spoilt
            .fetch_or(done.health != Health::Good, Ordering::Relaxed);
        done
    }

    /// Checks again once the test's thread has been joined: dropping its thread-locals may have launched kernels.
    pub(super) fn check_after_join(&self, done: &mut Done) {
        if let Some(devices) = self.devices.get().filter(|_| done.health == Health::Good) {
            done.health = devices.check_primaries();
            self.is_spoilt
                .fetch_or(done.health != Health::Good, Ordering::Relaxed);
        }
        // After the synchronise, which is when a kernel's `printf` comes out.
        flush_output();
    }

    /// Frees what the tests shared, so that the leak check sees only what they forgot.
    pub fn close(&self) {
        process::guard_exit(None);
        if !self.is_spoilt.load(Ordering::Relaxed) {
            self.devices.get().inspect(|devices| devices.bind());
            crate::fixture::release_all();
            #[cfg(feature = "cudarc")]
            crate::gpu::close();
        }
        flush_output();
    }
}

fn open_gpu() -> Result<Devices, Error> {
    let driver = match (crate::probe(), Driver::get()) {
        (Probe::Present(_), Ok(driver)) => driver,
        (Probe::Absent(why) | Probe::Broken(why), _) => {
            return Err(Error::new(
                why,
                "check the worker's environment and nvidia-smi",
            ));
        }
        (_, Err(why)) => return Err(Error::new(why, "check the driver with nvidia-smi")),
    };
    Devices::new(driver)
        .and_then(|devices| devices.open_first().map(|()| devices))
        .map_err(|code| {
            let fix = match code {
                Code::OUT_OF_MEMORY => {
                    "the GPU is out of memory: stop its other users, which nvidia-smi lists"
                }
                _ => "check with nvidia-smi that it is healthy and not in exclusive use",
            };
            Error::new(format!("cannot open the GPU: {code}"), fix)
        })
}

/// A failed comparison of two large buffers prints both.
fn clip(text: &mut String) {
    const MOST_CHARACTERS: usize = 4000;
    if let Some((end, _)) = text.char_indices().nth(MOST_CHARACTERS) {
        *text = format!("{} [{} bytes left out]", &text[..end], text.len() - end);
    }
}

/// The plan was made from another process's answers. This one may have another device or runtime.
fn unmet(requires: &Requirements) -> Option<String> {
    let Probe::Present(cuda) = crate::probe() else {
        return None;
    };
    let lacks = |capability: &_| {
        Some(format!(
            "needs {capability}: {}",
            crate::supports(*capability).err()?
        ))
    };
    requires
        .unmet(cuda)
        .or_else(|| requires.capabilities.iter().find_map(lacks))
}

impl InProcess for &'static Bench {
    fn open(&self) -> Result<(), String> {
        self.devices()
            .map(drop)
            .map_err(|error| format!("{}; {}", error.cause, error.fix))
    }

    fn run(&self, name: &str, limit: Option<Duration>) -> Option<Done> {
        let failed = |why: String| {
            Some(Done {
                outcome: Outcome::Failed(why),
                ..Done::default()
            })
        };
        let (sender, receiver) = mpsc::channel();
        process::guard_exit((!self.may_exit).then_some(name));
        let thread = match self.start(name, None, move |done| drop(sender.send(done))) {
            Ok(thread) => thread,
            Err(error) => return failed(error.to_string()),
        };
        match receiver.recv_timeout(limit.unwrap_or(Duration::MAX)) {
            Ok(mut done) => {
                thread.join().ok()?;
                self.check_after_join(&mut done);
                Some(done)
            }
            Err(RecvTimeoutError::Disconnected) => {
                failed("its thread ended without a result".into())
            }
            Err(RecvTimeoutError::Timeout) => {
                self.is_spoilt.store(true, Ordering::Relaxed);
                None
            }
        }
    }
}

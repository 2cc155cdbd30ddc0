//! What the library does in the process that it watches.

use super::{Answer, ENTRY_VARIABLE, Observed, PACE_VARIABLE, TARGET_VARIABLE, TRACER_VARIABLE, Told};
use crate::devices::Devices;
use crate::sys::driver::Driver;
use crate::sys::{loader, pace, streams, threads, tracer};
use crate::{Health, attachment, marks, trace};
use std::ffi::{OsStr, c_long};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, process};

struct Watch {
    channel: File,
    /// A test's forked child has a copy of all this, and must keep quiet.
    pid: u32,
    main_thread: c_long,
    is_tracing: bool,
    is_retired: AtomicBool,
    devices: OnceLock<Devices>,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

fn is_target() -> bool {
    let identity = |path: &OsStr| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let target = env::var_os(TARGET_VARIABLE).and_then(|path| identity(&path));
    target.is_some()
        && target == identity("/proc/self/exe".as_ref())
        && fs::metadata("/proc/self/fd/0").is_ok_and(|input| input.file_type().is_socket())
}

/// Runs before `main`. `set_variable` removes one when given no value.
pub fn begin(set_variable: impl Fn(&str, Option<&OsStr>)) {
    let Some(Ok(channel)) = is_target().then(streams::take_channel) else { return };
    // The tests and their children see the environment that `cargo test` would give them.
    let [_, entry, pace, tracer] =
        [TARGET_VARIABLE, ENTRY_VARIABLE, PACE_VARIABLE, TRACER_VARIABLE].map(|name| {
            let value = env::var_os(name);
            set_variable(name, None);
            value
        });
    let (entry, all) = (entry.unwrap_or_default(), env::var_os("LD_PRELOAD").unwrap_or_default());
    let others = all.as_bytes().split(|byte| *byte == b':').filter(|other| *other != entry.as_bytes());
    let others = Vec::from_iter(others).join(&b':');
    set_variable("LD_PRELOAD", (!others.is_empty()).then(|| OsStr::from_bytes(&others)));

    let attached = attachment::is_in_environment() || attachment::is_loaded();
    pace.inspect(|_| pace::quicken_racecheck());
    let watch = Watch {
        channel,
        pid: process::id(),
        main_thread: threads::current(),
        is_tracing: tracer.is_some_and(|library| trace::start(library.as_ref(), None)),
        is_retired: AtomicBool::new(false),
        devices: OnceLock::new(),
    };
    if watch.tell(&Told::Hello { pid: watch.pid, attached }).is_ok() {
        WATCH.get_or_init(|| watch);
    }
}

/// Waits to hear whether the thread that is being started is a test's.
pub fn slot_of_new_thread() -> Option<usize> {
    match WATCH.get().filter(|watch| threads::current() == watch.main_thread)?.ask(|| Told::Thread) {
        Answer::Test(slot) => Some(slot),
        Answer::Exit => process::exit(0),
        Answer::GoOn | Answer::Retire => None,
    }
}

/// Runs a test's whole thread, and reports on it before libtest can.
pub fn watch_test(slot: usize, thread: &mut dyn FnMut()) {
    marks::in_slot(slot, thread);
    WATCH.get().map(|watch| watch.ask(|| Told::Done(watch.observe())));
}

impl Watch {
    fn tell(&self, told: &Told) -> io::Result<()> {
        (&self.channel).write_all(format!("{told}\n").as_bytes())
    }

    /// A supervisor that hears no more passes no more tests, so a failure here needs no word.
    fn ask(&self, question: impl FnOnce() -> Told) -> Answer {
        if self.is_retired.load(Ordering::Acquire) || process::id() != self.pid {
            return Answer::Retire;
        }
        let mut bytes = [0; 8];
        let heard = self.tell(&question()).and_then(|()| (&self.channel).read_exact(&mut bytes));
        let answer = heard.map_or(Answer::Retire, |()| Answer::from_bytes(bytes));
        self.is_retired.store(matches!(answer, Answer::Retire | Answer::Exit), Ordering::Release);
        answer
    }

    /// `None` until a test has started the driver, which we never do: it may have variables to set first.
    fn devices(&self) -> Option<&Devices> {
        self.devices.get().or_else(|| {
            loader::find("libcuda.so")?;
            let devices = Devices::new(Driver::get().ok()?).ok()?;
            Some(self.devices.get_or_init(|| devices))
        })
    }

    fn observe(&self) -> Observed {
        let devices = self.devices();
        let mut health = devices.map(Devices::check).unwrap_or_default();
        let trace = self.is_tracing.then(|| trace::take(false));
        // Keeping the context saves each later test from making one. A fault outlives the test's own.
        let refusal =
            devices.filter(|_| health == Health::Good).and_then(|devices| devices.open_first().err());
        if let Some(code) = refusal.filter(|code| code.is_fault()) {
            health = Health::Faulted(code.to_string());
        }
        // Making it is no part of the next test.
        tracer::take_driver_micros();
        streams::flush_output();
        Observed { health, trace, uses_cuda: devices.is_some() }
    }
}

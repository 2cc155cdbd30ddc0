//! What the library does in the process that it watches.

use super::{
    Answer, ENTRY_VARIABLE, Observed, PACE_VARIABLE, TARGET_VARIABLE, TOOL_VARIABLE,
    TRACER_VARIABLE, Told,
};
use crate::devices::Devices;
use crate::sys::driver::Driver;
use crate::sys::environment::set_variable;
use crate::sys::{children, exit, loader, pace, streams, threads, tracer};
use crate::{Health, attachment, marks, trace};
use std::ffi::{OsStr, c_long};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, process};

struct Watch {
    channel: File,
    /// Where libtest's words must go.
    output: File,
    pid: u32,
    main_thread: c_long,
    is_tracing: bool,
    /// Someone else's sanitizer would fail the run for a failed call of ours.
    has_outer: bool,
    has_tool: bool,
    is_retired: AtomicBool,
    devices: OnceLock<Devices>,
    /// What a test's thread found as it returned, until libtest has joined it.
    returned: Mutex<Option<Health>>,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

fn is_same_file(a: impl AsRef<Path>, b: &str) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a.as_ref()).is_some_and(|a| Some(a) == identity(b.as_ref()))
}

/// The supervisor's socket, if this is the process to watch and it can be.
fn connect(attached: bool) -> Option<File> {
    let has_socket = fs::metadata("/proc/self/fd/0")
        .ok()?
        .file_type()
        .is_socket();
    (has_socket && is_same_file(env::var_os(TARGET_VARIABLE)?, "/proc/self/exe")).then_some(())?;
    let (mut channel, mut number) = (streams::take_channel().ok()?, [0; 4]);
    channel.read_exact(&mut number).ok()?;
    let pipe = Path::new(&env::var_os(ENTRY_VARIABLE)?)
        .with_file_name(i32::from_le_bytes(number).to_string());
    if !is_same_file(&pipe, "/proc/self/fd/1") {
        // Through a runner's own pipe, libtest's words would come after our messages. A native run can do without us.
        let pipe = attached.then(|| File::options().write(true).open(pipe).ok())??;
        streams::redirect(1, &pipe)
            .and_then(|()| streams::redirect(2, &pipe))
            .ok()?;
    }
    Some(channel)
}

/// Runs before `main`.
pub fn begin() {
    let attached = attachment::is_in_environment() || attachment::is_loaded();
    let Some(channel) = connect(attached) else {
        return;
    };
    let Ok(output) = io::stdout().as_fd().try_clone_to_owned().map(File::from) else {
        return;
    };
    // The tests and their children see the environment that `cargo test` would give them.
    let [_, entry, tool, pace, tracer] = [
        TARGET_VARIABLE,
        ENTRY_VARIABLE,
        TOOL_VARIABLE,
        PACE_VARIABLE,
        TRACER_VARIABLE,
    ]
    .map(|name| {
        let value = env::var_os(name);
        set_variable(name.as_ref(), None);
        value
    });
    let (entry, all) = (
        entry.unwrap_or_default(),
        env::var_os("LD_PRELOAD").unwrap_or_default(),
    );
    let others = all
        .as_bytes()
        .split(|byte| *byte == b':')
        .filter(|other| *other != entry.as_bytes());
    let others = Vec::from_iter(others).join(&b':');
    set_variable(
        "LD_PRELOAD".as_ref(),
        (!others.is_empty()).then(|| OsStr::from_bytes(&others)),
    );

    if tool.is_some() {
        children::adopt_orphans();
        let _ = channel.try_clone().map(exit::announce_on);
    }
    pace.inspect(|_| pace::quicken_racecheck());
    let watch = Watch {
        channel,
        output,
        pid: process::id(),
        main_thread: threads::current(),
        is_tracing: tracer.is_some_and(|library| trace::start(library.as_ref(), None)),
        has_outer: attached && tool.is_none(),
        has_tool: tool.is_some(),
        is_retired: AtomicBool::new(false),
        devices: OnceLock::new(),
        returned: Mutex::new(None),
    };
    if watch.ask(&Told::Hello {
        pid: watch.pid,
        attached,
    }) == Answer::GoOn
    {
        WATCH.get_or_init(|| watch);
    }
}

/// The watch, unless this is a test's forked child, which has a copy of it.
fn watch() -> Option<&'static Watch> {
    WATCH.get().filter(|watch| process::id() == watch.pid)
}

fn watch_on_main_thread() -> Option<&'static Watch> {
    watch().filter(|watch| threads::current() == watch.main_thread)
}

/// Waits to hear whether the thread that is being started is a test's.
pub fn slot_of_new_thread() -> Option<usize> {
    match watch_on_main_thread()?.ask(&Told::Thread) {
        Answer::Test(slot) => Some(slot),
        Answer::Exit => process::exit(0),
        Answer::GoOn | Answer::Retire => None,
    }
}

/// Runs a test's thread. A context that the test made itself can be found only there.
pub fn watch_test(slot: usize, thread: &mut dyn FnMut()) {
    marks::in_slot(watch().filter(|watch| watch.has_tool).map(|_| slot), thread);
    if let Some(watch) = watch() {
        let health = watch
            .devices()
            .filter(|_| !watch.has_outer)
            .map(Devices::check)
            .unwrap_or_default();
        *watch
            .returned
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(health);
    }
}

/// Reports on a test before libtest can, and after its thread-locals have been dropped.
pub fn after_join() {
    let Some(watch) = watch_on_main_thread() else {
        return;
    };
    let returned = watch
        .returned
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take();
    returned.map(|health| watch.ask(&Told::Done(watch.observe(health))));
}

impl Watch {
    /// A supervisor that hears no more passes no more tests, so a failure here needs no word.
    fn ask(&self, question: &Told) -> Answer {
        if self.is_retired.load(Ordering::Acquire) {
            return Answer::Retire;
        }
        let mut bytes = [0; 8];
        let heard = (&self.channel)
            .write_all(format!("{question}\n").as_bytes())
            .and_then(|()| (&self.channel).read_exact(&mut bytes));
        let answer = heard.map_or(Answer::Retire, |()| Answer::from_bytes(bytes));
        self.is_retired.store(
            matches!(answer, Answer::Retire | Answer::Exit),
            Ordering::Release,
        );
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

    fn observe(&self, mut health: Health) -> Observed {
        let devices = self.devices();
        if let Some(devices) = devices.filter(|_| health == Health::Good) {
            health = devices.check_primaries();
        }
        let trace = self.is_tracing.then(|| trace::take(false));
        // Keeping the context saves each later test from making one. A fault outlives the test's own.
        let refusal = devices
            .filter(|_| health == Health::Good)
            .and_then(|devices| devices.open_first().err());
        if let Some(code) = refusal.filter(|code| code.is_fault()) {
            health = Health::Faulted(code.to_string());
        }
        // Making it is no part of the next test.
        tracer::take_driver_micros();
        streams::flush_output();
        // The test may have sent it elsewhere.
        let _ = streams::redirect(1, &self.output);
        Observed {
            health,
            trace,
            uses_cuda: devices.is_some(),
            has_children: self.has_tool && children::has_children(),
        }
    }
}
